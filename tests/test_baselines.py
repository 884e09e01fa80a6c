"""The published audio methods, from features to score matrices, on synthetic features."""

from contextlib import suppress

import numpy as np
import pytest
import references
from hypothesis import given, settings
from hypothesis import strategies as st

from samesong import InputError
from samesong.da_tacos.featureset import Frames
from samesong.features.spans import span_medians
from samesong.research.baselines import block_views, products, rescoring
from samesong.research.baselines.pairwise import HOP, Inputs, pairwise_methods
from samesong.research.evaluation.matrix import score_matrix

PAIRWISE = pairwise_methods()

seeds = st.integers(0, 10_000)
RATE = 1 / HOP


def song(seed, seconds=50, *, rate=RATE, shift=0, tempo=1.0, noise=0.3):
    """A chord and a timbre a beat."""
    beats = np.arange(0, seconds, 0.5 / tempo)
    now = (np.arange(int(seconds * rate)) / rate * 2 * tempo).astype(int)
    score, take = np.random.default_rng(seed), np.random.default_rng([seed, shift + 12])
    chroma, mfcc = score.random((4000, 12))[now] ** 3, score.normal(size=(4000, 13))[now]
    chroma = np.roll(chroma * np.linspace(0.3, 1, 12) + noise * take.random(chroma.shape), shift, axis=1)
    mfcc += noise * take.normal(size=mfcc.shape)
    return Inputs(Frames(np.float32(chroma), rate), Frames(np.float32(mfcc), rate), beats)


def measure(name, a, b):
    method = PAIRWISE[name]
    return float(method.against(method.reduce(a), [method.reduce(b)])[0])


@given(seeds, st.integers(1, 200), st.integers(1, 9))
def test_span_medians_are_medians(seed, frames, width):
    values = np.float32(np.random.default_rng(seed).random((frames * width, 3)))
    expected = np.median(values.reshape(frames, width, 3), axis=1)
    np.testing.assert_allclose(span_medians(values, np.arange(frames + 1.0) * width), expected, rtol=1e-6)


@given(seeds, st.integers(10, 80), st.integers(10, 80))
def test_simple_is_its_definition(seed, n, m):
    a, b = (
        references.unit(np.random.default_rng([seed, k]).random((size, 12))) for k, size in enumerate((n, m))
    )
    found = PAIRWISE["simple"].measure([(np.float32(a),)], [(np.float32(b),)], np.ones((1, 1), bool))
    np.testing.assert_allclose(1 / found.ravel(), references.simple(a, b), rtol=1e-4)


def test_simple_pools_200_frames_at_a_hop_of_100():
    inputs = song(0)
    values = inputs.chroma.values
    means = np.array([values[at : at + 200].mean(axis=0) for at in range(0, len(values) - 199, 100)])
    smooth = np.array([np.convolve(pitch, [1, 2, 1], "same") for pitch in means.T]).T
    np.testing.assert_allclose(PAIRWISE["simple"].reduce(inputs)[0], references.unit(smooth), atol=1e-5)


@given(seeds, st.integers(40, 60))
@settings(max_examples=10)
def test_ftm2d_is_its_definition(seed, seconds):
    songs = [song(seed + k, seconds, rate=10) for k in (0, 1)]
    a, b = (references.ftm2d(np.median(one.chroma.values[:-5].reshape(-1, 5, 12), axis=1)) for one in songs)
    assert 1 / measure("ftm2d", *songs) == pytest.approx(np.linalg.norm(a - b), rel=1e-3)


@given(seeds, st.integers(1, 60), st.integers(1, 110), st.integers(1, 300))
def test_products_are_exact(seed, n, m, width):
    a, b = (np.random.default_rng([seed, k]).integers(0, 128, (size, width)) for k, size in enumerate((n, m)))
    found = products.products(products.as_words(a), n, 0, products.as_panels(products.as_words(b)))
    np.testing.assert_array_equal(found[:n, :m], a @ b.T)


def rounded(shapes, timbre, pitches, chroma):
    """To the 7 bits that the methods state."""
    return np.rint(shapes * 63.5), np.rint((timbre + 1) * 63.5), np.rint(pitches * 127), chroma


def test_seven_bits_move_distances_little():
    held = [PAIRWISE["early-fusion"].reduce(song(seed, rate=11)) for seed in (1, 2)]
    exact = references.block_distances(
        *(references.blocks(at / block_views.FRAME, *rest) for at, *rest in held)
    )
    found = block_views.distances(*(block_views.cut(*one) for one in held))
    for ours, theirs, scale in zip(found, exact, (63.5, 63.5, 1), strict=True):
        assert np.abs(ours / scale / theirs - 1).mean() < 0.002


@given(seeds, st.integers(0, 1), st.floats(0.8, 1.3), st.integers(15, 45))
@settings(max_examples=15)
def test_block_methods_are_their_definitions(seed, other, tempo, seconds):
    songs = song(seed, 40, rate=11), song(seed + other, seconds, rate=11, shift=3, tempo=tempo, noise=1)

    def expected(songs):
        held = (PAIRWISE["early-fusion"].reduce(one) for one in songs)
        a, b = (rounded(*references.blocks(beats / block_views.FRAME, *rest)) for beats, *rest in held)
        fused = references.early_fusion_snf(a, b, *map(references.own_affinities, (a, b)))
        return references.ssm(a, b), references.early_fusion(a, b), fused

    tracked, grid = expected(songs), expected([one._replace(beats=None) for one in songs])
    scores = (tracked[0], *np.maximum(tracked, grid)[1:])
    for name, score in zip(("ssm", "early-fusion", "early-fusion-snf"), scores, strict=True):
        assert measure(name, *songs) == pytest.approx(score, abs=2.8), name  # a near tie can turn one cell


