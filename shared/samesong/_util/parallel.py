"""Shares work among threads, and takes the results of threads or processes in order."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, count
from math import inf
from typing import Any, Protocol, TypeVar

R = TypeVar("R")
T = TypeVar("T")

_local = threading.local()


@cache
def cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def work_alone() -> None:
    """This thread is one of a set that fills the cores already, so it will share out nothing."""
    _local.threads = 1


def threads_to_use() -> int:
    return int(getattr(_local, "threads", cores()))


class _OneBlasThread:
    """Within this, BLAS starts no threads: once idle, they would spin on the cores that alignment needs."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _blas().limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def share(work: Callable[[slice], None], items: int, *, grain: int, threads: int | None = None) -> None:
    """Call `work` on slices of `grain` items, in this thread and in as many others as are free."""
    starts, threads = count(0, grain), threads or threads_to_use()

    def drain() -> None:
        while (start := next(starts)) < items:
            work(slice(start, start + grain))

    helpers = [_pool().submit(drain) for _ in range(min(threads, -(-items // grain)) - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def shared_map(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`map`, in this thread and in as many others as are free."""
    results: dict[int, R] = {}
    share(lambda part: results.update({part.start: work(items[part.start])}), len(items), grain=1)
    return [results[at] for at in range(len(items))]


class Started(Protocol):
    """Work that is under way, such as a `Future`."""

    def done(self) -> bool: ...

    def result(self) -> object: ...


def in_order(
    entries: Iterable[tuple[T, Started | None]], *, ahead: int, held: float = inf, batch: int = 1
) -> Iterator[list[T]]:
    """Gives items in order, each once the work that comes with it is done. Drawing an entry starts its work.

    Entries are drawn until more than `ahead` with work are waiting, or `held` in all. Then the first is
    waited for, and given with those behind it that are ready too, `batch` at most.
    """
    queue: deque[tuple[T, Started | None]] = deque()
    running = 0
    for entry in chain(entries, [None]):
        if entry:
            queue.append(entry)
            running += entry[1] is not None
        while queue and (not entry or running > ahead or len(queue) >= held):
            if first := queue[0][1]:
                first.result()
            ready: list[T] = []
            while queue and len(ready) < batch and ((work := queue[0][1]) is None or work.done()):
                ready.append(queue.popleft()[0])
                running -= work is not None
            yield ready


def in_threads(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> Iterator[R]:
    """`map`, on threads that fill the cores between them. It runs only a little ahead of its reader."""
    threads = threads or cores()
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=work_alone)
    try:
        futures = (pool.submit(work, item) for item in items)
        for [future] in in_order(((one, one) for one in futures), ahead=8 * threads):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "samesong")


def _forget_threads() -> None:
    """A forked child inherits pools and locks, but none of the threads that they wait for."""
    _pool.cache_clear()
    one_blas_thread._lock = threading.Lock()
    if set_threads := getattr(sys.modules.get("faiss"), "omp_set_num_threads", None):
        set_threads(1)  # GNU OpenMP cannot start its pool again


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
