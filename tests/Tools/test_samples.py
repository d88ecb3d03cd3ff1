"""Image preprocessing against Pillow's, the forms of a dataset, and labels."""

import json
import re
import shutil
import struct
import zlib

import numpy as np
import onnx
import pytest
import yaml
from PIL import Image, ImageOps

from bundles import make_normal_array, save_model
from support import FASHION, assert_outputs_match, load_numbered_arrays, run_model, run_onnxruntime, run_tool

SIDE = 21


def capture_input_tensors(files, directory, *flags, shape=(1, 3, SIDE, SIDE)):
    """What a model receives for each image, read back from the ranking of a model that only flattens."""
    size = np.prod(shape)
    graph = f"g (float{list(shape)} x) => (float[1, {size}] y) {{ y = Flatten(x) }}"
    model = save_model(directory / "flatten.onnx", graph)
    stdout = run_tool("image-classifier", *files, "-m", model, f"-topk={size}", *flags).stdout
    pairs = np.float64(re.findall(r": (\d+) \(probability: (\S+)\)", stdout)).reshape(len(files), size, 2)
    return [rows[rows[:, 0].argsort(), 1].reshape(shape[1:]) for rows in pairs]


def resize_with_pillow(image, shorter=SIDE):
    """torchvision's Resize and CenterCrop, as HxWxC."""
    width, height = (shorter * side // min(image.size) for side in image.size)
    left, top = round((width - SIDE) / 2), round((height - SIDE) / 2)
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.atleast_3d(image.crop((left, top, left + SIDE, top + SIDE)))


def make_noise_image(width=50, height=37):
    return Image.fromarray(np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8))


def save_interlaced_16_bit_png(path, pixels):
    """Pillow writes neither kind."""

    def encode_chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    wide = (pixels.astype(np.uint16) * 257).astype(">u2")
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, x, dy, dx in passes for row in wide[y::dy, x::dx])
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 16, 2, 0, 0, 1)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + encode_chunk(b"IHDR", header)
        + encode_chunk(b"IDAT", zlib.compress(rows))
        + encode_chunk(b"IEND", b"")
    )


def test_images_decode_and_resize_as_in_pillow(tmp_path):
    directory = tmp_path / "my images"
    directory.mkdir()
    for width, height in [(21, 21), (22, 21), (9, 5), (1, 1), (333, 500), (640, 35)]:
        make_noise_image(width, height).save(directory / f"{width}x{height}.png")
    for mode in ["1", "L", "LA", "P", "RGBA"]:
        make_noise_image().convert(mode).save(directory / f"{mode}.PNG")
    for mode in ["L", "RGB", "CMYK"]:
        make_noise_image().convert(mode).save(directory / f"{mode}.JPG", subsampling=0)
    make_noise_image().save(directory / "progressive.jpeg", progressive=True, subsampling=0)
    make_noise_image().save(directory / "really a png.jpg", "PNG")
    make_noise_image().save(directory / "colour.ppm")
    make_noise_image().convert("L").save(directory / "grey.pgm")
    save_interlaced_16_bit_png(directory / "interlaced.png", np.asarray(make_noise_image()))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        make_noise_image().save(directory / f"oriented{orientation}.jpg", exif=exif, subsampling=0)
        make_noise_image().save(directory / f"oriented{orientation}.png", exif=exif)

    files = sorted(directory.iterdir())
    for file, tensor in zip(files, capture_input_tensors(files, tmp_path, "-image-mode=0to255"), strict=True):
        expected = resize_with_pillow(ImageOps.exif_transpose(Image.open(file)).convert("RGB"))
        np.testing.assert_array_equal(tensor, expected.transpose(2, 0, 1), file.name)


