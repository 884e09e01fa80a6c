"""Runs extraction on every core. Decoding holds the GIL for each packet, so the workers are processes."""

import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future

from loky import ProcessPoolExecutor

from samesong.errors import InputError
from samesong.features.descriptors import Features
from samesong.ingest.job import Job

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_IDLE_SECONDS = 20  # after which a worker leaves, also where its parent was killed


class Extraction:
    """One file's features, on their way."""

    def __init__(self, future: "Future[Features] | None", alone: Callable[[], Features]) -> None:
        self._future, self._alone = future, alone
        self._features: Features | None = None

    def done(self) -> bool:
        return self._features is not None or (self._future is not None and self._future.done())

    def result(self) -> Features:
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

    def start(self, job: Job) -> Extraction:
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


def _pool(jobs: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(jobs, timeout=_IDLE_SECONDS, env=ONE_THREAD, initializer=_ignore_interrupts)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends the workers


def _extract_apart(job: Job) -> Features:
    with _pool(1) as pool:
        try:
            features: Features = pool.submit(job.run).result()
        except BrokenExecutor as error:
            raise InputError("the decoder crashed on this file, or ran out of memory") from error
    return features
