"""Checks each announced track against the catalog, stores its links and publishes them.

A track is announced only once it is committed, and the shards catch up before they are searched for it.
So of two tracks, the one that was committed later always has the other to find.
"""

from typing import NamedTuple

from samesong.catalog.links import Link, Links
from samesong.catalog.store import Record, Store
from samesong.catalog.submissions import Submissions, Version
from samesong.features.descriptors import TONAL
from samesong.options import QueryOptions
from samesong.ranking.fusion import POSSIBLE
from samesong.ranking.verify import Subject, verify
from samesong.remote.convert import check_id, match_to_proto
from samesong.remote.v1.events_pb2 import TrackIndexed, TrackMatched
from samesong.search import Searcher
from samesong.types import SIGNALS
from samesong_services.runtime import broker
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import UNMATCHED
from samesong_services.runtime.retries import PASSING
from samesong_services.verification.shards import FanOut, Fleet


class Checked(NamedTuple):
    version: Version
    links: list[Link]


class Matcher:
    def __init__(self, store: Store, fleet: Fleet, publisher: broker.Publisher) -> None:
        self._store, self._fleet, self._publisher = store, fleet, publisher
        self._links, self._submissions = Links(store), Submissions(store)

    def prepare(self, announcement: broker.Record) -> Checked | None:
        """The track is checked as it is now, so a late or repeated announcement does no harm."""
        try:
            id = check_id(TrackIndexed.FromString(announcement.value or b"").id)
            for record in self._store.by_id([id], (TONAL,)):
                return Checked(Version(id, record.revision, record.sequence, False), self._find(record))
            removed = (version for version in self._submissions.versions([id]) if version.removed)
            return next((Checked(version, []) for version in removed), None)
        except PASSING:
            raise
        except Exception:  # one record must not hold up its partition for ever
            UNMATCHED.inc()
            log.exception(
                "cannot check a track", partition=announcement.partition, offset=announcement.offset
            )
            return None

    def _find(self, record: Record) -> list[Link]:
        counters = self._store.counters()
        searcher = Searcher(self._store, FanOut(self._fleet, counters))
        search = searcher.search(
            _subject(record), QueryOptions(), leave_out=record.track.id, size=counters.tracks, survey=True
        )
        found = [search.candidates[finding.position] for finding in search.findings]
        # An update must not lose the links that only the other side's search had found.
        if former := set(self._links.partners(record.key)) - {other.key for other in found}:
            found += self._store.by_key(former, (TONAL,))
        links = []
        for other in found:
            # Alignment is not symmetric, so a pair is always judged in the same direction.
            first, second = sorted((record, other), key=lambda one: one.track.id)
            judged = verify(
                _subject(first),
                [_subject(second)],
                use=SIGNALS,
                size=counters.tracks,
                top=1,
                min_score=POSSIBLE,
            )
            links += [Link(first, second, finding.evidence) for finding in judged]
        return links

    def finish(self, prepared: list[Checked | None]) -> None:
        checks = {one.version.id: one for one in prepared if one}
        self._links.write(
            [link for one in checks.values() for link in one.links],
            {id: one.version.sequence for id, one in checks.items()},
        )
        self._publisher.publish("matches", [(id, self._message(one.version)) for id, one in checks.items()])

    def _message(self, version: Version) -> TrackMatched:
        matches = self._links.matches(version.id)
        message = TrackMatched(
            id=version.id,
            revision=version.revision,
            removed=version.removed,
            matches=map(match_to_proto, matches),
        )
        while message.ByteSize() > broker.MAX_RECORD_BYTES:
            message.matches.pop()
        message.truncated = len(message.matches) < len(matches)
        return message


def _subject(record: Record) -> Subject:
    return Subject(record.track, record.sets)
