"""Checks each announced track against the catalog, stores its links and publishes them.

A track is announced only once it is committed, and the shards catch up before they are searched for it.
So of two tracks, the one that was committed later always has the other to find.
"""

from typing import NamedTuple

from samesong.catalog.checks import Check, unchecked_keys
from samesong.catalog.erasures import reopen_erasures
from samesong.catalog.links import Link
from samesong.catalog.selection import Between
from samesong.catalog.store import Record, Store
from samesong.catalog.submissions import Submissions, Version
from samesong.dedup.linking import find_links, save_links
from samesong.matching.links import stored_matches
from samesong.matching.queries import sets_for
from samesong.remote.convert import check_id, match_to_proto
from samesong.remote.v1.events_pb2 import TrackIndexed, TrackMatched
from samesong.types import SIGNALS
from samesong_services.runtime.broker import MAX_RECORD_BYTES, KafkaRecord, Publisher
from samesong_services.runtime.retries import skipping_errors
from samesong_services.verification.shards import Fleet


class Checked(NamedTuple):
    version: Version
    links: list[Link]
    record: Record | None = None


class Matcher:
    def __init__(self, store: Store, fleet: Fleet, publisher: Publisher, between: Between) -> None:
        self._check = Check(between=between)
        self._store, self._fleet, self._publisher = store, fleet, publisher
        self._submissions = Submissions(store)

    def prepare(self, announcement: KafkaRecord) -> Checked | None:
        """The track is checked as it is now, so a late or repeated announcement does no harm."""
        with skipping_errors(announcement):
            id = check_id(TrackIndexed.FromString(announcement.value or b"").id)
            for record in self._store.by_id([id], sets_for(SIGNALS)):
                version, between = Version(id, record.revision, record.sequence, False), self._check.between
                if between and not between.partners(record.track.collection):
                    return None
                if not unchecked_keys(self._store, self._check, record.key, 1):
                    return Checked(version, [])
                return Checked(
                    version, find_links(self._fleet.searcher(self._store), record, self._check), record
                )
            removed = (version for version in self._submissions.versions([id]) if version.removed)
            return next((Checked(version, []) for version in removed), None)
        return None

    def finish(self, prepared: list[Checked | None]) -> None:
        checks = {one.version.id: one for one in prepared if one}
        save_links(
            self._store,
            [link for one in checks.values() for link in one.links],
            [one.record for one in checks.values() if one.record],
            self._check,
            removed={id: one.version.sequence for id, one in checks.items() if one.version.removed},
        )
        messages = [(id, self._message(one.version)) for id, one in checks.items()]
        try:
            self._publisher.publish("matches", messages)
        finally:
            reopen_erasures(self._store, {match.id for _, one in messages for match in one.matches})

    def _message(self, version: Version) -> TrackMatched:
        matches = [
            one
            for record in self._store.by_id([version.id])
            for one in stored_matches(self._store, record.key)
            if self._check.between.joins(record.track.collection, one.collection)
        ]
        message = TrackMatched(
            id=version.id,
            revision=version.revision,
            removed=version.removed,
            matches=map(match_to_proto, matches),
        )
        while message.ByteSize() > MAX_RECORD_BYTES:
            message.matches.pop()
        message.truncated = len(message.matches) < len(matches)
        return message
