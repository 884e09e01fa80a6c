"""A query's options, checked in one place for every interface."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any

from samesong.errors import InputError
from samesong.types import SIGNALS, Signal, Track

DEFAULT_CATALOG = "samesong.catalog"
DEFAULT_TOP = 10
MAX_TOP = 10_000


@dataclass(frozen=True, slots=True)
class QueryOptions:
    """`min_score` None leaves out the matches whose verdict is `none`."""

    use: tuple[Signal, ...] = SIGNALS
    top: int = DEFAULT_TOP
    min_score: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.top <= MAX_TOP:
            raise InputError(f"top must be from 1 to {MAX_TOP:,}")
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError("the least score must be from 0 to 1")


def parse_signals(use: str | Iterable[str]) -> tuple[Signal, ...]:
    """From names, or from one string of them with commas between."""
    names = {name.strip().lower() for name in (use.split(",") if isinstance(use, str) else use)} - {""}
    if not names or names - set(SIGNALS):
        raise InputError(f"the signals to use are one or more of {', '.join(SIGNALS)}")
    return tuple(signal for signal in SIGNALS if signal in names)


def flatten(arguments: Iterable[Any]) -> list[Any]:
    """Ids, paths or tracks that were given singly, in collections or both ways."""
    return [
        one for many in arguments for one in ([many] if isinstance(many, str | PathLike | Track) else many)
    ]
