"""The review app: the page, over a catalog that it reads and changes as the reviewer goes."""

import io
import logging
import socket
import tempfile
import threading
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from samesong._util.outputs import write_csv
from samesong.audio.container import open_container
from samesong.dedup.review import review_record
from samesong.errors import InputError, SamesongError, TrackNotFoundError, is_denied
from samesong.matching.protocol import CatalogLike
from samesong.report.entries import item_entry, timeline_entry
from samesong.report.guard import Gate, Guard
from samesong.report.media import Media
from samesong.report.packing import encode
from samesong.report.page import OUTSIDE, file_recording, outside_query, render
from samesong.report.recordings import Recording, fetch
from samesong.types import Item, Review, Track

MAX_FILE_BYTES = 1 << 30  # of a file that is dropped on the page
LONG_MINUTES = 12  # from which such a file gets a timeline
_MAX_BODY_BYTES = 1 << 16
_RECENT = 500  # reviews that the page lists
_UNKNOWN = OUTSIDE * 2


class _Action(BaseModel):
    a: str
    b: str
    reviewer: str = ""
    decision: str = ""
    note: str = ""
    overrule: bool = False
    number: int = 0


class _Routes:
    def __init__(self, folder: Path, reviewer: str) -> None:
        self._folder, self._reviewer, self._media = folder, reviewer, Media(folder)
        self._audited: set[int] = set()  # by id, the catalogs that the page has been opened on

    def page(self, request: Request) -> Response:
        catalog = request.state.catalog
        if id(catalog) not in self._audited:
            self._audited.add(id(catalog))
            (later := threading.Timer(1, _audit, [catalog])).daemon = True  # after the first screen
            later.start()
        live = {"reviewer": request.state.name or self._reviewer, "collections": catalog.collections()}
        return HTMLResponse("".join(render("Review", {"tracks": [], "entries": [], "live": live})))

    def queue(self, request: Request) -> Response:
        asked, catalog = request.query_params, request.state.catalog
        found = catalog.queue(
            show=asked.get("show", "open"),
            within=asked.get("in") or None,
            search=asked.get("search", ""),
            after=asked.get("after"),
        )
        return JSONResponse(_packed(catalog, found.items) | {"waiting": found.waiting, "after": found.after})

    def claim(self, catalog: CatalogLike, action: _Action) -> dict[str, Any]:
        item = catalog.claim(action.a, action.b, action.reviewer)
        if not any(asdict(item.pair.match.evidence).values()):  # no link is stored
            item = replace(
                item, pair=replace(item.pair, match=catalog.compare(item.pair.query, item.pair.match.id))
            )
        return _packed(catalog, [item], frames=True)

    def review(self, catalog: CatalogLike, action: _Action) -> dict[str, Any]:
        if not action.reviewer.strip():
            raise InputError("give your name first")
        catalog.review(
            action.a,
            action.b,
            action.decision,
            reviewer=action.reviewer,
            note=action.note,
            overrule=action.overrule,
        )
        return _packed(catalog, [catalog.claim(action.a, action.b)])

    def undo(self, catalog: CatalogLike, action: _Action) -> dict[str, Any]:
        catalog.undo(action.number)
        return _packed(catalog, [catalog.claim(action.a, action.b)])

    def history(self, request: Request) -> Response:
        return JSONResponse([asdict(one) for one in request.state.catalog.history(limit=_RECENT)])

    def export(self, request: Request) -> Response:
        rows = (review_record(one).values() for one in request.state.catalog.history())
        write_csv(text := io.StringIO(), [field.name for field in fields(Review)], map(list, rows))
        headers = {"Content-Disposition": 'attachment; filename="history.csv"'}
        return Response(text.getvalue().encode("utf-8-sig"), headers=headers, media_type="text/csv")

    def audio(self, request: Request) -> Response:
        asked, wanted = request.query_params, request.headers.get("range")
        return self._media.response(request.state.catalog, asked.get("id", ""), wanted, "convert" in asked)

    async def dropped(self, request: Request) -> Response:
        with tempfile.NamedTemporaryFile(dir=self._folder) as file:
            await _receive(request, file.write, MAX_FILE_BYTES)
            file.flush()
            asked = request.query_params
            how = Path(file.name), asked.get("name", "")[:200] or "the file", asked.get("in") or None
            return JSONResponse(await run_in_threadpool(_identified, request.state.catalog, *how))


