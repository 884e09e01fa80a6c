"""The life of a service process: it connects, serves until SIGTERM, and lets go in reverse order."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import grpc
import sqlalchemy as sa
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from samesong.catalog.database import parse_location, reading
from samesong.catalog.store import Store
from samesong.errors import SamesongError
from samesong_services.runtime.broker import Broker, Publisher
from samesong_services.runtime.calls import AdmissionControl
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import READY, serving_metrics
from samesong_services.runtime.retries import TRANSIENT_ERRORS, Impatient, Stopping, retrying
from samesong_services.runtime.settings import METRICS_PORT_OFFSET, PORTS, Settings


class _Closeable(Protocol):
    def close(self) -> object: ...


T = TypeVar("T", bound=_Closeable)

LIVENESS = "liveness"  # the health check of any other name says whether the service is ready

_SPARE_THREADS = 32  # for health checks and refusals
_REFLECTION_CALLS = 8
_READY_SECONDS = 0.5
_PROBE_SECONDS = 5
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # a second process on the same port must fail, not take half the calls
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
)


class Api(NamedTuple):
    """A gRPC service: its full name, the generated function that registers it, and its implementation."""

    name: str
    register: Callable[[Any, grpc.Server], None]
    servicer: object
    gate: Callable[[], object] | None = None  # raises where no call may be answered


def open_catalog(settings: Settings) -> Store:
    """Create or upgrade it, unless it is one that the services cannot use."""
    location = settings.catalog.get_secret_value()
    if (url := parse_location(location)).drivername == "sqlite":
        return Store(location, create=True)
    with reading(sa.create_engine(url, poolclass=sa.NullPool)) as connection:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding != "UTF8":  # the first title that it cannot hold would be lost
        raise SamesongError(f"the database's encoding is {encoding}: create one with ENCODING 'UTF8'")
    store = Store(location, create=True, cache_bytes=settings.cache_bytes)
    # A process that freezes within a transaction would otherwise hold up every other writer.
    limit = f"SET LOCAL idle_in_transaction_session_timeout = {round(settings.transaction_seconds * 1000)}"

    @sa.event.listens_for(store.engine, "begin")
    def bound(connection: sa.Connection) -> None:
        if connection.get_execution_options().get("isolation_level"):
            connection.exec_driver_sql(limit)

    return store


class Process:
    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = settings
        self.stopping = threading.Event()
        self.resources = ExitStack()
        self._crashed = False

    def run(self, start: Callable[["Process"], None]) -> int:
        """Start the service and run it until it is told to stop. Gives the exit status."""
        signals = {signal.SIGTERM, signal.SIGINT}
        for number in signals:
            # A handler runs between any two steps of the main thread, so it must take no lock itself.
            signal.signal(number, lambda *_: threading.Thread(target=self.stopping.set).start())
        threading.Thread(target=self._bound_shutdown, daemon=True).start()
        with self.resources:
            self._guarded(partial(start, self))
            while not self.stopping.wait(_READY_SECONDS):
                pass
            log.info("stopping")
        log.info("stopped")
        return int(self._crashed)

    def connect(self, task: str, open: Callable[[], T]) -> T:
        """Try until it opens, with back-off, and close it at shutdown."""
        return self.resources.enter_context(closing(retrying(task, TRANSIENT_ERRORS, self.stopping)(open)))

    def open_store(self) -> Store:
        return self.connect("catalog", partial(open_catalog, self.settings))

    def open_publisher(self) -> Publisher:
        """It connects when it is first used."""
        return self.resources.enter_context(closing(Publisher(Broker(self.settings))))

    def wait_for(self, publisher: Publisher) -> None:
        retrying("broker", TRANSIENT_ERRORS, self.stopping)(publisher.open)

    def spawn(self, loop: Callable[[], None], *, join: bool = True) -> None:
        """Run a loop in a thread. If it crashes, the service stops."""
        thread = threading.Thread(target=self._guarded, args=(loop,), daemon=True)
        thread.start()
        if join:
            self.resources.callback(thread.join)

    def serve(
        self, ready: Callable[[], bool], *apis: Api, role: str = "", max_message_bytes: int = 4 << 20
    ) -> None:
        """Listen for calls, health checks and scrapes. Its health can also be asked for by its `role`."""
        settings = self.settings
        limits = {api.name: settings.jobs + settings.queue for api in apis}
        limits[reflection.SERVICE_NAME] = _REFLECTION_CALLS
        gates = {api.name: api.gate for api in apis if api.gate}
        threads = sum(limits.values()) + _SPARE_THREADS
        server = grpc.server(
            ThreadPoolExecutor(threads),
            interceptors=[AdmissionControl(settings.token, limits, settings.tokens, gates)],
            options=(
                *_OPTIONS,
                ("grpc.max_receive_message_length", max_message_bytes),
                ("grpc.max_connection_age_ms", round(settings.connection_seconds * 1000)),
            ),
            maximum_concurrent_rpcs=4 * threads,
        )
        checks = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        for api in apis:
            api.register(api.servicer, server)
        reflection.enable_server_reflection([health.SERVICE_NAME, *limits], server)

        def report(is_ready: bool) -> None:
            READY.set(is_ready)
            status = health_pb2.HealthCheckResponse
            checks.set(LIVENESS, status.SERVING)
            for name in ("", role, *(api.name for api in apis)):
                checks.set(name, status.SERVING if is_ready else status.NOT_SERVING)

        report(False)
        self._listen(server)
        server.start()
        self.resources.callback(lambda: server.stop(settings.shutdown_seconds / 2).wait())
        self.resources.callback(checks.enter_graceful_shutdown)
        self.spawn(partial(self._watch, ready, report), join=False)

    def _listen(self, server: grpc.Server) -> None:
        settings = self.settings
        port = settings.port or PORTS[self.name]
        metrics_port = port + METRICS_PORT_OFFSET if settings.metrics_port is None else settings.metrics_port
        address = f"[{settings.host}]:{port}" if ":" in settings.host else f"{settings.host}:{port}"
        try:
            if settings.tls_key and settings.tls_certificate:
                pair = (settings.tls_key.read_bytes(), settings.tls_certificate.read_bytes())
                server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
            else:
                server.add_insecure_port(address)
                if not settings.loopback:
                    log.warning("without SAMESONG_TLS_CERTIFICATE, the token crosses the network in clear")
            if metrics_port:
                self.resources.enter_context(serving_metrics(settings.host, metrics_port))
        except (RuntimeError, OSError, OverflowError) as error:
            raise SamesongError(f"cannot listen on {address} and port {metrics_port}: {error}") from error
        log.info("listening", address=address, metrics_port=metrics_port)

    def _watch(self, ready: Callable[[], bool], report: Callable[[bool], None]) -> None:
        was_ready, impatiently = False, Impatient("a server", _PROBE_SECONDS)
        while not self.stopping.is_set():
            try:
                is_ready = impatiently(ready)
            except TRANSIENT_ERRORS:
                is_ready = False
            if is_ready != was_ready:
                log.info("ready" if is_ready else "not ready")
                report(was_ready := is_ready)
            self.stopping.wait(2 * _READY_SECONDS if is_ready else _READY_SECONDS / 2)

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Stopping:
            pass
        except Exception as error:
            if not self.stopping.is_set():
                log.error("cannot go on", error=error, exc_info=not isinstance(error, SamesongError))
                self._crashed = True
                self.stopping.set()

    def _bound_shutdown(self) -> None:
        """Whatever is unfinished by then is uncommitted too, so another worker takes it up."""
        self.stopping.wait()
        threading.Event().wait(self.settings.shutdown_seconds)
        log.error("the shutdown took too long")
        os._exit(1)
