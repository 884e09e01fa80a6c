"""The published audio methods: accuracy, speed and scale. Run by `make bench-baselines`."""

import random
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import cache

import numpy as np
from numba import njit
from tests import references
from threadpoolctl import threadpool_limits

import samesong
from benchmarks.common import COVERS, data, labelled, report, run_parts, timed
from samesong._util.parallel import cores
from samesong.alignment.simd import LANES, add, multiply, splat, total
from samesong.da_tacos.loading import load_many
from samesong.da_tacos.settings import FeatureSettings
from samesong.da_tacos.stored import to_sets
from samesong.ingest.extraction import extract
from samesong.matching.fusion import COMPARE_SIZE, COVER
from samesong.matching.methods import CHROMAS, METHODS, OWN, parse_verifier
from samesong.matching.queries import subject_of
from samesong.matching.verify import verify
from samesong.research.baselines import block_views, rescoring
from samesong.research.baselines.pairwise import Inputs, Reduced, pairwise_methods
from samesong.research.baselines.verifier import null_name
from samesong.research.evaluation.matrix import score_matrix

PAIRWISE = pairwise_methods()
SETTINGS = FeatureSettings(beats="librosa")
DA_TACOS = 15_000
PAIRS = DA_TACOS * (DA_TACOS - 1) // 2
# Tracks in a timed matrix, for which covers50 is repeated: enough to fill whole tiles.
TIMED = {"ftm2d": DA_TACOS, "simple": 1000, "qmax": 200, "dmax": 200, "ssm": 200, "early-fusion": 200}


def accuracy() -> None:
    names = [*PAIRWISE, "qmax-star", "late-fusion"]
    for manifest, methods, chroma in (
        (COVERS, names, CHROMAS),
        (
            "classical330/tracks.csv",
            [OWN.name, *(name for name in names if "mfcc" not in METHODS[name].features)],
            None,
        ),
    ):
        for one in samesong.evaluate(data(manifest), method=methods, chroma=chroma, settings=SETTINGS):
            figure = f"MAP {one.map:.3f} ({one.map_low:.2f}-{one.map_high:.2f})"
            report(f"{manifest.partition('/')[0]}, {one.method} on {one.features}", figure)


@cache
def reduced(name: str) -> list[Reduced]:
    loaded = load_many([track.path for track in labelled(COVERS)[0]], ("hpcp", "mfcc", "beats"), SETTINGS)
    return [PAIRWISE[name].reduce(Inputs(one.hpcp, one.mfcc, one.beats)) for one in loaded]


def rate(pair: Callable[..., object], tracks: list, seconds: float = 3) -> float:
    rng, count, start = random.Random(0), 0, time.perf_counter()
    while time.perf_counter() < start + seconds:
        pair(*rng.sample(tracks, 2))
        count += 1
    return count / (time.perf_counter() - start)


def plain_rate(name: str) -> float:
    """Pairs a second of the NumPy reference. What it does once for each track is not counted."""
    tracks = reduced(name)
    if name == "ftm2d":  # all pairs at once
        vectors = np.array([vector for (vector,) in tracks * 20])
        return len(vectors) ** 2 * rate(lambda a, b: np.sqrt(references.squared(a, b)), [vectors, +vectors])
    if "mfcc" in METHODS[name].features:
        tracks = [
            references.blocks(at / block_views.FRAME, *frames) for at, *frames in reduced("early-fusion")
        ]
    if name == "early-fusion-snf":
        tracks = [(one, references.own_affinities(one)) for one in tracks]
    pairs = {
        "simple": lambda a, b: references.simple(a[0], b[0]),
        "qmax": lambda a, b: references.qmax(references.chroma_recurrence(a[0], b[0])),
        "dmax": lambda a, b: references.dmax(references.chroma_recurrence(a[0], b[0])),
        "ssm": references.ssm,
        "early-fusion": references.early_fusion,
        "early-fusion-snf": lambda a, b: references.early_fusion_snf(a[0], b[0], a[1], b[1]),
    }
    return rate(pairs[name], tracks, 10 if name == "early-fusion-snf" else 3)


@njit
def _products(rounds: int, x: np.float32) -> float:
    v = splat(x)
    a, b, c, d = v, add(v, v), multiply(v, v), add(v, multiply(v, v))
    e, f, g, h, i, j = add(a, b), add(b, c), add(c, d), add(d, d), add(b, d), add(b, b)
    for _ in range(rounds):
        a, b, c, d, e = (
            add(v, multiply(a, v)),
            add(v, multiply(b, v)),
            add(v, multiply(c, v)),
            add(v, multiply(d, v)),
            add(v, multiply(e, v)),
        )
        f, g, h, i, j = (
            add(v, multiply(f, v)),
            add(v, multiply(g, v)),
            add(v, multiply(h, v)),
            add(v, multiply(i, v)),
            add(v, multiply(j, v)),
        )
    return total(add(add(add(add(a, b), add(c, d)), add(add(e, f), add(g, h))), add(i, j)))


