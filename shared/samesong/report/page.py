"""Makes the review page, for the app or as one HTML file that needs no server and may reach no network."""

import hashlib
from base64 import b64encode
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from samesong._util.inputs import FilePath
from samesong._util.outputs import PAGE, check_target, replacing
from samesong.catalog.database import pages
from samesong.catalog.store import storable
from samesong.da_tacos.settings import FeatureSettings
from samesong.features.descriptors import TONAL
from samesong.ingest.job import Recipe
from samesong.matching.options import parse_signals
from samesong.matching.protocol import CatalogLike
from samesong.matching.queries import file_subject, read_track
from samesong.report.entries import group_entries, query_entries
from samesong.report.packing import encode
from samesong.report.recordings import Recording, fetch
from samesong.text.folding import PLAIN
from samesong.types import SIGNALS, Group, QueryResult, Track

# Each uses only those before it.
_SCRIPTS = ("data", "elements", "search", "saved", "live", "plot", "player", "cells", "page", "keys")
OUTSIDE = "\0"  # stands for a query that is not a track: no id can hold it


def write_groups(
    catalog: CatalogLike,
    file: FilePath,
    id: str | None = None,
    *,
    use: str | Iterable[str] = SIGNALS,
    groups: Sequence[Group] | None = None,
) -> None:
    """Write a page on which to hear and review the groups, and the links that made no group.

    Args:
        catalog: A `Catalog` or a `Client`.
        file: An .html file. One that exists is replaced only by a complete one.
        id: Only the groups of this track.
        use: The signals to judge by.
        groups: What `dedup` or `groups` has just given, to spare finding them again.

    Raises:
        InputError: The file cannot be written, or the page would pass 300,000 links.
        TrackNotFoundError: No track has this id.

    Examples:
        >>> write_groups(catalog, "groups.html", groups=catalog.dedup())
        >>> "Copper Wire" in Path("groups.html").read_text("utf-8")
        True
    """
    check_target(file, PAGE)
    signals = parse_signals(use)
    groups = catalog.groups(id, use=signals) if groups is None else groups
    entries, left_out = group_entries(catalog, groups, signals, id)
    _write(catalog, file, "Groups", encode(entries, lambda ids: fetch(catalog, ids)) | {"leftOut": left_out})


def write_queries(
    catalog: CatalogLike,
    file: FilePath,
    results: QueryResult | Iterable[QueryResult],
    *,
    asked: FilePath | Track | None = None,
    settings: FeatureSettings | None = None,
) -> None:
    """Write a page on which to hear and review the matches of queries.

    Args:
        catalog: The `Catalog` or `Client` that answered them.
        file: An .html file. One that exists is replaced only by a complete one.
        results: Of any number of queries by id, or of the one query about `asked`.
        asked: The file that was queried, or a `Track` of the text.
        settings: How to read that file, if it is precomputed chroma.

    Raises:
        InputError: A file cannot be read or written, or the page would pass 300,000 links.

    Examples:
        >>> write_queries(catalog, "matches.html", catalog.query(id="other"))
        >>> write_queries(catalog, "matches.html", catalog.query("Music/cover.wav"), asked="Music/cover.wav")
        >>> "Paper Moon" in Path("matches.html").read_text("utf-8")
        True
    """
    check_target(file, PAGE, () if isinstance(asked, Track) else [asked])
    results = [results] if isinstance(results, QueryResult) else results
    if asked is None:
        data = encode(query_entries(catalog, results), lambda ids: fetch(catalog, ids))
    else:
        (result,) = results
        query = (
            Recording(asked)
            if isinstance(asked, Track)
            else file_recording(catalog, Path(asked), result, settings)
        )
        data = outside_query(catalog, result, query)
    _write(catalog, file, "Matches", data)


def outside_query(catalog: CatalogLike, result: QueryResult, query: Recording) -> dict[str, Any]:
    """Decisions are between tracks, so they can be made only where the file is one of the catalog's."""
    path = query.track.path
    own = next((match.id for match in result.matches if path and path in (match.id, match.path)), None)

    def with_query(ids: Collection[str]) -> dict[str, Recording]:
        return fetch(catalog, set(ids) - {OUTSIDE}) | {OUTSIDE: query}

    entries = query_entries(catalog, [replace(result, query=OUTSIDE)], own)
    return encode(entries, with_query) | {"outside": {"own": own}}


def file_recording(
    catalog: CatalogLike, path: Path, result: QueryResult, settings: FeatureSettings | None
) -> Recording:
    if not any(match.segments for match in result.matches):
        return Recording(read_track(path, (), "utf-8"))
    subject = file_subject(path, ["audio"], catalog.store, Recipe.of(False, (), settings))
    return Recording.of(subject.track, subject.sets[TONAL])


def _write(catalog: CatalogLike, file: FilePath, title: str, data: dict[str, Any]) -> None:
    """The browser keeps decisions until they are imported, by catalog and by the keys that follow moves.

    It knows that they are by the time of each pair's latest review.
    """
    ids, keys = [row[0] for row in data["tracks"]], {}
    if store := catalog.store:
        keys = {
            one.track.id: one.key for page in pages(list(filter(storable, ids))) for one in store.by_id(page)
        }
    shown, reviewed = set(ids), dict[tuple[str, str], str]()
    for one in (one for one in catalog.history() if one.at and {one.a, one.b} & shown):
        reviewed[one.a, one.b] = max(one.at or "", reviewed.get((one.a, one.b), ""))
    own = data.get("outside", {}).get("own")
    saved = {
        "keys": [keys.get(own if id == OUTSIDE else id) for id in ids],
        "reviewed": [[*pair, at] for pair, at in reviewed.items()],
    }
    with replacing(file) as part:
        render(title, data | saved | {"catalog": catalog.identity}).dump(str(part), "utf-8")


def render(title: str, data: dict[str, Any]) -> jinja2.environment.TemplateStream:
    def asset(name: str) -> str:
        return files("samesong.report").joinpath("assets", name).read_text("utf-8")

    def digest(text: str) -> str:
        return "sha256-" + b64encode(hashlib.sha256(text.encode()).digest()).decode()

    script = "\n".join(asset(f"{name}.js") for name in _SCRIPTS)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(asset("page.html")).stream(
        title=title,
        style=asset("page.css"),
        script=script,
        digest=digest,
        live="live" in data,
        data=data | {"plain": PLAIN},
    )
