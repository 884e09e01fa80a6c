"""Sends changes to the ingestion service, and waits to hear what became of them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import grpc
import tenacity

from samesong._util.inputs import content_hash
from samesong._util.paths import local_path
from samesong.errors import ERASED, InputError, TrackNotFoundError
from samesong.ingest.options import AddOptions
from samesong.ingest.validation import AudioUnread, unusable
from samesong.remote.connection import Connection
from samesong.remote.convert import MAX_BATCH, enum_from_proto, from_proto, track_to_proto, values_of
from samesong.remote.status import ServerError, calling
from samesong.remote.upload import send_file
from samesong.remote.v1 import ingestion_pb2 as proto
from samesong.remote.v1.ingestion_pb2_grpc import IngestionServiceStub
from samesong.remote.v1.types_pb2 import STATE_ERASED, STATE_ERASING, STATE_FAILED, STATE_QUEUED, AudioChunk
from samesong.remote.v1.verification_pb2 import GetTrackRequest
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceStub
from samesong.types import AddResult, Track, TrackInfo

R = TypeVar("R")
T = TypeVar("T")
Result = tuple[str, str, str | None]  # the id, the effect or "failed", and a message

_BATCH_CHARACTERS = 500_000  # at four bytes each, half of what a server takes in a message
_UPLOADS = 4  # at once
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

    def put(self, items: Iterable[Track | AddResult], options: AddOptions) -> Iterator[proto.Receipt]:
        """A receipt for each item, in order. Items that are results already get a refusal."""
        self._submit([], options)  # a wrong address fails here, before any file is read
        with ThreadPoolExecutor(options.jobs or _UPLOADS) as pool:
            for batch in _batches(items, options.upload):
                needy = [one.id for one in batch if isinstance(one, Track) and _local(one)]
                states = self._known(needy) if needy and options.upload else {}
                ready = list(pool.map(partial(self._prepared, states, options), batch))
                receipts = iter(self._submit([item for item in ready if isinstance(item, Track)], options))
                for item in ready:
                    yield next(receipts) if isinstance(item, Track) else _refusal(item)

    def remove(self, ids: Sequence[str], erase: bool) -> Sequence[proto.Receipt]:
        return self._call(self._stub.RemoveTracks, proto.RemoveTracksRequest(ids=ids, erase=erase)).receipts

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
                _log.warning("still waiting for the services to finish %s", waiting[0].id)
                warned = now
            if waiting and len(results) < MAX_BATCH:
                time.sleep(min(0.02 + len(waiting) / 200 + (now - moved) / 10, 0.5))

    def _take_finished(self, waiting: deque[proto.Receipt]) -> list[Result]:
        page = list(islice(waiting, MAX_BATCH))
        states = self._states([receipt.id for receipt in page if not receipt.error])
        results = []
        for receipt in page:
            state = states.get(receipt.id, proto.TrackState())
            if not receipt.error and (
                state.revision < receipt.revision or state.state in (STATE_QUEUED, STATE_ERASING)
            ):
                break
            results.append(_result(waiting.popleft(), state))
        return results

    def _states(self, ids: Sequence[str]) -> dict[str, proto.TrackState]:
        return {
            one.id: one for one in self._call(self._stub.GetStates, proto.GetStatesRequest(ids=ids)).states
        }

    def _known(self, ids: Sequence[str]) -> dict[str, proto.TrackState]:
        """Changes are taken while the database is away. Their files are then all uploaded."""
        request = proto.GetStatesRequest(ids=ids)
        with suppress(ServerError), calling(self._connection.address):
            return {
                one.id: one
                for one in self._stub.GetStates(request, self._timeout, self._connection.metadata).states
            }
        return {}

    def _submit(self, tracks: list[Track], options: AddOptions) -> list[proto.Receipt]:
        request = proto.SubmitTracksRequest(
            tracks=map(track_to_proto, tracks), patch=options.patch, restore=options.restore
        )
        return self._repeat(
            lambda: [
                receipt
                for response in self._stub.SubmitTracks(
                    iter([request]), self._timeout, self._connection.metadata
                )
                for receipt in response.receipts
            ]
        )

    def _prepared(
        self, states: Mapping[str, proto.TrackState], options: AddOptions, item: Track | AddResult
    ) -> Track | AddResult:
        """The track with the URI of its audio. A file is sent only if the track does not have its bytes."""
        if isinstance(item, AddResult) or not (path := _local(item)) or not options.upload:
            return (
                item.plain() if isinstance(item, AudioUnread) else item
            )  # the server may well have the file
        state = states.get(item.id, proto.TrackState())
        if state.state in (STATE_ERASING, STATE_ERASED) and not options.restore:
            return AddResult(item.id, "skipped", ERASED)
        if isinstance(item, AudioUnread):
            text, warning = item.settle(self._has_audio(item.id))
            if warning:
                _log.warning("%s: %s", item.id, warning)
            return text

        def call(chunks: Iterator[AudioChunk], seconds: float) -> str:
            requests = (proto.UploadAudioRequest(audio=chunk) for chunk in chunks)
            return self._stub.UploadAudio(requests, self._timeout + seconds, self._connection.metadata).uri

        try:
            file = local_path(path)
            # While another change is queued, it may be about to replace that upload.
            if state.upload and state.state != STATE_QUEUED and f"/{content_hash(file)}" in state.upload:
                return replace(item, path=state.upload)
            return replace(item, path=self._repeat(lambda: send_file(file, call)))
        except InputError as error:
            return unusable(item, error)

    def _has_audio(self, id: str) -> bool:
        ask = VerificationServiceStub(self._connection.channel).GetTrack
        try:
            stored = from_proto(TrackInfo, self._call(ask, GetTrackRequest(id=id)))
        except TrackNotFoundError:
            return False
        return stored.state == "queued" or bool(stored.track.path)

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
            texts = (*values_of(item).values(), *item.fields, *item.fields.values())
            characters += sum(len(text) for text in texts if isinstance(text, str))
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


def unfinished(receipt: proto.Receipt) -> Result:
    if not receipt.error:
        return receipt.id, "queued", None
    return receipt.id, "skipped" if receipt.error == ERASED else "failed", receipt.error


def _result(receipt: proto.Receipt, state: proto.TrackState) -> Result:
    if receipt.error or state.state == STATE_FAILED or (state.state == STATE_ERASED and state.message):
        return unfinished(proto.Receipt(id=receipt.id, error=receipt.error or state.message))
    if state.revision > receipt.revision or not state.HasField("effect"):
        return receipt.id, "updated", "a later change to this track has replaced this one"
    return receipt.id, enum_from_proto(proto.Effect, state.effect), state.message or None
