"""Groups the performances of each work, and picks the one that represents it.

The groups of one connected part of the links depend on that part alone, and not on the order of arrival.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import networkx as nx

from samesong.catalog.evidence import MIN_SHARED_FRACTION
from samesong.dedup.communities import find_communities
from samesong.dedup.fidelity import Member
from samesong.dedup.partition import Partition
from samesong.dedup.recordings import Recording
from samesong.matching.links import JudgedLink
from samesong.matching.verdicts import scores

_PART = 0.75  # of a track; a longer stretch is the whole of it
_OVERLAP = 0.3  # of the shorter of two stretches, for them to be the same part of a track
_CLIP_SECONDS = 60
_SLACK_SECONDS = 10  # by which an alignment may overrun the music that it matches

Members = Mapping[int, Member]


class Work(NamedTuple):
    """At least two performances, with all their copies and clips. The first represents it, for `reason`."""

    keys: list[int]
    reason: str


def find_works(links: Sequence[JudgedLink], recordings: Sequence[Recording], members: Members) -> list[Work]:
    linked = _surest_first([link for link in links if link.verdict in ("duplicate", "cover")], members)
    works = Partition(link[:2] for link in links if link.decision == "reject")
    performance = _performances(linked, recordings, members, links)
    for key, first in _leaders(performance).items():
        works.join(first, key)
    between = [link for link in linked if performance[link.first] != performance[link.second]]
    inside = [seen for link in between for seen in map(link.seen_from, link[:2]) if _lies_inside(seen)]
    hosts: dict[int, set[int]] = defaultdict(set)
    for link in inside:
        hosts[performance[link.first]].add(performance[link.second])

    medleys = dict(_medleys(between, members, {frozenset(link[:2]) for link in linked}))
    # A medley goes with the work that it has most of.
    dropped = {link[:2] for parts in medleys.values() for part in parts[1:] for link in part}
    dropped |= _of_other_tracks(between, inside, members) | _of_one_recording(
        between, performance, hosts, members
    )
    covers = [
        link for link in between if link.verdict == "cover" and (link.decision or link[:2] not in dropped)
    ]
    community = find_communities((performance[link.first], performance[link.second]) for link in covers)
    for a, b, *_, decision in covers:
        if decision or community[performance[a]] == community[performance[b]]:
            works.join(a, b)

    # A clip follows the track that it is from. It is no performance of its own, and never joins two works.
    found = {works[keys[0]] for keys in works.groups() if len({performance[key] for key in keys}) > 1}
    keys_of = nx.utils.groups(performance)
    homes = {}
    for clip, holders in hosts.items():
        held = [key for host in holders for key in keys_of[host]]
        around, key = {works[key] for key in held}, min(keys_of[clip])
        if len(around) == 1 and around <= found and works[key] not in found and not medleys.keys() & held:
            homes[key] = held[0]
    anchors = list(found)
    for clip, host in homes.items():
        works.join(host, clip)
    found = {works[key] for key in anchors}
    best = {key: one.keys[0] for one in recordings for key in one.keys}
    touching: dict[int, list[JudgedLink]] = defaultdict(list)
    for link in links:
        if link.verdict != "none" and works[link.first] == works[link.second]:
            touching[works[link.first]].append(link)
    return [
        _represented(
            keys, {key for key in keys if performance[key] in hosts}, best, touching[works[keys[0]]], members
        )
        for keys in works.groups()
        if works[keys[0]] in found
    ]


def _surest_first(links: Sequence[JudgedLink], members: Members) -> list[JudgedLink]:
    """So that it is the weakest link that gives way to a rejection. The catalog's size does not sway it."""
    chances = scores([link.evidence for link in links], 1).tolist()

    def doubt(at: int) -> tuple[bool, bool, float, float, list[str]]:
        link = links[at]
        ids = sorted(members[key].id for key in link[:2])
        return not link.decision, not link.evidence.relation, -chances[at], -(link.evidence.audio or 0), ids

    return [links[at] for at in sorted(range(len(links)), key=doubt)]


def _performances(
    linked: Sequence[JudgedLink],
    recordings: Sequence[Recording],
    members: Members,
    links: Iterable[JudgedLink],
) -> dict[int, int]:
    """A number for each track, in the order of ids. Tracks that are mostly the same audio share theirs."""
    same = Partition(link[:2] for link in links if link.decision in ("reject", "cover"))
    for keep, *others in (one.keys for one in recordings):
        for key in others:
            same.join(keep, key)
    for a, b, evidence, _, verdict, _ in linked:
        least = min(evidence.query_share or 0, evidence.match_share or 0)
        if verdict == "duplicate" and evidence.relation == "copy" and least >= MIN_SHARED_FRACTION:
            same.join(a, b)
    numbers: dict[int, int] = {}
    by_id = sorted(members, key=lambda key: members[key].id)
    return {key: numbers.setdefault(same[key], len(numbers)) for key in by_id}


def _leaders(performance: Mapping[int, int]) -> dict[int, int]:
    firsts: dict[int, int] = {}
    return {key: firsts.setdefault(number, key) for key, number in performance.items()}


