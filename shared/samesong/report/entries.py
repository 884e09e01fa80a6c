"""Decides what a page lists: its entries, and the links under each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from samesong.api import Catalog
from samesong.catalog.database import pages
from samesong.catalog.store import Store
from samesong.dedup.presence import find_presence
from samesong.errors import InputError
from samesong.matching import verdicts
from samesong.matching.decisions import standing_decisions
from samesong.matching.links import judged_links
from samesong.report.recordings import ask_each
from samesong.types import Decision, Group, Match, QueryResult, Signal, Track

if TYPE_CHECKING:
    from samesong.remote import Client

MOST_LINKS = 300_000
MOST_UNGROUPED = 10_000  # entries


class Link(NamedTuple):
    query: str
    match: Match
    decision: Decision | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """A group, a query's matches, or the links between two tracks or groups that were left apart."""

    kind: Literal["recording", "work", "ungrouped", "query"]
    tracks: Sequence[str]
    links: list[Link] = field(default_factory=list)
    id: str = ""
    reason: str = ""


def group_entries(
    catalog: "Catalog | Client", groups: Sequence[Group], use: Collection[Signal], id: str | None
) -> tuple[list[Entry], int]:
    """The entries, and how many ungrouped ones were left out. A link is under the smallest group it is in."""
    entries = [Entry(group.kind, group.tracks, id=group.id, reason=group.reason) for group in groups]
    homes = [
        {track: entry for entry in entries if entry.kind == kind for track in entry.tracks}
        for kind in ("recording", "work")
    ]
    widest = homes[0] | homes[1]
    members = widest.keys() | ({id} if id is not None else set())
    links = (
        _stored_links(catalog.store, use, None if id is None else members)
        if isinstance(catalog, Catalog)
        else _served_links(catalog, members)
    )
    apart: dict[frozenset[str], list[Link]] = {}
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
    catalog: "Catalog | Client", results: Iterable[QueryResult], own: str | None = None
) -> list[Entry]:
    """`own` is the id under which decisions on the query are kept, where that is not the query's."""
    decisions: dict[frozenset[str], Decision] = {}
    if isinstance(catalog, Catalog):
        standing = standing_decisions(catalog.store)
        decisions = {frozenset((one.first.id, one.second.id)): one.decision for one in standing}
    entries, count = [], 0
    for result in results:
        check_size(count := count + len(result.matches))
        links = [
            Link(result.query, match, decisions.get(frozenset((own or result.query, match.id))))
            for match in result.matches
        ]
        reason = "A shard was down, so matches may be missing" * result.partial
        entries.append(Entry("query", [result.query, *(m.id for m in result.matches)], links, reason=reason))
    return entries


def check_size(links: int) -> None:
    if links > MOST_LINKS:
        raise InputError(f"a page holds at most {MOST_LINKS:,} links: report on one track, or use --json")


def _stored_links(store: Store, use: Collection[Signal], ids: Collection[str] | None) -> Iterator[Link]:
    """Those that are at least `possible`, or decided: all of them, or those that touch `ids`."""
    keys = None if ids is None else [one.key for page in pages(list(ids)) for one in store.by_id(page)]
    size, links = store.counters().tracks, judged_links(store, keys, use)
    linked = {key for link in links for key in link[:2]}
    tracks = _tracks(store, linked - find_presence(store, linked).aliases.keys())
    for a, b, evidence, score, verdict, decision in links:
        if (decision or verdict != "none") and a in tracks and b in tracks:
            if tracks[a].id > tracks[b].id:
                a, b, evidence = b, a, evidence.swapped()
            # The page shows the evidence's own verdict beside the decision, so that one can check the other.
            own = verdicts.judge(evidence, size) if decision else (score, verdict)
            yield Link(tracks[a].id, verdicts.as_match(tracks[b], evidence, *own), decision)


def _served_links(client: "Client", ids: Collection[str]) -> Iterator[Link]:
    for id, matches in ask_each(client.links, ids).items():
        yield from (Link(id, match) for match in matches if id < match.id or match.id not in ids)


def _tracks(store: Store, keys: Collection[int]) -> dict[int, Track]:
    return {record.key: record.track for page in pages(list(keys)) for record in store.by_key(page)}
