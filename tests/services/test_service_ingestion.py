"""From a submission to the catalog or the dead-letter topic, with one feature worker."""

import json
import shutil
import time
from contextlib import closing
from pathlib import Path
from random import Random

import grpc
import numpy as np
import psycopg
import pytest
from cluster import Cluster
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource
from servers import wait_until

from samesong import CatalogError, InputError, Layout, Track, TrackNotFoundError
from samesong.catalog.changes import new_revision
from samesong.catalog.database import writing
from samesong.catalog.store import Store
from samesong.features.segments import DIMENSIONS
from samesong.index.messages import SearchRequest
from samesong.remote import ServerError
from samesong.remote.v1 import candidate_pb2
from samesong.remote.v1 import ingestion_pb2 as proto
from samesong.remote.v1.candidate_pb2_grpc import CandidateServiceStub
from samesong.remote.v1.events_pb2 import DeadLetter, TrackChange
from samesong.remote.v1.ingestion_pb2_grpc import IngestionServiceStub
from samesong.research.synthesis import perform, write_wav
from samesong_services.runtime.process import open_catalog
from samesong_services.runtime.settings import Settings
from samesong_services.runtime.shard_messages import request_from_proto, request_to_proto

POLL_SECONDS = 4
MAX_BYTES = 3_000_000


@pytest.fixture(scope="module")
def cluster(servers, music):
    servers.s3.bucket("music").put("allowed/first", b"makes the bucket")
    settings = {
        "audio_roots": f"{music},s3://music/allowed",
        "audio_store": "s3://music/uploads",
        "max_upload_bytes": MAX_BYTES,
        "kafka_poll_seconds": POLL_SECONDS,
        "kafka_timeout_seconds": 6,
        "matching": False,
        "jobs": 1,
    }
    with Cluster(servers, **settings) as cluster:
        yield cluster.start()


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


@pytest.fixture
def stub(cluster):
    with closing(cluster.ingestion.connect()) as connection:
        yield IngestionServiceStub(connection.channel)


def put(id: str, revision: int | None = None, **fields) -> tuple[bytes, bytes]:
    change = TrackChange(revision=new_revision() if revision is None else revision, put={"id": id, **fields})
    return id.encode(), change.SerializeToString()


def letters(cluster) -> list[DeadLetter]:
    cluster.drain(matching=False)
    return cluster.messages("dead-letters", DeadLetter)


def clip(path, song: int) -> str:
    return str(write_wav(path, perform(song, form="AB")))


def test_a_receipt_means_that_kafka_has_the_change_under_the_tracks_id(cluster, stub):
    receipt = stub.SubmitTrack(proto.SubmitTrackRequest(track={"id": "één", "title": " One "})).receipt
    [record] = [record for record in cluster.records("tracks") if record.key == "één".encode()]
    assert TrackChange.FromString(record.value) == TrackChange(
        revision=receipt.revision, put={"id": "één", "title": "One"}
    )
    with pytest.raises(grpc.RpcError, match="no audio, title or lyrics") as failure:
        stub.SubmitTrack(proto.SubmitTrackRequest(track={"id": "bare"}))
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_bad_track_does_not_end_the_stream_and_updates_keep_their_order(cluster, client, stub):
    takes = [{"id": "take", "title": f"Take {n}"} for n in range(200)]
    bad = [{"id": " ", "title": "x"}, {"id": "long", "title": "x" * 1001}, {"id": "nul", "title": "\0"}]
    requests = [proto.SubmitTracksRequest(tracks=tracks) for tracks in (takes[:100] + bad, takes[100:])]
    receipts = [receipt for response in stub.SubmitTracks(iter(requests)) for receipt in response.receipts]
    assert [receipt.id for receipt in receipts if receipt.error] == [" ", "long", "nul"]
    cluster.drain(matching=False)
    assert client.info("take").track.title == "Take 199"


