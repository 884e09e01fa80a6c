"""The command that measures accuracy."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import samesong
from samesong.cli import dataset_options, feature_options, options, output
from samesong.errors import InputError
from samesong.matching import methods
from samesong.matching.options import check_evaluation_size
from samesong.types import AddResult

_NAMES = ", ".join(methods.METHODS)


def evaluate(
    manifest: Annotated[
        Path,
        typer.Argument(help="With a `work` column, or a SecondHandSongs list, or Da-TACOS.", readable=False),
    ],
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help=f"One or more of {_NAMES}.  [default: samesong]")
    ] = None,
    chroma: Annotated[
        list[str] | None,
        typer.Option(metavar="KINDS", help="One or more of crema, hpcp, cens.  [default: crema]"),
    ] = None,
    use: options.Use = options.ALL_SIGNALS,
    as_size: Annotated[
        int | None, typer.Option(metavar="N", help="Give verdicts as in a catalog of this many tracks.")
    ] = None,
    transcribe: options.Transcribe = False,
    model: options.Model = None,
    sample: Annotated[
        int | None, typer.Option(min=1, help="Run only so many queries, chosen by a seed.")
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--output", metavar="FOLDER", help="Write the score matrices and the table here."),
    ] = None,
    catalog: Annotated[
        str | None,
        typer.Option(metavar="FOLDER|URL", help="Add the tracks here, and search among its others."),
    ] = None,
    tracks: dataset_options.Tracks = None,
    musixmatch: dataset_options.Musixmatch = None,
    frame_rate: feature_options.FrameRate = None,
    first_pitch: feature_options.FirstPitch = None,
    beats: feature_options.Beats = None,
    cache: feature_options.Cache = None,
    jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Measure how well methods find the versions in a labelled set. Run it again to resume."""
    with options.usage():
        chosen = methods.parse_methods(method or methods.OWN.name)
        kinds = methods.parse_chromas(chroma) if chroma else None
        check_evaluation_size(chosen, as_size)
    if (transcribe or catalog) and all(one.measure for one in chosen):
        raise typer.BadParameter("--transcribe and --catalog are for the method samesong")
    heard = [one.name for one in chosen if "audio" in one.signals]
    if heard and "audio" not in use and not any(one.gives_verdicts for one in chosen):
        raise typer.BadParameter(f"{heard[0]} compares audio, so --use must include it")
    if kinds and not any(one.features for one in chosen):
        raise typer.BadParameter("--chroma is for the published audio methods: name one with --method")
    settings = feature_options.feature_settings(frame_rate, first_pitch, beats, cache=cache)
    layout = options.layout(encoding, columns)
    failures = []

    def report(result: AddResult) -> None:
        output.note_result(result)
        failures.append(result.outcome == "failed")

    with output.progress() as step:
        try:
            results = samesong.evaluate(
                manifest,
                method=[one.name for one in chosen],
                chroma=kinds,
                use=use,
                as_size=as_size,
                transcribe=options.transcription(transcribe, model),
                sample=sample,
                catalog=catalog,
                tracks=tracks or (),
                musixmatch=musixmatch or (),
                output=folder,
                settings=settings,
                layout=layout,
                jobs=jobs,
                report=report,
                progress=step,
            )
        except InputError as error:
            raise InputError(f"{manifest}: {error}") from error
    if as_json:
        for result in results:
            output.print_json(asdict(result))
    elif results:
        from samesong.research.evaluation.export import table

        headers, *rows = table(results)
        output.print_table(headers, rows)
    raise typer.Exit(int(any(failures)))
