"""Extracts descriptors in child processes, so that a file that crashes the decoder takes nothing with it."""

import os
import signal
import threading
from pathlib import Path
from queue import LifoQueue

from loky import BrokenProcessPool, ProcessPoolExecutor

from samesong.errors import InputError
from samesong.features.descriptors import Features
from samesong_services.runtime.metrics import EXTRACTIONS
from samesong_services.runtime.retries import Stopping

_ATTEMPTS = 3  # a child may also be killed through no fault of the file
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


class Extractor:
    """Each child works on one file at a time, so a crash is laid at the right door."""

    def __init__(self, jobs: int, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._children = [_child() for _ in range(jobs)]
        self._idle: LifoQueue[int] = LifoQueue()
        for number in range(jobs):
            self._idle.put(number)

    def warm_up(self) -> None:
        """Start the children now rather than at their first file."""
        for started in [child.submit(os.getpid) for child in self._children]:
            started.result()

    def extract(self, file: Path) -> Features:
        number = self._idle.get()
        try:
            for _ in range(_ATTEMPTS):
                try:
                    features: Features = self._children[number].submit(_extract, file).result()
                except (BrokenProcessPool, RuntimeError) as error:
                    if self._stopping.is_set():
                        raise Stopping from None
                    if not isinstance(error, BrokenProcessPool):
                        raise
                    self._children[number] = _child()
                else:
                    EXTRACTIONS.inc()
                    return features
            raise InputError("the decoder crashed on this file")
        finally:
            self._idle.put(number)

    def close(self) -> None:
        for child in self._children:
            child.shutdown(kill_workers=True)


def _child() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_settle, initargs=(os.getpid(),), env=_ONE_THREAD)


def _settle(parent: int) -> None:
    """Leave signals to the parent, and die with it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def follow() -> None:
        while os.getppid() == parent:
            threading.Event().wait(1)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def _extract(file: Path) -> Features:
    from samesong.features.extract import extract

    return extract(file)
