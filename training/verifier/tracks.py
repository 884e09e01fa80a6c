"""A synthetic catalog: whole songs, short hymns, and the blues, loops and drones that resemble each other."""

from typing import NamedTuple

import numpy as np

from samesong.features import tonal
from samesong.features.vectors import unit
from samesong.ingest.extraction import null_level
from training import scores
from training.arranging import perform
from training.corpus import Corpus
from training.rendering import render

_BLUES, _LOOPS, _DRONES = 120, 240, 60
_LONGEST_LOOP = 40  # frames
_ROOTS = ([0, 0, 0, 0, 5, 5, 0, 0, 7, 5, 0, 0], [0, 5, 0, 0, 5, 5, 0, 0, 7, 5, 0, 7])


class Tracks(NamedTuple):
    """`patterns` marks the blues, loops and drones. `covers` holds pairs of tracks that correspond."""

    frames: list[np.ndarray]
    nulls: np.ndarray
    works: np.ndarray
    patterns: np.ndarray
    covers: np.ndarray


def make_tracks(corpus: Corpus, others: Corpus, rng: np.random.Generator) -> Tracks:
    """Each loop and drone is cut from a work of its own among the `others`."""
    performances, pool = corpus.performances(), tonal.unpack(others.frames[:200_000])
    sources = others.performances()
    sources = [sources[at] for at in np.unique(others.works, return_index=True)[1]]
    sources = [tonal.unpack(frames) for frames in sources if len(frames) > _LONGEST_LOOP][::-1]
    forms = {work: _form(work < 0, rng) for work in np.unique(corpus.works)}
    songs = []
    for frames, work in zip(performances, corpus.works, strict=True):
        form = forms[work] if rng.random() < 0.7 else forms[work][: rng.integers(1, 3)]
        parts = [frames[int(start * len(frames)) : int(end * len(frames)) + 1] for start, end in form]
        while rng.random() < (0.3 if work < 0 else 0.65):
            parts.insert(rng.integers(len(parts) + 1), _interlude(frames, rng))
        songs.append(tonal.unpack(np.concatenate(parts)))
    songs += [tonal.unpack(render(perform(_blues(rng), (0, 170), False, rng), rng)) for _ in range(_BLUES)]
    for period, source in zip(
        [*rng.integers(4, _LONGEST_LOOP, _LOOPS), *[1] * _DRONES], sources, strict=False
    ):
        loop = _stretch(source, period, rng)[np.arange(length := rng.integers(130, 600)) % period]
        if period > 1 and rng.random() < 0.5:
            loop[:, tonal.MELODY] += np.resize(source[::-1, tonal.MELODY], (length, 12))
        songs.append(loop)
    frames = [tonal.pack(_degrade(song, pool, rng)) for song in songs]
    works = np.r_[corpus.works, corpus.works.min() - 1 - np.arange(len(songs) - len(performances))]
    covers = np.unique(corpus.moments[:, :2].astype(int), axis=0)
    patterns = np.arange(len(songs)) >= len(performances)
    return Tracks(frames, np.array([null_level(one) for one in frames]), works, patterns, covers)


def _degrade(values: np.ndarray, pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A little other music and noise in each band, so that no repeat is exact. Silence stays silent."""
    other, noise = rng.random((2, 1, 1)) * rng.uniform(0, 2, (2, 4, 1)) * [[0.6], [1], [1.3], [1]]
    mixed = (
        values + 0.1 * other * _stretch(pool, len(values), rng) + 0.3 * noise * rng.normal(size=values.shape)
    )
    return (
        unit(mixed - mixed.mean(axis=2, keepdims=True))
        * tonal.BAND_NORMS
        * values.any(axis=(1, 2), keepdims=True)
    )


def _interlude(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An intro or a solo that no other version has: bars of the performance, backwards and in any order."""
    starts = rng.integers(len(frames), size=rng.integers(3, 16))
    return frames.take((starts[:, None] - np.arange(5)).ravel(), axis=0, mode="wrap")


def _stretch(pool: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    return pool[rng.integers(len(pool) - length) :][:length]


def _form(hymn: bool, rng: np.random.Generator) -> list[tuple[float, float]]:
    """The parts of a performance, as fractions of it, that make a track with verses or repeats."""
    if hymn:
        return [(0, rng.uniform(0.35, 1))] * rng.choice([1, 1, 1, 2, 3])
    return [(0, 1), *((start, 1) for start in rng.uniform(0, 0.7, rng.integers(4)))]


def _blues(rng: np.random.Generator) -> scores.Score:
    """Twelve choruses of twelve bars, with a walking bass and a tune of its own."""
    beats = np.arange(12 * 48 + 1) * rng.uniform(0.35, 0.9)
    roots = np.resize(np.repeat(_ROOTS[rng.integers(2)], 4), len(beats) - 1)
    walk = np.resize([[0, 0, 0, 0], [0, 4, 7, 9], [0, 7, 0, 7]][rng.integers(3)], len(roots))
    tune = np.resize(rng.choice([0, 3, 5, 6, 7, 10, 12], 48), len(roots))
    lines = [(60 + tune, scores.LEAD), (36 + roots + walk, scores.BASS)]
    lines += [(48 + roots + step, scores.CHORDS) for step in (0, 4, 7, 10)]
    return scores.Score(np.concatenate([scores.part_of(beats[:-1], beats[1:], *one) for one in lines]), beats)
