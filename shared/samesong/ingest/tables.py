"""Reads named columns from CSV, TSV or JSON Lines, plain or gzipped, as people save them."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from samesong.errors import InputError
from samesong.ingest.textfile import MAX_LINE, NOT_UTF8, is_garbled, read_lines

HEADER_WITHIN = 20  # lines that are not blank

_JSON_ARRAY = re.compile(r"\s*\[\s*(\{|\]?$)")
_QUOTED = re.compile(r' *"(?:[^"]|"")*+"')
_OPEN_QUOTE = re.compile(r' *"(?:[^"]|"")*+')


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read text files. `columns` maps a field to the header that holds it."""

    encoding: str = "utf-8"
    columns: Mapping[str, str] = field(default_factory=dict)


class Schema(NamedTuple):
    """`aliases` gives each field's other headers, best first, in lower case and with only their letters."""

    aliases: Mapping[str, tuple[str, ...]]
    enough: Callable[[Set[str]], bool]  # whether a line with these fields is the header
    needs: str  # the same, in words

    def check(self, layout: Layout) -> None:
        if unknown := layout.columns.keys() - self.aliases.keys():
            raise InputError(f"{min(unknown)!r} is not a field: the fields are {', '.join(self.aliases)}")


class Record(NamedTuple):
    line: int
    values: dict[str, str]  # trimmed, and without those that are blank


class BadRow(NamedTuple):
    line: int
    reason: str


def read_records(path: Path, schema: Schema, layout: Layout) -> Iterator[Record | BadRow]:
    """Every row that is not blank. Raises `InputError` where the file as a whole cannot be read."""
    schema.check(layout)
    lines = enumerate(read_lines(path, layout.encoding), 1)
    first = next((numbered for numbered in lines if numbered[1].strip()), None)
    if first is None:
        raise InputError("the file is empty")
    if _JSON_ARRAY.match(first[1]):
        raise InputError("the file is one JSON array: save it as JSON Lines, with one object a line")
    is_json = first[1].lstrip().startswith("{") or path.name.removesuffix(".gz").endswith(
        (".jsonl", ".ndjson")
    )
    read = _json_records if is_json else _table_records
    for line, record in read(chain([first], lines), schema, layout):
        if isinstance(record, str):
            yield BadRow(line, record)
        elif any(map(is_garbled, record.values())):
            yield BadRow(line, f"the row {NOT_UTF8}")
        else:
            yield Record(line, {name: value.strip() for name, value in record.items() if value.strip()})


def _letters(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def _positions(headers: list[str], schema: Schema, layout: Layout) -> dict[str, int]:
    """Where each field is, among the headers."""
    names = [_letters(header) for header in headers]
    claimed = set(map(_letters, layout.columns.values()))
    positions = {}
    for name, aliases in schema.aliases.items():
        usual = [known for known in (name, *aliases) if known not in claimed]
        for wanted in [_letters(layout.columns[name])] if name in layout.columns else usual:
            if names.count(wanted) > 1:
                raise InputError(f"two columns are named {headers[names.index(wanted)].strip()!r}")
            if wanted in names:
                positions[name] = names.index(wanted)
                break
    return positions


_Records = Iterator[tuple[int, dict[str, str] | str]]  # each line number, with its fields or its fault


def _json_records(lines: Iterator[tuple[int, str]], schema: Schema, layout: Layout) -> _Records:
    for line, text in lines:
        if not text.strip():
            continue
        try:
            record = json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)
            if not isinstance(record, dict):
                raise InputError("the line is not a JSON object")
            values, positions = list(record.values()), _positions(list(record), schema, layout)
            yield line, {name: _json_text(name, values[at]) for name, at in positions.items()}
        except (ValueError, RecursionError) as error:
            yield line, f"the line is not JSON ({getattr(error, 'msg', 'nested too deeply')})"
        except InputError as error:
            yield line, str(error)


def _json_text(name: str, value: object) -> str:
    if isinstance(value, list) and name in ("artist", "composer", "lyrics"):
        return ("\n" if name == "lyrics" else ", ").join(_json_text("", part) for part in value)
    if not isinstance(value, str | None):
        raise InputError(f"the {name or 'listed'} value is neither text nor a number")
    return value or ""


def _table_records(lines: Iterator[tuple[int, str]], schema: Schema, layout: Layout) -> _Records:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    start, delimiter, headers = _header(lines, schema, layout)
    positions = _positions(headers, schema, layout)
    line = start + 1  # where the row that is being read began
    texts = (
        _quote_strays(text, len(headers)) if delimiter == "\t" and number == line else text
        for number, text in lines
    )
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = start + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, f"the quotes are not balanced, up to line {start + reader.line_num} ({error})"
            continue
        if "".join(cells[len(headers) :]).strip():
            yield (
                line,
                f"{len(cells)} cells under {len(headers)} headers: quote any that holds {delimiter!r}",
            )
        elif "".join(cells).strip() and cells != headers:
            yield line, {name: cells[at] for name, at in positions.items() if at < len(cells)}


def _quote_strays(row: str, width: int) -> str:
    """Music players quote nothing in tab-separated text: `"Moon" (Live)` is meant as it stands."""
    cells = row.removesuffix("\n").split("\t")
    if '"' not in row or len(cells) != width:
        return row
    for at, cell in enumerate(cells):
        # Of a row that has all its cells, only the last can be a quotation that goes on in the next line.
        quoted = _QUOTED.fullmatch(cell) or (at == width - 1 and _OPEN_QUOTE.fullmatch(cell))
        if '"' in cell and not quoted:
            cells[at] = '"{}"'.format(cell.replace('"', '""'))
    return "\t".join(cells) + "\n"


def _header(lines: Iterator[tuple[int, str]], schema: Schema, layout: Layout) -> tuple[int, str, list[str]]:
    """The first line that names something to match on, and the delimiter that makes the most of it."""
    filled = (numbered for numbered in lines if numbered[1].strip(" \t\n,;"))
    for _, (line, text) in zip(range(HEADER_WITHIN), filled, strict=False):
        splits = {mark: next(csv.reader([text], delimiter=mark, skipinitialspace=True)) for mark in ",\t;|"}
        delimiter = max(splits, key=lambda mark: len(_positions(splits[mark], schema, layout)))
        found = _positions(splits[delimiter], schema, layout).keys()
        if schema.enough(found) and found >= layout.columns.keys():
            return line, delimiter, splits[delimiter]
    wanted = " and ".join(map(repr, layout.columns.values())) or schema.needs
    raise InputError(f"no header in the first {HEADER_WITHIN} lines names {wanted}")
