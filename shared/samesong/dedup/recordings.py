"""Groups the copies of each recording, so that all but the one to keep are safe to delete.

A copy joins a group only if the one to keep holds all of its audio, and is not clearly worse to listen to.
So a short file never joins two long ones, and two edits that each have a part of their own stay apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import networkx as nx

from samesong.dedup.fidelity import Copies, Member, Speeds
from samesong.dedup.partition import Partition
from samesong.matching.links import JudgedLink

_NOISE_SECONDS = 1.2  # that a whole copy can seem to have of its own
_MAX_LOSS_SECONDS = 1.7  # beyond that, summed along the links from a copy to the one to keep


class Recording(NamedTuple):
    """The first key is the one to keep, for `reason`. `stand_ins` has the copy that holds each one."""

    keys: list[int]
    reason: str
    stand_ins: dict[int, int]


def find_recordings(links: Sequence[JudgedLink], members: Mapping[int, Member]) -> list[Recording]:
    graph = nx.DiGraph()  # an edge weighs what is lost if its end stands in for its start
    for a, b, evidence, _, verdict, _ in links:
        if verdict == "duplicate" and evidence.relation == "copy":
            ratio = evidence.tempo_ratio or 1
            graph.add_edge(a, b, weight=max(0, (evidence.query_own or 0) - _NOISE_SECONDS), ratio=ratio)
            graph.add_edge(b, a, weight=max(0, (evidence.match_own or 0) - _NOISE_SECONDS), ratio=1 / ratio)
    partition = Partition(link[:2] for link in links if link.decision in ("reject", "cover"))
    speeds = dict.fromkeys(members, 1.0)
    found: dict[int, Recording] = {}
    for keys in nx.weakly_connected_components(graph):
        for a, b in nx.bfs_edges(graph, min(keys, key=lambda key: members[key].id)):
            speeds[b] = speeds[a] * graph[a][b]["ratio"]
        copies = Copies([members[key] for key in keys], speeds)
        left = copies.ranked(members[key] for key in keys)
        found |= {one.keys[0]: one for one in _cover_with_copies(graph, left, copies, partition)}
    for link in sorted(links, key=lambda link: sorted(members[key].id for key in link[:2])):
        if link.decision == "duplicate":
            partition.join(link.first, link.second)
    stand_ins = {key: keep for one in found.values() for key, keep in one.stand_ins.items()}
    recordings = []
    for keys in partition.groups():
        own = {key: stand_ins.get(key, key) for key in keys}
        keeps = [members[key] for key in set(own.values())]
        if len(keeps) == 1:
            recordings.append(found[keeps[0].key])
        else:
            recordings.append(_decided(keeps, own, Copies([members[key] for key in keys], speeds), speeds))
    return recordings


def _cover_with_copies(
    graph: nx.DiGraph, left: list[Member], copies: Copies, partition: Partition
) -> Iterator[Recording]:
    """Takes the best copy that is left, or a fuller one that will do in its place, with all that it holds."""

    def within_reach(edges: nx.DiGraph, member: Member) -> set[int]:
        return set(nx.single_source_dijkstra_path_length(edges, member.key, _MAX_LOSS_SECONDS))

    def will_do(one: Member, other: Member) -> bool:
        return other.gone or not (one.gone or copies.clearly_worse(one, other))

    while len(left) > 1:
        keep, tried = None, set()
        fuller: Member | None = left[0]
        while fuller:
            keep = fuller
            tried.add(keep.key)
            holding, held = within_reach(graph, keep), within_reach(graph.reverse(copy=False), keep)
            more = holding - held - tried
            fuller = next((one for one in left if one.key in more and will_do(one, left[0])), None)
        assert keep
        others = [
            one
            for one in left
            if one is not keep
            and one.key in held
            and will_do(keep, one)
            and partition.join(keep.key, one.key)
        ]
        keys = [keep.key, *sorted(one.key for one in others)]
        reason = _reason(keep, others, holding, copies) if others else ""
        yield Recording(keys, reason, dict.fromkeys(keys, keep.key))
        taken = set(keys)
        left = [one for one in left if one.key not in taken]


def _decided(keeps: Sequence[Member], stand_ins: dict[int, int], copies: Copies, speeds: Speeds) -> Recording:
    """Where a reviewer has called different audio one recording, the longest counts as the most complete."""
    ranked = copies.ranked(keeps)
    lengths = {one.key: (one.duration or 0) * speeds[one.key] for one in ranked}
    longest = max(lengths[one.key] for one in ranked if one.gone == ranked[0].gone)
    whole = {key for key, length in lengths.items() if length >= longest - _NOISE_SECONDS - _MAX_LOSS_SECONDS}
    keep = next(one for one in ranked if one.key in whole)
    reason = _reason(keep, [one for one in ranked if one is not keep], whole, copies)
    return Recording([keep.key, *sorted(stand_ins.keys() - {keep.key})], reason, stand_ins)


def _reason(keep: Member, others: Sequence[Member], whole: set[int], copies: Copies) -> str:
    present = [one for one in others if keep.gone or not one.gone]
    rivals = [one for one in present if one.key in whole]
    reasons = ["its file is still there"] * (len(present) < len(others))
    reasons += ["the most complete"] * (len(rivals) < len(present))
    if rivals:
        reasons.append(copies.reason(keep, rivals))
    return "; ".join(filter(None, reasons))
