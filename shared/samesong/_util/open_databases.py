"""Keeps the readers off SQLite's files: closing a file drops every POSIX lock that the process holds on it.

Another process would then take the database for unused, and delete its log.
"""

import os
from contextlib import suppress
from pathlib import Path

_LOGS = ("-wal", "-shm")  # lie beside a database for as long as it is open
_opened: set[Path] = set()


def note_database(path: Path) -> None:
    """A hard link has no log beside it, so it is known only as the same file as one of these."""
    _opened.add(path.resolve())


def is_open_database(path: Path, status: os.stat_result) -> bool:
    real = os.fspath(path.resolve() if path.is_symlink() else path)
    if os.access((real[:-4] if real.endswith(_LOGS) else real) + "-wal", os.F_OK):
        return True
    for database in list(_opened) if status.st_nlink > 1 else ():
        for suffix in ("", *_LOGS):
            with suppress(OSError):
                if os.path.samestat(status, Path(f"{database}{suffix}").stat()):
                    return True
    return False