def make_app(
    gate: Gate, folder: Path, hosts: Collection[str], *, reviewer: str = "", login: bool = False
) -> Guard:
    """`folder` is for temporary files. `reviewer` is the name that the page suggests."""
    own = _Routes(folder, reviewer)
    reads = {
        "": own.page,
        "queue": own.queue,
        "history": own.history,
        "history.csv": own.export,
        "audio": own.audio,
    }
    writes = {one.__name__: _posted(one) for one in (own.claim, own.review, own.undo)} | {
        "query": own.dropped
    }
    routes = [Route(f"/{path}", read) for path, read in reads.items()]
    routes += [Route(f"/{path}", write, methods=["POST"]) for path, write in writes.items()]
    return Guard(Starlette(routes=routes, exception_handlers={SamesongError: _failure}), gate, hosts, login)


def serve(
    app: Guard, listening: socket.socket, certificate: Path | None = None, key: Path | None = None
) -> None:
    """Until Ctrl-C or SIGTERM. Requests are not logged, since their addresses can hold the token."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(config).run([listening])


def _posted(
    act: Callable[[CatalogLike, _Action], dict[str, Any]],
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        await _receive(request, (body := bytearray()).extend, _MAX_BODY_BYTES)
        try:
            action = _Action.model_validate_json(body)
        except ValidationError as error:
            raise InputError(f"the request is not understood: {error.errors()[0]['msg']}") from None
        return JSONResponse(await run_in_threadpool(act, request.state.catalog, action))

    return endpoint


async def _receive(request: Request, write: Callable[[bytes], object], limit: int) -> None:
    size, stated = 0, int(request.headers.get("content-length", 0))
    async for chunk in request.stream():
        if max(size := size + len(chunk), stated) > limit:
            raise InputError(f"it is larger than {limit:,} bytes")
        write(chunk)


def _failure(_: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, TrackNotFoundError) else 400 if isinstance(error, InputError) else 503
    return PlainTextResponse(str(error).encode(errors="replace"), 403 if is_denied(error) else status)


def _packed(catalog: CatalogLike, items: Iterable[Item], *, frames: bool = False) -> dict[str, Any]:
    """Without `frames`, the page can list the items but not plot them."""
    return encode(list(map(item_entry, items)), partial(fetch, catalog, frames=frames))


def _audit(catalog: CatalogLike) -> None:
    try:
        catalog.audit(link=False)
    except SamesongError as error:
        logging.getLogger(__name__).warning("the audit's findings are not in the queue: %s", error)


def _identified(catalog: CatalogLike, file: Path, name: str, within: str | None) -> dict[str, Any]:
    with open_container(file) as container:
        seconds = (container.duration or 0) / 1e6
    try:
        if seconds >= 60 * LONG_MINUTES:
            timeline = replace(catalog.timeline(file, within=within), query=OUTSIDE)
            named = {
                OUTSIDE: Recording(Track(name), timeline.cues[-1].end),
                _UNKNOWN: Recording(Track("Not known")),
            }
            data = encode(
                [timeline_entry(timeline, _UNKNOWN)], lambda ids: fetch(catalog, ids, frames=False) | named
            )
            return data | {"outside": {"own": None}, "warnings": timeline.warnings}
        result = catalog.query(file, within=within)
        query = file_recording(catalog, file, result, None)
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{file}: ")) from error
    query = query._replace(track=replace(query.track, id=name, path=None))
    return outside_query(catalog, result, query) | {"warnings": result.warnings}
