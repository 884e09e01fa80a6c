"""Reads the text files that users supply: manifests and lyrics."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedReader, TextIOWrapper
from pathlib import Path

from samesong._util.inputs import open_file
from samesong.errors import InputError

MAX_LINE = 1_000_000  # characters
MAX_EXPANSION = 100  # of a gzipped file, once it is past its first MiB
NOT_UTF8 = "is not UTF-8 text: save it as UTF-8, or name its encoding"

_BY_MARK = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def check_encoding(name: str) -> str:
    try:
        "a".encode(name, "replace")
    except (LookupError, ValueError):
        raise InputError(f"{name[:40]!r} is not a text encoding that Python knows") from None
    return name


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Lines that end in a line feed. A byte order mark overrides `encoding`. For bad bytes: `is_garbled`."""
    with open_unpacked(path) as file:
        declared = (name for mark, name in _BY_MARK.items() if file.peek(4).startswith(mark))
        with TextIOWrapper(file, next(declared, check_encoding(encoding)), "surrogateescape") as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
                if len(line := line.removesuffix("\n")) > MAX_LINE:
                    raise InputError(f"line {number} is longer than {MAX_LINE:,} characters")
                yield line + "\n"


@contextmanager
def open_unpacked(path: Path) -> Iterator[BufferedReader | gzip.GzipFile]:
    with open_file(path) as file:
        try:
            yield _gunzipped(file) if path.suffix.lower() == ".gz" else file
        except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
            raise InputError(f"cannot read the text: {error}") from error


def _gunzipped(file: BufferedReader) -> gzip.GzipFile:
    stream = gzip.GzipFile(fileobj=file)
    limit = max(1 << 20, MAX_EXPANSION * os.fstat(file.fileno()).st_size)
    if stream.seek(limit + 1) > limit:
        raise InputError(f"the file unpacks to more than {MAX_EXPANSION} times its size: unpack it yourself")
    stream.seek(0)
    return stream


def is_garbled(text: str) -> bool:
    """Whether any of the text came from bytes that its encoding does not allow."""
    return not text.isascii() and re.search("[\ud800-\udfff]", text) is not None
