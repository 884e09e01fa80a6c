"""Checks each announced track against the catalog, and stores its links.

A track is announced only once it is committed, and the shards catch up before they are searched for it.
So of two tracks, the one that was committed later always has the other to find.
"""

from collections.abc import Callable
from typing import NamedTuple

from samesong.catalog.checks import Check, unchecked_keys
from samesong.catalog.history import Moment, require_passed
from samesong.catalog.links import Link
from samesong.catalog.selection import Between
from samesong.catalog.store import Record, Store
from samesong.catalog.submissions import Submissions
from samesong.dedup.linking import find_links, save_links
from samesong.matching.queries import sets_for
from samesong.remote.convert import check_id
from samesong.remote.v1.events_pb2 import TrackIndexed
from samesong.types import SIGNALS
from samesong_services.runtime.broker import KafkaRecord
from samesong_services.runtime.retries import skipping_errors
from samesong_services.verification.shards import Fleet


class Checked(NamedTuple):
    """A removed track has no `record`. `seen` is the state of the catalog that was searched."""

    id: str
    sequence: int
    seen: Moment
    links: list[Link]
    record: Record | None = None


class Matcher:
    def __init__(self, store: Store, fleet: Fleet, between: Between, finished: Callable[[], None]) -> None:
        self._store, self._fleet, self._check, self._finished = store, fleet, Check(between=between), finished
        self._unsaved: dict[tuple[str, int], Checked] = {}  # so that a second announcement costs no search

    def prepare(self, announcement: KafkaRecord) -> Checked | None:
        """The track is checked as it is now, so a late or repeated announcement does no harm."""
        with skipping_errors(announcement):
            id, seen = (
                check_id(TrackIndexed.FromString(announcement.value or b"").id),
                self._store.counters().moment,
            )
            for record in self._store.by_id([id], sets_for(SIGNALS)):
                if earlier := self._unsaved.get((id, record.sequence)):
                    return earlier
                if not unchecked_keys(self._store, self._check, record.key, 1):
                    # It is checked already, or no earlier track is of a collection that it is matched with.
                    return (
                        None
                        if self._store.checked([record.key])
                        else Checked(id, record.sequence, seen, [], record)
                    )
                links = find_links(self._fleet.searcher(self._store), record, self._check)
                return self._unsaved.setdefault(
                    (id, record.sequence), Checked(id, record.sequence, seen, links, record)
                )
            removed = (one for one in Submissions(self._store).versions([id]) if one.removed)
            return next((Checked(id, one.sequence, seen, []) for one in removed), None)
        return None

    def finish(self, prepared: list[Checked | None]) -> None:
        self._unsaved = {}
        if checks := {one.id: one for one in prepared if one}.values():
            require_passed(self._store.engine, max(one.seen for one in checks))
            save_links(
                self._store,
                [link for one in checks for link in one.links],
                [one.record for one in checks if one.record],
                self._check,
                min(one.seen for one in checks),
                removed={one.id: one.sequence for one in checks if not one.record},
            )
            self._finished()
