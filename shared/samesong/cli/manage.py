"""The commands that change or describe a catalog."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import samesong
from samesong.cli import options, output
from samesong.options import DEFAULT_CATALOG
from samesong.types import AddResult


def add(
    sources: Annotated[
        list[Path], typer.Argument(help="Audio files, folders and manifests.", readable=False)
    ],
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    upload: Annotated[bool, typer.Option(help="With --server: send the files, or only their paths.")] = True,
    wait: Annotated[bool, typer.Option(help="With --server: return once indexed, or once queued.")] = True,
    transcribe: options.Transcribe = False,
    model: options.Model = None,
    jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Add tracks, or update them. Run it again to resume."""
    layout = options.layout(encoding, columns)
    if server is None and not (upload and wait):
        raise typer.BadParameter("--no-upload and --no-wait need --server")
    local = {"transcribe": options.transcription(transcribe, model, server)}
    particular: dict[str, Any] = local if server is None else {"upload": upload, "wait": wait}
    with (
        options.open_catalog(catalog, server, create=True) as opened,
        _reporting("Adding", as_json) as report,
    ):
        results = opened.add(sources, jobs=jobs, layout=layout, progress=report, **particular)
    _conclude(results, as_json)


def remove(
    ids: Annotated[list[str], typer.Argument(help="Track ids.")],
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Remove tracks from the catalog. Their files stay."""
    with options.open_catalog(catalog, server) as opened:
        removed = set(opened.remove(ids))
    for id in dict.fromkeys(ids):
        if id not in removed:
            output.note(f"failed: {id}: no track has this id")
        if as_json:
            output.print_json({"id": id, "outcome": "removed" if id in removed else "failed"})
    if not as_json:
        print(f"{len(removed):,} removed")
    raise typer.Exit(int(removed != set(ids)))


def reindex(
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    transcribe: options.Transcribe = False,
    model: options.Model = None,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Bring descriptors up to date, and rebuild the indexes."""
    with samesong.Catalog(catalog, create=False) as opened, _reporting("Extracting", as_json) as report:
        results = opened.reindex(
            transcribe=options.transcription(transcribe, model), jobs=jobs, progress=report
        )
        output.note(f"indexed {len(opened):,} tracks")
    _conclude(results, as_json)


def info(
    id: Annotated[str | None, typer.Argument(help="A track id.")] = None,
    catalog: options.CatalogOption = DEFAULT_CATALOG,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Describe the catalog, or one track."""
    with options.open_catalog(catalog, server) as opened:
        record = asdict(opened.summary() if id is None else opened.info(id))
    if id is None and server is None:
        from samesong.catalog.database import FORMAT_VERSION

        record["format_version"] = FORMAT_VERSION  # opening a catalog brings it to this one
    output.print_record(record.pop("track", {}) | record, as_json)


@contextmanager
def _reporting(label: str, as_json: bool) -> Iterator[Callable[[AddResult, int], None]]:
    """Shows progress, and each failure or warning as it comes."""
    with output.progress() as step:

        def report(result: AddResult, total: int) -> None:
            output.note_result(result)
            if as_json:
                output.print_json(asdict(result))
            step(label, total)

        yield report


def _conclude(results: Sequence[AddResult], as_json: bool) -> None:
    counts = Counter(result.outcome for result in results)
    if not as_json:
        print(
            ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(counts.items()))
            or "nothing to update"
        )
    raise typer.Exit(int("failed" in counts))
