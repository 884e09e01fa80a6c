"""What users choose, checked in one place for every interface."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from samesong._util.arguments import parse_names
from samesong.errors import InputError
from samesong.matching.methods import Baseline
from samesong.types import SIGNALS, Decision, Signal

DEFAULT_CATALOG = "samesong.catalog"
DEFAULT_TOP = 10
MAX_TOP = 10_000

_DECISIONS: dict[str, Decision | None] = {
    **dict.fromkeys(("confirm", "confirmed", "accept", "accepted", "yes"), "confirm"),
    **dict.fromkeys(("reject", "rejected", "no"), "reject"),
    "duplicate": "duplicate",
    "cover": "cover",
    "forget": None,
}


@dataclass(frozen=True, slots=True)
class QueryOptions:
    """`min_score` None leaves out the matches whose verdict is `none`. `baseline` None is the own method."""

    use: tuple[Signal, ...] = SIGNALS
    top: int = DEFAULT_TOP
    min_score: float | None = None
    baseline: Baseline | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.top <= MAX_TOP:
            raise InputError(f"top must be from 1 to {MAX_TOP:,}")
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError("the least score must be from 0 to 1")
        check_heard(self.use, self.baseline)


def check_heard(use: Collection[Signal], baseline: Baseline | None) -> None:
    if baseline and "audio" not in use:
        raise InputError(f"the method {baseline.name} compares audio, so the signals must include it")


def parse_signals(use: str | Iterable[str]) -> tuple[Signal, ...]:
    names = parse_names(use, "signal", SIGNALS)
    return tuple(signal for signal in SIGNALS if signal in names)


def parse_decision(word: str) -> Decision | None:
    """None forgets an earlier decision."""
    if word.lower() not in _DECISIONS:
        raise InputError(f"{word[:40]!r} is not a decision: use confirm, reject, duplicate, cover or forget")
    return _DECISIONS[word.lower()]
