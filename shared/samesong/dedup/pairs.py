"""The pairs that a reviewer is shown."""

from collections.abc import Collection, Iterator

from samesong.catalog.database import pages
from samesong.catalog.store import Store, storable
from samesong.dedup.presence import find_presence
from samesong.matching import verdicts
from samesong.matching.links import judged_links
from samesong.types import Pair, Signal


def find_pairs(
    store: Store, use: Collection[Signal], ids: Collection[str] | None, *, local: bool = False
) -> Iterator[Pair]:
    """Those that are at least `possible`, or decided. `local` leaves out the further names of a file."""
    asked = pages(list(filter(storable, ids or ())))
    keys = None if ids is None else [one.key for page in asked for one in store.by_id(page)]
    size, links = store.counters().size, judged_links(store, keys, use)
    linked = {key for link in links for key in link[:2]}
    aliases = find_presence(store, linked if local else ()).aliases.keys()
    tracks = {record.key: record.track for page in pages(list(linked)) for record in store.by_key(page)}
    for a, b, evidence, score, verdict, decision in links:
        if (decision or (verdict != "none" and aliases.isdisjoint((a, b)))) and a in tracks and b in tracks:
            if tracks[a].id > tracks[b].id:
                a, b, evidence = b, a, evidence.swapped()
            # The evidence's own verdict stands beside the decision, so that one can check the other.
            own = verdicts.judge(evidence, size) if decision else (score, verdict)
            yield Pair(tracks[a].id, verdicts.as_match(tracks[b], evidence, *own), decision)
