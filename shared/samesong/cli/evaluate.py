"""The command that measures accuracy."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import samesong
from samesong.cli import options, output
from samesong.errors import InputError
from samesong.types import AddResult


def evaluate(
    manifest: Annotated[Path, typer.Argument(help="With a `work` column as ground truth.", readable=False)],
    use: options.Use = options.ALL_SIGNALS,
    transcribe: options.Transcribe = False,
    model: options.Model = None,
    sample: Annotated[
        int | None, typer.Option(min=1, help="Run only so many queries, chosen by a seed.")
    ] = None,
    catalog: Annotated[
        str | None,
        typer.Option(metavar="FOLDER|URL", help="Add the tracks here.  [default: a temporary one]"),
    ] = None,
    jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Measure how well the versions in a labelled manifest are found."""
    layout, failed = options.layout(encoding, columns), 0
    with output.progress() as step:

        def added(result: AddResult, total: int) -> None:
            nonlocal failed
            failed += result.outcome == "failed"
            output.note_result(result)
            step("Adding", total)

        try:
            metrics = samesong.evaluate(
                manifest,
                use=use,
                transcribe=options.transcription(transcribe, model),
                sample=sample,
                catalog=catalog,
                jobs=jobs,
                layout=layout,
                progress=added,
                queried=lambda total: step("Querying", total),
            )
        except InputError as error:
            raise InputError(f"{manifest}: {error}") from error
    output.print_record(asdict(metrics) | {"failed": failed}, as_json)
    raise typer.Exit(int(failed > 0))
