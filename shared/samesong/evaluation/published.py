"""Runs the published methods on a labelled set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from samesong.audio.content import is_precomputed
from samesong.da_tacos.featureset import FeatureSet, Name
from samesong.da_tacos.loading import load_many, require
from samesong.errors import InputError
from samesong.evaluation.datasets import LabelledSet
from samesong.evaluation.scored import Run, Scored, choose_queries, lot, usable, works_of
from samesong.ingest.paths import local_path
from samesong.ingest.sources import Origins, failure
from samesong.methods import CHROMAS, COLLECTION, Baseline
from samesong.types import Track

if TYPE_CHECKING:
    from samesong.baselines.pairwise import Reduced

_RERANKED = "title-lyrics-audio"


def check(labelled: LabelledSet, baselines: Sequence[Baseline], run: Run) -> None:
    """A missing extra stops the run before any method has taken its hours."""
    if any(track.path and not is_precomputed(track.path) for track in usable(labelled)):
        for baseline in baselines:
            require(_names(baseline), run.settings)


def usual_chroma(labelled: LabelledSet, run: Run) -> str:
    """CREMA, unless the set is precomputed and holds only another kind."""
    paths = [local_path(one.path) for one in usable(labelled)[:10] if one.path and is_precomputed(one.path)]
    loaded = load_many(paths, cast(Sequence[Name], CHROMAS), run.settings)
    held = (kind for one in loaded for kind in CHROMAS if getattr(one, kind, None))
    return next(held, CHROMAS[0])


def score_audio(labelled: LabelledSet, baselines: Sequence[Baseline], run: Run) -> Iterator[Scored]:
    """Each method in turn. Those that start from Qmax's frames share them."""
    held: dict[str, tuple[dict[str, Reduced], str]] = {}
    for baseline in baselines:
        traced = baseline.name in ("qmax", "dmax", *COLLECTION)
        if not (traced and baseline.chroma in held):
            held.clear()
            held[baseline.chroma if traced else ""] = _reduce(
                usable(labelled), labelled.origins, baseline, run
            )
        yield _score(labelled, baseline, *next(iter(held.values())), run)


def score_text(labelled: LabelledSet, method: str, chroma: str, run: Run) -> Scored:
    from samesong.baselines.text import rank_text

    tracks = usable(labelled)
    ids = [track.id for track in tracks]
    places = {id: at for at, id in enumerate(ids)}
    queries = [places[id] for id in choose_queries(works_of(labelled, ids), run.sample)]
    features, distances = "+".join(name for name in ("title", "lyrics") if name in method), None
    if method == _RERANKED:
        reduced, kind = _reduce(
            [track for track in tracks if track.path], labelled.origins, Baseline("qmax", chroma), run
        )
        features, distances = f"{features}+{kind}", partial(_qmax_distances, [reduced.get(id) for id in ids])
    rows = []
    for hits in rank_text(method, tracks, queries, bags=labelled.bags, qmax_distances=distances):
        rows.append(hits)
        run.step(method, len(queries), len(rows))
    return Scored(method, features, ids, queries, rows, len(ids) - 1)


def _score(
    labelled: LabelledSet, baseline: Baseline, reduced: Mapping[str, "Reduced"], features: str, run: Run
) -> Scored:
    from samesong.baselines import collection
    from samesong.baselines.registry import PAIRWISE
    from samesong.evaluation.matrix import score_matrix

    chosen = set(choose_queries(works_of(labelled, reduced), run.sample))
    few = bool(run.sample) and baseline.name not in COLLECTION  # then only their rows are computed
    ids = sorted(reduced, key=lambda id: (few and id not in chosen, lot(id)))
    rows, tracks = len(chosen) if few else len(ids), [reduced[id] for id in ids]

    def matrix(name: str) -> np.ndarray:
        def progress(done: int, total: int) -> None:
            run.step(f"{name} on {features}", total, done)

        return score_matrix(PAIRWISE[name], tracks, rows, cache=run.cache, jobs=run.jobs, progress=progress)

    if baseline.name == "late-fusion":
        scores = collection.late_fusion([partial(matrix, "qmax"), partial(matrix, "dmax")], len(ids))
    elif baseline.name == "qmax-star":
        scores = collection.qmax_star(matrix("qmax"))
    else:
        scores = matrix(baseline.name)
    scored = Scored(baseline.name, features, ids, range(rows), scores, len(ids) - 1)
    if run.sample and not few:
        queries = [at for at, id in enumerate(ids) if id in chosen]
        return replace(scored, queries=queries, scores=scores[queries])
    return scored


def _names(baseline: Baseline) -> list[Name]:
    names = [baseline.chroma] * baseline.reads_chroma + ["mfcc"] * baseline.reads_mfcc
    return cast(list[Name], names + ["beats"] * baseline.reads_beats)


def _reduce(
    tracks: Sequence[Track], origins: Origins, baseline: Baseline, run: Run
) -> tuple[dict[str, "Reduced"], str]:
    """By id, for the tracks that can be used, and the name of the features that they gave."""
    from samesong.baselines.pairwise import Inputs
    from samesong.baselines.registry import PAIRWISE

    method, paths = PAIRWISE.get(baseline.name, PAIRWISE["qmax"]), dict[str, Path]()
    for track in tracks:
        try:
            if track.path is None:
                raise InputError("there is no audio")
            paths[track.id] = local_path(track.path)
        except InputError as error:
            run.report(failure(track.id, str(error), origins.get(track.id, "")))
    reduced, kinds = {}, set()
    loaded = load_many(paths.values(), _names(baseline), run.settings, run.jobs)
    for done, (features, (id, path)) in enumerate(zip(loaded, paths.items(), strict=True), 1):
        try:
            if not isinstance(features, FeatureSet):
                raise features
            kind = baseline.chroma if getattr(features, baseline.chroma) or not features.chroma else "chroma"
            read = [kind] * baseline.reads_chroma + ["mfcc"] * baseline.reads_mfcc
            if missing := [name for name in read if getattr(features, name) is None]:
                raise InputError(f"the file holds no {missing[0]}, which {baseline.name} reads")
            reduced[id] = method.reduce(Inputs(getattr(features, kind), features.mfcc, features.beats))
            kinds.update(read)
        except InputError as error:
            run.report(failure(id, f"{path}: {error}", origins.get(id, "")))
        run.step(f"Features for {baseline.name}", len(paths), done)
    if not reduced:
        raise InputError(f"no track has the features that {baseline.name} reads")
    return reduced, "+".join(sorted(kinds))


def _qmax_distances(tracks: Sequence["Reduced | None"], query: int, rows: np.ndarray) -> np.ndarray:
    from samesong.baselines.registry import PAIRWISE

    method, distances = PAIRWISE["qmax"], np.full(len(rows), np.nan)
    heard = {at: track for at, row in enumerate(rows) if (track := tracks[row])}
    if ours := tracks[query]:
        scores = method.against(ours, list(heard.values())) * [method.weight(one) for one in heard.values()]
        distances[list(heard)] = 1 / np.maximum(scores, 1e-9)
    return distances
