"""A dedup run that two verification replicas share."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cluster import Cluster
from servers import wait_until

from samesong import Catalog, InputError, Track, TrackNotFoundError
from samesong.catalog.checks import Check, unchecked_units

COPIES = 13  # of each recording, so that there are several units


def shapes(groups):
    return {(group.kind, frozenset(group.tracks), group.keep) for group in groups}


@pytest.fixture(scope="module")
def many(tracks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    return [
        Track(f"{track.id}/{n}", str(shutil.copy(track.path, folder / f"{track.id}.{n}")), year=track.year)
        for track in tracks
        for n in range(COPIES)
    ]


@pytest.fixture(scope="module")
def cluster(servers, many):
    with Cluster(servers, workers=0, shards=2, matching=False, jobs=1, kafka_partitions=4) as cluster:
        with Catalog(cluster.catalog) as catalog:  # the embedded catalog, on PostgreSQL
            catalog.add(many, jobs=1)
        candidates = cluster.verification.environment["SAMESONG_CANDIDATES"]
        cluster.other = cluster.service("verification", candidates=candidates)
        yield cluster.start(*(service for service in cluster.services if service is not cluster.ingestion))


def test_a_run_is_shared_outlives_a_kill_and_equals_the_embedded_one(cluster, many, tmp_path):
    with Catalog(tmp_path) as embedded:
        embedded.add(many, jobs=1)
        expected = shapes(embedded.dedup())
    assert sorted(len(tracks) for _, tracks, _ in expected) == [COPIES] * 12 + [2 * COPIES] * 6
    replicas, seen = (cluster.verification, cluster.other), []
    for replica in replicas:
        wait_until(lambda one=replica: one.metric("samesong_consumer_ready"), "the replica to join")

    with cluster.client() as client, Catalog(cluster.catalog) as catalog, ThreadPoolExecutor() as pool:
        with psycopg.connect(cluster.catalog) as holder:
            # Each replica stores the links of its first unit, and then waits to mark that unit as checked.
            holder.execute("LOCK TABLE checks IN SHARE MODE")
            run = pool.submit(client.dedup, progress=lambda *counts: seen.append(counts))
            waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'checks'::regclass AND NOT granted"
            wait_until(lambda: holder.execute(waiting).fetchone() == (2,), "both replicas to be mid-unit")
            cluster.verification.kill()
            assert sum(unit.unchecked for unit in unchecked_units(catalog.store, Check(), 10**9)) == len(many)
        cluster.start(cluster.verification)
        assert shapes(run.result(120)) == expected
    assert seen[-1] == (len(many), len(many))
    wait_until(lambda: cluster.other.metric("samesong_dedup_tracks_total"), "the other replica's count")


def test_groups_and_decisions_are_served(cluster):
    with cluster.client() as client:
        groups = client.dedup()
        recording, work = client.groups("cover-1/0")
        assert (recording.kind, work.kind, work.keep) == ("recording", "work", "original-1/0")
        assert work in groups
        assert client.query(id="cover-1/0").matches[0].verdict == "duplicate"
        client.review("cover-1/0", "cover-1/1", "cover")
        assert [group.kind for group in client.groups("cover-1/0") if "cover-1/1" in group.tracks] == ["work"]
        client.review("cover-1/0", "cover-1/1", "forget")
        with pytest.raises(TrackNotFoundError):
            client.groups("nobody")
        with pytest.raises(InputError, match="two different"):
            client.review("cover-1/0", "cover-1/0", "reject")
    printed = cluster.run("samesong", "groups", "--server", cluster.verification.address, "--json").stdout
    assert [set(json.loads(line)["tracks"]) for line in printed.splitlines()] == [
        set(group.tracks) for group in groups
    ]