def test_uploads_go_to_s3_and_known_audio_is_not_extracted_again(cluster, client, tmp_path):
    file = clip(tmp_path / "upload.wav", 10)
    (tmp_path / "huge.wav").write_bytes(bytes(MAX_BYTES + 1))
    (tmp_path / "noise.wav").write_bytes(b"not audio")
    tracks = [Track(name, str(tmp_path / f"{name}.wav")) for name in ("huge", "upload", "noise", "missing")]
    huge, upload, noise, missing = client.add(tracks)
    assert [result.outcome for result in (huge, upload, noise, missing)] == [
        "failed",
        "added",
        "failed",
        "failed",
    ]
    assert "limit of 3,000,000 bytes" in huge.message and "No such file" in missing.message
    assert client.info("upload").track.path.startswith("s3://music/uploads/")
    extractions = cluster.workers[0].metric("samesong_extractions_total")
    assert [result.outcome for result in client.add(Track("upload", file), Track("copy", file))] == [
        "unchanged",
        "added",
    ]
    assert cluster.workers[0].metric("samesong_extractions_total") == extractions > 0


def test_a_missing_file_is_named_with_its_row(client, tmp_path):
    (tmp_path / "m.csv").write_text("id,path\nlost,lost.wav\n")
    [result] = client.add(tmp_path / "m.csv")
    assert "No such file" in result.message and result.message.endswith("m.csv, line 2)")


def test_lyrics_in_another_encoding(client, tmp_path):
    file = clip(tmp_path / "sung.wav", 21)
    words = "café au lait in the morning, down by the copper river where the lanterns burn all night"
    (tmp_path / "sung.txt").write_bytes(words.encode("cp1252"))
    client.add(file, layout=Layout("cp1252"))
    assert [result.outcome for result in client.add(file)] == ["unchanged", "failed"]
    assert client.info(file).track.lyrics == words
    [match] = client.query(file, use="lyrics", encoding="cp1252", top=1, min_score=0).matches
    assert (match.id, match.evidence.lyrics) == (file, pytest.approx(1))


def refusal(call, request) -> tuple[str, str]:
    with pytest.raises(grpc.RpcError) as failure:
        call(request)
    return failure.value.code().name, failure.value.details()


def test_batches_and_messages_have_limits(stub):
    ids = [f"batch-{number}" for number in range(1001)]
    assert not stub.GetStates(proto.GetStatesRequest(ids=ids[1:])).states
    for call, request in (
        (stub.GetStates, proto.GetStatesRequest(ids=ids)),
        (stub.RemoveTracks, proto.RemoveTracksRequest(ids=ids)),
        (lambda one: list(stub.SubmitTracks(iter([one]))), proto.SubmitTracksRequest(tracks=[{}] * 1001)),
    ):
        assert refusal(call, request) == ("INVALID_ARGUMENT", "a request holds at most 1,000 tracks")
    largest = proto.GetStatesRequest(ids=["x" * ((4 << 20) - 5)])
    assert (largest.ByteSize(), len(stub.GetStates(largest).states)) == (4 << 20, 0)
    assert refusal(stub.GetStates, proto.GetStatesRequest(ids=["x" * (4 << 20)]))[0] == "RESOURCE_EXHAUSTED"


def test_the_largest_valid_track_fits_a_record(client):
    wide = "\U0001f3b5"
    track = Track(wide * 500, None, wide * 1000, wide * 1000, wide * 1000, wide * 100_000, wide * 64, 9999)
    assert client.add(track)[0].outcome == "added"
    assert client.info(track.id).track == track


def test_a_long_status_is_cut(client):
    with pytest.raises(TrackNotFoundError) as failure:
        client.info("é" * 1000)
    assert len(str(failure.value)) == 600


def test_a_large_s3_object_is_not_read(servers, client):
    servers.s3.bucket("music").put("allowed/vast.wav", bytes(MAX_BYTES + 1))
    [result] = client.add(Track("vast object", "s3://music/allowed/vast.wav"))
    assert "larger than 3,000,000 bytes" in result.message


