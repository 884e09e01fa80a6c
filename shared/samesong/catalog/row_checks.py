"""Checks the rows of an export, which SQLite would store whatever they held. Faults raise `ValueError`."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import sqlalchemy as sa

from samesong.catalog.evidence import Relation
from samesong.types import Decision, GroupKind, Segment

Rows = Sequence[Mapping[str, Any]]

_WORDS = {"relation": get_args(Relation), "decision": get_args(Decision), "kind": get_args(GroupKind)}
_KINDS: dict[str, type] = {"fields": dict, "segments": list}
_STAMP = re.compile(r"(-?\d{1,30}:)*-?\d{1,30}( [!-~]+)*")
_TIME = (0, 2**55)  # microseconds, until the year 3000
_RANGES = {
    **dict.fromkeys(("title", "lyrics", "heard", "composer", "query_share", "match_share"), (0, 1.01)),
    **dict.fromkeys(("revision", "at", "undone", "key", "sequence", "number"), _TIME),
    "audio": (-1000, 1000),
    "duration": (0, 1e9),
    "semitones": (-12, 12),
    "tempo_ratio": (0.001, 1000),
    "year": (0, 9999),
}
_SPARE_KEYS, _KEYS_PER_TRACK, _MAX_TRACKS = 10**7, 100, 10**9


def check_rows(table: sa.Table, rows: Rows) -> None:
    for column in table.c:
        name, kind = column.name, _KINDS.get(column.name) or column.type.python_type
        for value in (row[name] for row in rows):
            if not (column.nullable if value is None else _fits(name, kind, value)):
                raise ValueError(f"{table.name}.{name} cannot be {value!r:.40}")
    if "path" in table.c and any(row["stamp"] is not None and not row["path"] for row in rows):
        raise ValueError("a track has a file's stamp, but no path")


def check_keys(rows: Rows, tracks: int) -> None:
    """An index takes memory for every key up to the greatest."""
    if tracks > _MAX_TRACKS or any(row["key"] > _SPARE_KEYS + _KEYS_PER_TRACK * tracks for row in rows):
        raise ValueError("a track's key is out of range")


def _fits(name: str, kind: type, value: Any) -> bool:
    if type(value) is not kind and (type(value), kind) != (int, float):
        return False
    if kind in (int, float):
        low, high = _RANGES.get(name, (-math.inf, math.inf))
        return bool(low <= value <= high and math.isfinite(value))
    if name == "stamp":
        return bool(_STAMP.fullmatch(value))
    if kind is str:
        return value in _WORDS[name] if name in _WORDS else "\0" not in value and value.encode() is not None
    if kind is dict:
        return all(_fits("", str, text) for pair in value.items() for text in pair)
    return kind is not list or all(_is_segment(Segment(**one)) for one in value)


def _is_segment(one: Segment) -> bool:
    times = one.query_start, one.query_end, one.match_start, one.match_end
    return all(_fits("", float, time) for time in times) and isinstance(one.same_recording, bool)
