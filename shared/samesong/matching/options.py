"""What users choose, checked in one place for every interface."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from samesong._util.arguments import parse_names
from samesong.catalog.selection import Between, Pairs, Selection, parse_collection
from samesong.errors import InputError
from samesong.matching.methods import OWN, Method
from samesong.types import SIGNALS, Decision, Need, Signal

DEFAULT_CATALOG = "samesong.catalog"
DEFAULT_TOP = 10
MAX_TOP = 10_000
MAX_SIZE = 10**12
NEEDS: tuple[Need, ...] = get_args(Need)

_DECISIONS: dict[str, Decision | None] = {
    **dict.fromkeys(("confirm", "confirmed", "accept", "accepted", "yes"), "confirm"),
    **dict.fromkeys(("reject", "rejected", "no"), "reject"),
    "duplicate": "duplicate",
    "cover": "cover",
    "forget": None,
}


@dataclass(frozen=True, slots=True)
class QueryOptions:
    """`min_score` None leaves out the matches whose verdict is `none`.

    `as_size` judges as in a catalog of that many tracks, whatever the real size. Only the tracks of
    `selection` are searched, and its collections count as the whole catalog.
    """

    use: tuple[Signal, ...] = SIGNALS
    top: int = DEFAULT_TOP
    min_score: float | None = None
    method: Method = OWN
    as_size: int | None = None
    selection: Selection = field(default_factory=Selection)

    def __post_init__(self) -> None:
        if not 1 <= self.top <= MAX_TOP:
            raise InputError(f"top must be from 1 to {MAX_TOP:,}")
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError("the least score must be from 0 to 1")
        self.method.check_signals(self.use)
        check_size(self.as_size)


@dataclass(frozen=True, slots=True)
class Grouping:
    """Groups are made of the links `between` some collections, and keep a track of `prefer` if they can."""

    use: tuple[Signal, ...] = SIGNALS
    between: Between = field(default_factory=Between)
    prefer: str | None = None

    @classmethod
    def of(cls, use: str | Iterable[str], between: Pairs = None, prefer: str | None = None) -> "Grouping":
        return cls(parse_signals(use), Between.of(between), parse_collection(prefer) if prefer else None)

    def named(self) -> Selection:
        return Selection((*self.between.collections, *filter(None, [self.prefer])))


@dataclass(frozen=True, slots=True)
class QueueView:
    """The arguments of `queue`."""

    show: str = "open"
    selection: Selection = field(default_factory=Selection)
    search: str = ""
    after: str | None = None

    def __post_init__(self) -> None:
        if self.show not in (shows := ("open", *NEEDS, "reviewed", "rejected", "all")):
            raise InputError(f"{self.show[:40]!r} cannot be shown: use {', '.join(shows)}")

    @property
    def is_queue(self) -> bool:
        return self.show in ("open", *NEEDS) and not self.search


def check_size(as_size: int | None) -> None:
    if as_size is not None and not 1 <= as_size <= MAX_SIZE:
        raise InputError(f"the catalog size to judge at must be from 1 to {MAX_SIZE:,}")


def check_evaluation_size(methods: Iterable[Method], as_size: int | None) -> None:
    check_size(as_size)
    if as_size and not any(method.gives_verdicts for method in methods):
        raise InputError(f"only the method {OWN.name} is evaluated with verdicts, which the size decides")


def parse_signals(use: str | Iterable[str]) -> tuple[Signal, ...]:
    names = parse_names(use, "signal", SIGNALS)
    return tuple(signal for signal in SIGNALS if signal in names)


def parse_decision(word: str) -> Decision | None:
    """None forgets an earlier decision."""
    if word.lower() not in _DECISIONS:
        raise InputError(f"{word[:40]!r} is not a decision: use confirm, reject, duplicate, cover or forget")
    return _DECISIONS[word.lower()]


class Page(NamedTuple):
    """So many groups in the order of their ids, after one of them."""

    after: str
    limit: int

    @classmethod
    def of(cls, after: str | None, limit: int | None) -> "Page | None":
        if limit is not None and limit < 1:
            raise InputError("a page holds at least one group")
        if after and not re.fullmatch(r"[rw]-[0-9a-f]+", after):
            raise InputError(f"{after[:40]!r} is not the id of a group")
        return None if after is None and limit is None else cls(after or "", min(limit or 2**31, 2**31))
