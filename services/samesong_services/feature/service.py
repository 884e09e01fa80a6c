"""The feature worker: from the tracks topic into the catalog, or into the dead-letter topic."""

import threading
from dataclasses import replace
from typing import NamedTuple

from samesong._util.storage import StorageError
from samesong.catalog.changes import REFUSALS, Audio, Change, Remove
from samesong.catalog.erasures import reopen_erasures
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.errors import InputError
from samesong.ingest.validation import validate
from samesong.remote.v1.events_pb2 import DeadLetter, TrackIndexed
from samesong_services.feature.decoding import decode
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.broker import MAX_RECORD_BYTES, Broker, KafkaRecord, Publisher
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.group import GroupConsumer
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import DEAD_LETTERS
from samesong_services.runtime.process import Process
from samesong_services.runtime.retries import TRANSIENT_ERRORS, Stopping, retrying

_MAX_KEY_BYTES = 4000
_MAX_REASON = 1000


class Ready(NamedTuple):
    record: KafkaRecord
    change: Change


class Failure(NamedTuple):
    """`change` is None where the record could not be read."""

    record: KafkaRecord
    change: Change | None
    reason: str

    @property
    def id(self) -> str:
        return self.change.id if self.change else ""


class Repeat(NamedTuple):
    """A change that was settled before. It is announced again: the worker may have died before it could."""

    id: str


Prepared = Ready | Failure | Repeat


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
        change = None
        try:
            change = decode(record.value)
            if isinstance(change, Remove):
                return Ready(record, change)
            put = replace(change, track=validate(change.track, patch=change.patch))
            if put.track.path is None:
                return Ready(record, put)
            if self._submissions.settled(put.id, put.revision or 0):
                return Repeat(put.id)
            return Ready(record, replace(put, audio=self._retry(self._audio, put.track.path)))
        except (InputError, StorageError) as error:
            reason = str(error)
        except (*TRANSIENT_ERRORS, Stopping):
            raise
        except Exception as error:  # one track must not hold up its partition for ever
            log.exception("a track crashed the worker", id=change and change.id)
            reason = f"internal error ({type(error).__name__}): see the feature worker's log"
        storable = reason[:_MAX_REASON].replace("\0", "").encode(errors="replace").decode()
        return Failure(record, change, storable)

    def _audio(self, uri: str) -> Audio:
        with self._files.fetch(uri) as file:
            return self._extractor.audio(file, self._store)

    def finish(self, prepared: list[Prepared]) -> None:
        ready = [one for one in prepared if isinstance(one, Ready)]
        effects = self._submissions.apply([one.change for one in ready]) if ready else []
        failures = [one for one in prepared if isinstance(one, Failure)]
        failures += [
            Failure(*one, REFUSALS[why]) for one, why in zip(ready, effects, strict=True) if why in REFUSALS
        ]
        if failures:
            self._reject(failures)
        ids = {one.change.id for one in ready} | {one.id for one in prepared if isinstance(one, Repeat)}
        versions = self._submissions.versions(ids)
        self._publisher.publish("indexed", ((one.id, TrackIndexed(**one._asdict())) for one in versions))

    def _reject(self, failures: list[Failure]) -> None:
        """The letter goes first, so that no track is marked as failed without one."""
        distinct = {
            (one.id, one.change.revision) if one.change else (one.record.partition, one.record.offset): one
            for one in failures
        }
        fresh = [
            one
            for one in distinct.values()
            if not (one.change and self._submissions.settled(one.id, one.change.revision or 0))
        ]
        erased = self._store.erased([one.id for one in fresh])
        self._publisher.publish("dead-letters", ((one.id, _letter(one, one.id in erased)) for one in fresh))
        self._submissions.fail([(one.change, one.reason) for one in fresh if one.change])
        reopen_erasures(self._store, erased)  # the tracks topic has their text again
        for one in fresh:
            DEAD_LETTERS.inc()
            log.warning("dead letter", id=one.id, reason=one.reason)


def _letter(failure: Failure, erased: bool) -> DeadLetter:
    record = failure.record
    return DeadLetter(
        reason=failure.reason,
        id=failure.id,
        key=(record.key or b"")[:_MAX_KEY_BYTES],
        value=b"" if erased else (record.value or b"")[:MAX_RECORD_BYTES],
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
