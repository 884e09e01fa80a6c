"""The services on real servers, beside the embedded catalog. Run by `make bench-services`.

Every cluster has two feature workers and two shards, and otherwise the default settings.
"""

import itertools
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache

import grpc
import numpy as np
import psutil
from cluster import Cluster
from servers import Servers, running_servers, wait_until

from benchmarks import background
from benchmarks.common import COVERS, data, labelled, report, run_parts, timed
from samesong import Catalog, CatalogError, Track
from samesong.catalog.store import CACHE_BYTES
from samesong.remote import Client
from samesong.remote.v1.verification_pb2 import FindCoversRequest
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceStub

OVERLOAD_SECONDS = 90

_resources = ExitStack()


@cache
def servers() -> Servers:
    return _resources.enter_context(running_servers())


@contextmanager
def running(**settings) -> Iterator[tuple[Cluster, Client]]:
    roots = f"{data('')},{servers().folder}"
    with (
        Cluster(servers(), workers=2, shards=2, audio_roots=roots, **settings) as cluster,
        cluster.start().client() as client,
    ):
        yield cluster, client


@cache
def loaded() -> tuple[Cluster, Client, Catalog]:
    """covers50 in a cluster and in an embedded catalog."""
    cluster, client = _resources.enter_context(running())
    catalog = _resources.enter_context(Catalog(servers().folder / "covers50"))
    add_all(catalog, labelled(COVERS)[0])
    add_all(client, labelled(COVERS)[0], upload=False)
    cluster.drain()
    return cluster, client, catalog


def add_all(target: Catalog | Client, tracks: list[Track], **options) -> None:
    assert [result.outcome for result in target.add(tracks, **options)] == ["added"] * len(tracks)


def copies(tracks: list[Track], name: str) -> list[Track]:
    """The same recordings with an ID3v1 tag appended, so that no catalog knows their bytes."""
    folder = servers().folder / name
    folder.mkdir()
    for track in tracks:
        with open(shutil.copyfile(track.path, folder / track.id), "ab") as file:  # noqa: PTH123
            file.write(f"TAG{name}".encode().ljust(128, b"\0"))
    return [replace(track, id=f"{track.id}-{name}", path=str(folder / track.id)) for track in tracks]


def milliseconds(seconds) -> str:
    return "median {:.1f} ms, p95 {:.1f} ms".format(*np.percentile(seconds, [50, 95]) * 1000)


def parity() -> None:
    _, client, catalog = loaded()
    ids = [track.id for track in labelled(COVERS)[0]]
    for use in ("audio", "audio,title,lyrics"):
        pairs = [[one.query(id=id, use=use, min_score=0).matches for one in (client, catalog)] for id in ids]
        top = sum(
            (ours[0].id, ours[0].verdict) == (theirs[0].id, theirs[0].verdict) for ours, theirs in pairs
        )
        whole = sum(ours == theirs for ours, theirs in pairs)
        report(
            f"covers50, {use}: same top match and verdict",
            f"{top} of {len(ids)}",
            f"{whole} equal in every field of the top 10",
        )


def processor_seconds() -> float:
    """Of this process and all that it has started: the servers, the services and their extractors."""
    total, me = 0.0, psutil.Process()
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def throughput() -> None:
    tracks = [track for n in range(2) for track in copies(labelled(COVERS)[0], f"copy{n}")]
    seconds, busy = [], []

    def cost() -> str:
        each = busy[-1] / len(tracks) * 1000
        return f"{len(tracks) / seconds[-1]:.1f} tracks/s at {each:.0f} ms of processor each"

    with Catalog(servers().folder / "throughput") as catalog, timed(seconds), timed(busy, processor_seconds):
        add_all(catalog, tracks)
    embedded = f"embedded `add` {cost()}"
    for label, matching, upload in (
        ("matching off", False, False),
        ("matching off, uploaded", False, True),
        ("matching on", True, False),
    ):
        with running(matching=matching) as (cluster, client), timed(seconds), timed(busy, processor_seconds):
            add_all(client, tracks, upload=upload)
            client.query(id=tracks[-1].id)
            if matching:
                cluster.drain()
        report(
            f"Streaming {len(tracks)} tracks, {label}", f"{seconds[0] / seconds[-1]:.0%}: {cost()}", embedded
        )


