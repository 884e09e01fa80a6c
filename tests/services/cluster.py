"""The four services as separate processes, over a database and topics of their own."""

import json
import os
import resource
import subprocess
import sys
import urllib.request
from contextlib import closing
from itertools import count
from pathlib import Path

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc
from kafka import KafkaConsumer, KafkaProducer
from prometheus_client.parser import text_string_to_metric_families
from servers import Child, Servers, free_port, wait_until

from samesong import Match
from samesong.catalog import outbox
from samesong.catalog.evidence import Size
from samesong.catalog.store import Store
from samesong.matching.fusion import stepped
from samesong.remote import Client
from samesong.remote.connection import Connection
from samesong.remote.convert import from_proto
from samesong.remote.v1.events_pb2 import TrackMatched
from samesong_services.runtime.broker import assign_all

BIN = Path(sys.executable).parent

_numbers = count()


class Service(Child):
    memory: int | None = None  # a cap on the bytes of its data segment, and on those of each extractor

    def __init__(
        self, kind: str, log: Path, environment: dict[str, str], port: int | None = None, **settings
    ):
        self.port, self.metrics_port = port or free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.environment = dict(environment)
        self.configure(port=self.port, metrics_port=self.metrics_port, **settings)
        super().__init__([BIN / "samesong-service", kind], log, env=self.environment)

    def start(self):
        super().start()
        if self.memory:
            resource.prlimit(self.process.pid, resource.RLIMIT_DATA, (self.memory,) * 2)
        return self

    def configure(self, **settings):
        """Takes effect at the next start."""
        self.environment |= variables(settings)
        return self

    def connect(self) -> Connection:
        token, authority = (self.environment.get(f"SAMESONG_{name}") for name in ("TOKEN", "TLS_CA"))
        return Connection(self.address, token=token, tls_ca=authority)

    def healthy(self, name: str = "") -> bool:
        with closing(self.connect()) as connection:
            check = health_pb2_grpc.HealthStub(connection.channel).Check
            try:
                return (
                    check(health_pb2.HealthCheckRequest(service=name), 5).status
                    == health_pb2.HealthCheckResponse.SERVING
                )
            except grpc.RpcError:
                return False

    def extractors(self) -> list[psutil.Process]:
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "--process-name" in child.cmdline()]

    def events(self) -> list[dict]:
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def answers(self) -> bool:
        return self.healthy()

    def metric(self, name: str, **labels) -> float:
        """The sum of the samples that have these labels."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self.metrics_port}/metrics", timeout=10) as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def variables(settings: dict) -> dict[str, str]:
    return {f"SAMESONG_{name.upper()}": str(value) for name, value in settings.items()}


class Cluster:
    """Starts nothing until `start`. `settings` go to every service, and `port` is the front door's."""

    def __init__(
        self,
        servers: Servers,
        *,
        workers: int = 1,
        shards: int = 1,
        replicas: int = 1,
        port: int | None = None,
        **settings,
    ):
        self.servers, self.name = servers, f"cluster{next(_numbers)}"
        self.folder = servers.folder / self.name
        self.folder.mkdir(0o700)
        self.catalog = servers.postgres.create(self.name)
        defaults = {
            "catalog": self.catalog,
            "kafka": ",".join(broker.address for broker in servers.brokers),
            "kafka_prefix": self.name,
            "kafka_session_seconds": 4,
            "audio_store": self.folder / "uploads",
        }
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("SAMESONG_", "AWS_"))
        }
        self.environment = (
            inherited | (servers.s3.environment if servers.s3 else {}) | variables(defaults | settings)
        )
        self.services, self._logs = [], count()
        self.deploy(workers, shards, replicas, port)

    def deploy(self, workers: int, shards: int, replicas: int, port: int | None = None) -> list[Service]:
        """Define a whole set of services, beside any that there are."""
        earlier = len(self.services)
        self.ingestion = self.service("ingestion")
        self.workers = [self.service("feature") for _ in range(workers)]
        self.shards = [
            [
                self.service("candidate", shard=shard, shards=shards, snapshots=self.folder / "snapshots")
                for _ in range(replicas)
            ]
            for shard in range(shards)
        ]
        candidates = ",".join("|".join(replica.address for replica in shard) for shard in self.shards)
        self.verification = self.service(
            "verification", port=port, ingestion=self.ingestion.address, candidates=candidates
        )
        return self.services[earlier:]

    def service(self, kind: str, **settings) -> Service:
        log = self.folder / f"{kind}-{next(self._logs)}.log"
        self.services.append(Service(kind, log, self.environment, **settings))
        return self.services[-1]

    def start(self, *services: Service, seconds: float = 180):
        """Start these services, or all of them, and wait until they are ready."""
        for service in [service.start() for service in services or self.services]:
            service.wait(seconds)
        return self

    def client(self, **options) -> Client:
        token, authority = (self.environment.get(f"SAMESONG_{name}") for name in ("TOKEN", "TLS_CA"))
        return Client(self.verification.address, **{"token": token, "tls_ca": authority} | options)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        for service in self.services:
            service.kill()
        if error:
            error.add_note(self.logs())

    def logs(self) -> str:
        return "\n".join(f"--- {one.log.name}\n{one.tail(12)}" for one in self.services if one.log.exists())

    def run(self, *arguments, **settings) -> subprocess.CompletedProcess:
        """Run one of the project's commands with this cluster's settings."""
        command = [BIN / arguments[0], *map(str, arguments[1:])]
        return subprocess.run(
            command, env=self.environment | variables(settings), capture_output=True, text=True, timeout=120
        )

    def produce(self, records: list[tuple[bytes | None, bytes | None]], **options):
        """Write (key, value) records to the tracks topic, as another producer would."""
        with closing(KafkaProducer(bootstrap_servers=self.servers.kafka.address, **options)) as producer:
            for sent in [producer.send(f"{self.name}.tracks", value, key) for key, value in records]:
                sent.get(30)

    def records(self, topic: str) -> list:
        """All that a topic holds."""
        topic, found = f"{self.name}.{topic}", []
        with closing(
            KafkaConsumer(
                bootstrap_servers=self.servers.kafka.address,
                auto_offset_reset="earliest",
                isolation_level="read_committed",
            )
        ) as consumer:
            ends = consumer.end_offsets(assign_all(consumer, topic))
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                found += [record for records in consumer.poll(100).values() for record in records]
        return found

    def messages(self, topic: str, kind) -> list:
        return [kind.FromString(record.value) for record in self.records(topic)]

    def lag(self, topic: str, group: str) -> int:
        """The records of a topic that a group has not committed."""
        options = {"bootstrap_servers": self.servers.kafka.address, "enable_auto_commit": False}
        with closing(KafkaConsumer(group_id=f"{self.name}.{group}", **options)) as consumer:
            ends = consumer.end_offsets(assign_all(consumer, f"{self.name}.{topic}"))
            return sum(end - (consumer.committed(partition) or 0) for partition, end in ends.items())

    def drain(self, *, matching: bool = True, seconds: float = 90):
        wait_until(lambda: not self.lag("tracks", "feature"), "the feature workers", seconds, every=0.3)
        if matching:
            wait_until(self.is_matched, "the matcher", seconds, every=0.3)

    def is_matched(self) -> bool:
        """The outbox and the matcher each give work to the other."""
        with closing(Store(self.catalog)) as store:
            size = Size(*map(int, stepped(store.counters().size)))

            def is_published():
                return outbox.published_size(store) == size and not outbox.backlog(store)

            return is_published() and not self.lag("indexed", "matching") and is_published()

    def published(self) -> dict[str, tuple]:
        """What a consumer holds once it has applied the matches topic in order: the links of each track."""
        last = {one.id: one for one in self.messages("matches", TrackMatched)}
        return {
            id: tuple(from_proto(Match, match) for match in one.matches)
            for id, one in last.items()
            if not one.removed
        }
