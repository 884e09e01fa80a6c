"""The feature worker: from the tracks topic into the catalog, or into the dead-letter topic."""

import threading
from typing import NamedTuple

from samesong.catalog.changes import Audio, Change, Put, Remove
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.errors import InputError
from samesong.ingest.validation import validate
from samesong.remote.v1.events_pb2 import DeadLetter, TrackIndexed
from samesong_services.feature.decoding import decode
from samesong_services.runtime.audio import AudioFiles, StorageError
from samesong_services.runtime.broker import MAX_RECORD_BYTES, Broker, KafkaRecord, Publisher
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.group import GroupConsumer
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import DEAD_LETTERS
from samesong_services.runtime.process import Process
from samesong_services.runtime.retries import TRANSIENT_ERRORS, Stopping, retrying

_MAX_KEY_BYTES = 4000
_MAX_REASON = 1000


class Failure(NamedTuple):
    """`id` is empty where the record could not be read."""

    record: KafkaRecord
    id: str
    revision: int
    reason: str


class Repeat(NamedTuple):
    """A change that was settled before. It is announced again: the worker may have died before it could."""

    id: str


Prepared = Change | Failure | Repeat


class FeatureWorker:
    def __init__(
        self,
        store: Store,
        publisher: Publisher,
        audio: AudioFiles,
        extractor: Extractor,
        retry_seconds: float,
        stopping: threading.Event,
    ) -> None:
        self._store, self._submissions, self._publisher = store, Submissions(store), publisher
        self._files, self._extractor = audio, extractor
        self._retry = retrying("audio", (StorageError,), stopping, retry_seconds)

    def prepare(self, record: KafkaRecord) -> Prepared:
        id, revision = "", 0
        try:
            change, revision = decode(record.value)
            id = change.id
            if isinstance(change, Remove):
                return change
            track = validate(change.track)
            if track.path is None:
                return Put(track, revision)
            if self._submissions.settled(id, revision):
                return Repeat(id)
            return Put(track, revision, self._retry(self._audio, track.path))
        except (InputError, StorageError) as error:
            reason = str(error)
        except (*TRANSIENT_ERRORS, Stopping):
            raise
        except Exception as error:  # one track must not hold up its partition for ever
            log.exception("a track crashed the worker", id=id)
            reason = f"internal error ({type(error).__name__}): see the feature worker's log"
        storable = reason[:_MAX_REASON].replace("\0", "").encode(errors="replace").decode()
        return Failure(record, id, revision, storable)

    def _audio(self, uri: str) -> Audio:
        with self._files.fetch(uri) as file:
            return self._extractor.audio(file, self._store)

    def finish(self, prepared: list[Prepared]) -> None:
        if changes := [one for one in prepared if isinstance(one, Change)]:
            self._submissions.apply(changes)
        if failures := [one for one in prepared if isinstance(one, Failure)]:
            self._reject(failures)
        versions = self._submissions.versions({one.id for one in prepared if not isinstance(one, Failure)})
        self._publisher.publish("indexed", ((one.id, TrackIndexed(**one._asdict())) for one in versions))

    def _reject(self, failures: list[Failure]) -> None:
        """The letter goes first, so that no track is marked as failed without one."""
        distinct = {
            (one.id, one.revision) if one.id else (one.record.partition, one.record.offset): one
            for one in failures
        }
        fresh = [
            one
            for one in distinct.values()
            if not (one.id and self._submissions.settled(one.id, one.revision))
        ]
        self._publisher.publish("dead-letters", ((one.id, _letter(one)) for one in fresh))
        self._submissions.fail([(one.id, one.revision, one.reason) for one in fresh if one.id])
        for one in fresh:
            DEAD_LETTERS.inc()
            log.warning("dead letter", id=one.id, reason=one.reason)


def _letter(failure: Failure) -> DeadLetter:
    record = failure.record
    return DeadLetter(
        reason=failure.reason,
        id=failure.id,
        key=(record.key or b"")[:_MAX_KEY_BYTES],
        value=(record.value or b"")[:MAX_RECORD_BYTES],
        partition=record.partition,
        offset=record.offset,
    )


def start(process: Process) -> None:
    settings, stopping = process.settings, process.stopping
    audio, broker = AudioFiles(settings), Broker(settings)
    store = process.open_store()
    publisher = process.connect("broker", lambda: Publisher(broker))
    extractor = process.connect("extractor", lambda: Extractor(settings.jobs, settings.recipe, stopping))
    extractor.warm_up(settings.jobs)
    worker = FeatureWorker(store, publisher, audio, extractor, settings.retry_seconds, stopping)
    # One thread more than extractors, so that the next file is fetched and hashed meanwhile.
    consumer = GroupConsumer(broker, "tracks", "feature", worker, settings.jobs + 1, stopping)
    process.spawn(consumer.run)
    process.serve(consumer.ready)
