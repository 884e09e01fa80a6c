"""Reads the text files that users supply: manifests and lyrics."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from pathlib import Path

import webencodings

from samesong.errors import InputError
from samesong.inputs import open_file

MAX_LINE = 1_000_000  # characters
MAX_EXPANSION = 100  # of a gzipped file, once it is past its first MiB
NOT_UTF8 = "is not UTF-8 text: save it as UTF-8, or name its encoding"

_LINE_END = re.compile(r"\r\n|\r(?!\Z)|\n")


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Lines that end in a line feed. A byte order mark overrides `encoding`. For bad bytes: `is_garbled`."""
    with open_file(path) as file:
        try:
            stream = _gunzipped(file) if path.suffix.lower() == ".gz" else file
            chunks, _ = webencodings.iter_decode(
                iter(partial(stream.read, 1 << 16), b""), encoding, "surrogateescape"
            )
            rest, count = "", 0
            for chunk in chunks:
                *lines, rest = _LINE_END.split(rest + chunk)
                # A chunk is shorter than the limit, so only a line that began before it can be too long.
                if len(lines[0] if lines else rest.removesuffix("\r")) > MAX_LINE:
                    raise InputError(f"line {count + 1} is longer than {MAX_LINE:,} characters")
                yield from (line + "\n" for line in lines)
                count += len(lines)
        except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError, LookupError) as error:
            raise InputError(f"cannot read the text: {error}") from error
        if rest:
            yield rest.removesuffix("\r") + "\n"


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
