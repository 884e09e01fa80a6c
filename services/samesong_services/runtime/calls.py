"""What surrounds every gRPC call: the token, the bounded queue, deadlines, status codes and metrics."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import grpc
from grpc import StatusCode
from pydantic import SecretStr

from samesong.errors import SamesongError
from samesong.remote.status import ServerError, code_of
from samesong_services.runtime.access import Grant, authorised, bearer, grant_of
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import CALL_SECONDS, CALLS

Context = grpc.ServicerContext

_HEALTH = "grpc.health.v1.Health"
_MAX_DETAILS = 600  # characters: clients drop a status whose encoded text passes 8 KB
_POLL_SECONDS = 0.1
_HANDLERS: dict[str, Callable[..., Any]] = {
    "unary_unary": grpc.unary_unary_rpc_method_handler,
    "unary_stream": grpc.unary_stream_rpc_method_handler,
    "stream_unary": grpc.stream_unary_rpc_method_handler,
    "stream_stream": grpc.stream_stream_rpc_method_handler,
}


def time_left(context: Context) -> float | None:
    """Seconds until the caller's deadline, if it set one."""
    left = context.time_remaining()
    return left if left is not None and left < 1e9 else None


def check_active(context: Context) -> None:
    """Give up on a call that nobody waits for any more."""
    if not context.is_active():
        late = time_left(context) == 0
        raise ServerError(
            StatusCode.DEADLINE_EXCEEDED if late else StatusCode.CANCELLED, "the caller has left"
        )


def cancel_with(context: Context, onward: Any) -> None:
    """Cancel a call to another service when this one ends: by its deadline, or as its caller leaves."""
    if not context.add_callback(onward.cancel):
        onward.cancel()


class Turns:
    """Lets so many calls compute at a time. The others wait in order, unless their caller leaves."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._line: list[threading.Event] = []  # the first `count` have their turn
        self._lock = threading.Lock()

    @contextmanager
    def take(self, context: Context) -> Iterator[None]:
        turn = threading.Event()
        self._move(self._line.append, turn)
        try:
            while not turn.wait(_POLL_SECONDS):
                check_active(context)
            check_active(context)
            yield
        finally:
            self._move(self._line.remove, turn)

    def _move(self, change: Callable[[threading.Event], None], turn: threading.Event) -> None:
        with self._lock:
            change(turn)
            for first in self._line[: self._count]:
                first.set()


class AdmissionControl(grpc.ServerInterceptor):
    """Admits at most `limits[service]` calls to each service, unless its gate raises.

    Health checks need no token and no place.
    """

    def __init__(
        self,
        token: SecretStr | None,
        limits: Mapping[str, int],
        grants: Sequence[Grant] = (),
        gates: Mapping[str, Callable[[], object]] | None = None,
    ) -> None:
        self._token, self._grants, self._gates = token, grants, gates or {}
        self._places = {service: threading.Semaphore(limit) for service, limit in limits.items()}

    def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Any],
        details: grpc.HandlerCallDetails,
    ) -> Any:
        handler = continuation(details)
        service, _, method = details.method[1:].partition("/")
        if handler is None or service == _HEALTH:
            return handler
        if not authorised(self._token, bearer(details.invocation_metadata)):
            grant = grant_of(self._grants, details.invocation_metadata)
            if not (grant and grant.allows(method)):
                code, reason = (
                    (StatusCode.PERMISSION_DENIED, f"this token may not call {method}")
                    if grant
                    else (StatusCode.UNAUTHENTICATED, "a valid token is needed")
                )
                # As a stream, the call is refused before any of its bytes are read.
                return grpc.stream_stream_rpc_method_handler(
                    lambda _, context: _abort(context, method, code, reason)
                )
        kind = next(kind for kind in _HANDLERS if getattr(handler, kind))
        behaviour = getattr(handler, kind)

        def answer(request: object, context: Context) -> object:
            with self._admitted(service, method, context):
                return behaviour(request, context)

        def stream(request: object, context: Context) -> Iterator[object]:
            with self._admitted(service, method, context):
                yield from behaviour(request, context)

        return _HANDLERS[kind](
            stream if handler.response_streaming else answer,
            handler.request_deserializer,
            handler.response_serializer,
        )

    @contextmanager
    def _admitted(self, service: str, method: str, context: Context) -> Iterator[None]:
        if not self._places[service].acquire(blocking=False):
            _abort(context, method, StatusCode.RESOURCE_EXHAUSTED, "the queue is full: try again later")
        start = time.perf_counter()
        try:
            if service in self._gates:
                self._gates[service]()
            yield
        except SamesongError as error:
            if code_of(error) == StatusCode.UNAVAILABLE:
                log.warning("call failed", method=method, error=error)
            _abort(context, method, code_of(error), str(error))
        except Exception:
            if not context.is_active():  # reading from a caller that has left raises
                _abort(context, method, StatusCode.CANCELLED, "the caller has left")
            log.exception("call crashed", method=method)
            _abort(context, method, StatusCode.INTERNAL, "internal error: see the server's log")
        else:
            CALLS.labels(method, "OK").inc()
        finally:
            self._places[service].release()
            CALL_SECONDS.labels(method).observe(time.perf_counter() - start)


def _abort(context: Context, method: str, code: StatusCode, message: str) -> NoReturn:
    CALLS.labels(method, code.name).inc()
    context.abort(code, message[:_MAX_DETAILS].encode(errors="replace").decode())
