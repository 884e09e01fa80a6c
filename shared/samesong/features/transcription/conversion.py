"""Converts a Whisper checkpoint from safetensors to CTranslate2's format, without PyTorch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file
from tokenizers import Tokenizer

TOKENIZER = "tokenizer.json"
WEIGHTS = "model*.safetensors"  # one file, or shards
CONFIG = "config.json"
GENERATION = "generation_config.json"

_Weights = dict[str, np.ndarray]


def convert(source: Path, target: Path) -> None:
    """Fill the folder `target` with the model in 8-bit weights, and its tokenizer."""
    config, generation = (json.loads((source / name).read_bytes()) for name in (CONFIG, GENERATION))
    if config["model_type"] != "whisper":
        raise ValueError(f"its type is {config['model_type']}")
    weights: _Weights = {}
    for shard in source.glob(WEIGHTS):
        if ".fp32" not in shard.name:  # a second copy, in some repositories
            weights |= {name.removeprefix("model."): array for name, array in load_file(shard).items()}

    spec = WhisperSpec(
        *(
            config[f"{side}_{size}"]
            for side in ("encoder", "decoder")
            for size in ("layers", "attention_heads")
        )
    )
    _fill_stack(spec.encoder, weights, "encoder")
    _fill_stack(spec.decoder, weights, "decoder")
    _fill_linear(spec.encoder.conv1, weights, "encoder.conv1")
    _fill_linear(spec.encoder.conv2, weights, "encoder.conv2")
    spec.decoder.embeddings.weight = weights["decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = weights.get("proj_out.weight", spec.decoder.embeddings.weight).copy()

    tokenizer = Tokenizer.from_file(str(source / TOKENIZER))
    tokens = [tokenizer.id_to_token(i) for i in range(config["vocab_size"])]
    # Older tokenizers leave out the time stamps, which end the vocabulary.
    spec.register_vocabulary([f"<|{i}|>" if token is None else token for i, token in enumerate(tokens)])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = []
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    shutil.copyfile(source / TOKENIZER, target / TOKENIZER)


def _fill_stack(stack: Any, weights: _Weights, side: str) -> None:
    stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
    _fill_norm(stack.layer_norm, weights, f"{side}.layer_norm")
    for number, layer in enumerate(stack.layer):
        name = f"{side}.layers.{number}"
        _fill_attention(layer.self_attention, weights, f"{name}.self_attn", ("qkv",))
        if side == "decoder":
            _fill_attention(layer.attention, weights, f"{name}.encoder_attn", ("q", "kv"))
        _fill_norm(layer.ffn.layer_norm, weights, f"{name}.final_layer_norm")
        _fill_linear(layer.ffn.linear_0, weights, f"{name}.fc1")
        _fill_linear(layer.ffn.linear_1, weights, f"{name}.fc2")


def _fill_attention(attention: Any, weights: _Weights, name: str, fused: tuple[str, ...]) -> None:
    """`fused` groups the query, key and value projections that run as one product."""
    _fill_norm(attention.layer_norm, weights, f"{name}_layer_norm")
    for linear, parts in zip(attention.linear, (*fused, ("out",)), strict=True):
        _fill_linear(linear, weights, *(f"{name}.{part}_proj" for part in parts))


def _fill_linear(linear: Any, weights: _Weights, *names: str) -> None:
    matrices = [weights[f"{name}.weight"] for name in names]
    zeros = np.zeros(len(matrices[0]), matrices[0].dtype)  # keys have no bias
    linear.weight = np.concatenate(matrices)
    linear.bias = np.concatenate([weights.get(f"{name}.bias", zeros) for name in names])


def _fill_norm(norm: Any, weights: _Weights, name: str) -> None:
    norm.gamma, norm.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]
