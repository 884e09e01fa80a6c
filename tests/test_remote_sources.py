"""What the client sends for a folder and a player's list, to a stand-in for the services."""

from concurrent.futures import ThreadPoolExecutor

import grpc

from samesong import Track, TrackInfo
from samesong.remote import convert
from samesong.remote.v1 import ingestion_pb2, ingestion_pb2_grpc, verification_pb2_grpc


class Services(
    ingestion_pb2_grpc.IngestionServiceServicer, verification_pb2_grpc.VerificationServiceServicer
):
    def __init__(self):
        self.received = []

    def SubmitTracks(self, requests, context):
        for request in requests:
            self.received += map(convert.track_from_proto, request.tracks)
            yield ingestion_pb2.SubmitTracksResponse(receipts=[{"id": one.id} for one in request.tracks])

    def GetStates(self, request, context):
        return ingestion_pb2.GetStatesResponse()

    def GetTrack(self, request, context):
        if request.id != "/Users/ann/stored.mp3":
            context.abort(grpc.StatusCode.NOT_FOUND, "no such track")
        return convert.info_to_proto(TrackInfo(Track(request.id, "s3://uploads/1"), "indexed", 1))


def test_songs_without_files_go_by_their_text_and_skips_are_counted(cli, tmp_path):
    (tmp_path / "music/#recycle").mkdir(parents=True)
    rows = [f"{name}\tMacintosh HD/Users/ann/{name}.mp3" for name in ("new", "stored")]
    (tmp_path / "p.txt").write_text("\n".join(["Name\tLocation", *rows]))
    services, server = Services(), grpc.server(ThreadPoolExecutor(1))
    ingestion_pb2_grpc.add_IngestionServiceServicer_to_server(services, server)
    verification_pb2_grpc.add_VerificationServiceServicer_to_server(services, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        out = cli("add", tmp_path / "p.txt", tmp_path / "music", "--server", address, "--no-wait", status=1)
    finally:
        server.stop(None)
    assert out.splitlines() == ["2 failed, 1 queued", "1 skipped, recycle bin: #recycle"]
    assert services.received == [Track("/Users/ann/new.mp3", title="new")]
    assert "it has only its text" in cli.errors
