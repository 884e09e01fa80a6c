"""Beats and tempi, from madmom. It imports only once Python and NumPy are patched, so a child runs it.

As a program, this reads float32 samples at 44.1 kHz, and prints beats and tempi as JSON.
"""

import json
import subprocess
import sys

import numpy as np

from samesong.errors import InputError

_FPS = 100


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
    sys.modules["pkg_resources"] = SimpleNamespace(get_distribution=distribution)  # type: ignore[assignment]


def _main() -> None:
    _repair()
    from madmom.features.beats import DBNBeatTrackingProcessor, RNNBeatProcessor
    from madmom.features.tempo import TempoEstimationProcessor

    activations = RNNBeatProcessor()(np.frombuffer(sys.stdin.buffer.read(), np.float32))
    beats = DBNBeatTrackingProcessor(fps=_FPS)(activations)
    tempi = TempoEstimationProcessor(fps=_FPS)(activations).reshape(-1, 2)
    json.dump([beats.tolist(), tempi[tempi[:, 0] > 0].tolist()], sys.stdout)  # no tempo is given as NaN


if __name__ == "__main__":
    _main()
