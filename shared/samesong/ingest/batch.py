"""One `add`, for a catalog or a server's client: reads the sources, and makes their changes in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from samesong.errors import InputError
from samesong.ingest.ddex import RELEASE_IDS, Delivery
from samesong.ingest.options import AddOptions
from samesong.ingest.sources import Origins, Source, checked, failure, read_changes, with_origin
from samesong.ingest.tables import Layout
from samesong.ingest.validation import Takedown
from samesong.types import AddResult, Track

if TYPE_CHECKING:
    from samesong.matching.protocol import CatalogLike, Progress

_Item = Track | Takedown | AddResult
# Gives a result for each item, in order.
Putting = Callable[[Sequence[Track | AddResult], AddOptions], Iterable[AddResult]]


def run_batch(
    catalog: "CatalogLike",
    put: Putting,
    sources: Iterable[Source],
    layout: Layout | None,
    options: AddOptions,
    progress: "Progress | None",
) -> list[AddResult]:
    origins: Origins = {}
    read = list(read_changes(sources, layout, origins, patch=options.patch))
    rounds = _rounds([one for one in read if isinstance(one, Delivery)])
    items = [one for one in read if not isinstance(one, Delivery)]
    total = len(items) + sum(len(one.tracks) for deliveries in rounds for one in deliveries)
    results: list[AddResult] = []
    for deliveries in rounds:
        for delivery in deliveries:
            changes = list(_resolved(catalog, delivery, options.collection, origins))
            items, total = items + changes, total + len(changes) - len(delivery.tracks)
        how = (
            options if deliveries is rounds[-1] else replace(options, wait=True)
        )  # the next reads its effects
        ready = [_placed(item, options.collection, origins) for item in _taken_down(catalog, items, how.wait)]
        for item, result in zip(ready, put(ready, how), strict=True):
            results.append(with_origin(item, result, origins))
            if progress:
                progress(results[-1], total)
        items, origins = [], {}
    return results


def _rounds(deliveries: Iterable[Delivery]) -> list[list[Delivery]]:
    """The messages about one release go in successive rounds, oldest first."""
    rounds: list[list[Delivery]] = [[]]
    seen: dict[tuple[str, str], int] = {}
    for delivery in sorted(deliveries, key=lambda one: one.created):
        names = [
            (delivery.fields["sender"], delivery.fields[one]) for one in RELEASE_IDS if one in delivery.fields
        ]
        number = max(seen.get(name, -1) for name in names) + 1
        seen |= dict.fromkeys(names, number)
        rounds += [[]] if number == len(rounds) else []
        rounds[number].append(delivery)
    return rounds


def _resolved(
    catalog: "CatalogLike", delivery: Delivery, collection: str | None, origins: Origins
) -> Iterator[_Item]:
    """The release's tracks, under the ids that they have already, and takedowns of those that it has lost."""
    stored: dict[str, Track] = {}
    for name in delivery.fields.keys() & RELEASE_IDS:
        with suppress(InputError):  # no track has this field, or the collection is new
            where = {"sender": delivery.fields["sender"], name: delivery.fields[name]}
            stored |= {one.id: one for one in catalog.tracks(within=collection, where=where)}
    ids = {id.rpartition("/")[2]: id for id in stored}
    for track in delivery.tracks:
        id = ids.get(track.id.rpartition("/")[2], track.id)
        stored.pop(id, None)
        yield checked(replace(track, id=id), delivery.origin, origins)
    yield from map(Takedown, sorted(stored))
    if not (delivery.tracks or stored):
        yield AddResult(
            delivery.origin, "unchanged", "the catalog has no track of the release that it purges"
        )


def _taken_down(catalog: "CatalogLike", items: Sequence[_Item], wait: bool) -> Iterator[Track | AddResult]:
    removed: set[str] = set()
    for erase in (False, True):
        if ids := [one.id for one in items if isinstance(one, Takedown) and one.erase == erase]:
            removed.update(catalog.remove(ids, erase=erase, wait=wait))
    for item in items:
        if not isinstance(item, Takedown):
            yield item
        elif item.id in removed:
            yield AddResult(item.id, "removed" if wait else "queued")
        else:
            yield AddResult(item.id, "unchanged", "there is no track of this id to take down")


def _placed(item: Track | AddResult, collection: str | None, origins: Origins) -> Track | AddResult:
    if isinstance(item, AddResult) or not collection:
        return item
    if item.collection not in (None, collection):
        return failure(
            item.id, f"its collection is {item.collection!r}, not {collection!r}", origins[item.id]
        )
    return replace(item, collection=collection)