def test_scales_orders_and_layouts(tmp_path):
    files = [tmp_path / "a.png"]
    make_noise_image().save(files[0])
    pixels = resize_with_pillow(make_noise_image()).transpose(2, 0, 1)
    cropped = resize_with_pillow(make_noise_image(), 24).transpose(2, 0, 1)
    imagenet = (cropped / 255 - [[[0.485]], [[0.456]], [[0.406]]]) / [[[0.229]], [[0.224]], [[0.225]]]
    for flags, expected in [
        (["-use-imagenet-normalization"], imagenet),
        (["-use-imagenet-normalization", "-image-mode=0to1"], imagenet),
        (["-use-imagenet-normalization", "-image-channel-order=BGR"], imagenet[::-1]),
        (["-image-mode=neg1to1"], pixels / 127.5 - 1),
        (["-mean=10,20,30", "-stddev=2"], (pixels - np.array([[[10]], [[20]], [[30]]])) / 2),
        (["-image-mode=0to255", "-image-crop=0.875"], cropped),
        (["-image-mode=0to1"], resize_with_pillow(make_noise_image()) / 255),
        (["-image-mode=0to255"], resize_with_pillow(make_noise_image().convert("L")).transpose(2, 0, 1)),
    ]:
        [tensor] = capture_input_tensors(files, tmp_path, *flags, shape=(1, *expected.shape))
        np.testing.assert_allclose(tensor, expected, atol=1e-4, err_msg=str(flags))


def test_16_bit_images_keep_their_precision(tmp_path):
    levels = np.random.default_rng(0).integers(0, 1 << 16, (2 * SIDE, 2 * SIDE), np.uint16)
    files = [tmp_path / "exact.png", tmp_path / "large.png"]
    Image.fromarray(levels[:SIDE, :SIDE]).save(files[0])
    Image.fromarray(levels).save(files[1])
    exact, resized = capture_input_tensors(files, tmp_path, "-image-mode=U16", shape=(1, 1, SIDE, SIDE))
    np.testing.assert_array_equal(exact[0], levels[:SIDE, :SIDE])
    # Each of the filter's two passes rounds to the nearest level.
    np.testing.assert_allclose(resized[0], resize_with_pillow(Image.fromarray(np.float32(levels)))[..., 0], atol=1.1)


def test_preprocessing_is_inherited_from_the_profile(image_directory, profile, tmp_path):
    command = ["image-classifier", image_directory, "-m", FASHION, f"-load-profile={profile}"]
    assert run_tool(*command).stdout == run_tool(*command, "-image-mode=0to1").stdout
    for flags in [[], [f"-emit-bundle={tmp_path}"]]:
        error = run_tool(*command, *flags, "-image-mode=neg1to1", status=1).stderr
        assert "become -1..1" in error and "become 0..1" in error


def test_a_mean_in_fractions_is_rejected(image_directory):
    flags = ["-m", FASHION, "-image-mode=0to1", "-mean=0.5", "-stddev=0.25"]
    assert "-mean=127.5 and -stddev=63.75" in run_tool("image-classifier", image_directory, *flags, status=1).stderr


def test_a_truncated_jpeg_is_rejected(tmp_path):
    make_noise_image().save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-200])
    result = run_tool("image-classifier", tmp_path / "a.jpg", "-m", FASHION, "-image-mode=0to1", status=1)
    assert "damaged" in result.stderr


def run_profiler(model, directory, *flags):
    run_tool("model-profiler", "-m", model, *flags, "-dump-profile=p.yaml", cwd=directory)
    return (directory / "p.yaml").read_text()


