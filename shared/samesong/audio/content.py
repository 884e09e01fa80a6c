"""Tells whether a file's bytes have been seen before."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from samesong.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def open_file(path: FilePath) -> Iterator[BufferedReader]:
    """Open a regular file. A pipe or a device could block, or never end."""
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise InputError("not a regular file")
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