def test_a_shard_refuses_a_vast_request(cluster):
    with closing(cluster.shards[0][0].connect()) as connection:
        request = candidate_pb2.SearchRequest(vectors={"data": bytes(32 << 20)})
        assert refusal(CandidateServiceStub(connection.channel).Search, request)[0] == "RESOURCE_EXHAUSTED"
    vectors = np.zeros((1000, DIMENSIONS), np.float32)
    assert request_from_proto(request_to_proto(SearchRequest(vectors, 10_000, {}))).k == 10_000
    with pytest.raises(InputError, match="10,000,000 segments"):
        request_from_proto(request_to_proto(SearchRequest(vectors, 10_001, {})))


def test_an_upload_that_is_cut_short_is_refused(stub):
    with pytest.raises(grpc.RpcError, match="holds 3 bytes"):
        stub.UploadAudio(iter([proto.UploadAudioRequest(audio={"data": b"abc", "size": 10})]))


def test_audio_is_read_by_path_file_uri_and_s3_uri(servers, client, music):
    file = music / "a b%20#é.wav"
    clip(file, 11)
    servers.s3.bucket("music").put(f"allowed/{file.name}", file)
    paths = [str(file), file.as_uri(), f"s3://music/allowed/{file.name}", "s3://music/allowed/absent.wav"]
    results = client.add((Track(f"uri-{n}", path) for n, path in enumerate(paths)), upload=False)
    assert [result.outcome for result in results] == ["added", "added", "added", "failed"]
    assert "no such object" in results[3].message


def test_audio_outside_the_roots_is_refused_at_the_door_and_on_the_topic(cluster, stub, music, tmp_path):
    outside = clip(tmp_path / "outside.wav", 12)
    (music / "link.wav").symlink_to(outside)
    sibling = music.with_name(music.name + "-private")
    sibling.mkdir()
    paths = [
        outside,
        str(music / "link.wav"),
        f"{music}/../{tmp_path.name}/outside.wav",
        f"{music.as_uri()}/%2e%2e/{tmp_path.name}/outside.wav",
        shutil.copy(outside, sibling),
        "outside.wav",
        "s3://music/allowed-not/a.wav",
        "s3://music/allowed/../private/a.wav",
        "s3://other/allowed/a.wav",
        f"{cluster.servers.s3.endpoint}/music/allowed/first",
    ]
    tracks = [{"id": f"outside-{n}", "path": path} for n, path in enumerate(paths)]
    [response] = stub.SubmitTracks(iter([proto.SubmitTracksRequest(tracks=tracks)]))
    refusals = {receipt.id: receipt.error for receipt in response.receipts}
    assert all(refusals.values())
    cluster.produce([put(**track) for track in tracks])
    assert {one.id: one.reason for one in letters(cluster) if one.id in refusals} == refusals


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_other_producers_may_write_the_topic(cluster, client, codec):
    cluster.produce([put(f"direct-{codec}", title="Direct " * 50)], compression_type=codec)
    cluster.drain(matching=False)
    assert client.info(f"direct-{codec}").state == "indexed"


def test_an_aborted_transaction_is_skipped(cluster, client):
    with closing(
        KafkaProducer(bootstrap_servers=cluster.servers.kafka.address, transactional_id="test")
    ) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        key, value = put("aborted", title="Aborted")
        producer.send(f"{cluster.name}.tracks", value, key).get(30)
        producer.abort_transaction()
    assert client.add(Track("aborted", title="Kept"))[0].outcome == "added"


def test_a_change_from_a_clock_that_is_ahead_does_not_block_the_next(cluster, client):
    cluster.produce([put("early", new_revision() + 600 * 10**6, title="Early")])
    cluster.drain(matching=False)
    assert client.remove("early") == ["early"]
    client.add(Track("punctual", title="Punctual"))
    assert client.info("punctual").revision <= new_revision()


