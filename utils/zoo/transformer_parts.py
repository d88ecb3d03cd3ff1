"""The parts of Hugging Face checkpoints that are exported, as functions of plain tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

from zoo.samples import SEQUENCE_LENGTH

DECODED_TOKENS = 31


class Function(torch.nn.Module):
    """Lets the exporter trace `function` and find the weights of `model`."""

    def __init__(self, model: Any, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


@dataclass
class Part:
    module: Function
    inputs: dict[str, Tensor]
    outputs: list[str]
    free_axes: dict[int, str] | None = None


def _load(kind: Any, checkpoint: str) -> Any:
    return kind.from_pretrained(checkpoint, attn_implementation="eager")


def _tokens(count: int = SEQUENCE_LENGTH) -> Tensor:
    return torch.ones(1, count, dtype=torch.int64)


def _text_part(model: Any) -> Part:
    module = Function(model, lambda ids, mask: model(input_ids=ids, attention_mask=mask).last_hidden_state)
    return Part(module, {"input_ids": _tokens(), "attention_mask": _tokens()}, ["hidden"], {1: "tokens"})


def text_encoder(checkpoint: str) -> Part:
    return _text_part(_load(transformers.AutoModel, checkpoint))


def t5_encoder(checkpoint: str) -> Part:
    return _text_part(_load(transformers.T5EncoderModel, checkpoint))


def image_classifier(checkpoint: str) -> Part:
    model = _load(transformers.AutoModelForImageClassification, checkpoint)
    return Part(Function(model, lambda x: model(x).logits), {"input": torch.zeros(1, 3, 224, 224)}, ["logits"])


def whisper_encoder(checkpoint: str) -> Part:
    model = _load(transformers.WhisperModel, checkpoint).encoder
    module = Function(model, lambda x: model(x).last_hidden_state)
    return Part(module, {"features": torch.zeros(1, 80, 3000)}, ["hidden"])


def t5_decoder_step(checkpoint: str) -> Part:
    """One token, with both attention caches as inputs and the grown self-attention cache as outputs."""
    model = _load(transformers.T5ForConditionalGeneration, checkpoint)
    config = model.config
    layers = range(config.num_decoder_layers)

    def step(token: Tensor, mask: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        own = transformers.DynamicCache([(past[4 * k], past[4 * k + 1]) for k in layers])
        cross = transformers.DynamicCache([(past[4 * k + 2], past[4 * k + 3]) for k in layers])
        # With the cross-attention cache filled, only the shape of the encoder's output is read.
        encoded = (torch.zeros(1, SEQUENCE_LENGTH, config.d_model),)
        cache = transformers.EncoderDecoderCache(own, cross)
        result = model(decoder_input_ids=token, attention_mask=mask, encoder_outputs=encoded, past_key_values=cache)
        grown: list[Any] = own.layers
        return result.logits, *(tensor for layer in grown for tensor in (layer.keys, layer.values))

    inputs = {"input_ids": _tokens(1), "encoder_attention_mask": _tokens()}
    for k in layers:
        for side, length in ("decoder", DECODED_TOKENS), ("encoder", SEQUENCE_LENGTH):
            for role in "key", "value":
                inputs[f"past.{k}.{side}.{role}"] = torch.randn(1, config.num_heads, length, config.d_kv)
    outputs = ["logits", *(f"present.{k}.decoder.{role}" for k in layers for role in ("key", "value"))]
    return Part(Function(model, step), inputs, outputs)


def decoder_step(checkpoint: str) -> Part:
    """One token of a language model, with its attention cache as inputs and the grown cache as outputs."""
    model = _load(transformers.AutoModelForCausalLM, checkpoint)
    layers, heads = range(model.config.num_hidden_layers), model.config.num_attention_heads

    def step(token: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = transformers.DynamicCache([(past[2 * k], past[2 * k + 1]) for k in layers])
        logits = model(input_ids=token, past_key_values=cache).logits
        grown: list[Any] = cache.layers
        return logits, *(tensor for layer in grown for tensor in (layer.keys, layer.values))

    names = [f"{k}.{role}" for k in layers for role in ("key", "value")]
    shape = 1, heads, SEQUENCE_LENGTH - 1, model.config.hidden_size // heads
    inputs = {"input_ids": _tokens(1)} | {f"past.{name}": torch.randn(shape) for name in names}
    return Part(Function(model, step), inputs, ["logits", *(f"present.{name}" for name in names)])
