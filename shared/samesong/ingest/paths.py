"""A track's `path` is an absolute file path or a URI."""

import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from samesong.audio.content import FilePath
from samesong.errors import InputError


def is_uri(text: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", text) is not None


def as_text(path: FilePath) -> str:
    """The absolute path. One whose bytes are not UTF-8 becomes a file URI, which can hold any."""
    text = os.path.abspath(path)  # noqa: PTH100  (removes "..", and leaves links as they are)
    return text if text.encode(errors="replace").decode() == text else Path(text).as_uri()


def local_path(text: str) -> Path:
    if not is_uri(text):
        return Path(text)
    uri = urlsplit(text, allow_fragments=False)
    if uri.scheme != "file" or uri.netloc not in ("", "localhost"):
        raise InputError(
            f"{uri.scheme}:// audio is read by the feature service only, and is not a local file"
        )
    return Path(os.fsdecode(unquote_to_bytes(uri.path)))
