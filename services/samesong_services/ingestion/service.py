"""The ingestion service's gRPC face."""

from collections.abc import Iterable, Iterator
from functools import partial

from samesong._util.storage import StorageError, read_range
from samesong.catalog.changes import Put, Remove
from samesong.catalog.store import Store
from samesong.catalog.submissions import Status, Submissions
from samesong.catalog.uploads import sweep
from samesong.errors import InputError
from samesong.matching.protocol import check_range
from samesong.remote.convert import check_batch, enum_to_proto, is_id, track_from_proto
from samesong.remote.v1 import ingestion_pb2 as proto
from samesong.remote.v1 import ingestion_pb2_grpc as rpc
from samesong.remote.v1.types_pb2 import AudioChunk, State, Track
from samesong_services.ingestion.eraser import Eraser
from samesong_services.ingestion.intake import Intake
from samesong_services.runtime.access import scope_of
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.broker import Broker, Publisher
from samesong_services.runtime.calls import Context
from samesong_services.runtime.process import Api, Process
from samesong_services.runtime.retries import TRANSIENT_ERRORS, Impatient, retrying
from samesong_services.runtime.settings import Settings
from samesong_services.runtime.uploads import received

_TIDY_SECONDS = 1
_CATALOG_SECONDS = 2  # after which changes are taken without it


class Ingestion(rpc.IngestionServiceServicer):
    def __init__(self, publisher: Publisher, store: Store, audio: AudioFiles, settings: Settings) -> None:
        self._store, self._audio, self._impatiently = store, audio, Impatient("the catalog", _CATALOG_SECONDS)
        self._intake = Intake(publisher, Submissions(store), audio, self._impatiently)
        self._max_bytes, self._scope = settings.max_upload_bytes, partial(scope_of, settings.tokens)

    def SubmitTrack(self, request: proto.SubmitTrackRequest, context: Context) -> proto.SubmitTrackResponse:
        [receipt] = self._put([request.track], request, context)
        if receipt.error:
            raise InputError(receipt.error)
        return proto.SubmitTrackResponse(receipt=receipt)

    def SubmitTracks(
        self, requests: Iterator[proto.SubmitTracksRequest], context: Context
    ) -> Iterator[proto.SubmitTracksResponse]:
        for request in requests:
            yield proto.SubmitTracksResponse(
                receipts=self._put(check_batch(request.tracks), request, context)
            )

    def RemoveTracks(
        self, request: proto.RemoveTracksRequest, context: Context
    ) -> proto.RemoveTracksResponse:
        within = self._scope(context)
        removals = [Remove(id, erase=request.erase, within=within) for id in check_batch(request.ids)]
        return proto.RemoveTracksResponse(receipts=self._intake.submit(removals))

    def UploadAudio(
        self, requests: Iterator[proto.UploadAudioRequest], context: Context
    ) -> proto.UploadAudioResponse:
        self._audio.store()  # refuses at once where there is none
        with received((request.audio for request in requests), self._max_bytes) as file:
            return proto.UploadAudioResponse(uri=self._audio.keep(file))

    def GetStates(self, request: proto.GetStatesRequest, context: Context) -> proto.GetStatesResponse:
        ids = list(filter(is_id, check_batch(request.ids)))
        submissions = Submissions(self._store.within(self._scope(context)))
        statuses = self._impatiently(lambda: submissions.statuses(ids)).values()
        if any(one.state == "removed" for one in statuses):
            sweep(self._store, self._audio.delete)  # so that whoever hears of a removal finds its audio gone
        return proto.GetStatesResponse(states=map(self._state, statuses))

    def ReadAudio(self, request: proto.ReadAudioRequest, context: Context) -> proto.ReadAudioResponse:
        check_range(request.start, request.length)
        path, content = self._store.within(self._scope(context)).audio_of(request.id)
        data, size = read_range(self._audio.check(path), content, request.start, request.length)
        return proto.ReadAudioResponse(audio=AudioChunk(data=data, size=size))

    def _put(
        self,
        tracks: Iterable[Track],
        how: proto.SubmitTrackRequest | proto.SubmitTracksRequest,
        context: Context,
    ) -> list[proto.Receipt]:
        put = partial(Put, patch=how.patch, restore=how.restore, within=self._scope(context))
        return self._intake.submit([put(track_from_proto(track)) for track in tracks])

    def _state(self, status: Status) -> proto.TrackState:
        path = status.row and status.row["path"]
        return proto.TrackState(
            id=status.id,
            revision=status.revision,
            state=enum_to_proto(State, status.state),
            effect=enum_to_proto(proto.Effect, status.effect) if status.effect else None,
            message=status.message,
            checked=status.checked,
            upload=path if path and self._audio.is_upload(path) else None,
        )


def start(process: Process) -> None:
    settings = process.settings
    audio, broker, store = AudioFiles(settings), Broker(settings), process.open_store()
    process.wait_for(publisher := process.open_publisher())
    admin = process.connect("broker", broker.admin)
    servicer = Ingestion(publisher, store, audio, settings)
    eraser, delete_uploads = Eraser(store, broker, publisher), partial(sweep, store, audio.delete)

    def tidy() -> None:
        retry = retrying("erasure", (*TRANSIENT_ERRORS, StorageError), process.stopping)
        while not process.stopping.wait(_TIDY_SECONDS):
            retry(delete_uploads)
            retry(eraser.advance, delete_uploads)

    process.spawn(tidy, join=False)
    process.serve(
        lambda: bool(admin.describe_cluster()),
        Api("samesong.v1.IngestionService", rpc.add_IngestionServiceServicer_to_server, servicer),
    )
