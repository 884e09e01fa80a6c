"""The table of methods, and the protocol of those that judge a query's audio.

Entries name their code as "module:attribute", so that this imports nothing heavy.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from samesong._util.arguments import parse_names
from samesong.errors import InputError
from samesong.features.descriptors import TONAL
from samesong.types import Signal

if TYPE_CHECKING:
    import numpy as np

    from samesong.alignment.sections import Alignment

Sets = Mapping[str, bytes]  # a track's descriptor sets, by name
CHROMAS = ("crema", "hpcp", "cens")
_BY_QUERIES = "samesong.research.evaluation.own:score_queries"


class Verifier(Protocol):
    """One query's audio against its candidates, made by `(method, query's sets, candidates' sets)`.

    `strength` has a value for each candidate, and NaN for one that cannot be compared. Higher is more alike,
    and one unrelated pair in 100 reaches 1.35.
    """

    strength: "np.ndarray"

    def glance(self, chosen: Sequence[int]) -> "np.ndarray":
        """Guess what `refine` would make of these. Marks those whose strength is now such a guess."""

    def refine(self, chosen: Sequence[int]) -> None:
        """Look closer at these candidates, and update their strengths."""

    def lookalikes(self) -> list[int]:
        """The refined candidates that may be the query's own recording."""

    def alignment(self, at: int) -> "Alignment | None":
        """A candidate's key, tempo and segments, relative to the query."""


@dataclass(frozen=True, slots=True)
class Method:
    """A way to rank tracks.

    Attributes:
        name: What `--method` calls it.
        verifier: Makes its `Verifier`. A method without one is for `evaluate` alone.
        evaluator: Scores a labelled set. By default, each query goes through the query path.
        measure: The published algorithm that the verifier and the evaluator run.
        signals: Those that it cannot do without.
        features: The Da-TACOS features that it reads. "chroma" stands for the chosen kind.
        candidates: How many it verifies, where it is too slow for the whole shortlist.
        chroma: The chosen kind of chroma.
    """

    name: str
    verifier: str = ""
    evaluator: str = _BY_QUERIES
    measure: str = ""
    signals: tuple[Signal, ...] = ("audio",)
    features: tuple[str, ...] = ()
    candidates: int | None = None
    chroma: str = CHROMAS[0]

    @property
    def gives_verdicts(self) -> bool:
        """Whether `evaluate` takes it through the query path, which judges as well as ranks."""
        return self.evaluator == _BY_QUERIES

    @property
    def reads_chroma(self) -> bool:
        return "chroma" in self.features

    @property
    def reads(self) -> tuple[str, ...]:
        """Its features, with the chosen kind of chroma."""
        return tuple(self.chroma if name == "chroma" else name for name in self.features)

    @property
    def sets(self) -> tuple[str, ...]:
        """Those that a catalog holds only where they were asked for. The tonal frames hold CREMA."""
        return tuple(name for name in self.reads if name != "crema")

    def can_judge(self, sets: Sets) -> bool:
        """Whether a track's descriptor sets hold what it needs. A fixed grid can stand in for beats."""
        needed = (TONAL, *self.sets) if "audio" in self.signals else self.sets
        return all(sets.get(name) for name in needed if name != "beats")

    def check_signals(self, use: Collection[Signal]) -> None:
        if "audio" in self.signals and "audio" not in use:
            raise InputError(f"the method {self.name} compares audio, so the signals must include it")


_BASELINES, _PUBLISHED = "samesong.research.baselines.", "samesong.research.evaluation.published:"
_BLOCKS = ("chroma", "mfcc", "beats")


def _pairwise(
    name: str, measure: str, features: tuple[str, ...] = ("chroma",), top: int | None = None
) -> Method:
    verifier, evaluator = _BASELINES + "verifier:BaselineVerifier", _PUBLISHED + "score_pairs"
    return Method(name, verifier, evaluator, _BASELINES + measure, features=features, candidates=top)


def _rescored(name: str, evaluator: str) -> Method:
    return replace(_pairwise(name, "qmax:qmax"), verifier="", evaluator=_PUBLISHED + evaluator)


def _text(name: str, measure: str, *signals: Signal) -> Method:
    features = ("chroma",) if "audio" in signals else ()
    return Method(name, "", _PUBLISHED + "score_text", f"{_BASELINES}text:{measure}", signals, features)


OWN = Method("samesong", "samesong.matching.candidate_audio:own_verifier", signals=())
METHODS = {
    method.name: method
    for method in (
        OWN,
        Method("shortlist", evaluator="samesong.research.evaluation.own:score_shortlists"),
        _pairwise("ftm2d", "ftm2d:ftm2d", ("chroma", "beats")),
        _pairwise("simple", "simple:simple"),
        _pairwise("qmax", "qmax:qmax"),
        _pairwise("dmax", "qmax:dmax"),
        _pairwise("ssm", "blocks:ssm", ("mfcc", "beats"), top=100),
        _pairwise("early-fusion", "blocks:early_fusion", _BLOCKS, top=100),
        _pairwise("early-fusion-snf", "blocks:early_fusion_snf", _BLOCKS, top=100),
        _rescored("qmax-star", "score_qmax_star"),
        _rescored("late-fusion", "score_late_fusion"),
        _text("title", "by_title", "title"),
        _text("pre-title", "by_bare_title", "title"),
        _text("lyrics", "by_lyrics", "lyrics"),
        _text("title-lyrics", "by_title_and_lyrics", "title", "lyrics"),
        _text("pre-title-lyrics", "by_bare_title_and_lyrics", "title", "lyrics"),
        _text("title-lyrics-audio", "by_title_and_lyrics", "title", "lyrics", "audio"),
    )
}


def verifier_names() -> list[str]:
    """The methods that `query` and `compare` take."""
    return [name for name, method in METHODS.items() if method.verifier]


def parse_methods(names: str | Iterable[str]) -> list[Method]:
    return [METHODS[name] for name in parse_names(names, "method", list(METHODS))]


def parse_chromas(names: str | Iterable[str]) -> list[str]:
    return parse_names(names, "chroma", CHROMAS)


def parse_verifier(name: str | None, chroma: str | None = None) -> Method:
    """The method that judges the audio in a query or comparison. By default it is samesong's own."""
    method, *others = parse_methods(name or OWN.name)
    kind, *more = parse_chromas(chroma or method.chroma)
    if others or more:
        raise InputError("only `evaluate` takes several methods or chromas")
    if not method.verifier:
        names = ", ".join(verifier_names())
        raise InputError(f"{method.name} ranks a whole set, so it is for `evaluate`: use one of {names}")
    if chroma and not method.reads_chroma:
        raise InputError(f"the method {method.name} takes no chroma")
    return replace(method, chroma=kind)