def test_records_that_are_no_change_become_dead_letters(cluster, client):
    records = {
        "not a samesong.v1.TrackChange": (b"json", b'{"id": "json"}'),
        "neither `put` nor `remove`": (b"null", None),
        "revision 0": put("unstamped", 0, title="x"),
        "is not a past time": put("nanoseconds", time.time_ns(), title="x"),
        "the id is blank": put("", title="x"),
        "not smaller than": put("vast", lyrics="la" * 2_000_000),
    }
    cluster.produce(
        [*records.values(), put("after", title="After")], compression_type="gzip", max_request_size=8 << 20
    )
    found = {letter.key: letter for letter in letters(cluster)}
    for cause, (key, _) in records.items():
        assert cause in found[key].reason
    assert found[b"json"].value == b'{"id": "json"}'
    assert client.info("after").state == "indexed"
    with pytest.raises(TrackNotFoundError):
        client.info("nanoseconds")
    with pytest.raises(InputError, match="NUL"):
        client.info("\0")


def test_a_failed_update_keeps_the_old_version_until_it_is_replayed(cluster, client, music):
    client.add(Track("mended", title="Before"))
    [result] = client.add(Track("mended", str(music / "later.wav"), "Later"), upload=False)
    info = client.info("mended")
    assert (result.outcome, info.state, info.track.title) == ("failed", "failed", "Before")
    assert "No such file" in info.message
    client.add(Track("dropped", str(music / "later.wav")), upload=False)
    client.remove("dropped")

    def replay(*options) -> dict[str, str]:
        done = cluster.run("samesong-service", "replay", *options)
        assert done.returncode == 0, done.stderr
        cluster.drain(matching=False)
        return {row["id"]: row["outcome"] for row in map(json.loads, done.stdout.splitlines())}

    clip(music / "later.wav", 13)
    assert replay("--dry-run")["mended"] == "waiting" and client.info("mended").state == "failed"
    assert replay()["mended"] == "replayed"
    assert (client.info("mended").state, client.info("mended").track.title) == ("indexed", "Later")
    assert client.info("dropped").state == "removed"
    assert "mended" not in replay("--dry-run")

    # As when its offsets have expired: only what still fails is sent, and once.
    client.add(Track("unmended", str(music / "never.wav")), upload=False)
    replay()
    with closing(KafkaAdminClient(bootstrap_servers=cluster.servers.kafka.address)) as admin:
        admin.delete_groups([f"{cluster.name}.replay"])
    assert not {"mended", "dropped"} & replay().keys()
    assert [one.id for one in cluster.messages("dead-letters", DeadLetter)].count("unmended") == 3


def test_a_record_over_the_topics_limit_fails_alone(cluster, client):
    def limit(size):
        with closing(KafkaAdminClient(bootstrap_servers=cluster.servers.kafka.address)) as admin:
            admin.alter_configs(
                [ConfigResource("topic", f"{cluster.name}.tracks", {"max.message.bytes": str(size)})]
            )

    def is_refused():
        try:
            with cluster.client(timeout=3) as impatient:
                impatient.add(Track("wordy", lyrics=f"word {time.time()} " * 500))
        except ServerError:
            return True

    limit(2000)
    try:
        wait_until(lambda: is_refused() and "TooLarge" in cluster.ingestion.log.read_text(), "the limit")
        assert [one.outcome for one in client.add(Track("terse", title="Terse"))] == ["added"]
    finally:
        limit(1 << 20)
        wait_until(lambda: not is_refused(), "the usual limit")


@pytest.mark.parametrize("space", ["\u3000", "\xa0", "\u200c"])
def test_an_s3_key_may_hold_any_space(servers, client, music, space):
    servers.s3.bucket("music").put(f"allowed/a{space}b.wav", clip(music / "spaced.wav", 77))
    [result] = client.add(Track(f"key {ord(space)}", f"s3://music/allowed/a{space}b.wav"))
    assert result.outcome == "added" and client.info(result.id).duration


