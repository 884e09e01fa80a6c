"""Runs extraction on every core. Decoding holds the GIL for each packet, so the workers are processes."""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from typing import Generic, Protocol

from loky import ProcessPoolExecutor
from typing_extensions import TypeVar

from samesong.errors import InputError
from samesong.features.descriptors import Features

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_IDLE_SECONDS = 20  # after which a worker leaves, also where its parent was killed
_AHEAD = 3  # results for each worker that may wait in memory
_PLANNED = 256  # jobs looked at before their turn, to find some for the workers

T = TypeVar("T", default=Features, covariant=True)


class Job(Protocol[T]):
    def run(self) -> T: ...


class Extraction(Generic[T]):
    """One file's features, on their way."""

    def __init__(self, future: "Future[T] | None", alone: Callable[[], T]) -> None:
        self._future, self._alone = future, alone
        self._features: T | None = None

    def done(self) -> bool:
        return self._features is not None or (self._future is not None and self._future.done())

    def result(self) -> T:
        """Raises `InputError`."""
        if self._features is None:
            try:
                self._features = self._future.result() if self._future else self._alone()
            except BrokenExecutor:  # some worker died, and maybe not over this file
                self._features = self._alone()
        return self._features


class Workers:
    """With one job, extraction runs in this process, when its result is asked for."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._pool: ProcessPoolExecutor | None = None

    def start(self, job: Job[T]) -> Extraction[T]:
        if self.jobs == 1:
            return Extraction(None, job.run)
        self._pool = self._pool or _pool(self.jobs)
        try:
            return Extraction(self._pool.submit(job.run), lambda: _extract_apart(job))
        except BrokenExecutor:
            self._pool = None
            return self.start(job)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)


def run_in_order(planned: Iterable[tuple[Job[T], bool]], jobs: int) -> Iterator[T | InputError]:
    """Each job comes with whether it is worth a worker. The others run here, in their turn."""
    queue: deque[tuple[Extraction[T], bool]] = deque()
    running = 0
    with closing(Workers(jobs)) as workers:
        for job, heavy in planned:
            queue.append((workers.start(job) if heavy else Extraction(None, job.run), heavy))
            running += heavy
            while queue and (not running or running > _AHEAD * jobs or len(queue) > _PLANNED):
                running -= queue[0][1]
                yield _outcome(queue.popleft()[0])
        while queue:
            yield _outcome(queue.popleft()[0])


def _outcome(extraction: Extraction[T]) -> T | InputError:
    try:
        return extraction.result()
    except InputError as error:
        return InputError(str(error))  # without the traceback, whose frames hold the samples


def _pool(jobs: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(jobs, timeout=_IDLE_SECONDS, env=ONE_THREAD, initializer=_ignore_interrupts)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends the workers


def _extract_apart(job: Job[T]) -> T:
    with _pool(1) as pool:
        try:
            features: T = pool.submit(job.run).result()
        except BrokenExecutor as error:
            raise InputError("the decoder crashed on this file, or ran out of memory") from error
    return features