@pytest.mark.parametrize("name", ["early-fusion", "early-fusion-snf"])
def test_early_fusion_survives_beats_tracked_at_half_the_tempo(name):
    original, cover = song(1, rate=11), song(1, rate=11, shift=4)
    halved = cover._replace(beats=cover.beats[::2])
    assert measure(name, original, halved) > 0.9 * measure(name, original, cover)
    view = PAIRWISE[name].view(*(PAIRWISE[name].reduce(one) for one in (original, halved)))
    np.testing.assert_allclose(view.query_spans[view.path[:, 0]], view.match_spans[view.path[:, 1]], atol=1)


@pytest.mark.parametrize("name", PAIRWISE)
def test_a_cover_wins_in_another_key_tempo_and_frame_rate(name):
    original, cover = song(1), song(1, rate=7.3, shift=4, tempo=1.05)
    assert measure(name, original, cover) > 1.2 * max(measure(name, original, song(k)) for k in (2, 3, 4))


@pytest.mark.parametrize("name", PAIRWISE)
def test_silence_matches_nothing_and_a_scrap_is_refused(name):
    silence = Inputs(*(Frames(np.zeros((500, bins), np.float32), 10) for bins in (12, 13)))
    with suppress(InputError):
        assert measure(name, silence, silence) == measure(name, song(1), silence) == 0
    for seconds in (0.02, 0.6, 3):
        with pytest.raises(InputError, match="at least"):
            measure(name, song(1), song(2, seconds))


@pytest.mark.parametrize(("name", "seconds"), [("dmax", 4700), ("ssm", 1502)])
def test_a_track_past_the_limit_is_refused(name, seconds):
    with pytest.raises(InputError, match="at most"):
        PAIRWISE[name].reduce(Inputs(*[Frames(np.ones((seconds, 12), np.float32), 1)] * 2))


@pytest.mark.parametrize("name", ["ftm2d", "simple", "dmax", "ssm"])
@pytest.mark.parametrize("queries", [4, 19])
def test_a_matrix_holds_each_pair_in_both_directions(name, queries):
    method = PAIRWISE[name]
    tracks = [method.reduce(song(seed, 20 + 2 * seed, rate=5)) for seed in range(19)]
    expected = np.array([method.against(one, tracks) for one in tracks]) * list(map(method.weight, tracks))
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(score_matrix(method, tracks, queries), expected[:queries], rtol=1e-3)


def test_an_interrupted_matrix_resumes_and_other_features_do_not_reuse_it(tmp_path, monkeypatch):
    method, measured = PAIRWISE["qmax"], []
    tracks = [method.reduce(song(seed, rate=5)) for seed in range(16)]
    expected, real = score_matrix(method, tracks, 16), method.measure
    monkeypatch.setattr(method, "measure", lambda *args: measured.append(args[2].sum()) or real(*args))

    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score_matrix(method, tracks, 16, cache=tmp_path, jobs=1, progress=interrupt)
    np.testing.assert_array_equal(score_matrix(method, tracks, 16, cache=tmp_path), expected)
    assert sum(measured) == 120
    np.testing.assert_allclose(score_matrix(method, tracks[::-1], 16, cache=tmp_path), expected[::-1, ::-1])
    for journal in tmp_path.glob("scores/*.sqlite"):
        journal.write_bytes(b"damaged" * 1000)
    np.testing.assert_array_equal(score_matrix(method, tracks, 16, cache=tmp_path), expected)


def grouped_scores(seed, n=300):
    """Groups of six, in which each track is close only to the next."""
    noise = np.random.default_rng(seed).normal(0, 0.2, (n, n))
    chain = np.eye(n, k=1) * (np.arange(n) % 6 != 0)
    return np.float32(np.exp(noise + noise.T + 2 * (chain + chain.T)) * (1 - np.eye(n)))


@given(seeds)
@settings(max_examples=3)
def test_late_fusion_is_snf_of_the_distances(seed):
    views = [grouped_scores(seed + k) * np.float32(np.linspace(1, 2, 300)) for k in (0, 1)]
    distances = [np.divide(1, one, where=one > 0, out=np.zeros_like(one)) for one in views]
    expected = references.fuse([references.affinity((d + d.T) / 2, 20) for d in distances], 20, 20)
    np.testing.assert_allclose(rescoring.late_fusion([one.copy for one in views], 300), expected, rtol=0.02)


def test_qmax_star_ranks_a_chain_of_covers_first():
    scores, groups = grouped_scores(0), np.arange(300) // 6

    def precision(matrix):
        return (groups[np.argsort(np.eye(300) * 1e9 - matrix)[:, :5]] == groups[:, None]).mean()

    assert precision(scores) < 0.4
    assert precision(rescoring.qmax_star(scores)) > 0.9
    assert len(set(rescoring.communities(np.zeros((4, 4), np.float32)))) == 4