def test_a_database_that_is_not_unicode_is_refused(servers, cluster):
    with psycopg.connect(servers.postgres.url("postgres"), autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    done = cluster.run("samesong-service", "feature", catalog=servers.postgres.url("latin"))
    assert done.returncode == 1 and "encoding is LATIN1" in done.stderr


def test_delivering_the_whole_topic_again_changes_nothing(cluster, client, music):
    file = clip(music / "gone.wav", 14)
    client.add(Track("removed", file), Track("kept", file), Track("failed", file + "x"), upload=False)
    client.remove("removed")
    (music / "gone.wav").unlink()
    with closing(Store(cluster.catalog)) as store:
        before = store.counters(), sorted(letter.id for letter in letters(cluster) if letter.id)
        cluster.produce(
            [(one.key, one.value) for one in cluster.records("tracks")[::-1] if one.key != b"vast"]
        )
        named = sorted(letter.id for letter in letters(cluster) if letter.id)
        assert (store.counters(), named) == before
    assert [client.info(id).state for id in ("removed", "kept", "failed")] == ["removed", "indexed", "failed"]
    assert client.add(Track("removed", title="Back"))[0].outcome == "added"


def test_a_slow_track_stays_queued_and_neither_holds_up_others_nor_evicts_the_worker(cluster, client, music):
    [worker] = cluster.workers
    [extractor] = worker.extractors()
    logged = len(worker.events())
    extractor.suspend()
    try:
        assert (
            client.add(Track("slow", clip(music / "slow.wav", 15)), upload=False, wait=False)[0].outcome
            == "queued"
        )
        client.add((Track(f"behind-{n}", title="Behind") for n in range(1500)), wait=False)
        client.add(Track("slow", artist="Later"), patch=True, wait=False)
        time.sleep(POLL_SECONDS * 2)
        wait_until(lambda: sum(id.startswith("behind-") for id in client.ids()) == 1500, "the other tracks")
        assert client.info("slow").state == "queued"
        assert worker.healthy() and worker.metric("samesong_consumer_lag") > 0
        assert cluster.lag("tracks", "feature") > 0
    finally:
        extractor.resume()
    cluster.drain(matching=False)
    assert client.info("slow").state == client.info("behind-1499").state == "indexed"
    assert client.info("slow").track.artist == "Later"
    assert "joined the group" not in [event["event"] for event in worker.events()[logged:]]


def test_a_killed_extractor_is_replaced(cluster, client, music):
    cluster.workers[0].extractors()[0].kill()
    assert client.add(Track("survivor", clip(music / "survivor.wav", 16)), upload=False)[0].outcome == "added"


def test_an_s3_outage_is_waited_out(cluster, servers, client, music):
    clip(music / "patient.wav", 17)
    servers.s3.bucket("music").put("allowed/patient.wav", music / "patient.wav")
    servers.s3.kill()
    try:
        client.add(Track("patient", "s3://music/allowed/patient.wav"), wait=False)
        wait_until(lambda: not cluster.workers[0].healthy(), "unreadiness")
        assert client.add(Track("soundless", title="Soundless"))[0].outcome == "added"
        assert client.info("patient").state == "queued"
    finally:
        servers.s3.start().wait()
    cluster.drain(matching=False)
    assert client.info("patient").state == "indexed"


def test_a_wrong_s3_key_pauses_the_worker_and_blames_no_track(cluster, servers, client, music):
    [worker], before = cluster.workers, len(letters(cluster))
    servers.s3.bucket("music").put("allowed/locked.wav", Path(clip(music / "locked.wav", 31)))
    worker.stop()
    worker.environment["AWS_SECRET_ACCESS_KEY"] = "mistyped"
    try:
        cluster.start(worker)
        client.add((Track(f"locked-{n}", "s3://music/allowed/locked.wav") for n in range(5)), wait=False)
        wait_until(lambda: "SignatureDoesNotMatch" in worker.tail(), "the cause in the log")
        wait_until(lambda: not worker.healthy(), "unreadiness")
    finally:
        worker.stop()
        worker.environment["AWS_SECRET_ACCESS_KEY"] = servers.s3.secret
        cluster.start(worker)
    assert len(letters(cluster)) == before
    assert {client.info(f"locked-{n}").state for n in range(5)} == {"indexed"}


def test_a_row_that_the_database_refuses_fails_alone(cluster, client):
    with psycopg.connect(cluster.catalog, autocommit=True) as connection:
        connection.execute("ALTER TABLE tracks ADD CHECK (title <> 'Forbidden')")
    results = client.add(
        Track(f"ruled-{at}", title=title) for at, title in enumerate(("One", "Forbidden", "Two"))
    )
    assert [one.outcome for one in results] == ["added", "failed", "added"]
    assert "the database refuses it" in results[1].message


def test_changes_are_taken_while_the_database_is_frozen(cluster, servers, music):
    with cluster.client(timeout=10) as client:
        client.add(Track("thawed", title="Thawed"))
        with servers.postgres.frozen():
            [result] = client.add(Track("frozen", clip(music / "frozen.wav", 32)), wait=False)
            assert (result.outcome, client.remove("thawed", wait=False)) == ("queued", ["thawed"])
            for service in (cluster.verification, *cluster.workers, *cluster.shards[0]):
                wait_until(lambda one=service: not one.healthy(), f"{service.log.stem} to turn unready")
        for service in cluster.services:
            service.wait()
        cluster.drain(matching=False)
        assert (client.info("frozen").state, client.info("thawed").state) == ("indexed", "removed")


def test_a_service_that_freezes_within_a_transaction_is_cut_off(cluster, client):
    settings = Settings(catalog=cluster.catalog, transaction_seconds=1)
    with closing(open_catalog(settings)) as store, pytest.raises(CatalogError), writing(store.engine) as held:
        held.exec_driver_sql("SELECT * FROM counters FOR UPDATE")
        assert client.add(Track("unblocked", title="Unblocked"))[0].outcome == "added"


def test_two_long_ids_can_be_reviewed(client):
    a, b = (Random(seed).randbytes(1000).hex() for seed in (1, 2))
    client.add(Track(a, title="Long"), Track(b, title="Longer"))
    client.review(a, b, "cover")
    assert [(match.id, match.verdict) for match in client.links(a)] == [(b, "cover")]


def test_descriptors_are_renewed_from_s3_through_kafka(cluster, servers, client, music):
    servers.s3.bucket("music").put("allowed/renewed.wav", Path(file := clip(music / "renewed.wav", 33)))
    client.add(Track("renewed", "s3://music/allowed/renewed.wav", "Renewed"))
    before, its = client.info("renewed"), "content = (SELECT content FROM tracks WHERE id = 'renewed')"
    with psycopg.connect(cluster.catalog, autocommit=True) as connection:
        connection.execute(f"UPDATE descriptors SET version = 0 WHERE name = 'identity' AND {its}")
        assert cluster.run("samesong-service", "reindex").stdout == "1\n"
        cluster.drain(matching=False)
        assert cluster.run("samesong-service", "reindex").stdout == "0\n"
    assert client.info("renewed") == before
    assert [(one.id, one.verdict) for one in client.query(file, top=1).matches] == [("renewed", "duplicate")]


def test_nothing_is_acknowledged_while_the_broker_is_down_and_queries_go_on(cluster, servers, client, stub):
    client.add(Track("steady", title="Steady On"))
    servers.kafka.kill()
    try:
        with pytest.raises(grpc.RpcError, match="Kafka did not acknowledge") as failure:
            stub.SubmitTrack(proto.SubmitTrackRequest(track={"id": "unheard", "title": "Unheard"}))
        assert failure.value.code() == grpc.StatusCode.UNAVAILABLE
        wait_until(
            lambda: not cluster.ingestion.healthy() and not cluster.workers[0].healthy(), "unreadiness"
        )
        assert cluster.ingestion.healthy("liveness")
        assert client.query(title="Steady On").matches[0].id == "steady"
    finally:
        servers.kafka.start().wait()
    assert client.add(Track("heard", title="Heard"))[0].outcome == "added"
    cluster.ingestion.wait()


def test_sigterm_ends_every_service_cleanly(cluster):
    extractors = cluster.workers[0].extractors() + cluster.verification.extractors()
    assert [service.stop() for service in cluster.services] == [0] * 4
    assert [service.events()[-1]["event"] for service in cluster.services] == ["stopped"] * 4
    assert extractors and not any(process.is_running() for process in extractors)
