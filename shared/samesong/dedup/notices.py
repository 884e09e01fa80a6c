"""What the groups alone do not show: decisions that no longer hold, and tracks that could join no group."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import networkx as nx

from samesong.catalog.database import pages
from samesong.catalog.decisions import StoredDecision, stored_decisions
from samesong.catalog.links import current_links
from samesong.catalog.store import Store
from samesong.matching.decisions import described, lapse
from samesong.types import Notice

_WHOLE = 0.9  # of a track, for it to lie inside another
_NAMED = 5  # tracks in one message


def find_notices(store: Store, id: str | None = None) -> list[Notice]:
    """All of them, or those that name one track."""
    keys = None if id is None else [store.record(id).key]
    lapses = {one: lapse(store, one) for one in stored_decisions(store)}
    notices = [Notice("lapsed", (one.first.id, one.second.id), note) for one, note in lapses.items() if note]
    notices += [
        Notice(
            "disputed", (one.first.id, one.second.id), f"{described(one)} stands, but a reviewer disagrees"
        )
        for one, note in lapses.items()
        if one.disputed and not note
    ]
    notices += _contradictions(store, [one for one, note in lapses.items() if not note])
    notices += _containers(store, keys)
    if id is not None:
        return [notice for notice in notices if id in notice.tracks]
    size = store.counters().size
    if unheard := size.tracks - size.with_audio:
        note = f"{unheard:,} tracks have no audio: only audio shows copies, and titles alone make no group"
        notices.append(Notice("unheard", (), note))
    return notices


def _contradictions(store: Store, decisions: Sequence[StoredDecision]) -> Iterator[Notice]:
    """Decisions that keep apart what other decisions join, directly or through copies."""
    if len(decisions) < 2:
        return
    works = nx.Graph()
    frontier = {side.key for one in decisions for side in one[:2]}
    works.add_nodes_from(frontier)
    while frontier:
        pairs = current_links(store, frontier, "copy")
        frontier = {key for pair in pairs for key in pair} - set(works)
        works.add_edges_from(pairs)
    for one in decisions:
        works.add_edge(one.first.key, one.second.key, decided=one)

    def joining(*decided: str) -> nx.Graph:
        edges = works.edges(data="decided")
        return nx.Graph((a, b, {"decided": one}) for a, b, one in edges if not one or one.decision in decided)

    graphs = {"cover": joining("duplicate"), "reject": joining("duplicate", "cover", "confirm")}
    for one in decisions:
        graph, ends = graphs.get(one.decision), (one.first.key, one.second.key)
        if graph and all(key in graph for key in ends) and nx.has_path(graph, *ends):
            path = pairwise(nx.shortest_path(graph, *ends))
            if others := [graph[a][b]["decided"] for a, b in path if graph[a][b]["decided"]]:
                ids = dict.fromkeys(side.id for each in (one, *others) for side in each[:2])
                note = f"{described(one)} contradicts {', with '.join(map(described, others))}"
                yield Notice("contradiction", tuple(ids), f"{note}, and the tracks are kept apart")


def _containers(store: Store, keys: Sequence[int] | None) -> Iterator[Notice]:
    """Album images, mixes and the like, with the tracks that lie inside them."""
    held = defaultdict(list)
    for (first, second), evidence in current_links(store, keys, "excerpt").items():
        for part, whole, seen in ((first, second, evidence), (second, first, evidence.swapped())):
            if (seen.query_share or 0) >= _WHOLE > (seen.match_share or 0) and seen.segments:
                held[whole].append((seen.segments[0].match_start, part))
    named = sorted({*held, *(key for parts in held.values() for _, key in parts)})
    ids = {record.key: record.track.id for page in pages(named) for record in store.by_key(page)}
    for whole in sorted(held.keys() & ids.keys()):
        parts = sorted((start, ids[key]) for start, key in held[whole] if key in ids)
        places = [f"{id} (at {int(start // 60)}:{int(start % 60):02})" for start, id in parts[:_NAMED]]
        more = f" and {len(parts) - _NAMED:,} more" * (len(parts) > _NAMED)
        note = f"inside {ids[whole]}, which has other music too: {', '.join(places)}{more}"
        yield Notice("inside", (ids[whole], *(id for _, id in parts)), note)
