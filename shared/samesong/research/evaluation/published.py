"""The evaluators of the published methods."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import cast

import numpy as np

from samesong._util.ties import tie_break
from samesong.da_tacos.featureset import FeatureSet, Name
from samesong.da_tacos.loading import load_many
from samesong.errors import InputError
from samesong.matching.methods import METHODS, Method
from samesong.research.baselines import rescoring, text
from samesong.research.baselines.pairwise import Inputs, Pairwise, Reduced, pairwise_of
from samesong.research.baselines.qmax import dmax, qmax
from samesong.research.evaluation.matrix import score_matrix
from samesong.research.evaluation.scored import Scored
from samesong.research.evaluation.trial import Trial
from samesong.types import Track

Matrix = Callable[[Pairwise], np.ndarray]  # gives a pairwise method's scores for the set


def score_pairs(trial: Trial, method: Method) -> Scored:
    return _score(trial, method, lambda matrix, _: matrix(pairwise_of(method)), whole=not trial.sample)


def score_qmax_star(trial: Trial, method: Method) -> Scored:
    return _score(trial, method, lambda matrix, _: rescoring.qmax_star(matrix(qmax)))


def score_late_fusion(trial: Trial, method: Method) -> Scored:
    return _score(trial, method, lambda of, n: rescoring.late_fusion([lambda: of(qmax), lambda: of(dmax)], n))


def score_text(trial: Trial, method: Method) -> Scored:
    ids = [track.id for track in trial.tracks]
    places = {id: at for at, id in enumerate(ids)}
    queries = [places[id] for id in trial.queries(ids)]
    found = resolve_name(method.measure)(text.Corpus(trial.tracks, queries, trial.labelled.bags))
    features: list[str] = [signal for signal in method.signals if signal != "audio"]
    if "audio" in method.signals:
        with_audio = [track for track in trial.tracks if track.path]
        reduced, kind = _reduce(trial, replace(method, measure=METHODS["qmax"].measure), with_audio)
        frames = list(map(reduced.get, ids))
        features.append(kind)
        found = (
            text.audio_first(hits, _qmax_distances(frames, query, hits[0]))
            for query, hits in zip(queries, found, strict=True)
        )
    rows = list(trial.counted(method.name, len(queries), found))
    return Scored(method.name, "+".join(features), ids, queries, rows, len(ids) - 1)


def _score(
    trial: Trial, method: Method, combine: Callable[[Matrix, int], np.ndarray], whole: bool = True
) -> Scored:
    """`combine` scores so many tracks. Unless it needs `whole` matrices, only the queries get rows."""
    reduced, features = _reduce(trial, method, trial.tracks)
    chosen = set(trial.queries(reduced))
    ids = sorted(reduced, key=lambda id: (not whole and id not in chosen, tie_break(id)))
    rows, tracks = len(ids) if whole else len(chosen), [reduced[id] for id in ids]

    def progress(done: int, total: int) -> None:
        trial.step(f"{method.name} on {features}", total, done)

    cache = trial.settings.cache_folder
    matrix = partial(
        score_matrix, tracks=tracks, queries=rows, cache=cache, jobs=trial.jobs, progress=progress
    )
    scores, queries = combine(matrix, len(ids)), list(range(rows))
    if trial.sample and whole:
        queries = [at for at, id in enumerate(ids) if id in chosen]
        scores = scores[queries]
    return Scored(method.name, features, ids, queries, scores, len(ids) - 1)


def _reduce(trial: Trial, method: Method, tracks: Sequence[Track]) -> tuple[dict[str, Reduced], str]:
    """The tracks that the method can use, by id, and the name of the features that they gave.

    Sister methods share the result, when they run one after another.
    """
    pairwise, reads = pairwise_of(method), cast(Sequence[Name], method.reads)
    if (key := (type(pairwise), reads)) in trial.shared:
        return trial.shared[key]
    trial.shared.clear()
    paths = trial.labelled.files(tracks, trial.report)
    reduced, kinds, needed = {}, set[str](), [name for name in reads if name != "beats"]
    loaded = load_many(paths.values(), reads, trial.settings, trial.jobs)
    counted = trial.counted(f"Features for {method.name}", len(paths), loaded)
    for found, (id, path) in zip(counted, paths.items(), strict=True):
        try:
            if not isinstance(found, FeatureSet):
                raise found
            if missing := [name for name in needed if found.get(name) is None]:
                raise InputError(f"the file holds no {missing[0]}, which {method.name} reads")
            reduced[id] = pairwise.reduce(
                Inputs(found.get(cast(Name, method.chroma)), found.mfcc, found.beats)
            )
            kinds.update(name if getattr(found, name) else "chroma" for name in needed)
        except InputError as error:
            trial.report(trial.labelled.failure(id, f"{path}: {error}"))
    if not reduced:
        raise InputError(f"no track has what {method.name} reads")
    return trial.shared.setdefault(key, (reduced, "+".join(sorted(kinds))))


def _qmax_distances(tracks: Sequence[Reduced | None], query: int, rows: np.ndarray) -> np.ndarray:
    distances = np.full(len(rows), np.nan)
    heard = {at: track for at, row in enumerate(rows) if (track := tracks[row])}
    if (ours := tracks[query]) and heard:
        scores = qmax.against(ours, list(heard.values())) * [qmax.weight(one) for one in heard.values()]
        distances[list(heard)] = 1 / np.maximum(scores, 1e-9)
    return distances
