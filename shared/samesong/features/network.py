"""Opens an ONNX model. Importing samesong has switched ONNX Runtime's telemetry off."""

from typing import TypeAlias

import onnxruntime

onnxruntime.disable_telemetry_events()  # on Windows, and where the program has started the runtime already

Network: TypeAlias = onnxruntime.InferenceSession


def open_network(model: bytes) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the cores are shared out by file
    return Network(model, options, providers=["CPUExecutionProvider"])
