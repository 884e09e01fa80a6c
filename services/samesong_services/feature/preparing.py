"""The slow half of a feature worker: from a record to a change that has its descriptors."""

import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from samesong._util.storage import StorageError
from samesong.catalog.changes import Audio, Change, Put, Remove
from samesong.catalog.decisions import ReviewRow
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.errors import InputError
from samesong.ingest.validation import validate
from samesong_services.feature.decoding import Renew, decode, id_of
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.bookmarks import Bookmarks
from samesong_services.runtime.broker import KafkaRecord
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.logs import log
from samesong_services.runtime.retries import NotYet, Stopping, is_transient


class Prepared(NamedTuple):
    """`work` is None where nothing is left to store. With a `failure`, it is the change that failed, if any.

    `Audio` brings only new descriptors.
    """

    record: KafkaRecord
    id: str
    work: Change | Audio | ReviewRow | None = None
    failure: str | None = None

    @property
    def change(self) -> Change | None:
        return self.work if isinstance(self.work, Put | Remove) else None


def reason_of(error: Exception, id: str) -> str:
    """For a dead letter. Even a crash makes one, since a track must not hold up the rest for ever."""
    if isinstance(error, InputError | StorageError):
        return str(error)
    log.error("a track crashed the worker", id=id, exc_info=error)
    return f"internal error ({type(error).__name__}): see the feature worker's log"


class Preparer:
    def __init__(
        self,
        store: Store,
        files: AudioFiles,
        extractor: Extractor,
        bookmarks: Bookmarks,
        retry_seconds: float,
    ) -> None:
        self._store, self._files, self._extractor = store, files, extractor
        self._bookmarks, self._retry_seconds = bookmarks, retry_seconds
        self._failing: dict[tuple[int, int], float] = {}  # since when a record's audio has not been read

    def prepare(self, record: KafkaRecord) -> Prepared:
        decoded, place = None, (record.partition, record.offset)
        since = self._failing.pop(place, time.monotonic())
        try:
            decoded = decode(record.value)
            if isinstance(decoded, Put):
                return Prepared(record, decoded.id, self._put(decoded, record))
            return Prepared(
                record, id_of(decoded), self._renewal(decoded.id) if isinstance(decoded, Renew) else decoded
            )
        except Exception as error:
            if is_transient(error) or isinstance(error, Stopping):
                raise
            if isinstance(error, StorageError) and time.monotonic() < since + self._retry_seconds:
                self._failing[place] = since
                raise NotYet(error) from error
            id, change = (
                id_of(decoded) if decoded else "",
                decoded if isinstance(decoded, Put | Remove) else None,
            )
            return Prepared(record, id, change, reason_of(error, id))

    def _put(self, put: Put, record: KafkaRecord) -> Put | None:
        put = replace(put, track=validate(put.track, patch=put.patch))
        if (uri := put.track.path) is None:
            return put
        if Submissions(self._store).settled(put.id, put.revision or 0):
            return None
        try:
            return replace(put, audio=self._audio(uri))
        except InputError:
            # An upload is deleted only after a later change, which may keep what this one says.
            if self._bookmarks.is_replayed(record.partition, record.offset) and self._files.is_deleted(uri):
                return replace(put, track=replace(put.track, path=None))
            raise

    def _renewal(self, id: str) -> Audio | None:
        for record in self._store.by_id([id]):
            if record.content and record.track.path:
                if self._extractor.is_complete(self._store.features(record.content), Path(record.track.path)):
                    return None
                if (audio := self._audio(record.track.path)).content != record.content:
                    raise InputError("the file has changed since it was added: add it again")
                return audio
        return None

    def _audio(self, uri: str) -> Audio:
        with self._files.fetch(uri) as file:
            return self._extractor.audio(file, self._store)
