"""The commands by which people overrule a catalog's links."""

import getpass
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from samesong.cli import options, output
from samesong.cli.dedup import note_notices
from samesong.errors import InputError
from samesong.matching.options import DEFAULT_CATALOG

if TYPE_CHECKING:
    from samesong.matching.protocol import CatalogLike


def review(
    file: Annotated[
        Path | None, typer.Argument(help="Decisions to import: a table of a, b and decision.", readable=False)
    ] = None,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Who decides.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the app, or only print its address.")] = True,
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, help="Of the app.  [default: any that is free]", show_default=False),
    ] = 0,
    encoding: options.Encoding = "utf-8",
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Hear and decide links in your browser, or import a file of decisions."""
    with options.open_catalog(catalog, server) as opened:
        if file is None:
            _serve(opened, reviewer, browser, port, as_json)
        else:
            _import(opened, file, reviewer, encoding, as_json)


def history(
    id: Annotated[str | None, typer.Argument(help="Only the pairs of this track.")] = None,
    undo: Annotated[int | None, typer.Option(metavar="NUMBER", help="First take back this review.")] = None,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """List who decided what, and when, newest first."""
    from samesong.dedup.review import review_record

    options.one_format(as_json, as_csv)
    with options.open_catalog(catalog, server) as opened:
        if undo is not None:
            opened.undo(undo)
        output.print_records(
            map(review_record, opened.history(id and options.known_id(opened, id))), as_json, as_csv
        )


def _serve(opened: "CatalogLike", reviewer: str | None, browser: bool, port: int, as_json: bool) -> None:
    import socket
    import threading
    import webbrowser

    from samesong.report.app import make_app, serve
    from samesong.report.guard import LOOPBACK

    opened.queue()  # a wrong address fails here, and a queue that is out of date is made again
    token = secrets.token_urlsafe(24)
    with suppress(KeyError, OSError):  # a user without a name
        reviewer = reviewer or getpass.getuser()

    def gate(given: str) -> "CatalogLike | None":
        return opened if secrets.compare_digest(given.encode(errors="replace"), token.encode()) else None

    with (
        socket.create_server(("127.0.0.1", port)) as listening,
        tempfile.TemporaryDirectory(prefix="samesong-") as folder,
    ):
        address = f"http://127.0.0.1:{listening.getsockname()[1]}/?token={token}"
        output.print_json({"address": address}) if as_json else print(address, flush=True)
        output.note("Decisions are stored as you make them. Ctrl-C stops the app.")
        if browser:  # one in a terminal would not return
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            serve(make_app(gate, Path(folder), LOOPBACK, reviewer=reviewer or ""), listening)


def _import(opened: "CatalogLike", file: Path, reviewer: str | None, encoding: str, as_json: bool) -> None:
    from samesong.dedup.review import read_reviews
    from samesong.ingest.tables import BadRow, Layout

    try:
        rows = read_reviews(file, Layout(encoding))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    failed = 0
    for row in rows:
        try:
            if isinstance(row, BadRow):
                raise InputError(row.reason)
            opened.review(
                *row.ids_now(opened.store),
                row.decision or "forget",
                reviewer=row.values.get("reviewer", reviewer),
                note=row.values.get("note"),
                overrule=row.values.get("overrules", "").lower() == "true",
                at=row.values.get("at"),
            )
        except InputError as error:
            output.note(f"failed: {file}, line {row.line}: {error}")
            failed += 1
    note_notices([notice for notice in opened.notices() if notice.kind in ("contradiction", "disputed")])
    output.print_record({"recorded": len(rows) - failed, "failed": failed}, as_json)
    raise typer.Exit(int(failed > 0))
