"""Puts the commands together, and turns errors into exit statuses: 1 for failed input, 2 for wrong usage."""

import logging
import sys
from typing import Annotated

import typer

from samesong.cli import analyze, dedup, demo, evaluate, features, manage, output, query, review, rights
from samesong.errors import SamesongError

app = typer.Typer(
    name="samesong",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("samesong"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Find covers and other versions of a song in a music catalog, from audio, titles and lyrics."""


for command in (
    demo.demo,
    manage.add,
    query.query,
    query.compare,
    dedup.dedup,
    dedup.groups,
    review.review,
    review.history,
    rights.audit,
    rights.timeline,
    manage.tracks,
    manage.remove,
    manage.reindex,
    manage.info,
    manage.export,
    manage.import_,
    evaluate.evaluate,
    analyze.analyze,
    features.features,
):
    app.command(command.__name__.rstrip("_"))(command)


def run() -> None:
    logging.getLogger("samesong").addHandler(output.WarningHandler())
    output.announce_compilation()
    try:
        app(prog_name="samesong")
    except SamesongError as error:
        output.note(f"error: {error}")
        sys.exit(1)
