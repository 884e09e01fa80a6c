"""Everything fails once while changes stream in, and the result equals that of an undisturbed run."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import count
from random import Random

import pytest
from cluster import Cluster
from servers import wait_until

from samesong import Track
from samesong.catalog.store import Store
from samesong.index.index import index_name
from samesong.remote.v1 import candidate_pb2, candidate_pb2_grpc
from samesong.remote.v1.events_pb2 import DeadLetter, TrackChange, TrackMatched
from samesong.remote.v1.types_pb2 import SIGNAL_TITLE
from samesong.research.synthesis import perform, write_wav

GARBAGE = [(b"garbage-0", b"\xff\xfe\xfd"), (b"garbage-1", b"{}"), (None, b"")]


@pytest.fixture
def cluster(servers, music):
    settings = {"audio_roots": music, "jobs": 1, "snapshot_seconds": 2, "kafka_timeout_seconds": 6}
    with Cluster(servers, workers=2, shards=2, **settings) as cluster:
        yield cluster.start()


@pytest.fixture
def script(tracks, music) -> list[Track | str]:
    """Changes to tracks with audio, in order. A string is a removal."""
    (music / "corrupt.wav").write_bytes(b"RIFF" + bytes(500))
    late = [
        Track(f"late-{work}", str(write_wav(music / f"late-{work}.wav", perform(work, band=2, tempo=0.9))))
        for work in range(6)
    ]
    return [
        *tracks[:6],
        Track("corrupt", str(music / "corrupt.wav")),
        "cover-0",
        *tracks[6:],
        replace(tracks[2], title="Northern Line (Remastered)"),
        *late[:3],
        "original-2",
        Track("vanished", str(music / "vanished.wav")),
        "cover-3",
        *late[3:],
        tracks[7],  # cover-3 comes back
        replace(tracks[9], path=late[5].path),  # cover-4 turns out to be another work
        "late-1",
    ]


class Stream:
    """Sends changes one by one, and titles in between so that it never rests. `sent` were acknowledged."""

    def __init__(self, client):
        self.client, self.waiting, self.sent, self.ending = client, [], [], threading.Event()

    def run(self):
        for number in count():
            if self.ending.is_set() and not self.waiting:
                return
            change = (
                self.waiting.pop(0)
                if self.waiting
                else Track(f"text-{number}", title=Random(number).randbytes(8).hex())
            )
            send(self.client, change)
            self.sent.append(change)
            time.sleep(0.2)


def send(client, change: Track | str):
    if isinstance(change, str):
        client.remove(change, wait=False)
    else:
        assert client.add(change, upload=False, wait=False)[0].outcome == "queued"


def id_of(change: Track | str) -> str:
    return change if isinstance(change, str) else change.id


def cover_links(client) -> dict:
    return {
        (id, link.id): link for id in client.ids() for link in client.links(id) if link.verdict == "cover"
    }


def titles_in_shards(cluster, counters) -> int:
    total = 0
    for number, [shard] in enumerate(cluster.shards):
        scope = {
            "catalog": index_name(counters.identity),
            "shard": number,
            "shards": 2,
            "sequence": counters.sequence,
        }
        request = candidate_pb2.CountTermsRequest(
            scope=scope,
            texts=[{"signal": SIGNAL_TITLE, "terms": {"shape": [0]}}],
        )
        with closing(shard.connect()) as connection:
            total += (
                candidate_pb2_grpc.CandidateServiceStub(connection.channel)
                .CountTerms(request)
                .texts[0]
                .documents
            )
    return total


def disturb(cluster, client, script) -> list[Track | str]:
    def crash(child):
        child.kill()
        time.sleep(1)
        child.start().wait()

    def crash_worker(worker):
        [extractor] = worker.extractors()
        crash(worker)
        wait_until(lambda: not extractor.is_running() or extractor.status() == "zombie", "the orphan to exit")

    def repeat():
        cluster.produce([(one.key, one.value) for one in cluster.records("tracks")] + GARBAGE)

    servers = cluster.servers
    faults = [
        lambda: crash_worker(cluster.workers[0]),
        lambda: crash(cluster.ingestion),
        lambda: crash(cluster.shards[0][0]),
        lambda: crash(servers.kafka),
        repeat,
        lambda: crash(cluster.verification),
        lambda: crash(servers.postgres),
        lambda: crash_worker(cluster.workers[1]),
        lambda: crash(cluster.shards[1][0]),
    ]
    stream = Stream(client)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(stream.run)
        try:
            for number, fault in enumerate(faults):
                share = script[
                    number * len(script) // len(faults) : (number + 1) * len(script) // len(faults)
                ]
                stream.waiting += share
                # The fault strikes as the share's last changes are on their way.
                wait_until(lambda: len(stream.waiting) <= 1 or running.done(), "the stream", every=0.01)
                fault()
        finally:
            stream.ending.set()
        running.result()
    repeat()
    for service in cluster.services:
        service.wait()
    cluster.drain()
    return stream.sent


def test_nothing_is_lost_doubled_or_brought_back(cluster, servers, script, music):
    with cluster.client() as client, closing(Store(cluster.catalog)) as store:
        sent = disturb(cluster, client, script)
        assert [change for change in sent if not id_of(change).startswith("text-")] == script
        last = {id_of(change): change for change in sent}
        failed = {"corrupt", "vanished"}
        removed = {id for id, change in last.items() if isinstance(change, str)}
        indexed = last.keys() - failed - removed

        assert sorted(client.ids()) == sorted(indexed)
        assert all(client.info(id).track == last[id] for id in indexed)
        assert {client.info(id).state for id in removed} == {"removed"} and len(removed) == 3
        letters = cluster.messages("dead-letters", DeadLetter)
        assert {letter.id for letter in letters} == failed | {""} and all(letter.reason for letter in letters)
        assert {letter.value for letter in letters if not letter.id} == {value for _, value in GARBAGE}
        assert all(client.info(id).state == "failed" and client.info(id).message for id in failed)

        # Each change took one sequence number, however often it came. A client's retry is a new removal.
        changes = (one.value for one in cluster.records("tracks") if (one.key, one.value) not in GARBAGE)
        removals = {change.revision for change in map(TrackChange.FromString, changes) if change.remove}
        puts = [change for change in sent if isinstance(change, Track) and change.id not in failed]
        assert store.counters().sequence == len(puts) + len(removals)
        assert titles_in_shards(cluster, store.counters()) == client.summary().with_title
        assert {one.id for one in cluster.messages("matches", TrackMatched)} == indexed | removed
        disturbed = cover_links(client)

    for service in cluster.services:
        assert service.stop() == 0
    with Cluster(servers, audio_roots=music, jobs=1) as calm, calm.start().client() as client:
        # Each track's changes keep their order, and the tracks come in another.
        for change in sorted(sent, key=id_of, reverse=True):
            send(client, change)
        calm.drain()
        assert cover_links(client) == disturbed
    assert {
        ("cover-3", "original-3"),
        ("cover-4", "original-5"),
        ("late-0", "original-0"),
    } <= disturbed.keys()
    assert ("cover-4", "original-4") not in disturbed
