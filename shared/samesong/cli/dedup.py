"""The commands that group a catalog."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

import typer

from samesong.cli import options, output
from samesong.matching.options import DEFAULT_CATALOG
from samesong.types import Group, Notice

_MAX_NOTICES = 50  # of each kind

Prefer = Annotated[
    str | None, typer.Option(metavar="NAME", help="Keep this collection's copy, if it is whole.")
]


def dedup(
    use: options.Use = options.ALL_SIGNALS,
    between: options.Pairs = None,
    prefer: Prefer = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also check the tracks that earlier runs did.")
    ] = False,
    transcribe_doubts: options.TranscribeDoubts = False,
    model: options.Model = None,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Only count the groups.")] = False,
    report: options.Report = None,
) -> None:
    """Group the copies of each recording, and the performances of each work. It deletes nothing."""
    options.one_format(as_json, as_csv)
    options.check_report(report)
    wanted = options.transcription(transcribe_doubts, model, server)
    with options.open_catalog(catalog, server) as opened:
        with output.progress() as step:
            found = opened.dedup(
                use=use,
                between=between,
                prefer=prefer,
                again=again,
                transcribe_doubts=wanted,
                progress=lambda done, total: step("Linking", total, done),
            )
        if report:  # first, so that a closed pipe cannot lose it
            from samesong.report import write_groups

            write_groups(opened, report, use=use, groups=found)
        notices = opened.notices()
    if not quiet:
        _print(found, as_json, as_csv)
    note_notices(notices)
    counts = Counter(group.kind for group in found)
    output.note(f"{counts['recording']:,} recording groups, {counts['work']:,} work groups")


def groups(
    id: Annotated[str | None, typer.Argument(help="Only the groups of this track.")] = None,
    use: options.Use = options.ALL_SIGNALS,
    between: options.Pairs = None,
    prefer: Prefer = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Show a page of so many, in the order of their ids.")
    ] = None,
    after: Annotated[
        str | None, typer.Option(metavar="GROUP", help="The last one of the page before.")
    ] = None,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    report: options.Report = None,
) -> None:
    """Show the groups by the links found so far, without looking for more."""
    options.one_format(as_json, as_csv)
    options.check_report(report)
    with options.open_catalog(catalog, server) as opened:
        id = id and options.known_id(opened, id)
        found = opened.groups(id, use=use, between=between, prefer=prefer, limit=limit, after=after)
        if report:
            from samesong.report import write_groups

            write_groups(opened, report, id, use=use, groups=found)
        notices = opened.notices(id) if id or not (limit or after) else []
    _print(found, as_json, as_csv)
    note_notices(notices)


def note_notices(notices: Sequence[Notice]) -> None:
    counts = Counter[str]()
    for notice in notices:
        counts[notice.kind] += 1
        if counts[notice.kind] <= _MAX_NOTICES:
            output.note(
                f"{'warning' if notice.kind not in ('inside', 'unheard') else 'note'}: {notice.message}"
            )
    for kind, count in counts.items():
        if count > _MAX_NOTICES:
            output.note(
                f"note: {count - _MAX_NOTICES:,} more of the kind `{kind}`: `groups ID` gives a track's"
            )


def _print(found: Sequence[Group], as_json: bool, as_csv: bool) -> None:
    if as_csv:
        rows = (
            (one.kind, one.id, id, "yes" if id == one.keep else "no", one.reason * (id == one.keep))
            for one in found
            for id in one.tracks
        )
        output.print_csv(("kind", "group", "track", "keep", "reason"), rows)
    for group in () if as_csv else found:
        if as_json:
            output.print_json(asdict(group))
        else:
            role = "keep" if group.kind == "recording" else "representative"
            print(f"{group.kind} {group.id}\n  {role}  {output.plain(group.keep)}  ({group.reason})")
            print(*(f"{'':{len(role) + 4}}{output.plain(id)}\n" for id in group.tracks[1:]), sep="")
