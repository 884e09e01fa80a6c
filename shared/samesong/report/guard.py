"""Lets a request into the app only with a token, under a known host name, and from the app's own page."""

import binascii
from base64 import b64decode
from collections.abc import Callable, Collection
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from samesong.errors import CatalogError
from samesong.matching.protocol import CatalogLike

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

# Gives the catalog as a token may see it, or None for a wrong token.
Gate = Callable[[str], CatalogLike | None]

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is in the address or, with `login`, the password that the browser asks for.

    No cookie is set, since a browser would send it to every other port of the host.
    """

    def __init__(self, app: ASGIApp, gate: Gate, hosts: Collection[str], login: bool) -> None:
        self._app, self._gate, self._login = app, gate, login
        self._hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = await run_in_threadpool(self._refusal, Request(scope))
        await (refusal or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if host not in self._hosts and host.rpartition(":")[0] not in self._hosts:
            return PlainTextResponse("This app is not served under that host name.", 403)
        # Another site may link to the page, but not use anything of it.
        is_visit = (request.method, request.scope["path"], headers.get("sec-fetch-dest")) == (
            "GET",
            "/",
            "document",
        )
        is_own = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if headers.get("origin", f"//{host}").lower().partition("//")[2] != host or not (is_own or is_visit):
            return PlainTextResponse("Requests from other origins are refused.", 403)
        name, token = "", request.query_params.get("token", "")
        if self._login:
            name, token = _credentials(headers.get("authorization", ""))
        try:
            catalog = self._gate(token) if token else None
        except CatalogError as error:
            return PlainTextResponse(str(error), 503)
        if catalog is None and self._login:
            challenge = {"WWW-Authenticate": 'Basic realm="samesong", charset="UTF-8"'}
            return PlainTextResponse("Give your name, and your token as the password.", 401, challenge)
        if catalog is None:
            return PlainTextResponse("Open the address that `samesong review` printed, with its token.", 403)
        request.state.catalog, request.state.name = catalog, name
        return None


def _credentials(header: str) -> tuple[str, str]:
    with suppress(binascii.Error, ValueError):
        name, _, password = b64decode(header.removeprefix("Basic ")).decode().partition(":")
        return name, password
    return "", ""
