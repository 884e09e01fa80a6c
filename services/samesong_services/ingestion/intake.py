"""Checks changes, gives them revisions and writes them to Kafka."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kafka.errors import KafkaError

from samesong.catalog.changes import new_revision
from samesong.catalog.submissions import Submissions
from samesong.errors import CatalogError, InputError
from samesong.ingest.validation import validate
from samesong.remote.convert import check_id, track_to_proto
from samesong.remote.v1.events_pb2 import TrackChange
from samesong.remote.v1.ingestion_pb2 import Receipt
from samesong.types import Track
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.broker import Publisher
from samesong_services.runtime.logs import log


class Intake:
    def __init__(self, publisher: Publisher, submissions: Submissions, audio: AudioFiles) -> None:
        self._publisher, self._submissions, self._audio = publisher, submissions, audio
        self._order = threading.Lock()
        self._revision = 0

    def submit(self, changes: Sequence[Track | str]) -> list[Receipt]:
        """Put each track, and remove each id. Returns once Kafka has all that were not refused."""
        receipts, accepted = [], []
        for change in changes:
            receipts.append(receipt := Receipt(id=change if isinstance(change, str) else change.id))
            try:
                accepted.append((receipt, self._message(change)))
            except InputError as error:
                receipt.error = str(error)
        if accepted:
            try:
                self._emit(accepted)
            except KafkaError as error:
                raise CatalogError(f"Kafka did not acknowledge the change: {error}") from error
            with _tolerating_catalog_errors():
                self._submissions.queue([(receipt.id, receipt.revision) for receipt, _ in accepted])
        return receipts

    def _message(self, change: Track | str) -> TrackChange:
        if isinstance(change, str):
            return TrackChange(remove=check_id(change))
        track = validate(change)
        if track.path:
            self._audio.check(track.path)
        return TrackChange(put=track_to_proto(track))

    def _emit(self, accepted: list[tuple[Receipt, TrackChange]]) -> None:
        latest = {}
        with _tolerating_catalog_errors():  # a track's last change may come from a clock that is ahead
            known = self._submissions.statuses({receipt.id for receipt, _ in accepted})
            latest = {id: status.revision for id, status in known.items()}
        sent = []
        with self._order:
            for receipt, message in accepted:
                self._revision = new_revision(self._revision)
                revision = latest[receipt.id] = max(self._revision, latest.get(receipt.id, 0) + 1)
                receipt.revision = message.revision = revision
                sent.append(self._publisher.send("tracks", receipt.id.encode(), message.SerializeToString()))
        self._publisher.confirm(sent)


@contextmanager
def _tolerating_catalog_errors() -> Iterator[None]:
    """Kafka is what keeps a change, so changes are taken while the database is away."""
    try:
        yield
    except CatalogError as error:
        log.warning("taking changes without the catalog", error=error)
