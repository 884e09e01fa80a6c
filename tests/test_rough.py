"""The rough pass, against its recurrence in floating point."""

import numpy as np
import pytest

from samesong.alignment import rough
from samesong.features import sketch, tonal
from samesong.index.sketches import SketchIndex


def song(number, length=300):
    return np.repeat(np.random.default_rng(number).normal(0, 3, (length // 3, 4, 12)), 3, axis=0)


def performance(number, length=300, semitones=0, noise=0):
    values = song(number, length) + np.random.default_rng(99).normal(0, noise, (length // 3 * 3, 4, 12))
    return tonal.pack(np.roll(values, semitones, axis=2))


def stored(frames):
    return rough.derive(tonal.Tonal(frames, 0).to_bytes())


def reference(query, match):
    a, b = (np.unpackbits(one.view(np.uint8), axis=1) for one in (match, query))
    same = (a[:, None] == b).sum(axis=2)
    cells = same[:-1, :-1] + same[1:, 1:]
    z = cells - cells.mean(axis=0) - cells.mean(axis=1, keepdims=True) + cells.mean()
    z = z / np.sqrt(cells.var() + 1) - rough.THRESHOLD
    table = np.zeros((len(z) + 2, z.shape[1] + 2))
    for i, row in enumerate(z):
        skips = np.maximum(table[i, 1:-1], table[i + 1, :-2]) - rough.GAP
        table[i + 2, 2:] = np.maximum(row + np.maximum(table[i + 1, 1:-1], skips), 0)
    return table.max()


@pytest.mark.parametrize(("length", "semitones"), [(96, 0), (99, 5), (300, 7), (360, 11)])
def test_it_finds_the_key_and_scores_as_the_recurrence(length, semitones):
    query = sketch.in_every_key(performance(1, length))
    match = sketch.in_every_key(performance(1, length, semitones, noise=2))[0]
    [score] = rough.rough_pass(query, match, np.array([0]), np.array([len(match)]))
    assert score == pytest.approx(reference(query[semitones], match), rel=0.1)


def test_an_index_aligns_the_right_slots_through_a_purge_and_a_snapshot():
    index, query = SketchIndex(), sketch.in_every_key(performance(2, semitones=3, noise=2))
    index.add([stored(performance(0)), None, stored(performance(2))])
    index.add([stored(performance(3, 1500)), stored(performance(4, 200))])
    scores = index.align(query, np.arange(5))
    assert np.isnan(scores).tolist() == [False, True, False, True, False]  # no audio, and too long
    assert scores[2] > max(scores[0], scores[4]) + 2
    index.purge(np.array([0b10100], np.uint8))
    index = SketchIndex.from_arrays(index.to_arrays())
    index.add([stored(performance(0))])
    assert index.align(query, np.array([5, 4, 2])).tolist() == scores[[0, 4, 2]].tolist()
