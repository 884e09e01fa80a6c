"""Links and their topic through reviews, restores and a change of shards, in one catalog."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import psutil
import psycopg
import pytest
from cluster import Cluster
from servers import wait_until

from samesong import Track
from samesong.remote import ServerError
from samesong.remote.v1.events_pb2 import TrackMatched
from samesong.remote.v1.ingestion_pb2 import GetStatesRequest
from samesong.remote.v1.ingestion_pb2_grpc import IngestionServiceStub
from samesong.remote.v1.verification_pb2 import ListLinksRequest
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceStub


@pytest.fixture(scope="module")
def cluster(servers):
    settings = {"jobs": 1, "kafka_partitions": 3, "kafka_timeout_seconds": 6, "connection_seconds": 2}
    with Cluster(servers, **settings) as cluster:
        yield cluster.start()


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


def assert_the_topic_agrees(cluster, client):
    cluster.drain()
    assert cluster.published() == {id: client.links(id) for id in client.ids()}


def state_of(client):
    tracks = {id: (client.info(id).track, client.links(id)) for id in client.ids()}
    return tracks, sorted(
        (one.at, one.a, one.b, one.decision, one.note, one.undone) for one in client.history()
    )


def test_a_track_says_when_it_is_checked_and_its_links_wait_for_that(cluster, client, tracks):
    client.add(tracks[:4])
    cluster.drain()
    with closing(cluster.verification.connect()) as connection, ThreadPoolExecutor(1) as pool:
        front, ingestion = (
            stub(connection.channel) for stub in (VerificationServiceStub, IngestionServiceStub)
        )

        def checked():
            return client.info("stolen").checked, ingestion.GetStates(
                GetStatesRequest(ids=["stolen"])
            ).states[0].checked

        with cluster.shards[0][0].frozen():
            client.add(Track("stolen", tracks[0].path))
            early, waiting = (
                front.ListLinks(ListLinksRequest(id="stolen")),
                pool.submit(client.links, "stolen"),
            )
            assert (len(early.matches), early.checked, early.pending) == (0, False, True)
            assert checked() == (False, False)
        assert (waiting.result()[0].id, waiting.result()[0].verdict) == ("original-0", "duplicate")
        assert checked() == (True, True)


def test_the_topic_follows_the_links_through_every_kind_of_change(cluster, client, tracks):
    steps = [
        lambda: client.review("original-0", "cover-0", "reject"),
        lambda: client.undo(client.history()[0].number),
        lambda: client.review("original-1", "cover-0", "cover", reviewer="Ann"),  # a pair without a link
        lambda: client.add(replace(tracks[2], title="Renamed")),
        lambda: client.remove("stolen"),
        lambda: client.add(Track("namesake", title="Paper Moon")),
        lambda: client.add(Track(f"filler-{n}", title=f"{n * 7919:x}") for n in range(110)),  # scores fall
    ]
    states = [cluster.published()]
    for step in steps:
        step()
        assert_the_topic_agrees(cluster, client)
        states.append(cluster.published())
        assert states[-1] != states[-2]
    earlier = len(cluster.records("matches"))
    assert cluster.run("samesong-service", "relink").returncode == 0
    assert_the_topic_agrees(cluster, client)
    messages = cluster.messages("matches", TrackMatched)
    assert len(messages) > earlier + 110
    assert len({(one.id, one.revision, one.edition) for one in messages}) == len(messages)


def test_removals_reviews_and_verdicts_are_logged_and_counted(cluster, client):
    front, [worker] = cluster.verification, cluster.workers
    assert [one["id"] for one in worker.events() if one["event"] == "removed"] == ["stolen"]
    reviews = [(one["decision"], one["reviewer"]) for one in front.events() if one["event"] == "reviewed"]
    assert reviews == [("reject", None), ("undo", None), ("cover", "Ann")]
    assert (front.metric("samesong_decisions_total"), worker.metric("samesong_removals_total")) == (3, 1)
    matches = client.query(id="original-1").matches
    assert front.metric("samesong_verdicts_total", source="query") == len(matches) > 0
    wait_until(lambda: front.metric("samesong_catalog_tracks", which="all") == len(client), "the size")


def test_a_client_connects_anew_and_so_can_reach_new_replicas(cluster, client):
    def ports():
        assert len(client)
        connections = psutil.Process().net_connections()
        return {
            one.laddr.port for one in connections if one.raddr and one.raddr.port == cluster.verification.port
        }

    first = ports()
    wait_until(lambda: ports() - first, "another connection", 20)


def test_dedup_finds_a_pair_that_only_the_earlier_track_would(cluster, client, tracks):
    client.add(tracks[4])
    cluster.drain()
    client.add(tracks[5])
    assert [match.id for match in client.links("cover-2")] == ["original-2"]
    with psycopg.connect(cluster.catalog) as connection:  # as if the later one's shortlist had lacked it
        key = "(SELECT key FROM tracks WHERE id = 'cover-2')"
        connection.execute(f"DELETE FROM links WHERE {key} IN (first, second)")
    client.dedup()
    assert [match.id for match in client.links("cover-2")] == ["original-2"]
    runs = []
    client.dedup(progress=lambda *counts: runs.append(counts))
    assert not runs  # each track has now seen every other


def test_a_restored_catalog_catches_up_and_answers_only_then(cluster, servers, client, tracks):
    [[shard]], [worker] = cluster.shards, cluster.workers
    servers.postgres.back_up(cluster.name)
    client.remove("cover-2")
    client.add(tracks[6:8])
    client.add(Track("reuploaded", tracks[8].path, "Kept Title"))
    client.add(Track("reuploaded", tracks[9].path), patch=True)  # which deletes the first upload
    client.review("original-3", "cover-3", "reject", reviewer="Bo", note="after the backup")
    client.undo(next(one.number for one in client.history() if one.reviewer == "Ann"))
    cluster.drain()
    expected = state_of(client)
    assert shard.stop() == 0  # and saves its snapshot
    with worker.frozen():
        servers.postgres.restore(cluster.name)
        with pytest.raises(ServerError, match="restored from a backup"):
            client.info("cover-2")
        wait_until(lambda: not cluster.verification.healthy(), "unreadiness")
        assert cluster.verification.metric("samesong_restore_lag") == 7
    wait_until(lambda: not cluster.verification.metric("samesong_restore_lag"), "the catalog to catch up")
    client.add(Track(f"later-{n}", title=f"{n * 104729:x}") for n in range(5))  # past the snapshot's sequence
    client.remove(f"later-{n}" for n in range(5))
    cluster.start(shard)
    assert [one["snapshot_sequence"] for one in shard.events() if one["event"] == "index opened"][-1] == 0
    cluster.verification.wait()
    assert_the_topic_agrees(cluster, client)
    assert state_of(client) == expected
    assert not cluster.records("dead-letters")


def test_a_backup_from_before_an_erasure_is_refused_until_its_loss_is_accepted(cluster, servers, client):
    [worker] = cluster.workers
    servers.postgres.back_up(cluster.name)
    client.remove("namesake", erase=True)
    cluster.drain()
    servers.postgres.restore(cluster.name)
    wait_until(lambda: "accept-loss" in worker.tail(), "the refusal")
    wait_until(lambda: not (worker.healthy() or cluster.verification.healthy()), "unreadiness")
    assert cluster.run("samesong-service", "accept-loss").stdout == "1\n"
    for service in cluster.services:  # the shard too, which has run on through the restore
        service.wait()
    assert_the_topic_agrees(cluster, client)
    assert "namesake" in [match.id for match in client.query(title="Paper Moon").matches]


def test_shards_are_changed_while_queries_are_answered(cluster, client):
    old, [[shard]], done = cluster.verification, cluster.shards, threading.Event()
    expected, asked = client.query(id="original-0"), [client]

    def ask():
        while not done.wait(0.2):
            assert asked[-1].query(id="original-0") == expected

    first, second = (cluster.service("candidate", shard=at, shards=2) for at in (0, 1))
    # As in a rolling update, one of its addresses still has a shard of the old layout.
    new = cluster.service("verification", candidates=f"{shard.address}|{first.address},{second.address}")
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            new.start()
            cluster.start(second)
            wait_until(lambda: new.healthy("liveness"), "the new front door")
            with pytest.raises(TimeoutError):
                new.wait(2)
            cluster.start(first)
            cluster.verification = new.wait()
            asked.append(cluster.client())
            time.sleep(1)  # for a query that is under way
            assert (old.stop(), shard.stop()) == (0, 0)
        finally:
            done.set()
        asking.result()
    with asked[-1] as moved:
        assert moved.query(id="original-0") == expected
