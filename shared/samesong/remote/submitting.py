"""Sends changes to the ingestion service, and waits to hear what became of them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import grpc
import tenacity

from samesong._util.paths import local_path
from samesong.errors import InputError, TrackNotFoundError
from samesong.ingest.validation import AudioUnread, unusable
from samesong.remote.connection import Connection
from samesong.remote.convert import MAX_BATCH, enum_from_proto, from_proto, track_to_proto, values_of
from samesong.remote.status import ServerError, calling
from samesong.remote.upload import send_file
from samesong.remote.v1 import ingestion_pb2 as proto
from samesong.remote.v1.ingestion_pb2_grpc import IngestionServiceStub
from samesong.remote.v1.types_pb2 import STATE_FAILED, STATE_QUEUED, AudioChunk
from samesong.remote.v1.verification_pb2 import GetTrackRequest
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceStub
from samesong.types import AddResult, Track, TrackInfo

R = TypeVar("R")
T = TypeVar("T")
Result = tuple[str, str, str | None]  # the id, the effect or "failed", and a message

_BATCH_CHARACTERS = 500_000  # at four bytes each, half of what a server takes in a message
_BATCH_UPLOADS = 8  # few, so that the workers start on the first while the rest go up
_STALL_SECONDS = 30
_AWAY, _BUSY = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED
_log = logging.getLogger(__name__)


class Changes:
    """Every call is safe to repeat, and is repeated for `timeout` seconds while the server is away."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout
        self._stub = IngestionServiceStub(connection.channel)
        self._reached = False

    def put(self, items: Iterable[Track | AddResult], jobs: int, upload: bool) -> Iterator[proto.Receipt]:
        """A receipt for each item, in order. Items that have failed already pass through."""
        self._submit([])  # a wrong address fails here, before any file is read
        with ThreadPoolExecutor(jobs) as pool:
            for batch in _batches((self._settled(item, upload) for item in items), upload):
                ready = list(pool.map(self._uploaded, batch)) if upload else batch
                receipts = iter(self._submit([item for item in ready if isinstance(item, Track)]))
                for item in ready:
                    yield next(receipts) if isinstance(item, Track) else _refusal(item)

    def remove(self, ids: Sequence[str]) -> Sequence[proto.Receipt]:
        return self._call(self._stub.RemoveTracks, proto.RemoveTracksRequest(ids=ids)).receipts

    def finished(self, receipts: Iterable[proto.Receipt]) -> Iterator[Result]:
        """The result of each change, in order. Early ones come while later ones are still being sent."""
        waiting: deque[proto.Receipt] = deque()
        asked = time.monotonic()
        for receipt in receipts:
            waiting.append(receipt)
            if time.monotonic() > asked + 1:
                yield from self._take_finished(waiting)
                asked = time.monotonic()
        moved = warned = time.monotonic()
        while waiting:
            results = self._take_finished(waiting)
            yield from results
            now = time.monotonic()
            if results:
                moved = warned = now
            elif now - warned > _STALL_SECONDS:
                _log.warning("still waiting for a feature worker to finish %s", waiting[0].id)
                warned = now
            if waiting and len(results) < MAX_BATCH:
                time.sleep(min(0.02 + len(waiting) / 200 + (now - moved) / 10, 0.5))

    def _take_finished(self, waiting: deque[proto.Receipt]) -> list[Result]:
        page = list(islice(waiting, MAX_BATCH))
        request = proto.GetStatesRequest(ids=[receipt.id for receipt in page if not receipt.error])
        states = {state.id: state for state in self._call(self._stub.GetStates, request).states}
        results = []
        for receipt in page:
            state = states.get(receipt.id, proto.TrackState())
            if not receipt.error and (state.revision < receipt.revision or state.state == STATE_QUEUED):
                break
            results.append(_result(waiting.popleft(), state))
        return results

    def _submit(self, tracks: list[Track]) -> list[proto.Receipt]:
        request = proto.SubmitTracksRequest(tracks=map(track_to_proto, tracks))
        return self._repeat(
            lambda: [
                receipt
                for response in self._stub.SubmitTracks(
                    iter([request]), self._timeout, self._connection.metadata
                )
                for receipt in response.receipts
            ]
        )

    def _settled(self, item: Track | AddResult, upload: bool) -> Track | AddResult:
        if not isinstance(item, AudioUnread):
            return item
        if not upload:  # the server may well have the file
            return item.plain()
        ask = VerificationServiceStub(self._connection.channel).GetTrack
        try:
            stored = from_proto(TrackInfo, self._call(ask, GetTrackRequest(id=item.id)))
            # What a track that is queued or has failed holds cannot be told.
            has_audio = stored.state != "removed" and (stored.state != "indexed" or bool(stored.track.path))
        except TrackNotFoundError:
            has_audio = False
        text, warning = item.settle(has_audio)
        if warning:
            _log.warning("%s: %s", item.id, warning)
        return text

    def _uploaded(self, item: Track | AddResult) -> Track | AddResult:
        if isinstance(item, AddResult) or not (path := _local(item)):
            return item

        def call(chunks: Iterator[AudioChunk], seconds: float) -> str:
            requests = (proto.UploadAudioRequest(audio=chunk) for chunk in chunks)
            return self._stub.UploadAudio(requests, self._timeout + seconds, self._connection.metadata).uri

        try:
            return replace(item, path=self._repeat(lambda: send_file(local_path(path), call)))
        except InputError as error:
            return unusable(item, error)

    def _call(self, method: "grpc.UnaryUnaryMultiCallable[R, T]", request: R) -> T:
        return self._repeat(lambda: method(request, self._timeout, self._connection.metadata))

    def _repeat(self, call: Callable[[], T]) -> T:
        def once() -> T:
            with calling(self._connection.address):
                answer = call()
            self._reached = True
            return answer

        def is_transient(error: BaseException) -> bool:
            return isinstance(error, ServerError) and (
                error.code == _BUSY or (error.code == _AWAY and self._reached)
            )

        wait, stop = tenacity.wait_random_exponential(0.1, max=3), tenacity.stop_after_delay(self._timeout)
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_transient), wait=wait, stop=stop, reraise=True
        )(once)


def _local(track: Track) -> str | None:
    return None if track.path is None or track.path.startswith("s3://") else track.path


def _batches(items: Iterable[Track | AddResult], upload: bool) -> Iterator[list[Track | AddResult]]:
    batch: list[Track | AddResult] = []
    characters = uploads = 0
    for item in items:
        batch.append(item)
        if isinstance(item, Track):
            characters += sum(len(value) for value in values_of(item).values() if isinstance(value, str))
            uploads += upload and _local(item) is not None
        if len(batch) == MAX_BATCH or characters > _BATCH_CHARACTERS or uploads == _BATCH_UPLOADS:
            yield batch
            batch, characters, uploads = [], 0, 0
    if batch:
        yield batch


def _refusal(result: AddResult) -> proto.Receipt:
    """Protobuf takes no lone surrogate, which is the very fault of some inputs."""
    id, error = (
        text.encode(errors="backslashreplace").decode() for text in (result.id, result.message or "failed")
    )
    return proto.Receipt(id=id, error=error)


def _result(receipt: proto.Receipt, state: proto.TrackState) -> Result:
    if receipt.error:
        return receipt.id, "failed", receipt.error
    if state.state == STATE_FAILED:
        return receipt.id, "failed", state.message
    if state.revision > receipt.revision or not state.HasField("effect"):
        return receipt.id, "updated", "a later change to this track has replaced this one"
    return receipt.id, enum_from_proto(proto.Effect, state.effect), state.message or None
