"""Fits the parameters that ship in `samesong/features/data`, on rendered MIDI alone.

    SAMESONG_DATA=... python -m tools.fit

Raise the descriptor versions after a refit: stored descriptors depend on these files.
"""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import scipy.linalg
from benchmarks.material import lakh_works, midi_frames

from samesong.alignment.coarse import coarse_pass
from samesong.alignment.sections import explain
from samesong.features import segments, tonal

TARGET = Path(segments.__file__).parent / "data"
COHORT_TRACKS = 48
COHORT_FRAMES = 384  # three minutes
NUISANCE = 1.0  # how far the projection gives way to what differs between versions, against plain PCA


def fit_cohort(songs: list[np.ndarray]) -> dict[str, np.ndarray]:
    long_enough = [frames[:COHORT_FRAMES] for frames in songs if len(frames) >= COHORT_FRAMES]
    return {"frames": np.stack(long_enough[:COHORT_TRACKS])}


def aligned_versions() -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """The stretches in which two arrangements of a song align, and the second one's tempo."""
    songs, works = midi_frames("lakh"), lakh_works()
    for a, b in ((songs[x], songs[y]) for x, y in combinations(songs, 2) if works[x] == works[y]):
        alignment = explain(a, b, coarse_pass(a, [b]).placements(0), 1.0)
        for part in alignment.segments if alignment else ():
            start, end, other_start, other_end = (
                int(time * tonal.FRAME_RATE)
                for time in (part.query_start, part.query_end, part.match_start, part.match_end)
            )
            if end - start >= segments.LENGTH * segments.STEP:
                yield a[start:end], b[other_start:other_end], (other_end - other_start) / (end - start)


def fit_projection(songs: list[np.ndarray], nuisance: float = NUISANCE) -> dict[str, np.ndarray]:
    """Whitened axes along which segments differ most, relative to how versions of one segment do."""
    rng = np.random.default_rng(0)
    differences = []
    for first, second, tempo in [*aligned_versions(), *((song, song, 1.0) for song in songs)]:
        for _ in range(3):  # a query's windows are a little off in time and tempo
            a = segments.spectra(first, 1.0)
            b = segments.spectra(second[rng.integers(13) :], tempo * np.exp(rng.uniform(-0.03, 0.03)))
            differences.append(a[: len(b)] - b[: len(a)])
    spectra = np.concatenate([segments.spectra(song, tempo) for song in songs for tempo in (0.85, 1.0, 1.2)])
    between, within = np.cov(spectra.T), np.cov(np.concatenate(differences).T)
    size = len(between)
    within = nuisance * within * size / np.trace(within) + np.eye(size)
    spread, axes = scipy.linalg.eigh(between, within, subset_by_index=(size - segments.DIMENSIONS, size - 1))
    return {"mean": spectra.mean(axis=0), "axes": (axes / np.sqrt(spread)).astype(np.float32)}


if __name__ == "__main__":
    pop = list(midi_frames("pop909").values())
    np.savez_compressed(TARGET / "cohort.npz", **fit_cohort(pop))
    np.savez(TARGET / "segments.npz", **fit_projection([*pop, *midi_frames("lakh").values()]))
