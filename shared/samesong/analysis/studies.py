"""The five studies. Each measures pairs of covers and pairs of non-covers, and tests whether they differ."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.stats import ks_2samp

from samesong.analysis.pairs import draw_pairs
from samesong.analysis.profile import Profile
from samesong.analysis.timing import MIN_BEATS

KEY_STRENGTH = 0.75
TAG_PERCENTILE = 90
MEASURES = {
    "key": "semitones between tonics",
    "tempo": "faster tempo over slower",
    "structure": "Shape DNA distance",
    "timing": "persistence image distance",
    "tags": "F-measure of tags",
}

_BLOCK = 4096  # pairs

Labelled = Sequence[tuple[Profile, str]]  # each with its work
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of two arrays with a row for each pair


@dataclass(frozen=True, slots=True)
class Study:
    """`covers` and `non_covers` hold the measure of each pair. `not_run` is a reason, where there is one."""

    name: str
    tracks: int = 0
    covers: np.ndarray = field(default_factory=lambda: np.zeros(0))
    non_covers: np.ndarray = field(default_factory=lambda: np.zeros(0))
    ks: float | None = None
    p_value: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    not_run: str | None = None

    @property
    def p_text(self) -> str:
        """The least p-values underflow to 0."""
        return "< 1e-300" if self.p_value == 0 else f"{self.p_value:.2g}"

    def summary(self) -> dict[str, Any]:
        """All but the single pairs, as plain values."""
        record = {"study": self.name, "measure": MEASURES[self.name], "tracks": self.tracks}
        for kind, values in (("cover", self.covers), ("non_cover", self.non_covers)):
            record[f"{kind}_pairs"] = len(values)
            record[f"{kind}_quartiles"] = (
                np.percentile(values, [25, 50, 75]).tolist() if len(values) else None
            )
        return record | {"ks": self.ks, "p_value": self.p_value, **self.details, "not_run": self.not_run}


def key_study(tracks: Labelled) -> Study:
    """A pair has no order, so a shift has no direction: it is from 0 to 6."""
    keys = [(p.key, work) for p, work in tracks if p.key and p.key.strength > KEY_STRENGTH]
    rows = [((key.tonic, key.scale == "minor"), work) for key, work in keys]
    needs = f"a key of strength over {KEY_STRENGTH}"
    study = _study("key", rows, lambda a, b: np.abs((a - b + 6)[:, 0] % 12 - 6), needs)
    if study.not_run:
        return study
    details: dict[str, Any] = {}
    modes = _measured(rows, lambda a, b: a[:, 1] != b[:, 1])
    for kind, shifts, mode in zip(
        ("cover", "non_cover"), (study.covers, study.non_covers), modes, strict=True
    ):
        details[f"{kind}_changed_key"] = float(np.mean(shifts + mode > 0))
        details[f"{kind}_changed_mode"] = float(mode.mean())
        details[f"{kind}_shifts"] = np.bincount(shifts.astype(int), minlength=7).tolist()
    return replace(study, details=details)


def tempo_study(tracks: Labelled) -> Study:
    rows = [(p.tempo, work) for p, work in tracks if p.tempo]
    return _study("tempo", rows, lambda a, b: np.maximum(a, b) / np.minimum(a, b), "a tempo")


def structure_study(tracks: Labelled) -> Study:
    """Shapes from different features are not comparable, so only those of the commonest kind are used."""
    kinds = Counter(p.views for p, _ in tracks if p.views)
    views = max(kinds, key=lambda kind: (kinds[kind], len(kind), kind), default=None)
    study = _study("structure", [(p.shape, w) for p, w in tracks if p.views == views], _distance, "chroma")
    return replace(study, details={"features": list(views or ())})


def timing_study(tracks: Labelled) -> Study:
    rows = [(p.timing, work) for p, work in tracks if p.timing is not None]
    return _study("timing", rows, _distance, f"{MIN_BEATS} beats")


def tags_study(tracks: Labelled) -> Study:
    """A pair in which neither track has a tag over the threshold has no F-measure, and is left out."""
    tagged = [(p.tags, work) for p, work in tracks if p.tags]
    confidences = [confidence for tags, _ in tagged for confidence in tags.values()]
    threshold = float(np.percentile(confidences, TAG_PERCENTILE)) if tagged else 1.0
    names = sorted({name for tags, _ in tagged for name in tags})
    rows = [([tags.get(name, 0) > threshold for name in names], work) for tags, work in tagged]
    study = _study("tags", rows, _f_measure, "tags over the threshold" if rows else "tags")
    return study if study.not_run else replace(study, details={"threshold": threshold})


STUDIES = (key_study, tempo_study, structure_study, timing_study, tags_study)


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(a - b, axis=1))


def _f_measure(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sizes = a.sum(axis=1) + b.sum(axis=1)
    return np.asarray(2 * (a & b).sum(axis=1)[sizes > 0] / sizes[sizes > 0])


def _study(name: str, rows: Sequence[tuple[Any, str]], measure: Measure, needs: str) -> Study:
    covers, others = _measured(rows, measure)
    if not len(covers) or not len(others):
        who = f"no two tracks of {'different works' if len(covers) else 'one work'} have"
        return Study(name, len(rows), not_run=f"{who if rows else 'no track has'} {needs}")
    test = ks_2samp(covers, others, method="exact" if len(covers) + len(others) < 1000 else "asymp")
    return Study(name, len(rows), covers, others, float(test.statistic), float(test.pvalue))


def _measured(rows: Sequence[tuple[Any, str]], measure: Measure) -> list[np.ndarray]:
    """Of the covers, and of the non-covers."""
    values = np.array([value for value, _ in rows])
    return [
        np.concatenate(
            [np.zeros(0)]
            + [measure(*values[pairs[at : at + _BLOCK].T]) for at in range(0, len(pairs), _BLOCK)]
        )
        for pairs in draw_pairs([work for _, work in rows])
    ]
