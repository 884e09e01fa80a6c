"""Fits the parameters that ship in `samesong/features/data`, on rendered MIDI alone.

    SAMESONG_DATA=... python -m tools.fit

Raise the descriptor versions after a refit: stored descriptors depend on these files.
"""

from pathlib import Path

import numpy as np
import scipy.linalg
from benchmarks.material import midi_frames

from samesong.features import segments

TARGET = Path(segments.__file__).parent / "data"
COHORT_TRACKS = 48
COHORT_FRAMES = 384  # three minutes


def fit_cohort(songs: list[np.ndarray]) -> None:
    long_enough = [frames[:COHORT_FRAMES] for frames in songs if len(frames) >= COHORT_FRAMES]
    np.savez_compressed(TARGET / "cohort.npz", frames=np.stack(long_enough[:COHORT_TRACKS]))


def fit_projection(songs: list[np.ndarray]) -> None:
    """Whitened axes along which segments differ most, relative to what a small shift or stretch does."""
    rng = np.random.default_rng(0)
    spectra, nuisances = [], []
    for frames in songs:
        plain = segments.spectra(frames, 1.0)
        moved = segments.spectra(frames[rng.integers(13) :], np.exp(rng.uniform(-0.03, 0.03)))
        spectra.append(plain)
        nuisances.append(plain[: len(moved)] - moved[: len(plain)])
    between, within = (np.cov(np.concatenate(rows).T) for rows in (spectra, nuisances))
    size = len(between)
    within = 2 * within * size / np.trace(within) + np.eye(size)
    spread, axes = scipy.linalg.eigh(between, within, subset_by_index=(size - segments.DIMENSIONS, size - 1))
    mean = np.concatenate(spectra).mean(axis=0)
    np.savez(TARGET / "segments.npz", mean=mean, axes=(axes / np.sqrt(spread)).astype(np.float32))


if __name__ == "__main__":
    pop = list(midi_frames("pop909").values())
    fit_cohort(pop)
    fit_projection([*pop, *midi_frames("lakh").values()])
