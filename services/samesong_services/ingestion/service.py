"""The ingestion service's gRPC face."""

from collections.abc import Iterator, Sized

from samesong.catalog.submissions import Status, Submissions
from samesong.errors import InputError
from samesong.remote.convert import MAX_BATCH, enum_to_proto, is_id, track_from_proto
from samesong.remote.v1 import ingestion_pb2 as proto
from samesong.remote.v1 import ingestion_pb2_grpc as rpc
from samesong.remote.v1.types_pb2 import State
from samesong_services.ingestion.intake import Intake
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.broker import Broker, Publisher
from samesong_services.runtime.calls import Context
from samesong_services.runtime.process import Api, Process
from samesong_services.runtime.uploads import received


class Ingestion(rpc.IngestionServiceServicer):
    def __init__(self, intake: Intake, submissions: Submissions, audio: AudioFiles, max_bytes: int) -> None:
        self._intake, self._submissions, self._audio, self._max_bytes = intake, submissions, audio, max_bytes

    def SubmitTrack(self, request: proto.SubmitTrackRequest, context: Context) -> proto.SubmitTrackResponse:
        [receipt] = self._intake.submit([track_from_proto(request.track)])
        if receipt.error:
            raise InputError(receipt.error)
        return proto.SubmitTrackResponse(receipt=receipt)

    def SubmitTracks(
        self, requests: Iterator[proto.SubmitTracksRequest], context: Context
    ) -> Iterator[proto.SubmitTracksResponse]:
        for request in requests:
            _check_size(request.tracks)
            receipts = self._intake.submit([track_from_proto(track) for track in request.tracks])
            yield proto.SubmitTracksResponse(receipts=receipts)

    def RemoveTracks(
        self, request: proto.RemoveTracksRequest, context: Context
    ) -> proto.RemoveTracksResponse:
        _check_size(request.ids)
        return proto.RemoveTracksResponse(receipts=self._intake.submit(request.ids))

    def UploadAudio(
        self, requests: Iterator[proto.UploadAudioRequest], context: Context
    ) -> proto.UploadAudioResponse:
        self._audio.store()  # refuses at once where there is none
        with received((request.audio for request in requests), self._max_bytes) as file:
            return proto.UploadAudioResponse(uri=self._audio.keep(file))

    def GetStates(self, request: proto.GetStatesRequest, context: Context) -> proto.GetStatesResponse:
        _check_size(request.ids)
        ids = list(filter(is_id, request.ids))
        return proto.GetStatesResponse(states=map(_state, self._submissions.statuses(ids).values()))


def _check_size(batch: Sized) -> None:
    if len(batch) > MAX_BATCH:
        raise InputError(f"a request holds at most {MAX_BATCH:,} tracks")


def _state(status: Status) -> proto.TrackState:
    return proto.TrackState(
        id=status.id,
        revision=status.revision,
        state=enum_to_proto(State, status.state),
        effect=enum_to_proto(proto.Effect, status.effect) if status.effect else None,
        message=status.message,
    )


def start(process: Process) -> None:
    settings = process.settings
    audio, broker = AudioFiles(settings), Broker(settings)
    submissions = Submissions(process.open_store())
    publisher = process.connect("broker", lambda: Publisher(broker))
    admin = process.connect("broker", broker.admin)
    servicer = Ingestion(Intake(publisher, submissions, audio), submissions, audio, settings.max_upload_bytes)
    process.serve(
        lambda: bool(admin.describe_cluster()),
        Api("samesong.v1.IngestionService", rpc.add_IngestionServiceServicer_to_server, servicer),
    )
