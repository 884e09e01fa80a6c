"""The command that studies what changes from a song to its cover."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from samesong.cli import dataset_options, feature_options, options
from samesong.cli.output import note_result, print_table, progress
from samesong.errors import InputError
from samesong.types import AddResult

if TYPE_CHECKING:
    from samesong.analysis.studies import Study

_RESULTS, _PLOT = "analysis.jsonl", "analysis.png"


def analyze(
    manifest: Annotated[
        Path,
        typer.Argument(help="With a `work` column, or a SecondHandSongs or Da-TACOS set.", readable=False),
    ],
    output: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", file_okay=False, help=f"Write {_PLOT} and {_RESULTS} here."),
    ] = None,
    tracks: dataset_options.Tracks = None,
    beats: feature_options.Beats = None,
    tagger: feature_options.Tagger = None,
    frame_rate: feature_options.FrameRate = None,
    first_pitch: feature_options.FirstPitch = None,
    cache: feature_options.Cache = None,
    jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Study how the covers in a labelled set differ in key, tempo, structure, timing and tags."""
    layout, failed = options.layout(encoding, columns), 0
    settings = feature_options.feature_settings(frame_rate, first_pitch, beats, tagger, cache)
    if output:
        from samesong._util.outputs import check_folder

        check_folder(output, (_RESULTS, _PLOT), [manifest, *(tracks or ())])
    from samesong.analysis import run

    with progress() as step:

        def loaded(result: AddResult, total: int) -> None:
            nonlocal failed
            failed += result.outcome == "failed"
            note_result(result)
            step("Reading features", total)

        try:
            studies = run.analyze(
                manifest, tracks=tracks or (), settings=settings, jobs=jobs, layout=layout, progress=loaded
            )
        except InputError as error:
            raise InputError(f"{manifest}: {error}") from error
    # Not rounded, as other results are: a p-value may be far under a millionth.
    lines = "".join(json.dumps(study.summary() | {"failed": failed}) + "\n" for study in studies.values())
    if as_json:
        print(lines, end="")
    else:
        _print(list(studies.values()))
    if output:
        from samesong._util.outputs import replacing
        from samesong.analysis.plots import draw

        with replacing(output / _RESULTS) as part:
            part.write_text(lines)
        with replacing(output / _PLOT) as part:
            draw(studies.values()).savefig(part, format="png")
    raise typer.Exit(int(failed > 0))


def _print(studies: Sequence["Study"]) -> None:
    def row(study: "Study") -> list[str]:
        record = study.summary()
        kinds = ("cover", "non_cover")
        return [
            study.name,
            record["measure"],
            f"{study.tracks:,}",
            " / ".join(f"{record[f'{kind}_pairs']:,}" for kind in kinds),
            *(", ".join(f"{value:.3g}" for value in record[f"{kind}_quartiles"]) for kind in kinds),
            f"{study.ks:.3f}",
            study.p_text,
        ]

    headers = ("study", "measure", "tracks", "pairs", "cover quartiles", "non-cover quartiles", "KS", "p")
    print_table(headers, (row(study) for study in studies if not study.not_run))
    print()
    for study in studies:
        if study.not_run:
            print(f"{study.name}: not run: {study.not_run}")
        elif study.name == "key":
            for what in ("key", "mode"):
                covers, others = (study.details[f"{kind}_changed_{what}"] for kind in ("cover", "non_cover"))
                print(f"key: the {what} differs in {covers:.1%} of covers, and {others:.1%} of non-covers")
        elif study.name == "structure":
            print(f"structure: from {', '.join(study.details['features'])}")
