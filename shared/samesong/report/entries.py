"""Decides what a page lists: its entries, and the links under each."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain

from samesong.errors import InputError
from samesong.matching.protocol import CatalogLike
from samesong.types import Group, Item, Match, Pair, QueryResult, Segment, Signal, Timeline

MOST_LINKS = 300_000
MOST_UNGROUPED = 10_000  # entries


@dataclass(frozen=True, slots=True)
class Entry:
    """A group, a query's matches, or the links between two tracks or groups that were left apart.

    In the app it can also be a timeline, or an item of the queue, whose kind is its need or else "link".
    `kept` has those of its tracks that are the copy to keep, and `state` all else that the script is told.
    """

    kind: str
    tracks: Sequence[str]
    links: list[Pair] = field(default_factory=list)
    id: str = ""
    reason: str = ""
    kept: Collection[str] = ()
    state: Mapping[str, object] = field(default_factory=dict)


def item_entry(item: Item) -> Entry:
    pair, sides = item.pair, (item.query_copies, item.match_copies)
    return Entry(
        item.need or "link",
        list(dict.fromkeys((pair.query, pair.match.id, *chain(*sides)))),
        [pair],
        reason=item.reason or "",
        kept=[copies[0] for copies in sides if copies[1:]],
        state={
            "reviews": list(map(asdict, item.reviews)),
            "holder": item.holder,
            "recordings": [one[:1] for one in sides],
        },
    )


def timeline_entry(timeline: Timeline, unknown: str) -> Entry:
    """Each cue as a link from the file. Those that are not known lead to the id `unknown`."""
    links = []
    for cue in timeline.cues:
        span = Segment(cue.start, cue.end, cue.match_start or 0, cue.match_end or 0)
        how = (cue.score or 0, cue.verdict, cue.semitones, cue.tempo_ratio, (span,))
        links.append(Pair(timeline.query, Match(cue.id or unknown, None, None, *how)))
    return Entry("timeline", list(dict.fromkeys([timeline.query, *(link.match.id for link in links)])), links)


def group_entries(
    catalog: CatalogLike, groups: Sequence[Group], use: Collection[Signal], id: str | None
) -> tuple[list[Entry], int]:
    """The entries, and how many ungrouped ones were left out. A link is under the smallest group it is in."""
    kept = {group.keep for group in groups if group.kind == "recording"}
    entries = [Entry(one.kind, one.tracks, [], one.id, one.reason, kept) for one in groups]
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
    for own in ranked[:MOST_UNGROUPED]:
        tracks = dict.fromkeys(one for link in own for one in (link.query, link.match.id))
        entries.append(Entry("ungrouped", list(tracks), own, kept=kept))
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
        copies = [match.id for match in result.matches if match.verdict == "duplicate"][:1]
        kept = [group.keep for id in copies for group in catalog.groups(id) if group.kind == "recording"]
        entries.append(
            Entry("query", [result.query, *(m.id for m in result.matches)], links, "", reason, kept)
        )
    return entries


def check_size(links: int) -> None:
    if links > MOST_LINKS:
        raise InputError(f"a page holds at most {MOST_LINKS:,} links: report on one track, or use --json")
