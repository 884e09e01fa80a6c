"""Runs extraction on every core. Decoding holds the GIL for each packet, so the workers are processes."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from typing import Any, Generic, Protocol

from loky import ProcessPoolExecutor
from typing_extensions import TypeVar

from samesong.errors import InputError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_IDLE_SECONDS = 20  # after which a worker leaves
_AHEAD = 3  # results for each worker that may wait in memory
_PLANNED = 256  # jobs looked at before their turn, to find some for the workers

T = TypeVar("T", default=Any, covariant=True)


class Task(Protocol[T]):
    def run(self) -> T: ...


class Pending(Generic[T]):
    """A task's result, on its way."""

    def __init__(self, future: "Future[T] | None", alone: Callable[[], T]) -> None:
        self._future, self._alone = future, alone
        self._result: T | None = None

    def done(self) -> bool:
        return self._result is not None or (self._future is not None and self._future.done())

    def result(self) -> T:
        """Raises `InputError`."""
        if self._result is None:
            try:
                self._result = self._future.result() if self._future else self._alone()
            except BrokenExecutor:  # some worker died, and maybe not over this file
                self._result = self._alone()
        return self._result


class Child:
    """One process that stays warm. It has one task at a time, so a crash is put down to the right file."""

    def __init__(self) -> None:
        self.pool, self._closed = _pool(1), False

    def run(self, job: Task[T], attempts: int) -> T:
        """Raises `InputError` if every attempt kills the process, and `RuntimeError` once that is closed."""
        for _ in range(attempts):
            try:
                result: T = self.pool.submit(job.run).result()
            except BrokenExecutor:
                if self._closed:
                    raise
                self.pool = _pool(1)
            else:
                return result
        raise InputError("the decoder crashed on this file, or ran out of memory")

    def close(self) -> None:
        self._closed = True
        self.pool.shutdown(kill_workers=True)


class Workers:
    """With one job, extraction runs in this process, when its result is asked for."""

    def __init__(self, jobs: int) -> None:
        # A worker of `multiprocessing.Pool` is a daemon, which may have no children.
        self.jobs = 1 if multiprocessing.current_process().daemon else jobs
        self._pool: ProcessPoolExecutor | None = None

    def start(self, job: Task[T]) -> Pending[T]:
        if self.jobs == 1:
            return Pending(None, job.run)
        self._pool = self._pool or _pool(self.jobs, _IDLE_SECONDS)
        try:
            return Pending(self._pool.submit(job.run), lambda: _run_apart(job))
        except BrokenExecutor:
            self._pool = None
            return self.start(job)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)


def run_in_order(planned: Iterable[tuple[Task[T], bool]], jobs: int) -> Iterator[T | InputError]:
    """Each job comes with whether it is worth a worker. The others run here, in their turn."""
    queue: deque[tuple[Pending[T], bool]] = deque()
    running = 0
    with closing(Workers(jobs)) as workers:
        for job, heavy in planned:
            queue.append((workers.start(job) if heavy else Pending(None, job.run), heavy))
            running += heavy
            while queue and (not running or running > _AHEAD * jobs or len(queue) > _PLANNED):
                running -= queue[0][1]
                yield _outcome(queue.popleft()[0])
        while queue:
            yield _outcome(queue.popleft()[0])


def _outcome(pending: Pending[T]) -> T | InputError:
    try:
        return pending.result()
    except InputError as error:
        return InputError(str(error))  # without the traceback, whose frames hold the samples


def _run_apart(job: Task[T]) -> T:
    with closing(Child()) as child:
        return child.run(job, attempts=1)


def _pool(jobs: int, idle_seconds: int | None = None) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        jobs, timeout=idle_seconds, env=_ONE_THREAD, initializer=_follow, initargs=(os.getpid(),)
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
