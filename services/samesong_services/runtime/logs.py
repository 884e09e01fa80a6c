"""One JSON object a line on standard error, from the services and their libraries alike."""

import logging
import os
from collections.abc import Sequence

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

log: structlog.stdlib.BoundLogger = structlog.get_logger("samesong")

_REPEAT_SECONDS = 10


class _RateLimit(logging.Filter):
    """Kafka's client complains at every reconnection, so each of its lines gets through only now and then."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("kafka"):
            line = record.pathname, record.lineno
            if record.created < self._last.get(line, 0) + _REPEAT_SECONDS:
                return False
            self._last[line] = record.created
        return True


def configure_logs(service: str, level: str, secrets: Sequence[str]) -> None:
    def redact(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
        for name, value in event.items():
            if not isinstance(value, int | float | None):
                event[name] = str(value)
                for secret in secrets:
                    event[name] = event[name].replace(secret, "***")
        return event

    def name_service(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
        return {"service": service, **event}

    processors: list[Processor] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.processors.format_exc_info,
        redact,
        name_service,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.JSONRenderer(),
    ]
    handler = logging.StreamHandler()
    handler.addFilter(_RateLimit())
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=processors))
    # The libraries stay at WARNING: below it they print requests, and with them credentials.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # The pools' helper process would write plain text, about semaphores that are gone already.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    logging.getLogger("samesong").setLevel(level.upper())
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
