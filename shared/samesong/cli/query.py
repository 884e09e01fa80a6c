"""The commands that find and judge matches."""

from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import samesong
from samesong.cli import feature_options, options, output
from samesong.errors import InputError
from samesong.matching.options import DEFAULT_CATALOG, DEFAULT_TOP
from samesong.matching.protocol import parse_options
from samesong.types import Track


def query(
    file: Annotated[Path | None, typer.Argument(help="An audio or chroma file.", readable=False)] = None,
    id: Annotated[str | None, typer.Option("--id", help="A track of the catalog.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Each track of the catalog in turn.")] = False,
    title: Annotated[str | None, typer.Option(help="A title, alone or in place of the query's own.")] = None,
    artist: Annotated[str | None, typer.Option(help="The artist, where it helps to read the title.")] = None,
    lyrics: Annotated[
        Path | None, typer.Option(help="A text or .lrc file, likewise.", readable=False)
    ] = None,
    within: options.Within = None,
    where: options.Where = None,
    use: options.Use = options.ALL_SIGNALS,
    top: Annotated[int, typer.Option(help="The most matches for a query.")] = DEFAULT_TOP,
    min_score: Annotated[float | None, typer.Option(help="0 keeps matches with the verdict none.")] = None,
    as_size: options.AsSize = None,
    method: feature_options.Method = None,
    chroma: feature_options.Chroma = None,
    beats: feature_options.Beats = None,
    frame_rate: feature_options.FrameRate = None,
    first_pitch: feature_options.FirstPitch = None,
    transcribe: options.Transcribe = False,
    transcribe_doubts: options.TranscribeDoubts = False,
    model: options.Model = None,
    encoding: options.Encoding = "utf-8",
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    allow_partial: Annotated[
        bool, typer.Option("--allow-partial", help="With --server: answer while a shard is down.")
    ] = False,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Find the other versions of a file, a track or a title."""
    kinds, text = (file is not None) + (id is not None) + every, title is not None or lyrics is not None
    if kinds > 1 or not (kinds or text) or (every and text):
        raise typer.BadParameter("give one of FILE, --id, --all, or --title and --lyrics")
    with options.usage():
        parse_options(use, method, chroma, as_size, top, min_score)
    filters = options.where(where, within)
    if transcribe and file is None:
        raise typer.BadParameter("--transcribe needs a FILE: `reindex --transcribe` does the stored tracks")
    wanted = options.transcription(transcribe or transcribe_doubts, model, server)
    options.check_report(report, file, lyrics)
    settings = feature_options.feature_settings(frame_rate, first_pitch, beats)
    words = None
    if lyrics is not None:
        from samesong.ingest.files import read_lyrics

        try:
            words = read_lyrics(lyrics, encoding)
        except InputError as error:
            raise InputError(f"{lyrics}: {error}") from error

    failed, warned, results = False, set[str](), []
    with options.open_catalog(catalog, server, allow_partial=allow_partial) as opened:
        for one in opened.ids() if every else [id and options.known_id(opened, id)]:
            try:
                result = opened.query(
                    file,
                    id=one,
                    title=title,
                    artist=artist,
                    lyrics=words,
                    within=within or None,
                    where=filters,
                    use=use,
                    top=top,
                    min_score=min_score,
                    as_size=as_size,
                    method=method,
                    chroma=chroma,
                    encoding=encoding,
                    transcribe=transcribe and wanted,
                    transcribe_doubts=transcribe_doubts and wanted,
                    settings=settings,
                )
            except InputError as error:
                output.note(f"error: {error}")
                failed = True
                continue
            for warning in set(result.warnings) - warned:
                output.note(f"warning: {warning}")
                warned.add(warning)
            output.print_result(result, as_json)
            if report and (result.matches or not every):
                results.append(result)
        if report and (results or every):
            from samesong.report import write_queries

            asked = file if kinds else Track(results[0].query, title=title, artist=artist)
            write_queries(opened, report, results, asked=asked, settings=settings)
    raise typer.Exit(int(failed))


def compare(
    a: Annotated[str, typer.Argument(help="An audio file, or an id with --catalog or --server.")],
    b: Annotated[str, typer.Argument(help="The one to describe relative to A.")],
    use: options.Use = options.ALL_SIGNALS,
    catalog: Annotated[
        str | None, typer.Option(metavar="FOLDER|URL", help="Take A and B as ids in it.")
    ] = None,
    server: options.Server = None,
    as_size: options.AsSize = None,
    method: feature_options.Method = None,
    chroma: feature_options.Chroma = None,
    beats: feature_options.Beats = None,
    frame_rate: feature_options.FrameRate = None,
    first_pitch: feature_options.FirstPitch = None,
    transcribe: options.Transcribe = False,
    model: options.Model = None,
    as_json: options.Json = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the match, as .png, .svg or .pdf.", readable=False),
    ] = None,
) -> None:
    """Say whether two recordings are versions of one song, and why."""
    files = catalog is None and server is None
    with options.usage():
        parse_options(use, method, chroma, as_size)
    if (transcribe or model) and not files:
        raise typer.BadParameter("--transcribe needs files: `reindex --transcribe` does the stored tracks")
    if plot:
        from samesong._util.outputs import PLOT, check_target
        from samesong.report import plot_comparison

        if "audio" not in use:
            raise typer.BadParameter("--plot shows the audio, so --use must include it")
        with options.usage():
            check_target(plot, PLOT, (a, b) if files else ())
    wanted = options.transcription(transcribe, model)
    settings = feature_options.feature_settings(frame_rate, first_pitch, beats)
    with nullcontext() if files else options.open_catalog(catalog, server) as opened:
        if opened is not None:
            a, b = options.known_id(opened, a), options.known_id(opened, b)
        if plot:
            judge = partial(plot_comparison, a, b, plot, catalog=opened, transcribe=wanted, settings=settings)
        elif opened is None:
            judge = partial(samesong.compare, a, b, transcribe=wanted, settings=settings)
        else:
            judge = partial(opened.compare, a, b)
        match = judge(use=use, as_size=as_size, method=method, chroma=chroma)
    if as_json:
        output.print_json(asdict(match))
    else:
        output.print_matches([match], a)
