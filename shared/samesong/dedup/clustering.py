"""From judged links to recordings and works. Tracks are keys, and nothing here reads the catalog.

The groups of one connected part of the graph depend on that part alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import networkx as nx

from samesong.ranking.evidence import MOST, PairEvidence
from samesong.types import Decision, Verdict

_EDIT = 0.25  # the least of a recording that an edit of it keeps; less is a clip
_PART = 0.75  # of a track; a longer stretch is the whole of it
_OVERLAP = 0.3  # of the shorter of two stretches, for them to be the same part of a track
_TIES = 0.15  # links between two communities, to those within the smaller, for them to be one work


class Edge(NamedTuple):
    """The evidence describes `second` relative to `first`."""

    first: int
    second: int
    evidence: PairEvidence
    score: float
    verdict: Verdict
    decision: Decision | None = None

    def seen_from(self, key: int) -> "Edge":
        if key == self.first:
            return self
        return self._replace(first=key, second=self.first, evidence=self.evidence.swapped())


class Clusters(NamedTuple):
    """Sorted lists of keys. A work holds at least two recordings, with all their copies."""

    recordings: list[list[int]]
    works: list[list[int]]


class _Partition:
    """Disjoint sets, which refuse any union that would bring together a pair that must stay apart."""

    def __init__(self, apart: Iterable[tuple[int, int]]) -> None:
        self._sets = nx.utils.UnionFind()
        self._foes: dict[int, set[int]] = defaultdict(set)
        for a, b in apart:
            self._foes[a].add(b)
            self._foes[b].add(a)

    def __getitem__(self, key: int) -> int:
        return int(self._sets[key])

    def join(self, edges: Iterable[Edge]) -> None:
        """The surest first, so that it is the weakest link that gives way."""
        for edge in sorted(edges, key=lambda e: (not e.decision, -e.score, -(e.evidence.audio or 0), e[:2])):
            a, b = self[edge.first], self[edge.second]
            if a != b and not any(self[foe] == b for foe in self._foes.get(a, ())):
                self._sets.union(a, b)
                if foes := self._foes.pop(a, set()) | self._foes.pop(b, set()):
                    self._foes[self[a]] = foes

    def groups(self) -> list[list[int]]:
        return sorted(sorted(group) for group in self._sets.to_sets() if len(group) > 1)


def cluster(edges: Sequence[Edge], durations: Mapping[int, float | None]) -> Clusters:
    linked = [edge for edge in edges if edge.verdict in ("duplicate", "cover")]
    pairs = {frozenset(edge[:2]) for edge in linked}
    recordings = _Partition(edge[:2] for edge in edges if edge.decision in ("reject", "cover"))
    copies = [edge for edge in linked if edge.verdict == "duplicate"]
    recordings.join(edge for edge in copies if edge.decision == "duplicate" or _least_share(edge) >= MOST)
    edits = [edge for edge in copies if _EDIT <= _least_share(edge) < MOST]
    # A file that holds two unrelated recordings is a copy of neither.
    mixed = {edge[:2] for parts in _medleys(edits, durations, pairs) for part in parts for edge in part}
    recordings.join(edge for edge in edits if edge[:2] not in mixed)

    within = [edge for edge in linked if recordings[edge.first] == recordings[edge.second]]
    between = [edge for edge in linked if recordings[edge.first] != recordings[edge.second]]
    # A medley goes with the work that it has most of.
    lesser = {
        edge[:2] for parts in _medleys(between, durations, pairs) for part in parts[1:] for edge in part
    }
    kept = [edge for edge in between if edge.decision or edge[:2] not in lesser]
    community = _communities((recordings[edge.first], recordings[edge.second]) for edge in kept)
    works = _Partition(edge[:2] for edge in edges if edge.decision == "reject")
    works.join(within)
    works.join(
        e for e in kept if e.decision or community[recordings[e.first]] == community[recordings[e.second]]
    )
    found = recordings.groups()
    recordings.join(copies)  # a clip is not a copy to weed out, but it is no second performance either
    return Clusters(found, [group for group in works.groups() if len({recordings[key] for key in group}) > 1])


def _least_share(edge: Edge) -> float:
    return min(edge.evidence.query_share or 0, edge.evidence.match_share or 0)


def _medleys(
    edges: Sequence[Edge], durations: Mapping[int, float | None], pairs: set[frozenset[int]]
) -> Iterable[list[list[Edge]]]:
    """For each track whose parts match unrelated tracks: the links of each part, the longest part first."""
    partial: dict[int, list[tuple[Edge, int, float, float]]] = defaultdict(list)
    for edge in edges:
        for key in edge[:2]:
            _, other, evidence, *_ = edge.seen_from(key)
            if evidence.segments:
                start, end = evidence.segments[0].query_start, evidence.segments[-1].query_end
                if end - start < _PART * (durations.get(key) or 0):
                    partial[key].append((edge, other, start, end))
    for stretches in partial.values():
        parts = nx.utils.UnionFind(range(len(stretches)))
        for a, (_, one, start, end) in enumerate(stretches):
            for b, (_, other, other_start, other_end) in enumerate(stretches[:a]):
                overlap = min(end, other_end) - max(start, other_start)
                if (
                    overlap >= _OVERLAP * min(end - start, other_end - other_start)
                    or frozenset((one, other)) in pairs
                ):
                    parts.union(a, b)
        found = [[stretches[at] for at in sorted(part)] for part in parts.to_sets()]
        if len(found) > 1:
            found.sort(key=lambda part: min((start - end, other) for _, other, start, end in part))
            yield [[edge for edge, *_ in part] for part in found]


def _communities(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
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
