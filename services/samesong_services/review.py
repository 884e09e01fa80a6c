"""The review app for a team. It is a client of the front door, with the token that each reviewer gives."""

import socket
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from grpc import StatusCode

from samesong.errors import CatalogError
from samesong.remote import Client, ServerError
from samesong.remote.connection import is_token
from samesong.report.app import make_app, serve
from samesong_services.runtime.logs import log
from samesong_services.runtime.settings import ReviewSettings

_CLIENTS = 100  # tokens whose connections are kept


def run(settings: ReviewSettings) -> None:
    @lru_cache(_CLIENTS)
    def connect(token: str) -> Client:
        client = Client(
            settings.verification,
            token=token,
            tls=settings.tls or bool(settings.tls_key),
            tls_ca=settings.tls_ca,
        )
        try:
            client.collections()
        except CatalogError:
            client.close()
            raise
        return client

    def gate(token: str) -> Client | None:
        try:
            return connect(token) if is_token(token) else None
        except ServerError as error:
            if error.code == StatusCode.UNAUTHENTICATED:
                return None
            raise

    if not (settings.tls_key or settings.host in ("127.0.0.1", "::1", "localhost")):
        log.warning("without SAMESONG_TLS_CERTIFICATE, the tokens cross the network in clear")
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with (
        socket.create_server((settings.host, settings.review_port), family=family) as listening,
        tempfile.TemporaryDirectory(prefix="samesong-") as folder,
        suppress(KeyboardInterrupt),
    ):
        log.info("listening", port=settings.review_port)
        app = make_app(gate, Path(folder), settings.review_hosts, login=True)
        serve(app, listening, settings.tls_certificate, settings.tls_key)
