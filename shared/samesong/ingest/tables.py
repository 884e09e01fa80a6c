"""Reads named columns from CSV, TSV or JSON Lines, plain or gzipped, as people save them."""

import csv
import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from samesong._util.arguments import letters
from samesong._util.textfile import MAX_LINE, NOT_UTF8, is_garbled, read_lines
from samesong.errors import InputError
from samesong.ingest.folders import Skipped

HEADER_WITHIN = 20  # lines that are not blank
_MOST_NAMED = 50  # unread columns

_JSON_ARRAY = re.compile(r"\s*\[\s*(\{|\]?$)")
_QUOTED = re.compile(r' *"(?:[^"]|"")*+"')
_OPEN_QUOTE = re.compile(r' *"(?:[^"]|"")*+')
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read sources.

    `encoding` is that of text files and legacy tags. `columns` maps a field to the header that holds it.
    `on_skip` is called with all that is passed over in folders. Without it, a count of that is logged.
    `fields` names further columns, which are kept as text.
    """

    encoding: str = "utf-8"
    columns: Mapping[str, str] = field(default_factory=dict)
    on_skip: Callable[[Skipped], object] | None = None
    fields: Sequence[str] = ()


class Schema(NamedTuple):
    """`aliases` gives each field's other headers, best first, in lower case and with only their letters."""

    aliases: Mapping[str, tuple[str, ...]]
    enough: Callable[[Set[str]], bool]  # whether a line with these fields is the header
    needs: str  # the same, in words
    others: Set[str] | None = None  # usual headers that are not read; given these, unread ones are named

    def check(self, layout: Layout) -> None:
        if unknown := layout.columns.keys() - self.aliases.keys():
            raise InputError(f"{min(unknown)!r} is not a field: the fields are {', '.join(self.aliases)}")

    def is_met(self, found: Set[str], layout: Layout) -> bool:
        return self.enough(found) and found >= layout.columns.keys()

    def wanted(self, layout: Layout) -> str:
        return " and ".join(map(repr, layout.columns.values())) or self.needs


class TableRow(NamedTuple):
    line: int
    values: dict[str, str]  # trimmed, and without those that are blank
    headers: Mapping[str, str] = {}  # of a table's fields, as `letters` has them


class BadRow(NamedTuple):
    line: int
    reason: str


def read_records(path: Path, schema: Schema, layout: Layout) -> Iterator[TableRow | BadRow]:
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
    headers: dict[str, str | None] = {}
    if is_json:
        records, by_field = _json_records(chain([first], lines), schema, layout, headers), {}
    else:
        header, rest = _header(path, chain([first], lines), schema, layout)
        positions = _positions(header.cells, schema, layout)
        headers = dict.fromkeys(header.cells) | {header.cells[at]: name for name, at in positions.items()}
        by_field = {name: letters(header.cells[at]) for name, at in positions.items()}
        records = _table_records(rest, header, positions)
    for line, record in records:
        if isinstance(record, str):
            yield BadRow(line, record)
        elif any(map(is_garbled, record.values())):
            yield BadRow(line, f"the row {NOT_UTF8}")
        else:
            values = {name: value.strip() for name, value in record.items() if value.strip()}
            yield TableRow(line, values, by_field)
    unread = [header.strip() for header, name in headers.items() if not name and header.strip()]
    if unread and schema.others is not None:
        names = ", ".join(repr(name[:40]) for name in unread[:_MOST_NAMED]) + ", ..." * bool(
            unread[_MOST_NAMED:]
        )
        advice = (
            f"the header {NOT_UTF8}"
            if any(map(is_garbled, unread))
            else "--column maps one to a field, and --field keeps one"
        )
        _log.warning("%s: columns that are not read: %s (%s)", path, names, advice)


def _positions(headers: list[str], schema: Schema, layout: Layout) -> dict[str, int]:
    """Where each field is, among the headers."""
    names = [letters(header) for header in headers]
    unclaimed = set(names) - set(map(letters, layout.columns.values()))
    positions = {}
    for name, aliases in schema.aliases.items():
        usual = filter(unclaimed.__contains__, (name, *aliases))
        wanted = letters(layout.columns[name]) if name in layout.columns else next(usual, None)
        if wanted is not None and wanted in names:
            if names.count(wanted) > 1:
                raise InputError(f"two columns are named {headers[names.index(wanted)].strip()!r}")
            positions[name] = names.index(wanted)
    return positions


_Lines = Iterator[tuple[int, str]]
_Records = Iterator[tuple[int, dict[str, str] | str]]  # each line number, with its fields or its fault


