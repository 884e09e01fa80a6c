"""Which faults may pass, and how long to wait before trying again."""

import random
import threading

import tenacity
from kafka.errors import KafkaError

from samesong.errors import CatalogError
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import RETRIES

# Faults of the database, of another service or of the broker. They say nothing about the track at hand.
PASSING = (CatalogError, KafkaError)


class Stopping(Exception):
    """The service is shutting down, so this work is left for whoever comes next."""


def back_off(task: str, attempt: int, error: BaseException | None) -> float:
    """Record a fault, and give the seconds to wait: from 0.2, doubling up to 5, with jitter."""
    RETRIES.labels(task).inc()
    log.warning("will try again", task=task, attempt=attempt, error=error)
    return min(0.1 * 2.0 ** min(attempt, 6), 5) * random.uniform(0.7, 1)


def retrying(
    task: str, faults: tuple[type[Exception], ...], stopping: threading.Event, seconds: float = float("inf")
) -> tenacity.Retrying:
    """Tries again after `faults` for so many seconds, then lets the last one through."""

    def sleep(delay: float) -> None:
        if stopping.wait(delay):
            raise Stopping

    def wait(state: tenacity.RetryCallState) -> float:
        return back_off(task, state.attempt_number, state.outcome.exception() if state.outcome else None)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(faults),
        wait=wait,
        stop=tenacity.stop_after_delay(seconds),
        sleep=sleep,
        reraise=True,
    )
