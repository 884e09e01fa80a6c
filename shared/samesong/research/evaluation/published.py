"""Runs the published methods on a labelled set."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from samesong._util.inputs import is_precomputed
from samesong._util.paths import local_path
from samesong._util.ties import lot
from samesong.da_tacos.featureset import FeatureSet, Name
from samesong.da_tacos.loading import load_many, require
from samesong.errors import InputError
from samesong.matching.methods import CHROMAS, COLLECTION, Baseline
from samesong.research.evaluation.scored import Scored
from samesong.research.evaluation.trial import Trial
from samesong.types import Track

if TYPE_CHECKING:
    from samesong.research.baselines.pairwise import Reduced


class _Held(NamedTuple):
    """The tracks that a method can use, and the name of the features that they gave."""

    by_id: dict[str, "Reduced"]
    features: str


class Published:
    """The methods that start from Qmax's frames share them, when they run one after another."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._last: dict[Baseline, _Held] = {}

    @cached_property
    def usual_chroma(self) -> str:
        """CREMA, unless the set is precomputed and holds only another kind."""
        paths = []
        for track in self._trial.tracks[:10]:
            with suppress(InputError):
                paths += [local_path(track.path)] if track.path and is_precomputed(track.path) else []
        loaded = load_many(paths, cast(Sequence[Name], CHROMAS), self._trial.settings)
        return next((kind for one in loaded for kind in CHROMAS if getattr(one, kind, None)), CHROMAS[0])

    def require(self, baseline: Baseline) -> None:
        """Raises `SamesongError` where an extra is missing."""
        if any(track.path and not is_precomputed(track.path) for track in self._trial.tracks):
            require(cast(Sequence[Name], baseline.reads), self._trial.settings)

    def audio(self, baseline: Baseline) -> Scored:
        from samesong.research.baselines import rescoring
        from samesong.research.baselines.registry import PAIRWISE
        from samesong.research.evaluation.matrix import score_matrix

        trial, (reduced, features) = self._trial, self._reduce(baseline, self._trial.tracks)
        chosen = set(trial.queries(reduced))
        few = bool(trial.sample) and baseline.name not in COLLECTION  # then only their rows are computed
        ids = sorted(reduced, key=lambda id: (few and id not in chosen, lot(id)))
        rows, tracks = len(chosen) if few else len(ids), [reduced[id] for id in ids]

        def matrix(name: str) -> np.ndarray:
            def progress(done: int, total: int) -> None:
                trial.step(f"{name} on {features}", total, done)

            cache = trial.settings.cache_folder
            return score_matrix(PAIRWISE[name], tracks, rows, cache=cache, jobs=trial.jobs, progress=progress)

        if baseline.name == "late-fusion":
            scores = rescoring.late_fusion([partial(matrix, "qmax"), partial(matrix, "dmax")], len(ids))
        elif baseline.name == "qmax-star":
            scores = rescoring.qmax_star(matrix("qmax"))
        else:
            scores = matrix(baseline.name)
        scored = Scored(baseline.name, features, ids, range(rows), scores, len(ids) - 1)
        if trial.sample and not few:
            queries = [at for at, id in enumerate(ids) if id in chosen]
            return replace(scored, queries=queries, scores=scores[queries])
        return scored

    def text(self, method: str, chroma: str | None = None) -> Scored:
        """`chroma` is for the method that goes on to re-rank by Qmax."""
        from samesong.research.baselines.text import rank_text

        trial, ids = self._trial, [track.id for track in self._trial.tracks]
        places = {id: at for at, id in enumerate(ids)}
        queries = [places[id] for id in trial.queries(ids)]
        features, heard = [name for name in ("title", "lyrics") if name in method], list["Reduced | None"]()
        distances: Callable[[int, np.ndarray], np.ndarray] = partial(_qmax_distances, heard)
        found = rank_text(method, trial.tracks, queries, bags=trial.labelled.bags, qmax_distances=distances)
        if chroma:  # only now, since the call above refuses a set with no text
            held = self._reduce(Baseline("qmax", chroma), [track for track in trial.tracks if track.path])
            heard.extend(map(held.by_id.get, ids))
            features.append(held.features)
        rows = []
        for hits in found:
            rows.append(hits)
            trial.step(method, len(queries), len(rows))
        return Scored(method, "+".join(features), ids, queries, rows, len(ids) - 1)

    def _reduce(self, baseline: Baseline, tracks: Sequence[Track]) -> _Held:
        from samesong.research.baselines.pairwise import Inputs
        from samesong.research.baselines.registry import PAIRWISE

        name = "qmax" if baseline.name in ("dmax", *COLLECTION) else baseline.name
        if (key := Baseline(name, baseline.chroma)) in self._last:
            return self._last[key]
        self._last.clear()
        trial, paths = self._trial, dict[str, Path]()
        for track in tracks:
            try:
                if track.path is None:
                    raise InputError("there is no audio")
                paths[track.id] = local_path(track.path)
            except InputError as error:
                trial.fail(track.id, str(error))
        reduced, kinds, reads = {}, set[str](), cast(Sequence[Name], baseline.reads)
        loaded = load_many(paths.values(), reads, trial.settings, trial.jobs)
        for done, (found, (id, path)) in enumerate(zip(loaded, paths.items(), strict=True), 1):
            try:
                if not isinstance(found, FeatureSet):
                    raise found
                needed = [one for one in reads if one != "beats"]
                if missing := [one for one in needed if found.get(one) is None]:
                    raise InputError(f"the file holds no {missing[0]}, which {baseline.name} reads")
                chroma = found.get(cast(Name, baseline.chroma))
                reduced[id] = PAIRWISE[name].reduce(Inputs(chroma, found.mfcc, found.beats))
                kinds.update(one if getattr(found, one) else "chroma" for one in needed)
            except InputError as error:
                trial.fail(id, f"{path}: {error}")
            trial.step(f"Features for {baseline.name}", len(paths), done)
        if not reduced:
            raise InputError(f"no track has what {baseline.name} reads")
        return self._last.setdefault(key, _Held(reduced, "+".join(sorted(kinds))))


def _qmax_distances(tracks: Sequence["Reduced | None"], query: int, rows: np.ndarray) -> np.ndarray:
    from samesong.research.baselines.registry import PAIRWISE

    method, distances = PAIRWISE["qmax"], np.full(len(rows), np.nan)
    heard = {at: track for at, row in enumerate(rows) if (track := tracks[row])}
    if ours := tracks[query]:
        scores = method.against(ours, list(heard.values())) * [method.weight(one) for one in heard.values()]
        distances[list(heard)] = 1 / np.maximum(scores, 1e-9)
    return distances