def _json_records(lines: _Lines, schema: Schema, layout: Layout, keys: dict[str, str | None]) -> _Records:
    """The keys stand for a header. Any line may lack some, so lines are held until all have been seen.

    Notes in `keys` the field that each was read as, or None.
    """
    records = ((line, _json_record(text, schema, layout, keys)) for line, text in lines if text.strip())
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


def _json_record(
    text: str, schema: Schema, layout: Layout, keys: dict[str, str | None]
) -> dict[str, str] | str:
    try:
        record = json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)
        if not isinstance(record, dict):
            return "the line is not a JSON object"
        values, positions = list(record.values()), _positions(list(record), schema, layout)
        if not keys.keys() >= record.keys() and len(keys) <= 2 * _MOST_NAMED:
            fields = {at: name for name, at in positions.items()}
            keys.update((key, keys.get(key) or fields.get(at)) for at, key in enumerate(record))
        return {name: _json_text(name, values[at]) for name, at in positions.items()}
    except (ValueError, RecursionError) as error:
        return f"the line is not JSON ({getattr(error, 'msg', 'nested too deeply')})"
    except InputError as error:
        return str(error)


def _json_text(name: str, value: object) -> str:
    if isinstance(value, list) and (name in ("artist", "composer", "lyrics") or name.startswith(":")):
        return ("\n" if name == "lyrics" else ", ").join(_json_text("", part) for part in value)
    if isinstance(value, bool) and (name in ("action", "overrules") or name.startswith(":")):
        return str(value).lower()
    if not isinstance(value, str | None):
        raise InputError(f"the {name or 'listed'} value is neither text nor a number")
    return value or ""


def _table_records(lines: _Lines, header: "_Header", positions: Mapping[str, int]) -> _Records:
    start, delimiter, headers, _ = header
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
        elif "".join(cells).strip() and (cells != headers or len(cells) == 1):  # joined files repeat it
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
    known: int  # cells that are usual headers


def _header(path: Path, lines: _Lines, schema: Schema, layout: Layout) -> tuple[_Header, _Lines]:
    """The first line that names something to match on, and the lines after it. Warns of those before it."""
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    above: list[tuple[int, str]] = []
    for numbered in islice((one for one in lines if _is_filled(one[1])), HEADER_WITHIN):
        above.append(numbered)
        if best := _as_header(*numbered, schema, layout):
            break
    else:
        raise InputError(f"no header in the first {HEADER_WITHIN} lines names {schema.wanted(layout)}")
    ahead: list[tuple[int, str]] = []
    try:
        ahead.extend(islice(lines, HEADER_WITHIN))
    except InputError as error:
        lines = _raising(error)  # in its turn, after the rows before it
    is_set_apart = False
    for line, text in ahead:
        with suppress(InputError):
            if (other := _as_header(line, text, schema, layout)) and _gives_way(best, other, is_set_apart):
                best = other
        is_set_apart = not _is_filled(text)
    passed = [
        f"line {line} ({text.strip()[:40]!r})"
        for line, text in above + ahead
        if line < best.line and _is_filled(text) and not text.startswith("sep=")
    ]
    if passed:
        _log.warning(
            "%s: not read, as line %d is taken for the header: %s", path, best.line, ", ".join(passed)
        )
    return best, chain((numbered for numbered in ahead if numbered[0] > best.line), lines)


def _is_filled(text: str) -> bool:
    return bool(text.strip(" \t\n,;"))


def _gives_way(first: _Header, later: _Header, is_set_apart: bool) -> bool:
    """Whether `first` is only a title row, such as `Name,Road trip`, and `later` is the header."""
    if first.known == 1 and sum(bool(cell.strip()) for cell in first.cells) <= 2:
        return later.known > 1 or (is_set_apart and len(later.cells) > 1)
    return later.known > first.known + 1


def _as_header(line: int, text: str, schema: Schema, layout: Layout) -> _Header | None:
    """With the delimiter that makes the most of it."""
    splits = {mark: next(csv.reader([text], delimiter=mark, skipinitialspace=True)) for mark in ",\t;|"}

    def known(mark: str) -> int:
        others = set(map(letters, splits[mark])).intersection(schema.others or ())
        return len(_positions(splits[mark], schema, layout)) + len(others)

    delimiter = max(splits, key=known)
    is_met = schema.is_met(_positions(splits[delimiter], schema, layout).keys(), layout)
    return _Header(line, delimiter, splits[delimiter], known(delimiter)) if is_met else None


def _raising(error: InputError) -> _Lines:
    yield from ()
    raise error
