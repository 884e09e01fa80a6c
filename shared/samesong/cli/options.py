"""The options that several commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from samesong.catalog.selection import Between, Selection
from samesong.errors import InputError
from samesong.matching.options import DEFAULT_CATALOG, parse_signals

if TYPE_CHECKING:
    from samesong.ingest.tables import Layout
    from samesong.matching.protocol import CatalogLike

ALL_SIGNALS = "audio,title,lyrics"


@contextmanager
def usage() -> Iterator[None]:
    """Input that is refused in here was typed wrongly."""
    try:
        yield
    except InputError as error:
        raise typer.BadParameter(str(error)) from error


def _signals(text: str) -> str:
    with usage():
        return ",".join(parse_signals(text))


def _encoding(name: str) -> str:
    from samesong._util.textfile import check_encoding

    with usage():
        return check_encoding(name)


def layout(encoding: str, columns: list[str] | None, fields: list[str] | None = None) -> "Layout":
    from samesong.ingest.manifest import SCHEMA, own_fields
    from samesong.ingest.tables import Layout

    pairs = [column.partition("=") for column in columns or ()]
    if not all(header for _, _, header in pairs):
        raise typer.BadParameter("--column takes FIELD=HEADER, such as title=Song")
    chosen = Layout(
        encoding, {field.strip().lower(): header for field, _, header in pairs}, fields=fields or ()
    )
    with usage():
        SCHEMA.check(chosen)
        own_fields(chosen)
    return chosen


def where(filters: list[str] | None, within: list[str] | None) -> dict[str, list[str]]:
    """What the Python interface takes as `where`."""
    found: dict[str, list[str]] = {}
    for name, _, value in (one.partition("=") for one in filters or ()):
        if not value:
            raise typer.BadParameter("--where takes FIELD=VALUE, such as isrc=QZ-AB1-27-00001")
        found.setdefault(name, []).append(value)
    with usage():
        Selection.of(within or None, found)
    return found


def _pairs(pairs: list[str] | None) -> list[str]:
    with usage():
        return [":".join(pair) for pair in Between.of(",".join(pairs or ())).pairs]


def one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise typer.BadParameter("give --json or --csv, not both")


def transcription(transcribe: bool, model: str | None, server: str | None = None) -> bool | str:
    """What the Python interface takes as `transcribe`."""
    if transcribe and server is not None:
        raise typer.BadParameter("the services transcribe by their own setting, SAMESONG_TRANSCRIBE")
    if model is not None and not transcribe:
        raise typer.BadParameter("--model needs --transcribe, or where there is one, --transcribe-doubts")
    return model or transcribe


def open_catalog(
    catalog: str | None, server: str | None, *, create: bool = False, allow_partial: bool = False
) -> "CatalogLike":
    if server is None:
        from samesong.api import Catalog

        return Catalog(DEFAULT_CATALOG if catalog is None else catalog, create=create)
    if catalog not in (None, DEFAULT_CATALOG, os.environ.get("SAMESONG_CATALOG")):
        raise typer.BadParameter("give --catalog or --server, not both")
    from samesong.remote import Client

    return Client(server, allow_partial=allow_partial)


def check_report(report: Path | None, *inputs: Path | None) -> None:
    if report:
        from samesong._util.outputs import PAGE, check_target

        with usage():
            check_target(report, PAGE, inputs)


def known_id(opened: "CatalogLike", id: str) -> str:
    """The id as typed or, where only that is in the catalog, the absolute path that it spells."""
    from samesong._util.paths import canonical

    spellings = dict.fromkeys((id, canonical(id)))
    for one in spellings if len(spellings) > 1 else ():
        with suppress(InputError):
            opened.info(one)
            return one
    return id


Server = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Use the services, not a local catalog.")
]
CatalogOption = Annotated[
    str,
    typer.Option(
        "--catalog", envvar="SAMESONG_CATALOG", metavar="FOLDER|URL", help="A folder, or a PostgreSQL URL."
    ),
]
Transcribe = Annotated[bool, typer.Option("--transcribe", help="Get lyrics from the audio, with Whisper.")]
TranscribeDoubts = Annotated[
    bool,
    typer.Option(
        "--transcribe-doubts", help="Transcribe only what could change a verdict, and keep the words."
    ),
]
Model = Annotated[
    str | None, typer.Option(metavar="NAME|FOLDER", help="The Whisper model to transcribe with.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Cores to use.  [default: every core]")]
Use = Annotated[str, typer.Option(callback=_signals, metavar="SIGNALS", help="The signals to match on.")]
AsSize = Annotated[int | None, typer.Option(metavar="N", help="Score as in a catalog of this many tracks.")]
Encoding = Annotated[
    str,
    typer.Option(callback=_encoding, help="Of legacy tags, and of text files that have no byte order mark."),
]
Report = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Also write an .html page, to hear and review the links.", readable=False
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=HEADER", help="Read a field from this manifest column."),
]
Csv = Annotated[bool, typer.Option("--csv", help="Print a table for a spreadsheet.")]
Within = Annotated[
    list[str] | None, typer.Option("--in", metavar="NAME", help="Only this collection, or these.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD=VALUE", help="Only tracks with this value, or with any given for the field."),
]
Pairs = Annotated[
    list[str] | None,
    typer.Option(callback=_pairs, metavar="A:B", help="Compare only the tracks of these two collections."),
]
