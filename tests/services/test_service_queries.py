"""Queries through the front door, with two feature workers and two shards."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
import pytest
from cluster import Cluster
from servers import PROGRAMS, wait_until

from samesong import Catalog, Track
from samesong.remote import Client, ServerError
from samesong.remote.v1 import candidate_pb2, candidate_pb2_grpc, events_pb2
from samesong.research.synthesis import perform, write_wav

WORDS = "the river runs under the old stone bridge and carries my letters down to the sea"
TEXTS = [
    Track("letters", title="Letters to the Sea", lyrics=WORDS),
    Track("letters-live", title="Letters to the Sea (Live)", lyrics=WORDS + " tonight"),
    Track("sea", title="By the Sea"),
    Track("Robert'); DROP TABLE tracks;--\n%s ☃", title="100% 'Paper' Moon"),
]


@pytest.fixture(scope="module")
def cluster(servers, music, tracks):
    settings = {"audio_roots": music, "jobs": 1, "queue": 5, "shard_timeout_seconds": 3}
    with Cluster(servers, workers=2, shards=2, **settings) as cluster, cluster.start().client() as client:
        assert {result.outcome for result in client.add(tracks, TEXTS, upload=False)} == {"added"}
        cluster.drain()
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


@pytest.fixture(scope="module")
def embedded(tracks, tmp_path_factory):
    with Catalog(tmp_path_factory.mktemp("embedded")) as catalog:
        catalog.add(tracks, TEXTS, jobs=1)
        yield catalog


@contextmanager
def frozen(service):
    service.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        service.process.send_signal(signal.SIGCONT)


def verdicts(matches) -> dict[str, str]:
    return {match.id: match.verdict for match in matches if match.verdict != "possible"}


def covers(matches) -> list[str]:
    return [match.id for match in matches if match.verdict == "cover"]


def test_every_query_by_id_gives_what_the_embedded_catalog_gives(client, embedded):
    assert sorted(client.ids()) == sorted(embedded.ids())
    for id in embedded.ids():
        assert client.query(id=id, min_score=0, top=20) == embedded.query(id=id, min_score=0, top=20)
    assert covers(client.query(id="original-3").matches) == ["cover-3"]


def test_a_file_over_4_mb_is_streamed(client, embedded, tmp_path):
    file = write_wav(tmp_path / "big.wav", perform(2, band=2, semitones=3, rate=48000), 48000)
    assert file.stat().st_size > 4 << 20
    result = client.query(file)
    assert sorted(covers(result.matches)) == ["cover-2", "original-2"]
    assert result == embedded.query(file)


def test_grpcurl_runs_a_query_by_reflection(cluster):
    command = [PROGRAMS / "grpcurl", "-plaintext", "-d", '{"id": "original-0"}', cluster.verification.address]
    output = subprocess.check_output([*command, "samesong.v1.VerificationService/FindCovers"])
    best = json.loads(output)["result"]["matches"][0]
    assert (best["id"], best["verdict"]) == ("cover-0", "VERDICT_COVER")


def test_links_are_stored_on_both_sides_and_published(cluster, client):
    cluster.drain()
    [forward], [backward] = (
        [link for link in client.links(id) if link.verdict == "cover"] for id in ("original-5", "cover-5")
    )
    assert (forward.id, forward.semitones, backward.id, backward.semitones) == (
        "cover-5",
        3,
        "original-5",
        -3,
    )
    assert forward.score == backward.score
    assert forward.tempo_ratio == pytest.approx(1.1, abs=0.04)
    published = {
        frozenset((one.id, match.id))
        for one in cluster.messages("matches", events_pb2.TrackMatched)
        for match in one.matches
    }
    assert published >= {frozenset((f"original-{work}", f"cover-{work}")) for work in range(6)}


def test_covers_that_arrive_together_find_each_other_and_links_follow_changes(cluster, client, music):
    files = [write_wav(music / f"twin-{band}.wav", perform(40, band=band, semitones=band)) for band in (0, 1)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda file: client.add(Track(file.stem, str(file)), upload=False), files))
    cluster.drain()
    assert covers(client.links("twin-0")) == ["twin-1"]

    client.add(Track("twin-1", str(files[1]), "Now Titled"), upload=False)
    cluster.drain()
    assert [link.title for link in client.links("twin-0") if link.id == "twin-1"] == ["Now Titled"]

    client.add(Track("twin-1", str(write_wav(music / "other.wav", perform(41)))), upload=False)
    assert covers(client.links("twin-0")) == []
    assert client.remove("twin-0", "twin-1") == ["twin-0", "twin-1"]
    cluster.drain()
    assert any(
        one.id == "twin-0" and one.removed for one in cluster.messages("matches", events_pb2.TrackMatched)
    )


def test_relink_checks_tracks_that_were_written_straight_into_the_catalog(cluster, client, tracks):
    with Catalog(cluster.catalog) as direct:
        direct.add(Track("direct", tracks[0].path), jobs=1)
        assert "direct" in covers(client.query(id="cover-0").matches)
        assert cluster.run("samesong-service", "relink").returncode == 0
        cluster.drain()
        assert verdicts(client.links("direct")) == {"cover-0": "cover", "original-0": "duplicate"}
        direct.remove("direct")


def test_a_shard_that_is_down_never_looks_complete_and_restarts_from_its_snapshot(cluster, client, tracks):
    [shard] = cluster.shards[1]
    client.add(Track(f"doomed-{n}", title="Doomed") for n in range(4))
    assert len(client.query(title="Doomed").matches) == 4
    whole = {match.id for match in client.query(id="cover-0", use="audio", min_score=0, top=50).matches}
    assert shard.stop() == 0

    with pytest.raises(ServerError, match="shard 1 did not answer") as failure:
        client.query(id="cover-0")
    assert failure.value.code == grpc.StatusCode.UNAVAILABLE
    with cluster.client(allow_partial=True) as lenient:
        partial = lenient.query(id="cover-0", use="audio", min_score=0, top=50)
        assert partial.partial and "shard 1" in partial.warnings[0]
        assert set() < {match.id for match in partial.matches} < whole

        client.remove(f"doomed-{n}" for n in range(4))
        client.add(Track("meanwhile", tracks[2].path), upload=False)
        cluster.start(shard)
        cluster.drain()
        assert not lenient.query(id="cover-0").partial
    opened = [event["snapshot_sequence"] for event in shard.events() if event["event"] == "index opened"]
    assert opened[0] == 0 < opened[1]
    assert client.query(title="Doomed").matches == ()
    # The matcher waited for the shard.
    assert verdicts(client.links("meanwhile")) == {"cover-1": "cover", "original-1": "duplicate"}
    client.remove("meanwhile")


def test_a_shard_that_hangs_is_left_out_only_when_allowed(cluster):
    cluster.drain()
    with frozen(cluster.shards[0][0]):
        with cluster.client(allow_partial=True) as lenient:
            assert lenient.query(id="cover-0").partial
        with cluster.client(timeout=0.5) as hasty, pytest.raises(ServerError) as failure:
            hasty.query(id="cover-0")
        assert failure.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
        # The server gives up with its caller, and not when the shard's own time runs out.
        wait_until(
            lambda: (
                cluster.verification.metric(
                    "samesong_calls_total", method="FindCovers", code="DEADLINE_EXCEEDED"
                )
                + cluster.verification.metric("samesong_calls_total", method="FindCovers", code="CANCELLED")
            ),
            "the call to end",
            10,
        )


def test_a_full_queue_refuses_and_health_checks_still_answer(cluster, client):
    def code(_):
        try:
            client.query(id="cover-0")
        except ServerError as error:
            return error.code
        return grpc.StatusCode.OK

    def refused():
        return cluster.verification.metric("samesong_calls_total", code="RESOURCE_EXHAUSTED")

    with ThreadPoolExecutor(16) as pool:
        with frozen(cluster.shards[0][0]):
            codes = pool.map(code, range(16))
            wait_until(lambda: refused() == 10, "the refusals", 10)
            assert cluster.verification.healthy("liveness")
        assert list(codes).count(grpc.StatusCode.RESOURCE_EXHAUSTED) == 10
    assert code(0) == grpc.StatusCode.OK


def test_a_replica_stands_in_and_rebuilds_from_a_damaged_snapshot(cluster, client, tmp_path):
    (tmp_path / "shard-0-of-2.npz").write_bytes(b"PK not a snapshot")
    [first], [second] = cluster.shards
    replica = cluster.service("candidate", shard=0, shards=2, snapshots=tmp_path)
    door = cluster.service(
        "verification", matching=False, candidates=f"{first.address}|{replica.address},{second.address}"
    )
    cluster.start(replica, door)
    expected = client.query(id="cover-3", min_score=0)
    with Client(door.address) as other:
        assert [other.query(id="cover-3", min_score=0) for _ in range(4)] == [expected] * 4
        assert replica.metric("samesong_calls_total", method="Search", code="OK") > 0
        replica.kill()
        assert [other.query(id="cover-3", min_score=0) for _ in range(4)] == [expected] * 4
    assert door.stop() == 0


@pytest.mark.parametrize(
    ("scope", "cause"),
    [({"shard": 1, "shards": 2}, "this is shard 0 of 2"), ({"shards": 2, "catalog": "x"}, "another catalog")],
)
def test_a_shard_refuses_to_pass_for_another(cluster, scope, cause):
    with closing(cluster.shards[0][0].connect()) as connection, pytest.raises(grpc.RpcError, match=cause):
        candidate_pb2_grpc.CandidateServiceStub(connection.channel).Search(
            candidate_pb2.SearchRequest(scope=scope)
        )


def test_metrics_show_latency_and_lag(cluster, client):
    client.query(id="cover-0")
    assert cluster.verification.metric("samesong_call_seconds_sum", method="FindCovers") > 0
    assert sum(worker.metric("samesong_record_seconds_count") for worker in cluster.workers) >= 16
    assert cluster.shards[0][0].metric("samesong_ready") == 1
