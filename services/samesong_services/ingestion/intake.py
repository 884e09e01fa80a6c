"""Checks changes, gives them revisions and writes them to Kafka."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from kafka.errors import KafkaError

from samesong.catalog.changes import REFUSALS, Change, Put, Remove, new_revision, refusal
from samesong.catalog.submissions import Status, Submissions
from samesong.catalog.uploads import is_unguessable
from samesong.errors import CatalogError, InputError
from samesong.ingest.validation import validate
from samesong.remote.convert import check_id, is_id, track_to_proto
from samesong.remote.v1.events_pb2 import TrackChange
from samesong.remote.v1.ingestion_pb2 import Receipt
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.broker import Publisher
from samesong_services.runtime.logs import log
from samesong_services.runtime.retries import Impatient


class Intake:
    def __init__(
        self, publisher: Publisher, submissions: Submissions, audio: AudioFiles, impatiently: Impatient
    ) -> None:
        self._impatiently = impatiently
        self._publisher, self._submissions, self._audio = publisher, submissions, audio
        self._order = threading.Lock()
        self._revision = 0

    def submit(self, changes: Sequence[Change]) -> list[Receipt]:
        """Returns once Kafka has all the changes that were not refused."""
        known: dict[str, Status] = {}
        # Only the catalog can say whose a track is.
        with nullcontext() if any(change.within for change in changes) else _tolerating_catalog_errors():
            if ids := {one.id for one in changes if is_id(one.id)}:
                known = self._impatiently(lambda: self._submissions.statuses(ids))
        receipts, accepted = [], []
        for change in changes:
            receipts.append(receipt := Receipt(id=change.id))
            try:
                accepted.append((receipt, self._checked(change, known.get(change.id))))
            except InputError as error:
                receipt.error = str(error)
        if accepted:
            try:
                sent = self._emit(accepted, {id: status.revision for id, status in known.items()})
            except KafkaError as error:
                raise CatalogError(f"Kafka did not acknowledge the change: {error}") from error
            with _tolerating_catalog_errors():
                self._impatiently(lambda: self._submissions.queue(sent))
        return receipts

    def _checked(self, change: Change, status: Status | None) -> Change:
        """Refuses at once what a worker would. An erased track's text then never reaches Kafka again."""
        is_foreign = bool(change.within and status and status.collection not in change.within)
        if isinstance(change, Remove):
            if check_id(change.id) and (is_foreign or (change.within and not status)):
                raise InputError("no track has this id")
            return change
        track, row = validate(change.track, patch=change.patch), status and status.row
        if change.within:
            if track.collection not in (None, *change.within):
                raise InputError(f"the token is not for the collection {track.collection!r}")
            if not (
                track.collection
                or change.within[1:] == ()
                or (status and not is_foreign and status.state != "removed")
            ):
                raise InputError(f"name a collection: {', '.join(change.within)}")
            is_own = row and not is_foreign and track.path == row["path"]
            if track.path and not (
                is_own or (self._audio.is_upload(track.path) and is_unguessable(track.path))
            ):
                raise InputError("a token that is limited to collections must upload its audio")
        if track.path:
            self._audio.check(track.path)
        if is_foreign and status and status.state != "removed":
            raise InputError(REFUSALS["denied"])
        if not (status and status.state == "queued") and refusal(change, row) == "erased":
            raise InputError(REFUSALS["erased"])
        return replace(change, track=track)

    def _emit(self, accepted: list[tuple[Receipt, Change]], latest: dict[str, int]) -> list[Change]:
        """`latest` has the tracks' last revisions, which may come from a clock that is ahead."""
        sent, changes = [], []
        with self._order:
            for receipt, change in accepted:
                self._revision = new_revision(self._revision)
                receipt.revision = latest[change.id] = max(self._revision, latest.get(change.id, 0) + 1)
                changes.append(replace(change, revision=receipt.revision))
                value = _message(changes[-1]).SerializeToString()
                sent.append(self._publisher.send("tracks", change.id.encode(), value))
        self._publisher.confirm(sent)
        return changes


def _message(change: Change) -> TrackChange:
    if isinstance(change, Put):
        message = TrackChange(put=track_to_proto(change.track), patch=change.patch, restore=change.restore)
    else:
        message = TrackChange(remove=change.id, erase=change.erase)
    message.MergeFrom(TrackChange(revision=change.revision or 0, within=change.within))
    return message


@contextmanager
def _tolerating_catalog_errors() -> Iterator[None]:
    """Kafka is what keeps a change, so changes are taken while the database is away."""
    try:
        yield
    except CatalogError as error:
        log.warning("taking changes without the catalog", error=error)
