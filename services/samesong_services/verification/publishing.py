"""Publishes the matches of the tracks in the catalog's outbox."""

import threading
import time
from collections.abc import Callable, Collection

from samesong.catalog import outbox
from samesong.catalog.changes import new_revision
from samesong.catalog.erasures import reopen_erasures
from samesong.catalog.evidence import Size
from samesong.catalog.selection import Between
from samesong.catalog.store import Record, Store
from samesong.matching.fusion import stepped
from samesong.matching.links import stored_matches
from samesong.remote.convert import match_to_proto
from samesong.remote.v1.events_pb2 import TrackIndexed, TrackMatched
from samesong_services.runtime.broker import MAX_RECORD_BYTES, Broker, Publisher
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import UNMATCHED, UNPUBLISHED, VERDICTS
from samesong_services.runtime.retries import TRANSIENT_ERRORS, is_transient, retrying
from samesong_services.runtime.settings import Settings

_POLL_SECONDS = 0.25  # for what other processes have marked
_MEASURE_SECONDS = 5


class MatchPublisher:
    """`gate` raises while nothing may be published."""

    def __init__(
        self, store: Store, publisher: Publisher, settings: Settings, gate: Callable[[], None]
    ) -> None:
        self._store, self._publisher, self._gate = store, publisher, gate
        self._between, self._claim_seconds = Between.of(settings.between), settings.kafka_timeout_seconds
        self._backlog = UNPUBLISHED.labels(Broker(settings).name("matches"))
        self._woken, self._measured_at = threading.Event(), 0.0

    def wake(self) -> None:
        self._woken.set()

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self._woken.clear()
            if not retrying("matches", TRANSIENT_ERRORS, stopping)(self._step):
                self._woken.wait(_POLL_SECONDS)

    def _step(self) -> bool:
        """Says whether there may be more to do. What has just changed goes before what is only repeated."""
        store = self._store
        if time.monotonic() > self._measured_at + _MEASURE_SECONDS:
            self._backlog.set(outbox.backlog(store))
            self._measured_at = time.monotonic()
        self._gate()
        outbox.resize(store, Size(*map(int, stepped(store.counters().size))))
        if not (marks := outbox.claim(store, self._claim_seconds)):
            return outbox.refill(store)
        published = False
        try:
            self._publish(marks)
            published = True
        finally:
            outbox.release(store, marks, published=published)
        return True

    def _publish(self, keys: Collection[int]) -> None:
        """A track that is not checked is announced instead. Its check marks it again."""
        store, edition = self._store, new_revision()
        size, checked, records = outbox.published_size(store), store.checked(keys), store.with_removed(keys)
        unchecked = [one for one in records if not (one.removed or one.key in checked)]
        self._publisher.publish(
            "indexed",
            (
                (one.track.id, TrackIndexed(id=one.track.id, revision=one.revision, sequence=one.sequence))
                for one in unchecked
            ),
        )
        done = (one for one in records if one.removed or one.key in checked)
        messages = [message for one in done if (message := self._message(one, size, edition))]
        try:
            self._publisher.publish("matches", ((one.id, one) for one in messages))
        finally:
            reopen_erasures(store, {match.id for one in messages for match in one.matches})

    def _message(self, record: Record, size: Size, edition: int) -> TrackMatched | None:
        try:
            found = [] if record.removed else stored_matches(self._store, record.key, size)
            matches = [one for one in found if self._between.joins(record.track.collection, one.collection)]
            message = TrackMatched(
                id=record.track.id,
                revision=record.revision,
                removed=record.removed,
                edition=edition,
                matches=map(match_to_proto, matches),
            )
        except Exception as error:  # one track must not hold up the rest for ever
            if is_transient(error):
                raise
            UNMATCHED.inc()
            log.exception("cannot publish a track's matches", id=record.track.id)
            return None
        while message.ByteSize() > MAX_RECORD_BYTES:
            message.matches.pop()
        message.truncated = len(message.matches) < len(matches)
        for match in matches:
            VERDICTS.labels("published", match.verdict).inc()
        return message
