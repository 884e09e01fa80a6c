"""The compiled kernels, against plain references written from their equations."""

import os
import platform
import subprocess
import sys

import librosa
import numpy as np
import pytest
import references
from extras import needs
from hypothesis import given
from hypothesis import strategies as st
from references import chroma_recurrence as recurrence

import samesong
from samesong.alignment import coarse, soft
from samesong.features import tonal
from samesong.research.baselines import snf, traces
from samesong.research.baselines.recurrence import recurrence as fast_recurrence
from samesong.research.baselines.recurrence import unpadded

seeds = st.integers(0, 10_000)


def local_alignment(cells, gap):
    table = np.zeros(np.add(cells.shape, 2))
    for i, j in np.ndindex(cells.shape):
        table[i + 2, j + 2] = max(
            0, cells[i, j] + max(table[i + 1, j + 1], table[i, j + 1] - gap, table[i + 1, j] - gap)
        )
    return table.max()


def related_chroma(seed, n, m):
    rng = np.random.default_rng(seed)
    a = rng.random((n, 12)) ** 3
    return a, np.roll(a[np.linspace(0, n - 1, m).astype(int)], seed, axis=1) + rng.random((m, 12))


@given(seeds, st.integers(9, 110), st.integers(9, 110))
def test_qmax_is_its_definition(seed, n, m):
    a, b = related_chroma(seed, n, m)
    expected = local_alignment(np.where(recurrence(a, b), 1, -0.5), 0)
    assert expected <= samesong.qmax(a, b) <= expected + 1.5  # a near tie can add a match


@given(seeds, st.integers(9, 110), st.integers(9, 110))
def test_dmax_is_its_definition(seed, n, m):
    a, b = related_chroma(seed, n, m)
    expected = references.dmax(recurrence(a, b))
    assert expected <= samesong.dmax(a, b) <= expected + 1.5


@given(seeds, st.integers(1, 90), st.integers(1, 90), st.floats(0.05, 0.6))
def test_each_trace_is_its_definition(seed, n, m, kappa):
    closeness = np.random.default_rng(seed).integers(1, 500, (n, m)).astype(np.float32)  # with ties
    expected, matches = references.nearest(-closeness, kappa), fast_recurrence(closeness, kappa)
    np.testing.assert_array_equal(unpadded(matches, n, m), expected)
    for rule, reference in enumerate((references.qmax, references.dmax, references.smith_waterman)):
        assert traces.trace_score(matches, rule) == pytest.approx(reference(expected))
    path = traces.trace_path(matches, traces.QMAX)
    assert set(map(tuple, np.diff(path, axis=0))) <= {(1, 1), (2, 1), (1, 2)}
    assert np.where(expected[*path.T], 1, -0.5).sum() == references.qmax(expected)


@given(seeds, st.integers(2, 150), st.integers(2, 3), st.integers(1, 20), st.integers(1, 4))
def test_snf_is_its_definition(seed, n, views, k, rounds):
    points = np.random.default_rng(seed).random((views, n, 4))
    distances = np.linalg.norm(points[:, :, None] - points[:, None], axis=3)
    expected = references.fuse([references.affinity(one, k) for one in distances], rounds, k)
    found = snf.fuse([snf.affinity(one, k) for one in distances], rounds, k)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


@needs("essentia")
@pytest.mark.parametrize(("rule", "ours"), [("serra09", samesong.qmax), ("chen17", samesong.dmax)])
def test_qmax_and_dmax_agree_with_essentia(rule, ours):
    import essentia.standard as es

    for seed in range(4):
        a, b = (np.float32(one) for one in related_chroma(seed, 200, 230))
        b[100 + 20 * seed :] = np.random.default_rng(seed + 9).random((130 - 20 * seed, 12))
        matches = es.ChromaCrossSimilarity()(a, b)
        table, _ = es.CoverSongSimilarity(alignmentType=rule, distanceType="symmetric")(matches)
        assert ours(a, b) == pytest.approx(table.max(), abs=4)  # it leaves out the first rows and columns


def test_qmax_agrees_with_librosa():
    for seed in range(5):
        a, b = related_chroma(seed, 200, 230)
        expected = librosa.sequence.rqa(
            recurrence(a, b) * 1.0, gap_onset=0.5, gap_extend=0.5, backtrack=False
        )
        assert samesong.qmax(a, b) == pytest.approx(expected.max(), abs=2)


@pytest.mark.parametrize("frames", [9, 209, 409, 410, 411])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_song_matches_itself_whole_at_any_length_and_scale(frames, scale):
    a = np.random.default_rng(0).random((frames, 12)) * scale
    assert samesong.qmax(a, np.roll(a, 5, axis=1)) == frames - 8


