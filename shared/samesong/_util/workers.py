"""Runs extraction on every core. Decoding holds the GIL for each packet, so the workers are processes."""

import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, suppress
from typing import Any, Generic, Protocol, Self, cast

from loky import ProcessPoolExecutor
from typing_extensions import TypeVar

from samesong._util.parallel import in_order
from samesong.errors import InputError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_IDLE_SECONDS = 20  # after which a worker leaves
_AHEAD = 3  # results for each worker that may wait in memory
_PLANNED = 256  # tasks looked at before their turn, to find some for the workers

T = TypeVar("T", default=Any, covariant=True)


class Task(Protocol[T]):
    def run(self) -> T: ...


class Pending(Generic[T]):
    """A task's outcome, on its way. With no `future`, the task runs here when that is asked for."""

    def __init__(self, task: Task[T], future: "Future[T] | None" = None) -> None:
        self._task, self._future = task, future
        self._outcome: T | InputError | None = None

    def done(self) -> bool:
        return self._outcome is not None or (self._future is not None and self._future.done())

    def result(self) -> T | InputError:
        if self._outcome is None:
            try:
                self._outcome = self._wait()
            except InputError as error:
                self._outcome = InputError(str(error))  # without the traceback, whose frames hold the samples
        return self._outcome

    def _wait(self) -> T:
        try:
            return self._future.result() if self._future else self._task.run()
        except BrokenExecutor:  # some worker died, and maybe not over this file
            with closing(WorkerPool(1)) as alone:
                return alone.run(self._task, attempts=1)


class WorkerPool:
    """Processes that start on first use, and again after a crash. For one thread at a time, `close` aside."""

    def __init__(self, processes: int, idle_seconds: int | None = None) -> None:
        self._processes, self._idle_seconds = processes, idle_seconds
        self._executor: ProcessPoolExecutor | None = None
        self._closed = False

    @classmethod
    def for_batch(cls, jobs: int) -> Self:
        """With one job there is no process: `start` leaves each task to the caller."""
        # A worker of `multiprocessing.Pool` is a daemon, which may have no children.
        return cls(0 if jobs == 1 or multiprocessing.current_process().daemon else jobs, _IDLE_SECONDS)

    def start(self, task: Task[T]) -> Pending[T]:
        return Pending(task, self.submit(task.run) if self._processes else None)

    def run(self, task: Task[T], attempts: int) -> T:
        """Raises `InputError` if every attempt kills the process. In a pool of one, the task is to blame."""
        for _ in range(attempts):
            with suppress(BrokenExecutor):
                return self.submit(task.run).result()
        raise InputError("the decoder crashed on this file, or ran out of memory")

    def submit(self, call: Callable[..., T], *arguments: object) -> "Future[T]":
        """Raises `RuntimeError` once the pool is closed."""
        while not self._closed:
            self._executor = self._executor or _pool(self._processes, self._idle_seconds)
            try:
                return cast("Future[T]", self._executor.submit(call, *arguments))
            except BrokenExecutor:
                self._executor = None
        raise RuntimeError("the worker pool is closed")

    def close(self) -> None:
        self._closed = True
        if executor := self._executor:
            executor.shutdown(kill_workers=True)


def run_in_order(planned: Iterable[tuple[Task[T], bool]], jobs: int) -> Iterator[T | InputError]:
    """Each task comes with whether it is worth a worker. The others run here, in their turn."""
    with closing(WorkerPool.for_batch(jobs)) as pool:
        entries = (
            (started := pool.start(task), started) if heavy else (Pending(task), None)
            for task, heavy in planned
        )
        for [pending] in in_order(entries, ahead=_AHEAD * jobs, held=_PLANNED):
            yield pending.result()


def _pool(processes: int, idle_seconds: int | None) -> ProcessPoolExecutor:
    # loky replaces a worker that was idle, or has grown after a long file. No work is lost.
    warnings.filterwarnings("ignore", "A worker (stopped|was restarted)", module="loky")
    return ProcessPoolExecutor(
        processes, timeout=idle_seconds, env=_ONE_THREAD, initializer=_follow, initargs=(os.getpid(),)
    )


def _follow(parent: int) -> None:
    """Leave signals to the parent, and die with it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
