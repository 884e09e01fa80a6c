"""Which errors are transient, and how long to wait before trying again."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import tenacity
from kafka.errors import KafkaError

from samesong._util.storage import StorageDownError
from samesong.errors import CatalogError, InputError
from samesong_services.runtime.broker import KafkaRecord
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import RETRIES, UNMATCHED

T = TypeVar("T")

# Faults of the database, the broker, the storage or another service. They say nothing about the track at
# hand, unless they are an `InputError` too.
TRANSIENT_ERRORS = (CatalogError, KafkaError, StorageDownError)

_WAIT = tenacity.wait_random_exponential(0.2, min=0.1, max=5)  # seconds


class Stopping(Exception):
    """The service is shutting down, so this work is left for whoever comes next."""


class NotYet(Exception):
    """This record is to be tried again. The others go on meanwhile."""


class Impatient:
    """Gives up waiting for a server that is frozen. Until that call returns, the others fail at once."""

    def __init__(self, server: str, seconds: float) -> None:
        self._fault, self._seconds = f"{server} has not answered in {seconds} s", seconds
        self._stuck: Future[Any] | None = None

    def __call__(self, action: Callable[[], T]) -> T:
        if not self._stuck or self._stuck.done():
            future = Future[T]()
            threading.Thread(target=_run, args=(action, future), daemon=True).start()
            if wait([future], self._seconds).done:
                return future.result()
            self._stuck = future
        raise CatalogError(self._fault)


def _run(action: Callable[[], T], future: Future[T]) -> None:
    try:
        future.set_result(action())
    except Exception as error:
        future.set_exception(error)


def is_transient(error: BaseException | None) -> bool:
    return isinstance(error, TRANSIENT_ERRORS) and not isinstance(error, InputError)


@contextmanager
def skipping_errors(record: KafkaRecord) -> Iterator[None]:
    """Logs any error that is not transient: one record must not hold up its partition for ever."""
    try:
        yield
    except Exception as error:
        if is_transient(error) or isinstance(error, Stopping):
            raise
        UNMATCHED.inc()
        log.exception(
            "skipping a record", topic=record.topic, partition=record.partition, offset=record.offset
        )


def back_off(task: str, attempt: int, error: BaseException | None) -> float:
    """Record the attempt that failed, and give the seconds to wait."""
    RETRIES.labels(task).inc()
    log.warning("will try again", task=task, attempt=attempt, error=error)
    state = tenacity.RetryCallState(tenacity.Retrying(), None, (), {})
    state.attempt_number = attempt
    return _WAIT(state)


def retrying(task: str, faults: tuple[type[Exception], ...], stopping: threading.Event) -> tenacity.Retrying:
    """Tries again after `faults`, until the service stops."""

    def sleep(delay: float) -> None:
        if stopping.wait(delay):
            raise Stopping

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(faults),
        wait=lambda state: back_off(
            task, state.attempt_number, state.outcome.exception() if state.outcome else None
        ),
        sleep=sleep,
        reraise=True,
    )
