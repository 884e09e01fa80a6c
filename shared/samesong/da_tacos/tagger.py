"""Tags, from an ONNX model that the user names.

Its one input is float32 mono audio, (1, samples). Its first output is (1, tags) confidences from 0 to 1.
Its metadata holds `sample_rate`, and `tags`: a JSON list of their names.
"""

import json
from functools import lru_cache
from pathlib import Path

import numpy as np
import soxr

from samesong._util.inputs import FilePath, content_hash, file_stamp
from samesong.da_tacos.featureset import SAMPLE_RATE
from samesong.errors import InputError, SamesongError
from samesong.features.network import open_network

_WINDOW_SECONDS = 30  # where the model leaves the length open


class Tagger:
    def __init__(self, path: FilePath) -> None:
        self.content = content_hash(path)
        self._session = open_network(Path(path).read_bytes())
        metadata, inputs = self._session.get_modelmeta().custom_metadata_map, self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 2 or inputs[0].type != "tensor(float)":
            raise InputError("it must have one input, of float32 audio shaped (1, samples)")
        if not metadata.get("sample_rate", "").isdecimal() or not metadata.get("tags", "").startswith("["):
            raise InputError("its metadata must hold `sample_rate`, and `tags` as a JSON list")
        self._input, length = inputs[0].name, inputs[0].shape[1]
        self._rate, self._names = int(metadata["sample_rate"]), list(map(str, json.loads(metadata["tags"])))
        self._window = length if isinstance(length, int) else _WINDOW_SECONDS * self._rate
        self._run(np.random.default_rng(0).uniform(-0.1, 0.1, self._window).astype(np.float32))

    def __call__(self, samples: np.ndarray) -> dict[str, float]:
        """The mean over evenly spaced windows that cover the track. A short track is looped to fill one."""
        samples = soxr.resample(samples, SAMPLE_RATE, self._rate)
        if len(samples) < self._window:
            samples = np.resize(samples, self._window)
        starts = np.linspace(0, len(samples) - self._window, -(-len(samples) // self._window), dtype=int)
        mean = np.mean([self._run(samples[start : start + self._window]) for start in starts], axis=0)
        return dict(zip(self._names, mean.tolist(), strict=True))

    def _run(self, window: np.ndarray) -> np.ndarray:
        confidences = np.ravel(self._session.run(None, {self._input: window[None]})[0])
        if len(confidences) != len(self._names):
            raise InputError(f"the tagger names {len(self._names)} tags, but gives {len(confidences)} values")
        if not 0 <= confidences.min() <= confidences.max() <= 1:
            raise InputError("the tagger's confidences must be from 0 to 1")
        return confidences


def open_tagger(path: FilePath) -> Tagger:
    """Raises `SamesongError`, and not `InputError`: with a bad model, no track would do any better."""
    try:
        return _opened(Path(path), file_stamp(path))
    except Exception as error:  # onnxruntime's errors have no base of their own
        raise SamesongError(f"cannot use {path} as a tagger: {error}") from error


@lru_cache(1)
def _opened(path: Path, stamp: str) -> Tagger:
    return Tagger(path)
