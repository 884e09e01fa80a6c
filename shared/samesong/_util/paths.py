"""A track's `path` is an absolute file path or a URI."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from samesong._util.inputs import FilePath
from samesong.errors import InputError

_VOLUMES = Path("/Volumes")  # where macOS has its disks, by name


def is_uri(text: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", text) is not None


def as_text(path: FilePath) -> str:
    """The absolute path. One whose bytes are not UTF-8 becomes a file URI, which can hold any."""
    text = os.path.abspath(path)  # noqa: PTH100  (removes "..", and leaves links as they are)
    return text if text.encode(errors="replace").decode() == text else Path(text).as_uri()


def canonical(text: str) -> str:
    """A path or a local file URI as `as_text` has it, so that a file has one id. Other URIs stay."""
    with suppress(InputError):
        return as_text(local_path(text))
    return text


def from_manifest(text: str, folder: Path, *, by_player: bool = False) -> str:
    """A URI, or the absolute path that a manifest in `folder` means. A path on Windows stays as it is."""
    if is_uri(text):
        return canonical(text)
    if os.path.lexists(folder / text):
        return as_text(folder / text)
    if _is_foreign(text):
        return text
    # iTunes writes "Macintosh HD:Users:ann:song.mp3", where a slash stands for a colon in a name.
    # Music writes "Macintosh HD/Users/ann/song.mp3".
    written = text.replace("\\", "/")
    by_colons = ":" in written.partition("/")[0] and not Path(text).drive
    slashed = text.translate({ord(":"): "/", ord("/"): ":"}) if by_colons else written
    disk, _, rest = slashed.partition("/")
    if disk and rest and not os.path.lexists(folder / disk):
        is_system = disk.startswith("Macintosh HD") or rest.startswith(("Users/", "Volumes/"))
        if (by_colons or by_player or is_system) and os.path.lexists(_VOLUMES / disk):
            return as_text((_VOLUMES / disk).resolve() / rest)
        if is_system or (by_player and os.path.lexists("/" + rest)):
            return as_text("/" + rest)
        if by_player:
            return as_text(_VOLUMES / slashed)
    return as_text(folder / written)


def _is_foreign(text: str) -> bool:
    return os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", text) is not None


def local_path(text: str) -> Path:
    if _is_foreign(text):
        raise InputError("this is a path on Windows: give the path that the file has here")
    if not is_uri(text):
        return Path(text)
    scheme, _, rest = text.partition("://")
    host, slash, path = rest.partition("/")
    if scheme.lower() != "file" or host not in ("", "localhost"):
        raise InputError(f"{scheme}://{host} is not on this machine: only the services read remote audio")
    name = os.fsdecode(unquote_to_bytes(slash + path))
    if "\0" in name:
        raise InputError("the path holds a NUL character")
    return Path(name)
