"""Beats and tempi, from madmom. It imports only once Python and NumPy are patched, so a child runs it.

As a program, this reads float32 samples at 44.1 kHz, and prints beats and tempi as JSON.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from samesong.da_tacos.featureset import SAMPLE_RATE
from samesong.errors import InputError

_FPS = 100
_HOP = SAMPLE_RATE // _FPS
_BLOCK = 3000  # frames
_MARGIN = 10  # frames; over half of the longest window, and the lag of its difference
_PIECE = 600  # seconds tracked at once
_OVERLAP = 20  # seconds heard on each side of a piece
_SAME_BEAT = 0.14  # seconds; half of the shortest beat


def rhythm(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.run(command, input=samples.data.cast("B"), capture_output=True)
    if child.returncode:
        lines = child.stderr.decode(errors="replace").strip().splitlines()
        raise InputError(f"madmom failed: {lines[-1] if lines else f'exit status {child.returncode}'}")
    beats, tempi = json.loads(child.stdout)
    return np.array(beats, float), np.array(tempi, float).reshape(-1, 2)


def _repair() -> None:
    """Put back what madmom 0.16.1 uses, and Python, NumPy and setuptools have since dropped."""
    import collections.abc
    from importlib.metadata import distribution
    from types import SimpleNamespace

    vars(collections)["MutableSequence"] = collections.abc.MutableSequence
    vars(np).update(float=float, int=int)
    versions = SimpleNamespace(LooseVersion=lambda text: [int(part) for part in text.split(".")[:2]])
    stand_ins: dict[str, Any] = {
        "pkg_resources": SimpleNamespace(get_distribution=distribution),
        "distutils": SimpleNamespace(version=versions),
        "distutils.version": versions,
    }
    sys.modules.update(stand_ins)


def _in_blocks(spectra: Callable[[np.ndarray], np.ndarray], samples: np.ndarray) -> np.ndarray:
    """The same frames as from one call, which would hold 200 MB of transforms for each minute."""
    blocks = []
    for start in range(0, -(-len(samples) // _HOP), _BLOCK):
        first = max(0, start - _MARGIN)
        frames = spectra(samples[first * _HOP : (start + _BLOCK + _MARGIN) * _HOP])
        blocks.append(frames[start - first :][:_BLOCK])
    return np.concatenate(blocks)


def _in_pieces(track: Callable[[np.ndarray], np.ndarray], activations: np.ndarray) -> list[float]:
    """The tracker holds 130 MB for each minute, so a long recording is tracked a piece at a time."""
    beats: list[float] = []
    for start in range(0, -(-len(activations) // _FPS), _PIECE):
        first, end = max(0, start - _OVERLAP), start + _PIECE
        times = first + track(activations[first * _FPS : (end + _OVERLAP) * _FPS])
        since = beats[-1] + _SAME_BEAT if beats else 0
        beats += times[(times >= since) & (times < end)].tolist()
    return beats


def _main() -> None:
    _repair()
    from madmom.features.beats import DBNBeatTrackingProcessor, RNNBeatProcessor
    from madmom.features.tempo import TempoEstimationProcessor

    spectra, networks = RNNBeatProcessor().processors
    activations = networks(_in_blocks(spectra, np.frombuffer(sys.stdin.buffer.read(), np.float32)))
    beats = _in_pieces(DBNBeatTrackingProcessor(fps=_FPS), activations)
    tempi = TempoEstimationProcessor(fps=_FPS)(activations).reshape(-1, 2)
    json.dump([beats, tempi[tempi[:, 0] > 0].tolist()], sys.stdout)  # no tempo is given as NaN


if __name__ == "__main__":
    _main()