def test_silence_matches_nothing():
    a, b = (np.pad(np.random.default_rng(seed).random((60, 12)), ((0, 300), (0, 0))) for seed in (1, 2))
    assert samesong.qmax(a, b) <= 64
    assert samesong.qmax(a[100:], b[100:]) == samesong.qmax(a[:8], a) == 0


@pytest.mark.parametrize(
    "bad", [np.ones((12, 50)), np.ones(12), np.full((50, 12), np.nan), np.ones((10_001, 12))]
)
def test_qmax_refuses_what_it_cannot_read(bad):
    with pytest.raises(samesong.InputError):
        samesong.qmax(bad, np.ones((50, 12)))


def random_values(seed, frames):
    values = np.random.default_rng(seed).normal(0, 3, (frames, 4, 12))
    return np.clip(np.rint(values - values.mean(axis=2, keepdims=True)), -7, 7)


def soft_score(rows, columns, stack, gap):
    products = soft.GAIN**2 * rows.reshape(len(rows), -1) @ columns.reshape(len(columns), -1).T
    n, m = np.subtract(products.shape, stack - 1)
    sums = sum(products[k : k + n, k : k + m] for k in range(stack))
    z = sum(
        (sums - sums.mean(axis, keepdims=True)) / np.sqrt(sums.var(axis, keepdims=True) + soft.VARIANCE_FLOOR)
        for axis in (0, 1)
    )
    return local_alignment(z / 2 - soft.THRESHOLD, gap)


def packed(values):
    return coarse.read_only(tonal.pack(values))


@given(seeds, st.integers(4, 70), st.integers(4, 70), st.sampled_from([2, 4]), st.integers(0, 11))
def test_soft_alignment_is_its_definition(seed, n, m, stack, key):
    query, match = random_values(seed, m), random_values(seed + 1, n)
    match[1 : min(n, m)] = np.roll(query, key, axis=2)[: min(n, m) - 1]
    rows, columns = soft.as_rows(packed(match), 1.0), soft.as_columns(soft.as_rows(packed(query), 1.0), key)
    score, _ = soft.accumulate(soft.score_cells(rows, columns, stack, soft.make_room(n, m)), 0.6, 3)
    assert score == pytest.approx(
        soft_score(match, np.roll(query, key, axis=2), stack, 0.6), rel=1e-3, abs=1e-3
    )


@given(seeds, st.floats(0.5, 3))
def test_resampling_takes_the_mean_over_each_step(seed, step):
    values = random_values(seed, 40).reshape(40, -1)
    rows = soft.as_rows(packed(values), step)
    edges = np.arange(rows.length + 1) * step
    running = np.vstack([np.zeros(48), values.cumsum(axis=0)])
    expected = np.diff([np.interp(edges, np.arange(41), column) for column in running.T]).T / step
    np.testing.assert_allclose(
        rows.words.view(np.uint8)[: rows.length], expected * soft.GAIN + soft.ZERO, atol=0.52
    )


def test_the_coarse_pass_is_symmetric_and_ignores_threads_and_company():
    lengths = [10, 33, 64, 300, 517, 2500, *range(100, 130)]
    tracks = [tonal.pack(random_values(length, length)) for length in lengths]
    scores = np.array([coarse.coarse_pass(one, tracks, threads=2).scores.max(axis=1) for one in tracks])
    alone = [coarse.coarse_pass(tracks[4], [one], threads=1).scores.max() for one in tracks]
    np.testing.assert_allclose(scores, scores.T, rtol=1e-3)
    np.testing.assert_array_equal(scores[4], alone)


@given(st.integers(1, 32_000))
def test_windows_cover_a_track_and_overlap(frames):
    starts = coarse.window_starts(frames)
    assert starts[0] == 0
    assert starts[-1] == max(0, frames - coarse.WINDOW)
    assert all(np.diff(starts) <= coarse.WINDOW - 300)


@pytest.mark.skipif(platform.machine() != "x86_64" or "NUMBA_CPU_NAME" in os.environ, reason="x86 variants")
@pytest.mark.parametrize(("name", "features"), [("x86-64", "+sse2"), ("haswell", "+avx2,+fma")])
def test_plainer_processors_agree(name, features):
    if "+avx2" in features and not np._core._multiarray_umath.__cpu_features__["AVX512BW"]:
        pytest.skip("this processor is no wider")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "is_its_definition",
    ]
    settings = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    run = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert "5 passed" in run.stdout, run.stdout
