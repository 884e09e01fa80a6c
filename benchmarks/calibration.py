"""How well audio alone ranks and judges the real set, and whether that would last among a million tracks.

SAMESONG_DATA=... python -m benchmarks.calibration [shortlist] [verdicts] [ablation]
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.common import labelled, report, run_parts
from benchmarks.real_set import LABELLED, real_catalog
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.matching import audio, fusion, strength
from samesong.matching.shortlist import AUDIO_SHORTLIST, ShortlistQuery
from samesong.matching.subject import Subject
from samesong.research.evaluation.own import survey

MILLION = 1_000_000
FALSE_QUERIES = 0.02  # the share of unrelated queries that may get a `cover`
_TAIL = 150  # pairs
_REFINED = 20  # candidates of each query, in the ablation


class RealSet(NamedTuple):
    """`covers` and `unrelated` mark (query, candidate) pairs. Those within one game are neither."""

    ids: list[str]
    tonal: list[bytes]
    sets: np.ndarray
    covers: np.ndarray
    unrelated: np.ndarray


@cache
def real_set() -> RealSet:
    labels = {id: (name, work) for name in LABELLED for id, work in labelled(f"{name}/tracks.csv")[1].items()}
    with real_catalog() as catalog:
        records = catalog.store.by_id(catalog.ids(), (TONAL,))
    ids = [record.track.id for record in records]
    sets, works = np.array([labels.get(id, ("games", id.partition("/")[0])) for id in ids]).T
    same = (sets[:, None] == sets) & (works[:, None] == works)
    covers = same & (sets != "games") & ~np.eye(len(ids), dtype=bool)
    return RealSet(ids, [record.sets[TONAL] for record in records], sets, covers, ~same)


def exceeded(strengths: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The strength that this share of the pairs exceed. The last _TAIL are taken as exponential."""
    last = max(share, _TAIL / weights.sum())
    start = np.quantile(strengths, 1 - last, weights=weights, method="inverted_cdf")
    over = strengths > start
    return float(start + np.average(strengths[over] - start, weights=weights[over]) * np.log(last / share))


def cover_strength(size: int) -> float:
    """What a `cover` by audio alone takes in a catalog of `size` tracks."""
    levels = np.linspace(0, 5, 5001)
    signals = fusion.Signals(levels, *[levels * np.nan] * 4)
    return float(levels[fusion.probability(fusion.log_odds(signals, size)) >= fusion.COVER][0])


def describe_tail(strengths: np.ndarray, weights: np.ndarray) -> str:
    counts = ", ".join(
        f"{weights[strengths > at].sum():,.0f} over {at:.1f}" for at in np.arange(1.6, 3.7, 0.4)
    )
    safe = exceeded(strengths, weights, FALSE_QUERIES / MILLION)
    reached = f"{FALSE_QUERIES:.0%} of queries among a million reach {safe:.2f}"
    return f"of {weights.sum():,.0f} pairs, {counts}; {reached}"


def _by_set(measure: Callable[[np.ndarray], float], digits: int = 2) -> str:
    """`measure` is given the true pairs of each labelled set."""
    real = real_set()
    return " / ".join(f"{measure(real.covers & (real.sets == name)):.{digits}f}" for name in LABELLED)


def _mean_average_precision(scores: np.ndarray, covers: np.ndarray) -> float:
    queries = covers.any(axis=1)
    ranks = (
        np.flatnonzero(row[np.argsort(-own)]) + 1
        for row, own in zip(covers[queries], scores[queries], strict=True)
    )
    return float(np.mean([np.mean(np.arange(1, len(one) + 1) / one) for one in ranks]))


def _scores(size: int | None) -> np.ndarray:
    """By the query path, for the labelled queries and, at the set's own size, the games'. -1: not listed."""
    real = real_set()
    queries = [id for id, name in zip(real.ids, real.sets, strict=True) if name != "games" or not size]
    with real_catalog() as catalog:
        found = survey(catalog, real.ids, queries, ("audio",), as_size=size)
    scores = np.full(real.covers.shape, -1.0)
    for query, (candidates, values) in zip(found.queries, found.scores, strict=True):
        scores[query, candidates] = values
    return scores


