"""Opens an ONNX model."""

import onnxruntime


def open_network(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the cores are shared out by file
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
