"""Splits a graph of covers into works, so that one false link does not chain two."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import networkx as nx

_TIES = 0.15  # links between two communities, to those within the smaller, for them to be one work


def find_communities(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Louvain communities of each connected part. Modularity also splits one large work, so those that are
    well tied together are merged again: by many links, and not through a single track."""
    graph = nx.Graph(sorted(map(sorted, pairs)))
    community: dict[int, int] = {}
    for nodes in nx.connected_components(graph):
        parts = [nodes]
        if len(nodes) > 3:
            component = nx.Graph(sorted(map(sorted, graph.edges(nodes))))
            parts = _settled(component, nx.community.louvain_communities(component, seed=0))
            while merged := _merge_one(component, parts):
                parts = merged
        community |= {node: min(part) for part in parts for node in part}
    return community


def _settled(graph: nx.Graph, parts: list[set[int]]) -> list[set[int]]:
    """Modularity evens out sizes. Here each node goes where most of its links are."""
    owner = {node: at for at, part in enumerate(parts) for node in part}
    for node in graph:
        around = Counter(owner[other] for other in graph[node])
        most, links = around.most_common(1)[0]
        if links > around[owner[node]]:
            owner[node] = most
    return list(nx.utils.groups(owner).values())


def _merge_one(graph: nx.Graph, parts: list[set[int]]) -> list[set[int]] | None:
    owner = {node: at for at, part in enumerate(parts) for node in part}
    ties = defaultdict(list)
    for edge in graph.edges:
        ties[tuple(sorted(owner[node] for node in edge))].append(edge)
    for (a, b), cut in sorted(ties.items(), key=lambda item: -len(item[1])):
        if a == b or len(cut) < max(2, _TIES * min(len(ties.get((a, a), ())), len(ties.get((b, b), ())))):
            continue
        hub, links = Counter(node for edge in cut for node in edge).most_common(1)[0]
        if links < len(cut) or len(parts[owner[hub]]) <= 2:
            return [parts[a] | parts[b], *(part for at, part in enumerate(parts) if at not in (a, b))]
    return None
