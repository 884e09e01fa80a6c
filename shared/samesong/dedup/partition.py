"""Disjoint sets of tracks, some of which must stay apart."""

from collections import defaultdict
from collections.abc import Iterable

import networkx as nx


class Partition:
    """It refuses any union that would bring together a pair that must stay `apart`."""

    def __init__(self, apart: Iterable[tuple[int, int]] = ()) -> None:
        self._sets = nx.utils.UnionFind()
        self._foes: dict[int, set[int]] = defaultdict(set)
        for a, b in apart:
            self._foes[a].add(b)
            self._foes[b].add(a)

    def __getitem__(self, key: int) -> int:
        return int(self._sets[key])

    def join(self, one: int, other: int) -> bool:
        """Says whether the two are now together."""
        a, b = self[one], self[other]
        if a != b:
            if any(self[foe] == b for foe in self._foes.get(a, ())):
                return False
            self._sets.union(a, b)
            if foes := self._foes.pop(a, set()) | self._foes.pop(b, set()):
                self._foes[self[a]] = foes
        return True

    def groups(self) -> list[list[int]]:
        return sorted(sorted(group) for group in self._sets.to_sets() if len(group) > 1)
