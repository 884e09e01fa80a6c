"""The records that a consumer has fetched and not finished. Only those of one key wait for each other."""

import time
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from samesong_services.runtime.broker import KafkaRecord
from samesong_services.runtime.metrics import RECORD_SECONDS
from samesong_services.runtime.retries import NotYet, back_off, is_transient, skipping_errors

T = TypeVar("T")


class Handler(Protocol[T]):
    """After a transient error in either step, the records go through both again."""

    def prepare(self, record: KafkaRecord) -> T:
        """The slow part. It runs for several records at once, and changes nothing."""

    def finish(self, prepared: list[T]) -> None:
        """Make the effects durable, in order. Doing so twice is harmless."""


@dataclass(eq=False, slots=True)
class _Task(Generic[T]):
    """With no `future`, it waits: until `retry_at` if the fault was its own, and else for the system."""

    record: KafkaRecord
    future: Future[T] | None
    held_up: bool = False  # by a fault of the system
    attempts: int = 0
    retry_at: float | None = None


class Backlog(Generic[T]):
    def __init__(self, name: str, handler: Handler[T], threads: int) -> None:
        self._name, self._handler = name, handler
        self._pool = ThreadPoolExecutor(threads)
        self._tasks: list[_Task[T]] = []
        self._fault: BaseException | None = None
        self._faults, self._retry_at = 0, 0.0
        self._trial: _Task[T] | None = None  # the one record that is sent ahead during a fault

    def __len__(self) -> int:
        return len(self._tasks)

    @property
    def held_up(self) -> bool:
        return any(task.held_up for task in self._tasks)

    @property
    def running(self) -> bool:
        return any(task.future and not task.future.done() for task in self._tasks) or bool(self._prepared())

    def add(self, records: Iterable[KafkaRecord]) -> None:
        self._tasks += [_Task(one, self._pool.submit(self._handler.prepare, one)) for one in records]

    def keep(self, partitions: Collection[int]) -> None:
        """Leave the records of other partitions to their new owner."""
        for task in self._tasks:
            if task.future and task.record.partition not in partitions:
                task.future.cancel()
        self._tasks = [task for task in self._tasks if task.record.partition in partitions]

    def first_offsets(self) -> dict[int, int]:
        return {task.record.partition: task.record.offset for task in reversed(self._tasks)}

    def wait(self, seconds: float) -> bool:
        """Wait for the records that are under way, and say whether any can be finished."""
        self._retry()
        if running := [task.future for task in self._tasks if task.future and not task.future.done()]:
            wait(running, seconds)
        for task in self._tasks:
            if task.future and task.future.done() and (error := task.future.exception()):
                self._fail(task, error)
        return bool(self._prepared())

    def finish(self) -> None:
        self._finish(self._prepared())

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _prepared(self) -> list[_Task[T]]:
        ready, waiting = [], set()
        for task in self._tasks:
            if (
                _key(task) not in waiting
                and task.future
                and task.future.done()
                and not task.future.exception()
            ):
                ready.append(task)
            else:
                waiting.add(_key(task))
        return ready

    def _finish(self, tasks: list[_Task[T]]) -> None:
        try:
            if len(tasks) > 1:
                self._handler.finish([task.future.result() for task in tasks if task.future])
            elif tasks and tasks[0].future:
                with skipping_errors(tasks[0].record):
                    self._handler.finish([tasks[0].future.result()])
        except Exception as error:
            for task in tasks:
                if is_transient(error) or len(tasks) == 1:
                    self._fail(task, error)
                elif task in self._prepared():  # the fault lies with one of them
                    self._finish([task])
        else:
            done = set(tasks)
            self._tasks = [task for task in self._tasks if task not in done]
            for record in (task.record for task in tasks):
                RECORD_SECONDS.labels(record.topic).observe(max(0, time.time() - record.timestamp / 1000))
            if self._trial in done:
                self._faults = 0
                self._start(task for task in self._tasks if not (task.future or task.retry_at))

    def _fail(self, task: _Task[T], error: BaseException) -> None:
        task.future, task.attempts, task.held_up = None, task.attempts + 1, is_transient(error)
        if isinstance(error, NotYet):
            task.retry_at = time.monotonic() + back_off("audio", task.attempts, error)
        elif not task.held_up:
            raise error
        elif not self._fault:
            self._fault, self._faults = error, self._faults + 1
            self._retry_at = time.monotonic() + back_off(self._name, self._faults, error)

    def _retry(self) -> None:
        now = time.monotonic()
        self._start(task for task in self._tasks if task.retry_at and task.retry_at <= now)
        is_trying = self._trial in self._tasks and self._trial and self._trial.future
        if now >= self._retry_at and not is_trying:
            heads = {_key(task): task for task in reversed(self._tasks)}.values()
            stuck = [task for task in heads if not (task.future or task.retry_at)]
            self._fault, self._trial = None, min(stuck, key=lambda task: task.attempts, default=None)
            self._start([self._trial] if self._trial else [])

    def _start(self, tasks: Iterable[_Task[T]]) -> None:
        for task in tasks:
            task.future, task.retry_at = self._pool.submit(self._handler.prepare, task.record), None


def _key(task: _Task[T]) -> tuple[int, bytes | None]:
    return task.record.partition, task.record.key