def freshness() -> None:
    cluster, client, catalog = loaded()
    long = [track for track in labelled(COVERS)[0] if 210 <= catalog.info(track.id).duration <= 270]
    seconds = []
    for original, copy in zip(long, copies(long, "fresh"), strict=True):

        def found(original=original, copy=copy) -> bool:
            return any(match.id == copy.id for match in client.query(id=original.id, use="audio").matches)

        with timed(seconds):
            client.add(copy, wait=False)
            wait_until(found, "the new track", every=0.05)
        client.remove(copy.id)
        cluster.drain()
    report(
        f"From upload until found by audio, {len(long)} tracks of 3.5 to 4.5 minutes", milliseconds(seconds)
    )


def connected(client: Client) -> bool:
    with suppress(CatalogError):
        return bool(len(client))
    return False


def overhead() -> None:
    cluster, client, catalog = loaded()
    tracks = labelled(COVERS)[0]
    others = background.puts(range(1000))  # which fill the shortlist
    with Catalog(cluster.catalog) as direct:
        for target in (direct, catalog):
            target.store.write(others)
        for cache_bytes in (0, CACHE_BYTES):
            cluster.verification.stop()
            cluster.start(cluster.verification.configure(cache_bytes=cache_bytes))
            wait_until(lambda: connected(client), "the client to connect again")
            ours, theirs, busy = [], [], []
            for track in tracks[:10] + tracks:
                for target, seconds in ((client, ours), (catalog, theirs)):
                    with timed(seconds):
                        target.query(id=track.id)
            for target in (client, catalog):
                with timed(busy, processor_seconds):
                    for track in tracks[::2]:
                        target.query(id=track.id)
            ours, theirs = np.array(ours[10:]), np.array(theirs[10:])
            more = (busy[0] - busy[1]) / len(tracks[::2]) * 1000
            report(
                f"Added to a query by id, {len(catalog):,} tracks, a cache of {cache_bytes >> 20} MiB",
                f"{milliseconds(ours - theirs)}; {more:.0f} ms of processor",
                f"gRPC {milliseconds(ours)}; embedded on SQLite {milliseconds(theirs)}",
            )
        for target in (direct, catalog):
            target.remove(put.id for put in others)


def overload() -> None:
    cluster, client, _ = loaded()
    ids = [track.id for track in labelled(COVERS)[0]]
    with ThreadPoolExecutor(8) as pool, timed(seconds := []):
        answered = len(list(pool.map(lambda id: client.query(id=id), ids * 3)))
    capacity = answered / seconds[0]

    codes, latencies, memory, lock = Counter(), [], [], threading.Lock()

    def finish(call: grpc.Future, sent: float) -> None:
        with lock:
            codes[call.code().name] += 1
            if call.code() == grpc.StatusCode.OK:
                latencies.append(time.perf_counter() - sent)

    services = [cluster.verification, *itertools.chain(*cluster.shards)]
    processes = [psutil.Process(service.process.pid) for service in services]
    calls = int(4 * capacity * OVERLOAD_SECONDS)
    with closing(cluster.verification.connect()) as connection:
        find = VerificationServiceStub(connection.channel).FindCovers
        start = time.perf_counter()
        for number in range(calls):  # on a timetable, whatever the answers
            time.sleep(max(0, start + number / (4 * capacity) - time.perf_counter()))
            sent = time.perf_counter()
            call = find.future(FindCoversRequest(id=ids[number % len(ids)]), 10)
            call.add_done_callback(lambda call, sent=sent: finish(call, sent))
            if (number + 1) % (calls // 6) == 0:
                memory.append(sum(process.memory_info().rss for process in processes) / 1e6)
        elapsed = time.perf_counter() - start
        wait_until(lambda: codes.total() == calls, "the last answers")
    shares = ", ".join(f"{code} {count / elapsed:.0f}/s" for code, count in codes.most_common())
    report(
        f"{calls / elapsed:.0f} queries/s for {elapsed:.0f} s",
        f"{shares}; answers {milliseconds(latencies)}",
        f"capacity {capacity:.0f} queries/s",
    )
    report(
        "Memory of the front door and the shards, at six even steps",
        ", ".join(f"{one:.0f}" for one in memory) + " MB",
    )


if __name__ == "__main__":
    with _resources:
        run_parts({part.__name__: part for part in (throughput, parity, freshness, overhead, overload)})