@pytest.mark.parametrize("batch", ["N", 1])
def test_every_form_of_a_dataset_gives_one_profile(batch, tmp_path):
    model = save_model(tmp_path / "m.onnx", f"g (float[{batch}, 2, 3] x) => (float[{batch}, 2, 3] y) {{ y = Tanh(x) }}")
    samples = make_normal_array(5, 1, 2, 3)
    for directory in ["npy", "bare", "bin", "txt"]:
        (tmp_path / directory).mkdir()
        (tmp_path / directory / ".DS_Store").write_bytes(b"\0\1")
    for k, sample in enumerate(samples):
        np.save(tmp_path / f"npy/{k}.npy", sample)
        np.save(tmp_path / f"bare/{k}.npy", np.asfortranarray(sample[0], ">f8"))
        sample.tofile(tmp_path / f"bin/{k}")
        (tmp_path / f"txt/{k}.txt").write_text("".join(f"{value:.9g}," for value in sample.flat))
    (tmp_path / "npy/README.md").write_text("notes")
    np.save(tmp_path / "stack.npy", samples)
    np.save(tmp_path / "rows.npy", np.asfortranarray(samples[:, 0]))
    (tmp_path / "list.csv").write_text(
        "file;label\r\n" + "".join(f"npy\\{k}.npy;{k}\r\n" for k in range(5)), "utf-8-sig"
    )
    (tmp_path / "names.txt").write_text("".join(f"{k} 0\n" for k in range(5)))

    expected = run_profiler(model, tmp_path, "-input-dataset=npy")
    forms = ["bare", "stack.npy", "rows.npy", "list.csv", "x,npy", "x,npy,dir,npy", "x,npy,file,stack.npy"]
    for form in [*forms, "x,rawbin,dir,bin", "x,rawtxt,dir,txt", "x,rawbin,file,names.txt,bin"]:
        assert run_profiler(model, tmp_path, f"-input-dataset={form}") == expected, form


def test_shards_merge_into_the_profile_of_one_run(image_directory, profile, tmp_path):
    for part in range(1, 4):
        run_profiler(FASHION, tmp_path, f"-input-dataset={image_directory}", "-image-mode=0to1", f"-shard={part}/3")
        shutil.move(tmp_path / "p.yaml", tmp_path / f"{part}.yaml")
    run_tool("model-profiler", "-merge", "2.yaml", "1.yaml", "3.yaml", "-dump-profile=p.yaml", cwd=tmp_path)
    assert (
        yaml.safe_load((tmp_path / "p.yaml").read_text())["tensors"] == yaml.safe_load(profile.read_text())["tensors"]
    )
    run_profiler(FASHION, tmp_path, "-merge=3.yaml,2.yaml,1.yaml", f"-input-dataset={image_directory}")
    assert (tmp_path / "p.yaml").read_text() == profile.read_text()


def test_samples_may_differ_in_length(tmp_path):
    model = save_model(tmp_path / "m.onnx", "g (float[1, T] x) => (float[1, T] y) { y = Tanh(x) }")
    (tmp_path / "samples").mkdir()
    for k, length in enumerate([3, 5, 3, 9]):
        np.save(tmp_path / f"samples/{k}.npy", np.arange(length, dtype=np.float32))
    profile = yaml.safe_load(run_profiler(model, tmp_path, "-input-dataset=samples"))
    assert (profile["samples"], profile["tensors"]["x"]["range"]) == (4, [0, 8])


@pytest.mark.parametrize("batch", [1, 3])
def test_accuracy_over_a_labelled_list(batch, fashion_mnist_samples, image_directory, tmp_path):
    images, labels = fashion_mnist_samples
    model = onnx.load(FASHION)
    for port in [*model.graph.input, *model.graph.output]:
        port.type.tensor_type.shape.dim[0].dim_value = batch
    del model.graph.value_info[:]
    onnx.save(model, tmp_path / "m.onnx")
    (tmp_path / "list.csv").write_text(
        "".join(f"{image_directory}/{k:02}.png,{label},\n" for k, label in enumerate(labels))
    )
    (tmp_path / "names.txt").write_text("".join(f"kind {k}\r\n" for k in range(10)))
    flags = ["-input-image-list-file=list.csv", "-labels=names.txt", "-image-mode=0to1"]
    stdout = run_tool("image-classifier", "-m", "m.onnx", *flags, cwd=tmp_path).stdout

    best = [run_onnxruntime(FASHION, [image[None]])[0].argmax() for image in images]
    assert [int(k) for k in re.findall(r"kind (\d)\n", stdout)] == best
    assert f"({(best == labels).sum()} of 40)" in stdout


