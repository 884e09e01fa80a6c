"""The one judge of stored links: their evidence and the decisions on them give their verdicts."""

from collections.abc import Collection
from typing import NamedTuple

from samesong.catalog.database import pages
from samesong.catalog.evidence import PairEvidence, Size
from samesong.catalog.links import current_links
from samesong.catalog.store import Store
from samesong.matching import verdicts
from samesong.matching.decisions import standing_decisions
from samesong.types import SIGNALS, Decision, Match, Signal, Verdict


class JudgedLink(NamedTuple):
    """Between two track keys. The evidence describes `second` relative to `first`."""

    first: int
    second: int
    evidence: PairEvidence
    score: float
    verdict: Verdict
    decision: Decision | None = None

    def seen_from(self, key: int) -> "JudgedLink":
        if key == self.first:
            return self
        return self._replace(first=key, second=self.first, evidence=self.evidence.swapped())


def judged_links(
    store: Store,
    keys: Collection[int] | None = None,
    use: Collection[Signal] = SIGNALS,
    size: Size | None = None,
    pairs: Collection[tuple[int, int]] | None = None,
) -> list[JudgedLink]:
    """Every pair that has a link or a standing decision, or those that touch `keys`, or those of `pairs`."""
    found = current_links(store, keys, pairs=pairs)
    decisions = {}
    for one in standing_decisions(store, keys if pairs is None else {first for first, _ in pairs}):
        pair = one.first.key, one.second.key
        if pairs is not None and pair not in pairs and pair[::-1] not in pairs:
            continue
        pair = pair[::-1] if pair[::-1] in found else pair
        decisions[pair] = one.decision
        found.setdefault(pair, PairEvidence())
    evidence = list(found.values()) if set(use) == set(SIGNALS) else [one.only(use) for one in found.values()]
    scores = verdicts.scores(evidence, store.counters().size if size is None else size).tolist()
    return [
        JudgedLink(
            *pair, one, *verdicts.conclude(score, one.relation, decisions.get(pair)), decisions.get(pair)
        )
        for pair, one, score in zip(found, evidence, scores, strict=True)
    ]


def stored_matches(store: Store, key: int, size: Size | None = None) -> list[Match]:
    """A track's links that are at least `possible` at a size, or the catalog's own, best first."""
    seen = (link.seen_from(key) for link in judged_links(store, [key], size=size) if link.verdict != "none")
    links = {link.second: link for link in seen}
    matches = (
        verdicts.as_match(record.track, *links[record.key][2:5])
        for page in pages(list(links))
        for record in store.by_key(page)
    )
    return sorted(matches, key=lambda one: (-one.score, one.verdict != "duplicate", one.id))
