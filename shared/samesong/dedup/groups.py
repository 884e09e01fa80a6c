"""Derives the groups from the links and decisions that stand now, so they heal as the catalog changes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import add

import sqlalchemy as sa

from samesong.catalog.changes import AUDIO_FACTS
from samesong.catalog.database import pages, reading
from samesong.catalog.decisions import decided_pairs
from samesong.catalog.links import Links
from samesong.catalog.memberships import former_fellows, name_groups
from samesong.catalog.schema import contents, tracks
from samesong.catalog.store import Store
from samesong.dedup.clustering import Edge, cluster
from samesong.dedup.keeping import Member, best_copy, best_version
from samesong.dedup.presence import find_presence
from samesong.ranking import fusion
from samesong.ranking.evidence import PairEvidence
from samesong.types import SIGNALS, Group, GroupKind, Signal

_METADATA = ("title", "artist", "composer", "isrc", "year", "lyrics")


def find_groups(
    store: Store, use: Collection[Signal] = SIGNALS, id: str | None = None, *, local: bool = False
) -> list[Group]:
    """The recording groups and then the work groups: all of them, or those that hold one track.

    `local` looks at the disk: a file is listed under one of its names, and one that is gone is not kept.
    """
    asked = None if id is None else store.record(id).key
    scope, edges = (None, _edges(store, use, None)) if asked is None else _around(store, use, asked)
    members = _members(store, {key for edge in edges for key in edge[:2]})
    edges = [edge for edge in edges if edge.first in members and edge.second in members]
    clusters = cluster(edges, {key: member.duration for key, member in members.items()})
    gone, aliases = find_presence(store, members if local else ())
    members |= {key: members[key]._replace(gone=True) for key in gone}
    links: dict[int, list[Edge]] = defaultdict(list)
    for edge in edges:
        for key in edge[:2] if edge.verdict != "none" else ():
            links[key].append(edge.seen_from(key))

    def inside(keys: Collection[int]) -> dict[int, list[Edge]]:
        return {key: [edge for edge in links[key] if edge.second in keys] for key in keys}

    def distinct(keys: list[int]) -> list[int]:
        held = set(keys)
        return [key for key in keys if aliases.get(key) not in held]

    def named(kind: GroupKind, found: list[list[int]], kept: list[tuple[Member, str]]) -> Iterable[Group]:
        for group_id, keys, (keep, reason) in zip(
            name_groups(store, kind, found, scope), found, kept, strict=True
        ):
            others = [members[key].id for key in distinct(keys) if key != keep.key]
            if others and (asked is None or asked in keys):
                yield Group(kind, group_id, (keep.id, *others), keep.id, reason)

    copies = [
        best_copy([members[key] for key in keys], inside(set(keys)))
        for keys in map(distinct, clusters.recordings)
    ]
    best = {
        key: keep.key for keys, (keep, _) in zip(clusters.recordings, copies, strict=True) for key in keys
    }
    versions = []
    for keys in map(distinct, clusters.works):
        recording = defaultdict(list)
        for key in keys:
            recording[best.get(key, key)].append(members[key])
        versions.append(best_version([members[key] for key in recording], recording, inside(set(keys))))
    return [*named("recording", clusters.recordings, copies), *named("work", clusters.works, versions)]


def _edges(store: Store, use: Collection[Signal], keys: Sequence[int] | None) -> list[Edge]:
    """The links that can shape a group: all of them, or those that touch `keys`."""
    size, decisions, edges = store.counters().tracks, decided_pairs(store, keys), []
    for first, second, stored in Links(store).current(keys):
        evidence, decision = stored.only(use), decisions.pop((first, second), None)
        score, verdict = fusion.judge(evidence, size, decision)
        if decision or verdict in ("duplicate", "cover"):
            edges.append(Edge(first, second, evidence, score, verdict, decision))
    unlinked = PairEvidence()
    return edges + [
        Edge(*pair, unlinked, *fusion.judge(unlinked, size, one), one) for pair, one in decisions.items()
    ]


def _around(store: Store, use: Collection[Signal], key: int) -> tuple[set[int], list[Edge]]:
    """All that is or was connected to a track: a group that has split is seen whole, to pass on its id."""
    scope, frontier = {key}, [key]
    edges: dict[tuple[int, int], Edge] = {}
    while frontier:
        reached = set()
        for page in pages(frontier):
            found = _edges(store, use, page)
            edges |= {edge[:2]: edge for edge in found}
            reached |= former_fellows(store, page).union(*(edge[:2] for edge in found))
        frontier = list(reached - scope)
        scope |= reached
    return scope, list(edges.values())


def _members(store: Store, keys: Collection[int]) -> dict[int, Member]:
    filled = reduce(add, (sa.case((tracks.c[name].is_(None), 0), else_=1) for name in _METADATA))
    facts = (contents.c[name] for name in AUDIO_FACTS)
    query = sa.select(tracks.c.key, tracks.c.id, tracks.c.year, filled, *facts).select_from(
        tracks.outerjoin(contents)
    )
    with reading(store.engine) as connection:
        rows = (
            connection.execute(query.where(tracks.c.key.in_(page), ~tracks.c.removed))
            for page in pages(list(keys))
        )
        return {row.key: Member(*row) for page in rows for row in page}