def _lies_inside(link: JudgedLink) -> bool:
    """Whether the first track is a part of the second."""
    ours, theirs = link.evidence.query_share or 0, link.evidence.match_share or 0
    return link.verdict == "duplicate" and ours >= MIN_SHARED_FRACTION and ours > theirs


def _stretch(link: JudgedLink, key: int) -> tuple[float, float] | None:
    """The part of a track that a link is about."""
    segments = link.seen_from(key).evidence.segments
    return (segments[0].query_start, segments[-1].query_end) if segments else None


def _of_other_tracks(
    between: Sequence[JudgedLink], inside: Sequence[JudgedLink], members: Members
) -> set[tuple[int, int]]:
    """The covers of a minor part of a track, such as its intro, where that part is a track of its own."""
    parts = defaultdict(list)
    for link in inside:
        if (link.evidence.match_share or 0) < MIN_SHARED_FRACTION and (
            stretch := _stretch(link, link.second)
        ):
            parts[link.second].append(stretch)
    return {
        link[:2]
        for link in between
        for key in parts.keys() & link[:2]
        if (own := _stretch(link, key))
        and any(
            start - _SLACK_SECONDS <= own[0] and own[1] <= end + _SLACK_SECONDS for start, end in parts[key]
        )
    }


def _of_one_recording(
    between: Sequence[JudgedLink],
    performance: Mapping[int, int],
    hosts: Mapping[int, set[int]],
    members: Members,
) -> set[tuple[int, int]]:
    """The links between parts of one recording: a clip of one chorus aligns with the next like a cover."""

    def sides(link: JudgedLink) -> frozenset[int]:
        return frozenset(performance[key] for key in link[:2])

    sharing = {sides(link) for link in between if link.verdict == "duplicate"}
    return {
        link[:2]
        for link in between
        if link.evidence.relation != "remix"
        and (
            sides(link) in sharing
            or (
                set.intersection(*(hosts.get(one, set()) for one in sides(link)))
                and min(members[key].duration or 0 for key in link[:2]) < _CLIP_SECONDS
            )
        )
    }


def _medleys(
    links: Sequence[JudgedLink], members: Members, pairs: set[frozenset[int]]
) -> Iterator[tuple[int, list[list[JudgedLink]]]]:
    """Each track whose parts match unrelated tracks, with the links of each part, the longest part first."""
    partial: dict[int, list[tuple[JudgedLink, int, float, float]]] = defaultdict(list)
    for link in links:
        for key, other in (link[:2], link[1::-1]):
            if (stretch := _stretch(link, key)) and stretch[1] - stretch[0] < _PART * (
                members[key].duration or 0
            ):
                partial[key].append((link, other, *stretch))
    for key, stretches in partial.items():
        parts = nx.utils.UnionFind(range(len(stretches)))
        for a, (_, one, start, end) in enumerate(stretches):
            for b, (_, other, other_start, other_end) in enumerate(stretches[:a]):
                overlap = min(end, other_end) - max(start, other_start)
                shorter = min(end - start, other_end - other_start)
                if overlap >= _OVERLAP * shorter or frozenset((one, other)) in pairs:
                    parts.union(a, b)
        found = [[stretches[at] for at in sorted(part)] for part in parts.to_sets()]
        if len(found) > 1:
            found.sort(
                key=lambda part: min((start - end, members[other].id) for _, other, start, end in part)
            )
            yield key, [[link for link, *_ in part] for part in found]


def _represented(
    keys: list[int], clips: set[int], best: Mapping[int, int], links: Sequence[JudgedLink], members: Members
) -> Work:
    """Among the best copy of each recording, each rule in turn keeps the best of those left."""
    copies = nx.utils.groups({key: best.get(key, key) for key in keys})
    years = {
        keep: min(filter(None, (members[key].year for key in own)), default=0) for keep, own in copies.items()
    }
    dated = sum(map(bool, years.values())) > 1  # one year alone is not the earliest
    likeness: dict[int, dict[int, float]] = defaultdict(dict)  # by the best link to each other recording
    for link in links:
        a, b = (best.get(key, key) for key in link[:2])
        if a != b:
            strength = max(likeness[a].get(b, 0), link.evidence.audio or 1)
            likeness[a][b] = likeness[b][a] = strength
    rules: dict[str, Callable[[int], float]] = {
        "its file is still there": lambda key: not members[key].gone,
        "in the preferred collection": lambda key: members[key].preferred,
        "the earliest": lambda key: -(years[key] or 10_000) if dated else 0,
        "not part of another track": lambda key: key not in clips,
        "the most like the other versions": lambda key: round(sum(likeness[key].values()), 6),
        "the most copied": lambda key: len(copies[key]),
    }
    left, reasons = list(copies), []
    for reason, merit in rules.items():
        merits = [merit(key) for key in left]
        if min(merits) < (most := max(merits)):
            left = [key for key, own in zip(left, merits, strict=True) if own == most]
            reasons.append(reason)
    first = min(left)
    return Work(
        [first, *(key for key in keys if key != first)],
        "; ".join(reasons + ["added first"] * (len(left) > 1)),
    )
