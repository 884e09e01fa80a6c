"""The commands that change or describe a catalog."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

import samesong
from samesong.catalog.selection import parse_collection
from samesong.cli import feature_options, options, output
from samesong.cli.batches import conclude, reporting
from samesong.ingest.options import parse_features
from samesong.matching.options import DEFAULT_CATALOG


def add(
    sources: Annotated[
        list[Path],
        typer.Argument(help="Audio or chroma files, folders, manifests and DDEX messages.", readable=False),
    ],
    collection: Annotated[
        str | None, typer.Option(metavar="NAME", help="Put the tracks in this collection.")
    ] = None,
    fields: Annotated[
        list[str] | None,
        typer.Option("--field", metavar="COLUMN", help="Keep this manifest column, as text."),
    ] = None,
    patch: Annotated[bool, typer.Option("--patch", help="Change only the fields that are given.")] = False,
    restore: Annotated[bool, typer.Option("--restore", help="Also add tracks that were erased.")] = False,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    upload: Annotated[bool, typer.Option(help="With --server: send the files, or only their paths.")] = True,
    wait: Annotated[bool, typer.Option(help="With --server: return once indexed, or once queued.")] = True,
    transcribe: options.Transcribe = False,
    model: options.Model = None,
    features: feature_options.Features = "",
    beats: feature_options.Beats = None,
    tagger: feature_options.Tagger = None,
    frame_rate: feature_options.FrameRate = None,
    first_pitch: feature_options.FirstPitch = None,
    jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Add tracks, or update them. Run it again to resume."""
    from samesong.ingest.folders import Skipped, summarise

    skipped: list[Skipped] = []
    layout = replace(options.layout(encoding, columns, fields), on_skip=skipped.append)
    if server is None and not (upload and wait):
        raise typer.BadParameter("--no-upload and --no-wait need --server")
    if server is not None and (features or beats or tagger or frame_rate or first_pitch):
        raise typer.BadParameter(
            "the services take audio, and store features by their setting SAMESONG_FEATURES"
        )
    with options.usage():
        names = parse_features(features, tagger)
        collection = None if collection is None else parse_collection(collection)
    wanted = options.transcription(transcribe, model, server)
    settings = feature_options.feature_settings(frame_rate, first_pitch, beats, tagger)
    with (
        options.open_catalog(catalog, server, create=True) as opened,
        reporting("Adding", as_json) as report,
    ):
        results = opened.add(
            sources,
            collection=collection,
            patch=patch,
            restore=restore,
            transcribe=wanted,
            features=names,
            settings=settings,
            jobs=jobs,
            layout=layout,
            progress=report,
            upload=upload,
            wait=wait,
        )
    conclude(results, as_json, summarise(skipped))


def remove(
    ids: Annotated[list[str], typer.Argument(help="Track ids.")],
    erase: Annotated[
        bool,
        typer.Option("--erase", help="Also clear all but the ids, and keep them from being added again."),
    ] = False,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Remove tracks from the catalog. Your files stay, and a server deletes its uploads."""
    from samesong._util.paths import canonical

    with options.open_catalog(catalog, server) as opened:
        if erase:  # a server would also bar each wrong spelling from being added
            ids = [options.known_id(opened, id) for id in ids]
        removed = set(opened.remove(ids, erase=erase))
        paths = {id: canonical(id) for id in ids if id not in removed and canonical(id) != id}
        if paths and not (erase and server):
            removed.update(opened.remove(paths.values(), erase=erase))
    ids, done = (
        [paths[id] if paths.get(id) in removed else id for id in ids],
        "erased" if erase else "removed",
    )
    for id in dict.fromkeys(ids):
        if id not in removed:
            output.note(f"failed: {id}: no track has this id")
        if as_json:
            output.print_json({"id": id, "outcome": done if id in removed else "failed"})
    if not as_json:
        print(f"{len(removed):,} {done}" + ": the erasure is complete" * (erase and bool(removed)))
    raise typer.Exit(int(removed != set(ids)))


def reindex(
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    transcribe: options.Transcribe = False,
    model: options.Model = None,
    features: feature_options.Features = "",
    beats: feature_options.Beats = None,
    tagger: feature_options.Tagger = None,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Bring descriptors up to date, and rebuild the indexes."""
    with options.usage():
        names = parse_features(features, tagger)
    settings = feature_options.feature_settings(beats=beats, tagger=tagger)
    with samesong.Catalog(catalog, create=False) as opened, reporting("Extracting", as_json) as report:
        results = opened.reindex(
            transcribe=options.transcription(transcribe, model),
            features=names,
            settings=settings,
            jobs=jobs,
            progress=report,
        )
        output.note(f"indexed {len(opened):,} tracks")
    conclude(results, as_json)


def info(
    id: Annotated[str | None, typer.Argument(help="A track id.")] = None,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Describe the catalog, or one track."""
    with options.open_catalog(catalog, server) as opened:
        record = asdict(opened.summary() if id is None else opened.info(options.known_id(opened, id)))
    output.print_record(record.pop("track", {}) | record, as_json)


def tracks(
    within: options.Within = None,
    where: options.Where = None,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """List tracks, or look them up by an ISRC, a work id or any other field."""
    options.one_format(as_json, as_csv)
    filters, hidden = (
        options.where(where, within),
        {} if as_json or as_csv else {"lyrics": None, "path": None},
    )
    with options.open_catalog(catalog, server) as opened:
        found = opened.tracks(within=within or None, where=filters)
        output.print_records((asdict(track) | hidden for track in found), as_json, as_csv)


def export(
    file: Annotated[Path, typer.Argument(help="The file to write.", readable=False)],
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Write the whole catalog to a file, with no audio. Run it again to resume."""
    with options.open_catalog(catalog, server) as opened, output.progress() as step:
        count = opened.export_to(file, progress=lambda done, total: step("Exporting", total, done))
    output.print_record({"exported": count}, as_json)


def import_(
    file: Annotated[Path, typer.Argument(help="What `export` wrote.", readable=False)],
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Fill a new catalog from an export. Run it again to resume."""
    with options.open_catalog(catalog, server, create=True) as opened, output.progress() as step:
        count = opened.import_from(file, progress=lambda done, total: step("Importing", total, done))
    output.print_record({"imported": count}, as_json)
