"""Where samesong keeps what it can compute again."""

import os
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """In the user's cache or, if that is read-only, a temporary folder that only the user can enter.

    It may not exist yet. Where nothing at all can be written it is the former, and writing there fails.
    """
    usual = user_cache_path("samesong")
    if not is_writable(usual):
        with suppress(OSError):
            return _lasting_folder() or Path(_process_folder().name)
    return usual


def is_writable(folder: Path) -> bool:
    """Whether the folder can be written, or made."""
    nearest = next((path for path in (folder, *folder.parents) if os.access(path, os.F_OK)), folder)
    return folder.is_absolute() and os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()


def _lasting_folder() -> Path | None:
    """None if someone else has taken the name. Compiled code is loaded from here, so that matters."""
    if not hasattr(os, "geteuid"):
        return None
    folder = Path(tempfile.gettempdir(), f"samesong-cache-{os.geteuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    status = folder.lstat()
    private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
    return folder if private else None


@cache
def _process_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="samesong-cache-", ignore_cleanup_errors=True)