def shortlist() -> None:
    real = real_set()
    scores = np.full(real.covers.shape, -np.inf)
    with real_catalog() as catalog:
        shards, records = catalog.searcher().shards, catalog.store.by_id(real.ids, (TONAL,))
        places = {record.key: real.ids.index(record.track.id) for record in records}
        for record in (one for one in records if real.covers[places[one.key]].any()):
            keys = (
                ShortlistQuery(shards, Subject(record.track, record.sets), ["audio"])
                .shortlist(AUDIO_SHORTLIST)
                .audio
            )
            found = [places[key] for key in keys if key != record.key]
            scores[places[record.key], found] = -np.arange(len(found))
    report("MAP of the shortlist alone", _by_set(lambda covers: _mean_average_precision(scores, covers), 3))


def verdicts() -> None:
    real, scores = real_set(), _scores(None)
    report("MAP, covers50 / anthems", _by_set(lambda covers: _mean_average_precision(scores, covers), 3))
    for name, found in ((f"{len(scores)} tracks", scores), ("a million", _scores(MILLION))):
        called = found >= fusion.COVER
        false = np.triu((called | called.T) & real.unrelated).sum()
        recall = _by_set(lambda covers, called=called: called[covers].mean())
        report(f"`cover` recall as among {name}", f"{recall}, with {false} false pairs")
    for low, high in ((fusion.POSSIBLE, fusion.COVER), (fusion.COVER, np.inf)):
        band = (scores >= low) & (scores < high) & (real.covers | real.unrelated)
        value = f"mean score {scores[band].mean():.2f}, and {real.covers[band].mean():.2f} are covers"
        report(f"{band.sum()} matches scored from {low} to {min(high, 1)}", value)


def ablation() -> None:
    """Each query's best candidates are measured once and weighed in each way, with that way's thresholds."""
    real, measured = real_set(), {}
    coarse = np.full(real.covers.shape, -np.inf)
    verifiers = [
        audio.AudioVerifier(Tonal.from_bytes(one), real.tonal[:at]) for at, one in enumerate(real.tonal) if at
    ]
    for at, verifier in enumerate(verifiers, 1):
        coarse[at, :at] = coarse[:at, at] = verifier.strength
    leading = coarse >= np.sort(coarse, axis=1)[:, -_REFINED, None]
    for query, other in np.argwhere(np.tril((leading | leading.T) & (real.covers | real.unrelated))):
        measured[query, other] = verifiers[query - 1].measure(other)
    ways: dict[str, Callable[[strength.Measures], float]] = {
        "+ fine pass, by the hand-set rule": strength.by_rule,
        "+ bound on patterns": lambda pair: min(strength.by_rule(pair), strength.bound(pair)),
        "+ scorer": strength.weigh,
    }
    _report_strengths("Coarse pass", coarse, coarse)
    for name, way in ways.items():
        strengths, pairs = coarse.copy(), np.array(list(measured)).T
        strengths[*pairs] = strengths[*pairs[::-1]] = [way(pair) for pair in measured.values()]
        _report_strengths(name, strengths, np.where(leading, strengths, coarse))
    null = strengths[np.triu(real.unrelated)]
    report("Unrelated strengths, as shipped", describe_tail(null, np.ones(len(null))))
    report("The strength that `cover` asks for among a million", f"{cover_strength(MILLION):.2f}")


def _report_strengths(name: str, strengths: np.ndarray, ranked: np.ndarray) -> None:
    null = np.sort(strengths[np.triu(real_set().unrelated)])
    one_false, million = (
        _by_set(lambda covers, least=least: (strengths[covers] > least).mean())
        for least in (null[-2], exceeded(null, np.ones(len(null)), FALSE_QUERIES / MILLION))
    )
    precision = _by_set(lambda covers: _mean_average_precision(ranked, covers), 3)
    report(name, f"MAP {precision}; recall {one_false} with 1 false pair, {million} as at a million")


if __name__ == "__main__":
    run_parts({"shortlist": shortlist, "verdicts": verdicts, "ablation": ablation})
