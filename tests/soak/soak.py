"""`soak.py SEED ROUNDS`: upgrades, kills, freezes and restores the services under traffic, and checks them.

It runs three brokers, two workers and two copies of two shards, and starts on the last release.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).parents[1] / "services"))

from cluster import Cluster
from model import Traffic
from release import released_path
from servers import running_servers, wait_until

from samesong import CatalogError, InputError, Track
from samesong._util.inputs import content_hash
from samesong.research.synthesis import perform, write_wav

OUTAGE_SECONDS = (5, 25)
_probes = count()


def recovery_seconds(cluster: Cluster, traffic: Traffic) -> float:
    """Until every service is ready, and a new track on each partition is checked and found."""
    start, ids = time.monotonic(), [f"probe-{next(_probes)}" for _ in range(24)]
    for service in cluster.services:
        service.wait(300)
    traffic.insist(
        lambda client: client.add((Track(id, title=Random(id).randbytes(9).hex()) for id in ids), wait=False)
    )

    def is_whole(client):
        return all(client.info(id).checked for id in ids) and not client.query(id=ids[0]).partial

    def has_recovered():
        with suppress(CatalogError, InputError):
            return traffic.call(is_whole)

    wait_until(has_recovered, "the recovery", 300)
    seconds = time.monotonic() - start
    traffic.insist(lambda client: client.remove(ids, wait=False))
    return seconds


def upgrade(cluster: Cluster, traffic: Traffic):
    """By the manual's steps. No query may be refused."""
    old, refused = list(cluster.services), traffic.counts["refused queries"]
    cluster.environment.pop("PYTHONPATH")
    cluster.deploy(workers=2, shards=2, replicas=2)
    cluster.start(*(replica for shard in cluster.shards for replica in shard))
    cluster.start(cluster.verification, cluster.ingestion)
    traffic.doors.append(cluster.verification.address)
    for worker in cluster.workers:
        worker.start()
    time.sleep(2)
    for service in old:
        service.stop()
        cluster.services.remove(service)
    del traffic.doors[0]
    assert traffic.counts["refused queries"] == refused, "a query was refused during the upgrade"


def faults(cluster: Cluster, random: Random) -> dict:
    servers = cluster.servers
    parts = {
        "a broker": lambda: [random.choice(servers.brokers)],
        "all brokers": lambda: servers.brokers,
        "PostgreSQL": lambda: [servers.postgres],
        "S3": lambda: [servers.s3],
        "ingestion": lambda: [cluster.ingestion],
        "a worker": lambda: [random.choice(cluster.workers)],
        "a shard's copy": lambda: [random.choice(random.choice(cluster.shards))],
        "a whole shard": lambda: random.choice(cluster.shards),
        "verification": lambda: [cluster.verification],
    }

    def kill(children):
        for child in children:
            child.kill()
        time.sleep(random.uniform(*OUTAGE_SECONDS))
        for child in children:
            child.start()

    def freeze(children):
        if not children:
            return time.sleep(random.uniform(*OUTAGE_SECONDS))
        with children[0].frozen():
            return freeze(children[1:])

    return {
        f"{how.__name__} {name}": lambda how=how, part=part: how(part())
        for name, part in parts.items()
        for how in (kill, freeze)
    }


def restore(cluster: Cluster):
    """One copy of a shard is down meanwhile, with a snapshot of what is then lost."""
    cluster.shards[0][0].stop()
    cluster.servers.postgres.restore(cluster.name)
    cluster.shards[0][0].start()


def check(cluster: Cluster, traffic: Traffic):
    cluster.drain(seconds=300)
    with cluster.client() as client:
        assert sorted(client.ids()) == sorted(traffic.tracks), "a track is lost, or is back"
        for id, sent in traffic.tracks.items():
            held = client.info(id)
            assert (held.track.title, held.checked) == (sent.title, True), id
            assert content_hash(Path(sent.path)) in held.track.path if sent.path else not held.track.path, id
        history = sorted((one.a, one.b, one.decision, one.at) for one in client.history())
        assert history == sorted(traffic.reviews), "a review is lost or doubled"
        assert cluster.published() == {id: client.links(id) for id in traffic.tracks}, "the topic disagrees"
    assert not cluster.records("dead-letters"), cluster.records("dead-letters")
    assert not traffic.wrong, traffic.wrong


def main(seed: int, rounds: int):
    random = Random(seed)
    with running_servers(brokers=3) as servers:
        ways = [(song, band) for song in range(8) for band in range(2)]
        clips = [
            str(write_wav(servers.folder / f"{n}.wav", perform(n[0], band=n[1], form="AB"))) for n in ways
        ]
        servers.s3.bucket("soak").put("first", b"makes the bucket")
        settings = {
            "audio_store": "s3://soak/uploads",
            "jobs": 1,
            "kafka_session_seconds": 15,
            "snapshot_seconds": 20,
        }
        with (
            Cluster(servers, workers=2, shards=2, replicas=2, **settings) as cluster,
            ThreadPoolExecutor(2) as pool,
        ):
            for environment in (cluster.environment, *(one.environment for one in cluster.services)):
                environment["PYTHONPATH"] = released_path(servers.folder / "release")
            traffic = Traffic(seed, clips, [cluster.start(seconds=600).verification.address])
            running = [pool.submit(traffic.write), pool.submit(traffic.read)]
            try:
                time.sleep(40)
                upgrade(cluster, traffic)
                print(f"{'upgrade':24} {recovery_seconds(cluster, traffic):5.1f} s", flush=True)
                traffic.reviewing.set()
                steps = random.sample(every := list(faults(cluster, random).items()) * rounds, len(every))
                steps.insert(len(steps) // 2, ("restore", lambda: restore(cluster)))
                steps.insert(len(steps) // 2 - 3, ("backup", lambda: servers.postgres.back_up(cluster.name)))
                for name, step in steps:
                    step()
                    print(f"{name:24} {recovery_seconds(cluster, traffic):5.1f} s", flush=True)
                    assert not (traffic.wrong or [one.result() for one in running if one.done()]), (
                        traffic.wrong
                    )
            finally:
                traffic.stopping.set()
            for one in running:
                one.result()
            check(cluster, traffic)
            print(dict(traffic.counts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
