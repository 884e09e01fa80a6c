"""The command that writes the Da-TACOS feature set."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from samesong._util.arguments import parse_names
from samesong.cli import feature_options, options
from samesong.cli.batches import conclude, reporting


def features(
    sources: Annotated[
        list[Path],
        typer.Argument(help="Audio files, folders, manifests and Da-TACOS folders.", readable=False),
    ],
    output: Annotated[Path, typer.Option(metavar="FOLDER", file_okay=False, help="Where to write.")],
    only: Annotated[
        str | None,
        typer.Option(
            metavar="FEATURES",
            help="Some of hpcp,crema,cens,mfcc,key,beats,tempi,tags,tempogram.  [default: all but the last]",
        ),
    ] = None,
    layout: Annotated[
        Literal["single", "per-feature"], typer.Option(help="A file for each track, or for each feature.")
    ] = "single",
    subset: Annotated[str, typer.Option(metavar="NAME", help="How the folders' names begin.")] = "samesong",
    beats: feature_options.Beats = None,
    tagger: feature_options.Tagger = None,
    cache: feature_options.Cache = None,
    frame_rate: feature_options.FrameRate = None,
    first_pitch: feature_options.FirstPitch = None,
    jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Write the Da-TACOS features of tracks, in that set's format. Run it again to resume."""
    from samesong.da_tacos.listing import Listing, is_safe_name
    from samesong.research.export import export, has_audio, read_works

    settings = feature_options.feature_settings(frame_rate, first_pitch, beats, tagger, cache)
    parts = _parts(only)
    if not is_safe_name(subset):
        raise typer.BadParameter("--subset takes letters, digits, _ and -")
    rows = list(read_works(sources, options.layout(encoding, columns), output))
    if only and "tags" in parts and tagger is None and has_audio(rows):
        raise typer.BadParameter("tags need --tagger")
    listing, results = Listing(output, subset), []
    with reporting("Extracting", as_json) as report:
        for result in export(rows, listing, parts, settings, single=layout == "single", jobs=jobs):
            results.append(result)
            report(result, len(rows))
    conclude(results, as_json)


def _parts(only: str | None) -> list[str]:
    from samesong.da_tacos.layout import FEATURES

    if only is None:
        return [part for part in FEATURES if part != "tempogram"]
    known: dict[str, str] = {name: part for part, names in FEATURES.items() for name in names}
    with options.usage():
        asked = parse_names(only, "feature", list(known))
    return list(dict.fromkeys(known[name] for name in asked))
