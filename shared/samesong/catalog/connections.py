"""Keeps database connections from crossing a fork.

A child that inherits a PostgreSQL connection reads the answers to its parent's queries. With SQLite, even
its new connections are unsafe: SQLite notes for each file which locks the process holds, and the child
inherits that note without the locks. Another process then deletes the log that the child is writing.

So a fork waits for the statements and transactions of other threads, and closes the idle SQLite
connections. Both processes connect again when they next need to.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakSet

import sqlalchemy as sa

from samesong.errors import CatalogError

FORK_WAIT_SECONDS = 10


@dataclass(eq=False)
class _Use:
    url: sa.URL | None = None
    connection: sa.Connection | None = None
    thread: int = field(default_factory=threading.get_ident)


_gate = threading.RLock()  # held through a fork, so that no use begins
_engines: WeakSet[sa.Engine] = WeakSet()
_uses: set[_Use] = set()
_inherited: list[_Use] = []  # in progress at the fork; kept, as collecting one would roll the parent's back


class SqlitePool(sa.QueuePool):
    """A fork also waits for connections that are being closed."""

    def dispose(self) -> None:
        with _during(_Use()):
            super().dispose()


@contextmanager
def connect(engine: sa.Engine) -> Iterator[sa.Connection]:
    if any(use.url and _same_file(use.url, engine.url) for use in _inherited):
        raise CatalogError(
            f"this process was forked in the middle of a transaction on {engine.url.database}, so it cannot "
            "use that catalog safely: start it with multiprocessing's 'spawn' or 'forkserver' method"
        )
    with _during(use := _Use(engine.url)):
        _engines.add(engine)
        with engine.connect() as use.connection:
            yield use.connection


@contextmanager
def _during(use: _Use) -> Iterator[None]:
    try:
        if any(other.thread == use.thread for other in _uses.copy()):  # a fork is waiting for the outer one
            _uses.add(use)
        else:
            with _gate:
                _uses.add(use)
        yield
    finally:
        _uses.discard(use)


def _same_file(a: sa.URL, b: sa.URL) -> bool:
    both = a.drivername == b.drivername == "sqlite"
    return both and Path(str(a.database)).resolve() == Path(str(b.database)).resolve()


def _before_fork() -> None:
    _gate.acquire()
    deadline = time.monotonic() + FORK_WAIT_SECONDS
    while any(use.thread != threading.get_ident() for use in _uses.copy()) and time.monotonic() < deadline:
        time.sleep(0.002)
    for engine in list(_engines):
        if engine.name == "sqlite":
            engine.pool.dispose()


def _in_child() -> None:
    _inherited.extend(_uses)
    _uses.clear()
    _gate.release()
    for engine in list(_engines):
        engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_gate.release, after_in_child=_in_child)
