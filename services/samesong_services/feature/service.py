"""The feature worker: from the tracks topic into the catalog, or into the dead-letter topic."""

from samesong.catalog.changes import REFUSALS, Audio, Remove
from samesong.catalog.decisions import ReviewRow, restore_review
from samesong.catalog.erasures import reopen_erasures
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.dedup.groups import store_groups
from samesong.remote.v1.events_pb2 import DeadLetter, TrackIndexed
from samesong_services.feature.preparing import Prepared, Preparer, reason_of
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.bookmarks import CatalogBookmarks
from samesong_services.runtime.broker import MAX_RECORD_BYTES, Broker, KafkaRecord, Publisher
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.group import GroupConsumer
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import DEAD_LETTERS, REMOVALS
from samesong_services.runtime.process import Process
from samesong_services.runtime.retries import is_transient

_MAX_KEY_BYTES = 4000
_MAX_REASON = 1000


class FeatureWorker:
    def __init__(self, store: Store, publisher: Publisher, preparer: Preparer) -> None:
        self._store, self._submissions = store, Submissions(store)
        self._publisher, self._preparer = publisher, preparer

    def prepare(self, record: KafkaRecord) -> Prepared:
        return self._preparer.prepare(record)

    def finish(self, prepared: list[Prepared]) -> None:
        ready = [one for one in prepared if not one.failure]
        try:
            refused = self._apply(ready)
            self._restore([one.work for one in ready if isinstance(one.work, ReviewRow)])
        except Exception as error:
            if is_transient(error) or len(prepared) > 1:  # they then come one at a time
                raise
            refused = [one._replace(failure=reason_of(error, one.id)) for one in ready]
        if failures := [one for one in prepared if one.failure] + refused:
            self._reject(failures)
        # Also a change that was settled before: the worker may have died before it could announce it.
        versions = self._submissions.versions(
            {one.id for one in ready if not isinstance(one.work, ReviewRow)}
        )
        self._publisher.publish("indexed", ((one.id, TrackIndexed(**one._asdict())) for one in versions))

    def _apply(self, ready: list[Prepared]) -> list[Prepared]:
        """Gives those that do not apply to the stored track."""
        changes = [(one, change) for one in ready if (change := one.change)]
        renewals = [one.work for one in ready if isinstance(one.work, Audio)]
        if not (changes or renewals):
            return []
        effects = self._submissions.apply([change for _, change in changes], renewals)
        refused = []
        for (one, change), effect in zip(changes, effects, strict=True):
            if effect in REFUSALS:
                refused.append(one._replace(failure=REFUSALS[effect]))
            elif effect == "removed" and isinstance(change, Remove):
                REMOVALS.inc()
                log.info("removed", id=change.id, revision=change.revision, erased=change.erase)
        return refused

    def _restore(self, reviews: list[ReviewRow]) -> None:
        erased = self._store.erased([id for one in reviews for id in one[:2]]) if reviews else set()
        reopen_erasures(self._store, erased)
        if [one for one in reviews if erased.isdisjoint(one[:2]) and restore_review(self._store, one)]:
            store_groups(self._store)

    def _reject(self, failures: list[Prepared]) -> None:
        """The letter goes first, so that no track is marked as failed without one."""
        distinct = {
            (one.id, one.change.revision) if one.change else (one.record.partition, one.record.offset): one
            for one in failures
        }
        fresh = [
            (one, (one.failure or "")[:_MAX_REASON].replace("\0", "").encode(errors="replace").decode())
            for one in distinct.values()
            if not (one.change and self._submissions.settled(one.id, one.change.revision or 0))
        ]
        erased = self._store.erased([one.id for one, _ in fresh])
        self._publisher.publish(
            "dead-letters", ((one.id, _letter(one, why, one.id in erased)) for one, why in fresh)
        )
        self._submissions.fail([(one.change, why) for one, why in fresh if one.change])
        reopen_erasures(self._store, erased)  # the tracks topic has their text again
        for one, why in fresh:
            DEAD_LETTERS.inc()
            log.warning("dead letter", id=one.id, reason=why)


def _letter(failed: Prepared, reason: str, erased: bool) -> DeadLetter:
    record = failed.record
    return DeadLetter(
        reason=reason,
        id=failed.id,
        key=(record.key or b"")[:_MAX_KEY_BYTES],
        value=b"" if erased else (record.value or b"")[:MAX_RECORD_BYTES],
        partition=record.partition,
        offset=record.offset,
    )


def start(process: Process) -> None:
    settings, stopping = process.settings, process.stopping
    audio, store, publisher = AudioFiles(settings), process.open_store(), process.open_publisher()
    process.wait_for(publisher)
    extractor = process.connect("extractor", lambda: Extractor(settings.jobs, settings.recipe, stopping))
    extractor.warm_up(settings.jobs)
    bookmarks = CatalogBookmarks(store)
    worker = FeatureWorker(
        store, publisher, Preparer(store, audio, extractor, bookmarks, settings.retry_seconds)
    )
    # One thread more than extractors, so that the next file is fetched and hashed meanwhile.
    consumer = GroupConsumer(
        Broker(settings), "tracks", "feature", worker, settings.jobs + 1, stopping, bookmarks
    )
    process.spawn(consumer.run)
    process.serve(consumer.ready)
