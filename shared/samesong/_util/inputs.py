"""The files that users give: opens them, and tells what they are and whether they have changed."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from samesong._util.open_databases import is_open_database
from samesong.errors import InputError, SamesongError

FilePath = str | os.PathLike[str]


@contextmanager
def open_file(path: FilePath) -> Iterator[BufferedReader]:
    """Open a regular file. A pipe or a device could block, or never end."""
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError("not a regular file")
        if is_open_database(Path(path), status):
            raise InputError("the file is part of a database that is in use")
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from error


def content_hash(path: FilePath) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: FilePath) -> str:
    """Changes whenever the file does: a tag editor can restore the modification time, but not the other."""
    with open_file(path) as file:
        status = os.fstat(file.fileno())
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@contextmanager
def reading_unchanged(path: FilePath, stamp: str | None) -> Iterator[None]:
    """Whatever goes wrong with this one file is an `InputError`, and so is a change since its `stamp`."""
    try:
        yield
    except SamesongError:
        raise
    except Exception as error:
        raise InputError(f"extraction failed: {error!r}") from error
    if file_stamp(path) != stamp:
        raise InputError("the file changed while it was being read")


def is_precomputed(path: FilePath) -> bool:
    """Whether, by its name, the file holds features and not audio."""
    return os.fspath(path).lower().endswith((".h5", ".hdf5", ".npy", ".npz"))


def require_audio(path: FilePath) -> None:
    if is_precomputed(path):
        raise InputError("the services take only audio: use --catalog for precomputed chroma")
