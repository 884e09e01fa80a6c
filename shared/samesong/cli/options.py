"""The options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from samesong.errors import InputError
from samesong.options import parse_signals

if TYPE_CHECKING:
    from samesong.ingest.manifest import Layout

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


def layout(encoding: str, columns: list[str] | None) -> "Layout":
    from samesong.ingest.manifest import Layout

    pairs = [column.partition("=") for column in columns or ()]
    if not all(header for _, _, header in pairs):
        raise typer.BadParameter("--column takes FIELD=HEADER, such as title=Song")
    with usage():
        return Layout(encoding, {field.strip().lower(): header for field, _, header in pairs})


CatalogOption = Annotated[
    str,
    typer.Option(
        "--catalog", envvar="SAMESONG_CATALOG", metavar="FOLDER|URL", help="A folder, or a PostgreSQL URL."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Files to extract at once.  [default: every core]")]
Use = Annotated[str, typer.Option(callback=_signals, metavar="SIGNALS", help="The signals to match on.")]
Encoding = Annotated[str, typer.Option(help="Of manifests and lyrics files that have no byte order mark.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=HEADER", help="Read a field from this manifest column."),
]
