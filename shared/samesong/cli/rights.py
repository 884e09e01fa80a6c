"""The commands that say what conflicts, and what was played."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from samesong.cli import options, output
from samesong.matching.options import DEFAULT_CATALOG
from samesong.types import Cue, Timeline

_OF_A_PLAY = ("start", "end", "verdict", "score", "match_start", "match_end", "semitones", "tempo_ratio")


def audit(
    between: options.Pairs = None,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Test the ISRCs and work ids that are registered against what is heard."""
    options.one_format(as_json, as_csv)
    with options.open_catalog(catalog, server) as opened, output.progress() as step:
        found = opened.audit(between=between, progress=lambda done, total: step("Linking", total, done))
    if as_json:
        output.print_records(map(asdict, found), as_json, as_csv)
    elif as_csv:
        rows = []
        for number, one in enumerate(found, 1):
            sides = {id: pair for pair in reversed(one.evidence) for id in (pair.query, pair.match.id)}
            for id, pair in ((id, sides.get(id)) for id in one.tracks):
                other = pair and (pair.query if id != pair.query else pair.match.id)
                heard = (other, pair.match.verdict, round(pair.match.score, 3)) if pair else ("", "", "")
                rows.append((number, one.kind, id, *heard, "; ".join(one.codes), one.message))
        output.print_csv(("finding", "kind", "track", "other", "verdict", "score", "codes", "message"), rows)
    elif found:
        cells = (
            (one.kind, ", ".join(one.tracks[:5]) + ", ..." * bool(one.tracks[5:]), one.message, heard)
            for one in found
            for heard in ["{0.verdict} {0.score:.2f}".format(one.evidence[0].match)]
        )
        output.print_table(("kind", "tracks", "finding", "heard as"), cells)
    output.note(f"{len(found):,} findings")


def timeline(
    file: Annotated[
        Path, typer.Argument(help="A DJ set, a radio hour, a concert or an album image.", readable=False)
    ],
    within: options.Within = None,
    where: options.Where = None,
    totals: Annotated[
        bool, typer.Option("--totals", help="Print the seconds of each track instead.")
    ] = False,
    cue: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a .cue sheet.", readable=False)
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.", readable=False)
    ] = None,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Give the cue sheet of a long recording: which track is played when."""
    from samesong._util.outputs import CUE, PLOT, check_target

    options.one_format(as_json, as_csv)
    filters = options.where(where, within)
    with options.usage():
        for target, suffixes in ((cue, CUE), (plot, PLOT)):
            if target:
                check_target(target, suffixes, [file])
    with options.open_catalog(catalog, server) as opened:
        found = opened.timeline(file, within=within or None, where=filters)
    for warning in found.warnings:
        output.note(f"warning: {warning}")
    if cue or plot:
        from samesong.report import plot_timeline, write_cue_sheet

        for target, write in ((cue, write_cue_sheet), (plot, plot_timeline)):
            if target:
                write(found, target)
    if not totals:
        output.print_records(map(asdict if as_json or as_csv else _shown, found.cues), as_json, as_csv)
    if not (totals or as_json or as_csv):
        print()
    if totals or not (as_json or as_csv):
        output.print_records(_totals(found), as_json, as_csv)


def _shown(cue: Cue) -> dict[str, object]:
    place = cue.id and f"{output.clock(cue.match_start or 0)}-{output.clock(cue.match_end or 0)}"
    times = {"start": output.clock(cue.start), "end": output.clock(cue.end)}
    names = {name: getattr(cue, name) for name in ("id", "title", "artist", "isrc")}
    return times | {
        "verdict": cue.verdict if cue.id else "not known",
        **names,
        "place": place,
        "tempo": cue.tempo_ratio,
    }


def _totals(found: Timeline) -> list[dict[str, object]]:
    plays: dict[str | None, list[Cue]] = {}
    for cue in found.cues:
        plays.setdefault(cue.id, []).append(cue)
    return [
        {"id": id, "seconds": seconds, "plays": len(plays[id])}
        | {name: value for name, value in asdict(plays[id][0]).items() if name not in _OF_A_PLAY}
        for id, seconds in found.totals().items()
    ]
