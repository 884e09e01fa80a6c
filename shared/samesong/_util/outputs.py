"""The files that results go to: checked before the work, and replaced whole or not at all."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TextIO

from samesong._util import atomic
from samesong._util.inputs import FilePath
from samesong.errors import InputError

PLOT = (".png", ".svg", ".pdf")
CUE = (".cue",)
PAGE = (".html", ".htm")
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


def check_target(file: FilePath, suffixes: Sequence[str], inputs: Iterable[FilePath | None] = ()) -> None:
    """Raises `InputError` unless the file is of the right kind, can be written, and is none of `inputs`."""
    path = Path(file)
    if path.suffix.lower() not in suffixes:
        kinds = " or ".join(filter(None, (", ".join(suffixes[:-1]), suffixes[-1])))
        raise InputError(f"{file}: the name must end in {kinds}")
    with _writing(file):
        if path.exists():
            if not (path.is_file() and os.access(path, os.W_OK)):
                raise InputError(f"cannot write {file}: it is read-only, or not a file")
            if any(one and os.path.exists(one) and path.samefile(one) for one in inputs):  # noqa: PTH110
                raise InputError(f"cannot write {file}: it is one of the inputs")
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()  # noqa: PTH120


def check_folder(folder: Path, names: Sequence[str], inputs: Sequence[FilePath]) -> None:
    """Makes the folder, and checks each of the files that are to go in it."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        check_target(folder / name, [Path(name).suffix], inputs)


def write_csv(file: TextIO, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe before it."""
    csv.writer(file).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA) else cell
            for cell in row
        ]
        for row in chain([headers], rows)
    )


@contextmanager
def replacing(file: FilePath) -> Iterator[Path]:
    """Gives a path to write to, which then takes the file's place and its permissions."""
    path = Path(os.path.realpath(file))
    with _writing(file), atomic.replacing(path) as part:
        yield part
        if path.exists():
            part.chmod(path.stat().st_mode)


@contextmanager
def _writing(file: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
