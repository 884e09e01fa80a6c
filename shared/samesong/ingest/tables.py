"""Reads named columns from CSV, TSV or JSON Lines, plain or gzipped, as people save them."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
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

    def is_met(self, found: Set[str], layout: Layout) -> bool:
        return self.enough(found) and found >= layout.columns.keys()

    def wanted(self, layout: Layout) -> str:
        return " and ".join(map(repr, layout.columns.values())) or self.needs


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


_Lines = Iterator[tuple[int, str]]
_Records = Iterator[tuple[int, dict[str, str] | str]]  # each line number, with its fields or its fault


def _json_records(lines: _Lines, schema: Schema, layout: Layout) -> _Records:
    """The keys stand for a header. Any line may lack some, so lines are held until all have been seen."""
    records = ((line, _json_record(text, schema, layout)) for line, text in lines if text.strip())
    held, found = [], set[str]()
    for line, record in records:
        held.append((line, record))
        found.update(() if isinstance(record, str) else record)
        if schema.is_met(found, layout):
            break
    else:
        if not any(isinstance(record, str) for _, record in held):
            raise InputError(f"no line names {schema.wanted(layout)}")
        unnamed = f"no line that can be read names {schema.wanted(layout)}"
        held = [(line, record if isinstance(record, str) else unnamed) for line, record in held]
    yield from chain(held, records)


def _json_record(text: str, schema: Schema, layout: Layout) -> dict[str, str] | str:
    try:
        record = json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)
        if not isinstance(record, dict):
            return "the line is not a JSON object"
        values, positions = list(record.values()), _positions(list(record), schema, layout)
        return {name: _json_text(name, values[at]) for name, at in positions.items()}
    except (ValueError, RecursionError) as error:
        return f"the line is not JSON ({getattr(error, 'msg', 'nested too deeply')})"
    except InputError as error:
        return str(error)


def _json_text(name: str, value: object) -> str:
    if isinstance(value, list) and name in ("artist", "composer", "lyrics"):
        return ("\n" if name == "lyrics" else ", ").join(_json_text("", part) for part in value)
    if not isinstance(value, str | None):
        raise InputError(f"the {name or 'listed'} value is neither text nor a number")
    return value or ""


def _table_records(lines: _Lines, schema: Schema, layout: Layout) -> _Records:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    (start, delimiter, headers, _), lines = _header(lines, schema, layout)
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


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    known: int  # fields


def _header(lines: _Lines, schema: Schema, layout: Layout) -> tuple[_Header, _Lines]:
    """The first line that names something to match on, and the lines after it.

    A title row such as `Name,Road trip` gives way to a line soon after that names more fields.
    """
    filled = (numbered for numbered in lines if numbered[1].strip(" \t\n,;"))
    found = (_as_header(*numbered, schema, layout) for numbered in islice(filled, HEADER_WITHIN))
    if not (best := next(filter(None, found), None)):
        raise InputError(f"no header in the first {HEADER_WITHIN} lines names {schema.wanted(layout)}")
    ahead: list[tuple[int, str]] = []
    try:
        ahead.extend(islice(lines, HEADER_WITHIN))
    except InputError as error:
        lines = _raising(error)  # in its turn, after the rows before it
    for numbered in ahead:
        with suppress(InputError):
            other = _as_header(*numbered, schema, layout)
            if other and other.known > best.known:
                best = other
    return best, chain((numbered for numbered in ahead if numbered[0] > best.line), lines)


def _as_header(line: int, text: str, schema: Schema, layout: Layout) -> _Header | None:
    """With the delimiter that makes the most of it."""
    splits = {mark: next(csv.reader([text], delimiter=mark, skipinitialspace=True)) for mark in ",\t;|"}
    delimiter = max(splits, key=lambda mark: len(_positions(splits[mark], schema, layout)))
    found = _positions(splits[delimiter], schema, layout).keys()
    return _Header(line, delimiter, splits[delimiter], len(found)) if schema.is_met(found, layout) else None


def _raising(error: InputError) -> _Lines:
    yield from ()
    raise error
