"""The one table of networks: where each comes from and its input samples."""

from dataclasses import dataclass

from zoo.samples import Arrays, Images, Noise, Samples, Sentences


@dataclass(frozen=True)
class Timm:
    """Trained weights from huggingface.co/timm."""

    checkpoint: str


@dataclass(frozen=True)
class Seeded:
    """Random weights in the network that a function of this package builds, because the hub has no trained ones."""

    function: str
    # Of one sample.
    shape: tuple[int, ...] = (3, 224, 224)


@dataclass(frozen=True)
class Transformer:
    """The part of a trained checkpoint that a function of zoo.transformer_parts picks."""

    checkpoint: str
    part: str


@dataclass(frozen=True)
class Published:
    """An ONNX file on huggingface.co, unchanged."""

    repository: str
    file: str


@dataclass(frozen=True)
class TestData:
    """An ONNX file under INGOT_TEST_DATA."""

    path: str


@dataclass(frozen=True)
class Network:
    source: Timm | Seeded | Transformer | Published | TestData
    samples: Samples
    group: str
    # Whether to measure top-1 agreement of the first output, which takes hundreds of samples.
    classifier: bool = True
    # Whether the baselines' quantization presets for transformers apply, though its source is not a Transformer.
    transformer_like: bool = False

    @property
    def trained(self) -> bool:
        return not isinstance(self.source, Seeded)

    @property
    def is_transformer(self) -> bool:
        return self.transformer_like or self.group == "transformers" or isinstance(self.source, Transformer)


IMAGENET = Images(mean=(0.485, 0.456, 0.406), stddev=(0.229, 0.224, 0.225), crop=224 / 256)
CENTRED = Images(mean=(0.5,), stddev=(0.5,))

NETWORKS = {
    "resnet50": Network(Timm("resnet50.a1_in1k"), IMAGENET, "imagenet"),
    "resnet18": Network(Timm("resnet18.a1_in1k"), IMAGENET, "imagenet"),
    "mobilenetv2": Network(Timm("mobilenetv2_100.ra_in1k"), IMAGENET, "imagenet"),
    "mobilenetv3": Network(Timm("mobilenetv3_large_100.ra_in1k"), IMAGENET, "imagenet"),
    "efficientnet_b0": Network(Timm("efficientnet_b0.ra_in1k"), IMAGENET, "imagenet"),
    "squeezenet": Network(Seeded("architectures.squeezenet"), IMAGENET, "imagenet"),
    "vgg16": Network(Timm("vgg16.tv_in1k"), IMAGENET, "imagenet"),
    "mobilefacenet": Network(Seeded("architectures.mobilefacenet", (3, 112, 112)), CENTRED, "vision", classifier=False),
    "ultraface": Network(TestData("models/onnx/ultraface-rfb-320.onnx"), CENTRED, "vision", classifier=False),
    "super_resolution": Network(TestData("models/onnx/super-resolution.onnx"), Images(), "vision", classifier=False),
    "resnet8": Network(TestData("tiny/resnet8.onnx"), Images(stddev=(1 / 255,)), "tiny"),
    "vww": Network(TestData("tiny/vww.onnx"), Images(), "tiny"),
    "kws": Network(TestData("tiny/kws.onnx"), Arrays("tiny/kws-samples"), "tiny"),
    "anomaly": Network(TestData("tiny/anomaly.onnx"), Arrays("tiny/anomaly-samples"), "tiny", classifier=False),
    "minilm": Network(
        Published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        Sentences("sentence-transformers/all-MiniLM-L6-v2"),
        "transformers",
        classifier=False,
    ),
    "distilbert": Network(
        Transformer("distilbert/distilbert-base-uncased", "text_encoder"),
        Sentences("distilbert/distilbert-base-uncased"),
        "transformers",
        classifier=False,
    ),
    "vit_base": Network(Transformer("google/vit-base-patch16-224", "image_classifier"), CENTRED, "transformers"),
    "t5_encoder": Network(
        Transformer("google-t5/t5-small", "t5_encoder"),
        Sentences("google-t5/t5-small"),
        "transformers",
        classifier=False,
    ),
    "t5_decoder_step": Network(
        Transformer("google-t5/t5-small", "t5_decoder_step"), Noise(), "transformers", classifier=False
    ),
    "whisper_encoder": Network(
        Transformer("openai/whisper-tiny", "whisper_encoder"), Noise(), "transformers", classifier=False
    ),
    "unet": Network(Seeded("assorted.unet", (3, 256, 256)), CENTRED, "assorted", classifier=False),
    "detector": Network(Seeded("assorted.detector", (3, 320, 320)), Images(), "assorted", classifier=False),
    "convnext": Network(Seeded("assorted.convnext"), IMAGENET, "assorted", classifier=False, transformer_like=True),
    "swin": Network(Seeded("assorted.swin"), IMAGENET, "assorted", classifier=False, transformer_like=True),
    "recognizer": Network(
        Seeded("assorted.recognizer", (80, 200)), Noise(), "assorted", classifier=False, transformer_like=True
    ),
    "separator": Network(Seeded("assorted.separator", (1, 16000)), Noise(), "assorted", classifier=False),
    "gpt2_step": Network(Transformer("distilbert/distilgpt2", "decoder_step"), Noise(), "assorted", classifier=False),
}

GROUPS = sorted({network.group for network in NETWORKS.values()})


def select(names: list[str]) -> list[str]:
    """Expands group names, and keeps the table's order."""
    return [name for name, network in NETWORKS.items() if name in names or network.group in names]