def test_an_ambiguous_label_column_needs_the_flag(fashion_mnist_samples, image_directory, tmp_path):
    images, labels = fashion_mnist_samples
    rows = [f"{image_directory}/{index:02}.png,{index % 5},{label}\n" for index, label in enumerate(labels)]
    (tmp_path / "list.csv").write_text("".join(["path,fold,garment\n", *rows]))
    flags = ["-m", FASHION, f"-input-dataset={tmp_path}/list.csv", "-image-mode=0to1"]
    assert "-label-column" in run_tool("image-classifier", *flags, status=1).stderr
    hit_count = sum(run_onnxruntime(FASHION, [images[[k]]])[0].argmax() == labels[k] for k in range(40))
    assert f"({hit_count} of 40)" in run_tool("image-classifier", *flags, "-label-column=garment").stdout
    assert "accuracy" not in run_tool("image-classifier", *flags, "-label-column=none").stdout
    run_tool("model-profiler", *flags, f"-dump-profile={tmp_path}/p.yaml")


def test_a_label_file_pairs_with_numbered_files(fashion_mnist_samples, image_directory, profile, tmp_path):
    (tmp_path / "images").mkdir()
    for index in range(24):
        shutil.copy(image_directory / f"{index:02}.png", tmp_path / f"images/{index}.png")
    predictions = [run_onnxruntime(FASHION, [image[None]])[0].argmax() for image in fashion_mnist_samples[0][:24]]
    np.savetxt(tmp_path / "labels.txt", predictions, "%d")
    flags = [f"-load-profile={profile}", "-input-dataset=images", "-dataset-labels=labels.txt", "-report=r.json"]
    run_tool("model-compiler", "-m", FASHION, *flags, cwd=tmp_path)
    assert json.loads((tmp_path / "r.json").read_text())["float"]["score"] == 1


def test_a_subgraph_keeps_the_inputs_that_it_still_reads(tmp_path):
    graph = "g (float[1, 2] a, float[1, 2] b) => (float[1, 2] y) { inner = Neg(a) y = Sub(inner, b) }"
    model = save_model(tmp_path / "m.onnx", graph)
    b, inner = make_normal_array(1, 2), make_normal_array(1, 2, seed=1)
    assert_outputs_match(run_model(model, [b, inner], "-model-input=inner"), [inner - b])
    np.save(tmp_path / "x.npy", b)
    flags = ["-model-input=inner,float,[1,2]", "-input-dataset=b,x.npy", "-input-dataset=inner,x.npy"]
    assert [entry["name"] for entry in yaml.safe_load(run_profiler(model, tmp_path, *flags))["inputs"]] == [
        "b",
        "inner",
    ]


def test_runner_takes_protobuf_tensors_and_folds_inputs_that_determine_shapes(tmp_path):
    model = save_model(tmp_path / "m.onnx", "g (float[N, T] x, int64[2] s) => (float[a, b] y) { y = Reshape(x, s) }")
    inputs = [make_normal_array(2, 3), np.int64([3, 2])]
    for k, array in enumerate(inputs):
        onnx.save_tensor(onnx.numpy_helper.from_array(array), tmp_path / f"{k}.pb")
    expected = run_onnxruntime(model, inputs)
    run_tool("model-runner", "-m", model, "-input=0.pb", "-input=1.pb", "-output-dir=a/b", cwd=tmp_path)
    assert_outputs_match(load_numbered_arrays(tmp_path / "a/b"), expected)
    assert_outputs_match(run_model(model, inputs[:1], f"-constant-input=s,{tmp_path}/1.pb"), expected)


def test_runner_times_runs_and_layers():
    stdout = run_tool("model-runner", "-m", FASHION, "-iterations=3", "-time-layers", "-threads=2").stdout
    minimum, median = map(float, re.search(r"min (\S+) ms, median (\S+) ms over 3 runs", stdout).groups())
    assert 0 < minimum <= median
    assert re.search(r"ms +est\. cycles ", stdout)
    assert re.search(r"^ *[\d.]+ +[1-9]\d* .*\d+% .* Conv '", stdout, re.MULTILINE)
