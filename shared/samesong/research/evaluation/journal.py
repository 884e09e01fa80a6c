"""Keeps the finished parts of a long computation, so that running it again goes on from there."""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

import samesong
from samesong._util.parallel import in_threads

Bytes = bytes | memoryview

_log = logging.getLogger(__name__)


def fingerprint(parts: Iterable[bytes]) -> str:
    """Of all that a result depends on. That includes samesong's own code and weights."""
    digest = hashlib.sha256(_code())
    for part in parts:
        digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()[:32]


def resumed(
    path: Path | None, count: int, compute: Callable[[int], Bytes], jobs: int | None
) -> Iterator[Bytes]:
    """`compute` of each number below `count`, in order, on `jobs` threads. It is kept at `path`."""
    done = 0
    for data in _saved(path) if path else ():
        yield data
        done += 1
    with closing(_Saver(path)) as saver:
        for number, data in enumerate(in_threads(compute, range(done, count), jobs), done):
            saver.save(number, data)
            yield data


def _saved(path: Path) -> Iterator[Bytes]:
    try:
        with closing(sqlite3.connect(path)) as database:
            for expected, (number, data) in enumerate(
                database.execute("SELECT * FROM parts ORDER BY number")
            ):
                if number != expected:
                    return
                yield data
    except sqlite3.OperationalError:  # there is none yet
        return
    except sqlite3.DatabaseError:  # damaged
        path.unlink(missing_ok=True)


class _Saver:
    """A journal that cannot be written is no reason to stop."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None

    def save(self, number: int, data: Bytes) -> None:
        if self._path is None:
            return
        try:
            if self._database is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._database = sqlite3.connect(self._path, timeout=60, isolation_level=None)
                self._database.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    "CREATE TABLE IF NOT EXISTS parts (number INTEGER PRIMARY KEY, data BLOB)"
                )
            self._database.execute("INSERT OR IGNORE INTO parts VALUES (?, ?)", (number, data))
        except (OSError, sqlite3.Error) as error:
            _log.warning("this run cannot be resumed, since %s cannot be written: %s", self._path, error)
            self._path = None

    def close(self) -> None:
        if self._database:
            self._database.close()


@cache
def _code() -> bytes:
    files = sorted(
        path
        for path in Path(samesong.__file__).parent.rglob("*")
        if path.suffix in (".py", ".npz", ".onnx", ".json")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()
