"""A lock that many readers share, or one writer holds."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    def __init__(self) -> None:
        self._gate = threading.Lock()  # held by a writer, so that new readers cannot starve it
        self._idle = threading.Condition()
        self._readers = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._gate, self._idle:
            self._readers += 1
        try:
            yield
        finally:
            with self._idle:
                self._readers -= 1
                self._idle.notify()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._gate:
            with self._idle:
                self._idle.wait_for(lambda: not self._readers)
            yield
