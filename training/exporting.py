"""Writes the encoder as ONNX. Its trunk is quantised to 8 bits, which halves the time that it takes."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from training.model import Encoder

_TRUNK = ("/first", "/second", "/widening")


class _Windows(quantization.CalibrationDataReader):
    def __init__(self, windows: np.ndarray) -> None:
        self._batches = iter([{"windows": windows}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def export(model: Encoder, windows: np.ndarray, path: Path) -> None:
    """`windows` is a sample, which sets the range of each layer's values."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            (torch.from_numpy(windows[:3]),),
            file,
            input_names=["windows"],
            output_names=["vectors"],
            dynamic_axes={"windows": {0: "count"}, "vectors": {0: "count"}},
            opset_version=17,
            dynamo=False,
        )
    exported = onnx.load_from_string(file.getvalue())
    quantization.quantize_static(
        exported,
        path,
        _Windows(windows),
        quantization.QuantFormat.QOperator,
        ["Conv", "Relu", "Add", "MatMul"],
        per_channel=True,
        reduce_range=True,  # so that no sum saturates on a processor without VNNI
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_quantize=[node.name for node in exported.graph.node if node.name.startswith(_TRUNK)],
    )
