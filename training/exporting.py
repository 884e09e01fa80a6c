"""Writes the encoder as ONNX with its weights in half precision, and reads them back to train on."""

import io
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from samesong.features.segments import LENGTH
from samesong.features.tonal import VALUES
from training.model import Encoder

_HALF = ":half"


def export(model: Encoder, path: Path) -> None:
    file = io.BytesIO()
    torch.onnx.export(
        model.eval(),
        (torch.randn(3, LENGTH, VALUES),),
        file,
        input_names=["windows"],
        output_names=["vectors"],
        dynamic_axes={"windows": {0: "count"}, "vectors": {0: "count"}},
        opset_version=17,
        do_constant_folding=False,  # keeps the weights' names and shapes
        dynamo=False,
    )
    exported = onnx.load_from_string(file.getvalue())
    for tensor in exported.graph.initializer:
        if len(tensor.dims) == 2:
            name = tensor.name
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), name + _HALF)
            )
            exported.graph.node.insert(
                0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            )
    onnx.save(exported, path)


def exported_weights(path: Path) -> dict[str, torch.Tensor]:
    tensors = onnx.load(path).graph.initializer
    return {one.name.removesuffix(_HALF): torch.tensor(numpy_helper.to_array(one)).float() for one in tensors}
