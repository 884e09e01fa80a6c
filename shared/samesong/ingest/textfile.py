"""Reads the text files that users supply: manifests and lyrics."""

import gzip
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import webencodings

from samesong.audio.content import open_file
from samesong.errors import InputError

MAX_LINE = 1_000_000  # characters
NOT_UTF8 = "is not UTF-8 text: save it as UTF-8, or name its encoding"

_LINE_END = re.compile(r"\r\n|\r(?!\Z)|\n")


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Lines that end in a line feed. A byte order mark overrides `encoding`. For bad bytes: `is_garbled`."""
    with open_file(path) as file:
        stream = gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
        try:
            chunks, _ = webencodings.iter_decode(
                iter(partial(stream.read, 1 << 16), b""), encoding, "surrogateescape"
            )
            rest = ""
            for chunk in chunks:
                *lines, rest = _LINE_END.split(rest + chunk)
                yield from (line + "\n" for line in lines)
                if len(rest) > MAX_LINE:
                    raise InputError(f"a line is longer than {MAX_LINE:,} characters")
        except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError, LookupError) as error:
            raise InputError(f"cannot read the text: {error}") from error
        if rest:
            yield rest.removesuffix("\r") + "\n"


def is_garbled(text: str) -> bool:
    """Whether any of the text came from bytes that its encoding does not allow."""
    return not text.isascii() and re.search("[\ud800-\udfff]", text) is not None
