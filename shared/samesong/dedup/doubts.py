"""Picks the links that need a person: one for each pair of recordings, with how much its answer is worth."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import networkx as nx
import sqlalchemy as sa

from samesong.catalog.database import pages, reading
from samesong.catalog.decisions import stored_decisions
from samesong.catalog.groups import StoredGroup
from samesong.catalog.schema import tracks
from samesong.catalog.store import Store
from samesong.catalog.tasks import Keys, Task
from samesong.matching.decisions import lapse
from samesong.matching.links import JudgedLink
from samesong.types import Need

WEAK = 0.95  # a `cover` below this score is worth a look, if nothing else joins its sides
PRIORITIES: dict[Need, float] = {"disputed": 4, "lapsed": 3, "audit": 2}  # the others' are below 2


class Recordings:
    """Each track's copies, by some groups. The one to keep is first."""

    def __init__(self, groups: Iterable[StoredGroup]) -> None:
        lists = [(group.kind, [one.key for one in group.members]) for group in groups]
        self._copies, self._works = (
            {key: keys for own, keys in lists if own == kind for key in keys}
            for kind in ("recording", "work")
        )

    def copies(self, key: int) -> list[int]:
        return self._copies.get(key, [key])

    def work(self, key: int) -> list[int]:
        return self._works.get(key) or self.copies(key)

    def pair(self, one: int, other: int) -> Keys:
        """The same for all links between two recordings. Within one, it is the same for those of a copy."""
        a, b = sorted((self.copies(one)[0], self.copies(other)[0]))
        return (a, b) if a != b else (a, max({one, other} - {a}))


def find_tasks(
    store: Store, scope: Collection[int], links: Sequence[JudgedLink], recordings: Recordings
) -> list[Task]:
    """`links` are all that touch `scope`, and `recordings` has the groups of both their ends."""
    found: dict[Keys, tuple[Keys, Need, float, str | None]] = {}
    decided = {recordings.pair(*link[:2]) for link in links if link.decision}
    best = {recordings.pair(*one[:2]): one for one in sorted(links, key=lambda one: (one.score, one[:2]))}
    joined = nx.Graph(pair for pair, link in best.items() if link.verdict in ("duplicate", "cover"))
    weak = [pair for pair, link in best.items() if link.verdict == "cover" and link.score < WEAK]
    bridges = {tuple(sorted(pair)) for pair in nx.bridges(joined)} if weak else set()
    for pair, link in best.items():
        ours, theirs = (recordings.work(key) for key in link[:2])
        is_possible = link.verdict == "possible" and ours[0] != theirs[0]
        is_weak = link.verdict == "cover" and link.score < WEAK and pair in bridges and ours[0] == theirs[0]
        if (is_possible or is_weak) and pair not in decided:
            # The chance that the groups are wrong, which counts more where they have more tracks.
            wrong, size = link.score if is_possible else 1 - link.score, len({*ours, *theirs})
            found[pair] = (
                link[:2],
                "possible" if is_possible else "weak",
                wrong * (2 - 1 / math.log2(size)),
                None,
            )
    for one in stored_decisions(store, scope):
        keys, note = (one.first.key, one.second.key), lapse(store, one)
        if one.disputed or (note and recordings.pair(*keys) not in decided):
            need: Need = "lapsed" if note else "disputed"
            found[recordings.pair(*keys)] = keys, need, PRIORITIES[need], note
    return placed(store, [Task(min(keys), max(keys), *rest) for keys, *rest in found.values()], recordings)  # type: ignore[arg-type]


def placed(store: Store, tasks: Sequence[Task], recordings: Recordings) -> list[Task]:
    """With the collections of all their copies."""
    keys = {copy for task in tasks for key in task[:2] for copy in recordings.copies(key)}
    held = sa.select(tracks.c.key, tracks.c.collection).where(tracks.c.collection.is_not(None))
    names = defaultdict(set)
    with reading(store.engine) as connection:
        for page in pages(list(keys)):
            for key, name in connection.execute(held.where(tracks.c.key.in_(page))):
                names[recordings.copies(key)[0]].add(name)
    return [
        task._replace(collections=frozenset().union(*(names[recordings.copies(key)[0]] for key in task[:2])))
        for task in tasks
    ]
