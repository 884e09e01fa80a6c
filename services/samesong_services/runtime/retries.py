"""Which errors are transient, and how long to wait before trying again."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import tenacity
from kafka.errors import KafkaError

from samesong.errors import CatalogError
from samesong_services.runtime.broker import KafkaRecord
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import RETRIES, UNMATCHED

# Faults of the database, of another service or of the broker. They say nothing about the track at hand.
TRANSIENT_ERRORS = (CatalogError, KafkaError)

_WAIT = tenacity.wait_random_exponential(0.2, min=0.1, max=5)  # seconds


class Stopping(Exception):
    """The service is shutting down, so this work is left for whoever comes next."""


@contextmanager
def skipping_errors(record: KafkaRecord) -> Iterator[None]:
    """Logs any error that is not transient: one record must not hold up its partition for ever."""
    try:
        yield
    except TRANSIENT_ERRORS:
        raise
    except Exception:
        UNMATCHED.inc()
        log.exception(
            "skipping a record", topic=record.topic, partition=record.partition, offset=record.offset
        )


def back_off(task: str, state: tenacity.RetryCallState) -> float:
    """Record the attempt that failed, and give the seconds to wait."""
    RETRIES.labels(task).inc()
    error = state.outcome and state.outcome.exception()
    log.warning("will try again", task=task, attempt=state.attempt_number, error=error)
    return _WAIT(state)


def retrying(
    task: str, faults: tuple[type[Exception], ...], stopping: threading.Event, seconds: float = float("inf")
) -> tenacity.Retrying:
    """Tries again after `faults` for so many seconds, then lets the last one through."""

    def sleep(delay: float) -> None:
        if stopping.wait(delay):
            raise Stopping

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(faults),
        wait=partial(back_off, task),
        stop=tenacity.stop_after_delay(seconds),
        sleep=sleep,
        reraise=True,
    )
