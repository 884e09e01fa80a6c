"""Reads the lists that come with the Million Song Dataset, as they are published."""

import re
from array import array
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from samesong._util.paths import as_text
from samesong._util.textfile import NOT_UTF8, is_garbled, read_lines
from samesong.errors import InputError
from samesong.ingest.manifest import Row
from samesong.ingest.tables import BadRow
from samesong.research.baselines.text_bags import Bags
from samesong.types import AddResult, Track

_SEPARATOR = "<SEP>"
_COUNTS = re.compile(r"(?:,[1-9][0-9]{0,8}+:[1-9][0-9]{0,8}+)*+")


def is_second_hand_songs(path: Path, encoding: str) -> bool:
    first = _first_line(path, encoding)
    return first.startswith("%") or first.count(_SEPARATOR) == 2


def is_track_list(path: Path, encoding: str) -> bool:
    return _SEPARATOR in _first_line(path, encoding)


def read_second_hand_songs(path: Path, encoding: str) -> Iterator[Row | BadRow]:
    """Tracks with only an id. The title on a `%` line is the work's: it is a label, and no track gets it."""
    work = None
    for line, text in _lines(path, encoding):
        cells = text.split(_SEPARATOR)
        if text.startswith("%"):
            work = f"{text[1:]} (line {line})"  # neither the numbers nor the title need be unique
        elif len(cells) != 3 or not cells[0]:
            yield BadRow(line, "the line is not track<SEP>artist<SEP>performance")
        elif work is None:
            yield BadRow(line, "no % line before this one opens a work")
        else:
            yield Row(line, Track(cells[0].strip()), work)


def read_track_list(path: Path, encoding: str) -> Iterator[Row | BadRow]:
    """`unique_tracks.txt`."""
    for line, text in _lines(path, encoding):
        cells = text.split(_SEPARATOR)
        if len(cells) != 4 or not cells[0]:
            yield BadRow(line, "the line is not track<SEP>song<SEP>artist<SEP>title")
        elif is_garbled(text):
            yield BadRow(line, f"the line {NOT_UTF8}")
        else:
            yield Row(line, Track(cells[0].strip(), title=cells[3] or None, artist=cells[2] or None), None)


def read_musixmatch(
    paths: Sequence[Path], encoding: str, wanted: Container[str]
) -> tuple[Bags, list[AddResult]]:
    """The bags of the `wanted` tracks, and a failed result for each of their lines that is bad."""
    words: dict[str, int] = {}
    rows: dict[str, int] = {}
    columns, counts, ends, faults = array("i"), array("i"), [0], []
    for path in paths:
        try:
            lines = _lines(path, encoding)
            listed = np.array([words.setdefault(word, len(words)) for word in _vocabulary(lines)], np.intc)
            for line, text in lines:
                id, _, rest = text.partition(",")
                if id not in wanted and ":" in rest:
                    continue
                try:
                    if id in rows:
                        raise InputError(f"{id} has a bag of words already")
                    bag = _bag(rest, len(listed))
                except InputError as error:
                    faults.append(AddResult(f"{as_text(path)}, line {line}", "failed", str(error)))
                    continue
                rows[id] = len(rows)
                columns.frombytes(listed[bag[:, 0] - 1].tobytes())
                counts.frombytes(bag[:, 1].tobytes())
                ends.append(len(counts))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    parts = np.asarray(counts), np.asarray(columns), np.array(ends, np.intc)
    matrix = sparse.csr_array(parts, (len(rows), len(words)))
    matrix.sum_duplicates()
    return Bags(list(words), rows, matrix), faults


def _vocabulary(lines: Iterator[tuple[int, str]]) -> list[str]:
    _, text = next(lines, (0, ""))
    if not text.startswith("%"):
        raise InputError("this is not a musiXmatch file: no % line lists the words")
    if is_garbled(text):
        raise InputError(f"the list of words {NOT_UTF8}")
    return text[1:].split(",")


def _bag(text: str, words: int) -> np.ndarray:
    """From `mxm_id,index:count,...` to (pairs, 2)."""
    mxm_id, _, pairs = text.rstrip(",").partition(",")
    if ":" in mxm_id or not pairs or not _COUNTS.fullmatch("," + pairs):
        raise InputError("the line is not track,mxm_id,index:count,... with numbers from 1")
    bag = np.fromstring(pairs.replace(":", ","), np.intc, sep=",").reshape(-1, 2)
    if bag[:, 0].max() > words:
        raise InputError(f"there is no word {bag[:, 0].max():,}: the % line lists {words:,}")
    return bag


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Numbered, without blank lines and comments."""
    for line, text in enumerate(read_lines(path, encoding), 1):
        if (text := text.strip()) and not text.startswith("#"):
            yield line, text


def _first_line(path: Path, encoding: str) -> str:
    return next((text for _, text in _lines(path, encoding)), "")
