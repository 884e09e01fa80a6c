"""Picks tracks by their collection and fields. Each value of a field is a facet, known by a 64-bit hash.

Codes such as ISRCs match however they are punctuated. Other text matches whatever its case.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import mmh3

from samesong._util.arguments import letters
from samesong.errors import InputError
from samesong.types import Track

CODES = ("isrc", "workid")
KNOWN = {letters(name): name for name in ("title", "artist", "composer", "album", "year", "isrc", "work_id")}
MAX_VALUES = 1000  # in one selection
MAX_PAIRS = 200  # of collections

Names = str | Iterable[str] | None
Pairs = str | Iterable[str | tuple[str, str]] | None
Where = Mapping[str, str | int | Iterable[str]] | None
Clauses = tuple[tuple[int, ...], ...]  # a track must have one facet of each


@dataclass(frozen=True, slots=True)
class Selection:
    """The tracks of any of `collections`, if there are some, that have one of the values of each field."""

    collections: tuple[str, ...] = ()
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()

    @classmethod
    def of(cls, within: Names, where: Where = None) -> "Selection":
        fields: dict[str, list[str]] = {}
        for name, value in (where or {}).items():
            fields.setdefault(field_name(name), []).extend(
                [str(value)] if isinstance(value, str | int) else value
            )
        names = [] if within is None else parse_collections(within)
        if "collection" in fields:
            raise InputError("a collection is chosen with --in, or `within` in Python")
        if not all(name and values and all(map(str.strip, values)) for name, values in fields.items()):
            raise InputError("a filter needs a field's name and a value")
        if len(names) + sum(map(len, fields.values())) > MAX_VALUES:
            raise InputError(f"a filter has at most {MAX_VALUES:,} values")
        return cls(tuple(names), tuple((name, tuple(values)) for name, values in sorted(fields.items())))

    def __bool__(self) -> bool:
        return bool(self.collections or self.where)

    def clauses(self) -> Clauses:
        chosen = [("collection", self.collections)] * bool(self.collections) + list(self.where)
        return tuple(tuple(facet(name, value) for value in values) for name, values in chosen)

    def holds(self, track: Track) -> bool:
        own = {hash for _, hash in facets(track)} if self else set()
        return not any(own.isdisjoint(clause) for clause in self.clauses())


def parse_collections(names: str | Iterable[str]) -> list[str]:
    """From names, or from one string of them with commas between."""
    parts = [part for name in ([names] if isinstance(names, str) else names) for part in name.split(",")]
    return sorted({parse_collection(part) for part in parts or [""]})


def parse_collection(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not (0 < len(name) <= 100 and name.isprintable()) or {",", ":"} & set(name):
        raise InputError(
            f"{name[:40]!r} cannot name a collection: use 1 to 100 characters, and no comma or colon"
        )
    return name


@lru_cache(1000)
def field_name(name: str) -> str:
    return "workid" if letters(name) == "iswc" else letters(name)


def facet(name: str, value: str) -> int:
    """`name` is from `field_name`."""
    if name != "collection":
        value = letters(value) if name in CODES else unicodedata.normalize("NFKC", " ".join(value.split()))
        value = value.casefold()
    return mmh3.hash64(f"{name}={value}".encode(errors="replace"))[0]


def facets(track: Track) -> Iterator[tuple[str, int]]:
    """The name and hash of each."""
    for name, attribute in (*KNOWN.items(), ("collection", "collection")):
        if (value := getattr(track, attribute)) is not None:
            yield name, facet(name, str(value))
    for name, value in track.fields.items():
        yield field_name(name), facet(field_name(name), value)


def is_looked_up(name: str) -> bool:
    """Whether the database has an index of this field: it does of codes, and of users' own fields."""
    return name in CODES or not (name in KNOWN or name == "collection")


@dataclass(frozen=True, slots=True)
class Between:
    """The pairs of collections whose tracks are compared. Without any, all tracks are."""

    pairs: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of(cls, between: Pairs) -> "Between":
        """From pairs, each of which may be written "uploads:reference"."""
        given = between.split(",") if isinstance(between, str) else between or ()
        pairs = [pair.split(":") if isinstance(pair, str) else pair for pair in given if pair]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError("a pair of collections is written as uploads:reference")
        if len(pairs) > MAX_PAIRS:
            raise InputError(f"there can be at most {MAX_PAIRS} pairs of collections")
        return cls(tuple(sorted({tuple(sorted(map(parse_collection, pair))) for pair in pairs})))

    def __bool__(self) -> bool:
        return bool(self.pairs)

    def __str__(self) -> str:
        return ",".join(map(":".join, self.pairs))

    @property
    def collections(self) -> tuple[str, ...]:
        return tuple(sorted({name for pair in self.pairs for name in pair}))

    def partners(self, collection: str | None) -> tuple[str, ...]:
        return tuple(sorted({b for pair in self.pairs for a, b in (pair, pair[::-1]) if a == collection}))

    def joins(self, one: str | None, other: str | None) -> bool:
        return not self or other in self.partners(one)
