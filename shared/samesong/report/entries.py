"""Decides what a page lists: its entries, and the links under each."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from samesong.errors import InputError
from samesong.matching.protocol import CatalogLike
from samesong.types import Group, Pair, QueryResult, Signal

MOST_LINKS = 300_000
MOST_UNGROUPED = 10_000  # entries


@dataclass(frozen=True, slots=True)
class Entry:
    """A group, a query's matches, or the links between two tracks or groups that were left apart."""

    kind: Literal["recording", "work", "ungrouped", "query"]
    tracks: Sequence[str]
    links: list[Pair] = field(default_factory=list)
    id: str = ""
    reason: str = ""


def group_entries(
    catalog: CatalogLike, groups: Sequence[Group], use: Collection[Signal], id: str | None
) -> tuple[list[Entry], int]:
    """The entries, and how many ungrouped ones were left out. A link is under the smallest group it is in."""
    entries = [Entry(group.kind, group.tracks, id=group.id, reason=group.reason) for group in groups]
    homes = [
        {track: entry for entry in entries if entry.kind == kind for track in entry.tracks}
        for kind in ("recording", "work")
    ]
    widest = homes[0] | homes[1]
    links = catalog.pairs(None if id is None else {id, *widest}, use=use)
    apart: dict[frozenset[str], list[Pair]] = {}
    for link in sorted(links, key=lambda link: (link.match.score, link.query, link.match.id)):
        a, b = link.query, link.match.id
        if shared := [home[a] for home in homes if a in home and home[a] is home.get(b)]:
            shared[0].links.append(link)
        else:
            sides = frozenset(widest[one].tracks[0] if one in widest else one for one in (a, b))
            apart.setdefault(sides, []).append(link)
    ranked = sorted(
        apart.values(), key=lambda links: (not any(link.decision for link in links), -links[-1].match.score)
    )
    for kept in ranked[:MOST_UNGROUPED]:
        tracks = dict.fromkeys(one for link in kept for one in (link.query, link.match.id))
        entries.append(Entry("ungrouped", list(tracks), kept))
    check_size(sum(len(entry.links) for entry in entries))
    return entries, len(ranked[MOST_UNGROUPED:])


def query_entries(
    catalog: CatalogLike, results: Iterable[QueryResult], own: str | None = None
) -> list[Entry]:
    """`own` is the id under which decisions on the query are kept, where that is not the query's."""
    results = list(results)
    check_size(sum(len(result.matches) for result in results))
    pairs = catalog.pairs({own or result.query for result in results})
    decisions = {frozenset((pair.query, pair.match.id)): pair.decision for pair in pairs}
    entries = []
    for result in results:
        links = [
            Pair(result.query, match, decisions.get(frozenset((own or result.query, match.id))))
            for match in result.matches
        ]
        reason = "A shard was down, so matches may be missing" * result.partial
        entries.append(Entry("query", [result.query, *(m.id for m in result.matches)], links, reason=reason))
    return entries


def check_size(links: int) -> None:
    if links > MOST_LINKS:
        raise InputError(f"a page holds at most {MOST_LINKS:,} links: report on one track, or use --json")