def peak() -> float:
    """One core's float32 GFLOP/s, from ten independent chains of multiply-adds that stay in registers."""
    _products(1, np.float32(0.5))
    with timed(seconds := []):
        _products(200_000_000, np.float32(0.5))
    return 0.2 * 10 * 2 * LANES / seconds[0]


def product_share(pairs_a_second: float, limit: float) -> str:
    """How much of FTM2D's time its matrix product takes, and how near the peak that runs."""
    side = PAIRWISE["ftm2d"].tile
    alone = side**2 * rate(
        lambda a, b: a @ b.T, list(np.random.default_rng(0).random((2, side, 900), np.float32))
    )
    return f"; its product takes {pairs_a_second / alone:.0%}, at {alone * 1800e-9 / limit:.0%} of the peak"


def speed() -> None:
    report("One core's peak", f"{(limit := peak()):.0f} GFLOP/s")
    for name, method in PAIRWISE.items():
        tracks, rates = (reduced(name) * 150)[: TIMED.get(name, 100)], []
        few = tracks if name == "ftm2d" else tracks[:2]  # its first run mostly waits for fresh memory
        score_matrix(method, few, len(few))
        for jobs in (1, cores()):
            with timed(seconds := []):
                score_matrix(method, tracks, len(tracks), jobs=jobs)
            rates.append(len(tracks) * (len(tracks) - 1) / 2 / seconds[0])
        with threadpool_limits(1):
            plain = plain_rate(name)
            bound = product_share(rates[0], limit) if name == "ftm2d" else ""
        report(
            f"{name} on covers50",
            f"{rates[0]:,.0f} pairs/s on one core, {rates[0] / plain:.1f} x NumPy{bound}; "
            f"{rates[1]:,.0f} on {cores()}: Da-TACOS in {timedelta(seconds=round(PAIRS / rates[1]))}",
            f"NumPy {plain:,.1f} pairs/s",
        )


def dmax() -> None:
    from benchmarks import audio_peers

    tracks = [frames for (frames,) in reduced("dmax")]
    pairs = [random.Random(seed).sample(tracks, 2) for seed in range(150)]
    pairs += list(zip(tracks[::2], tracks[1::2], strict=True))  # the covers
    samesong.dmax(*pairs[0])
    with timed(seconds := []):
        ours = np.array([samesong.dmax(*pair) for pair in pairs * 30])[: len(pairs)]
    with timed(seconds):
        theirs = np.array([audio_peers.essentia_qmax(*pair, rule="chen17") for pair in pairs])
    fast, peer, sound = 30 * len(pairs) / seconds[0], len(pairs) / seconds[1], theirs > 0
    correlation = np.corrcoef(ours[sound], theirs[sound])[0, 1]
    report(
        "`samesong.dmax` on covers50, one thread",
        f"{fast:,.0f} pairs/s: {fast / peer:.0f} x essentia; r = {correlation:.4f}",
        f"essentia {peer:.1f} pairs/s; {(~sound).sum()} of its {len(pairs)} scores are 0, and left out",
    )


def verdicts() -> None:
    """Each pair of covers50 as `compare --method` judges it on audio."""
    tracks, works = labelled(COVERS)
    names = ("hpcp", "mfcc", "beats")
    subjects = [
        subject_of(
            track,
            replace(
                own := extract(track.path), sets={**own.sets, **to_sets(loaded, dict.fromkeys(names, ""))}
            ),
        )
        for track, loaded in zip(
            tracks, load_many([one.path for one in tracks], names, SETTINGS), strict=True
        )
    ]
    for method in (*map(parse_verifier, PAIRWISE), parse_verifier("qmax", "hpcp")):
        true = false = 0
        for at, query in enumerate(subjects):
            how = {"use": ["audio"], "size": COMPARE_SIZE, "top": 100, "min_score": COVER}
            for found in verify(query, subjects[at + 1 :], method=method, **how)[0]:
                same = works[found.track.id] == works[query.track.id]
                true, false = true + same, false + (not same)
        report(f"`cover` by {null_name(method)}", f"{true} of 50 true pairs, and {false} of 4,900 false ones")


def whole_set() -> None:
    """On synthetic scores. The smaller step comes first, since the peak memory only rises."""

    def scores() -> np.ndarray:
        matrix = np.random.default_rng(0).random((DA_TACOS, DA_TACOS), np.float32)
        return np.add(matrix, 1, out=matrix)

    for name, step in (
        ("qmax-star", lambda: rescoring.qmax_star(scores())),
        ("late-fusion", lambda: rescoring.late_fusion([scores, scores], DA_TACOS)),
    ):
        with timed(seconds := []):
            step()
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        report(f"{name}, from the scores of {DA_TACOS:,} tracks", f"{seconds[0]:.0f} s, {memory:.1f} GB")


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (whole_set, dmax, speed, accuracy, verdicts)})
