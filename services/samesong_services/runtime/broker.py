"""The topics, and Kafka clients that are set up to lose nothing."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any, Literal, Protocol, get_args

from google.protobuf.message import Message
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import TopicAlreadyExistsError, UnknownTopicOrPartitionError

from samesong_services.runtime.settings import Settings

Topic = Literal["tracks", "indexed", "matches", "dead-letters", "dedup-units"]

MAX_RECORD_BYTES = 900_000  # above the largest valid change, and below Kafka's default limit

# These hold the only copy of a change until it is applied, however long the workers are away.
_KEPT_FOREVER: tuple[Topic, ...] = ("tracks", "dead-letters")


class KafkaRecord(Protocol):
    """What the services read of a consumed record."""

    topic: str
    partition: int
    offset: int
    timestamp: int  # milliseconds since the epoch
    key: bytes | None
    value: bytes | None


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.timeout_ms = int(settings.kafka_timeout_seconds * 1000)
        password = settings.kafka_password
        self._common: dict[str, Any] = {
            "bootstrap_servers": settings.kafka,
            "client_id": "samesong",
            "bootstrap_timeout_ms": 5000,
            "request_timeout_ms": self.timeout_ms // 2,
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": settings.kafka_protocol,
            "ssl_cafile": settings.kafka_ca,
            "ssl_certfile": settings.kafka_certificate,
            "ssl_keyfile": settings.kafka_key,
            "sasl_mechanism": settings.kafka_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": password.get_secret_value() if password else None,
        }

    def name(self, suffix: str) -> str:
        """The full name of a topic or a consumer group."""
        return f"{self._settings.kafka_prefix}.{suffix}"

    def admin(self) -> KafkaAdminClient:
        return KafkaAdminClient(**self._common)

    def applied(self, admin: KafkaAdminClient) -> dict[int, OffsetAndMetadata]:
        """By partition of the tracks topic, the furthest that the feature workers have ever come."""
        [offsets] = admin.list_group_offsets(self.name("feature")).values()
        return {one.partition: mark for one, mark in offsets.items() if one.topic == self.name("tracks")}

    def create_topics(self) -> None:
        """Create the topics that are missing. One that exists keeps its configuration."""
        with closing(self.admin()) as admin:
            existing = admin.list_topics()
            for topic in get_args(Topic):
                if self.name(topic) in existing:
                    continue
                options = {
                    "num_partitions": self._settings.kafka_partitions,
                    "replication_factor": self._settings.kafka_replicas or -1,
                    "configs": {"retention.ms": "-1"} if topic in _KEPT_FOREVER else {},
                }
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({self.name(topic): options})
            admin.wait_for_topics([self.name(topic) for topic in get_args(Topic)])

    def consumer(self, group: str | None) -> KafkaConsumer:
        session_ms = int(self._settings.kafka_session_seconds * 1000)
        return KafkaConsumer(
            **self._common,
            group_id=group and self.name(group),
            enable_auto_commit=False,
            auto_offset_reset="earliest" if group else "latest",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
            max_poll_interval_ms=int(self._settings.kafka_poll_seconds * 1000),
            fetch_max_bytes=4 << 20,
            metrics_enabled=False,
        )

    def producer(self) -> KafkaProducer:
        return KafkaProducer(
            **self._common,
            acks="all",
            enable_idempotence=True,
            delivery_timeout_ms=self.timeout_ms,
            max_block_ms=self.timeout_ms,
            batch_size=1 << 17,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )


def assign_all(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    """Read every partition of a topic, without joining a group."""
    partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic) or ()]
    if not partitions:
        raise UnknownTopicOrPartitionError(topic)
    consumer.assign(partitions)
    return partitions


def ends_of(consumer: KafkaConsumer, topic: str) -> dict[TopicPartition, int]:
    """Read every partition of a topic, and give the offsets at which they end now."""
    return dict(consumer.end_offsets(assign_all(consumer, topic)))


def read_until(
    consumer: KafkaConsumer, ends: Mapping[TopicPartition, int]
) -> Iterator[tuple[TopicPartition, list[KafkaRecord]]]:
    while any((consumer.position(partition) or 0) < end for partition, end in ends.items()):
        for partition, records in consumer.poll(500).items():
            if earlier := [record for record in records if record.offset < ends.get(partition, 0)]:
                yield partition, earlier


class Publisher:
    """Connects when it is first used. Safe to share between threads. Faults raise `KafkaError`."""

    def __init__(self, broker: Broker) -> None:
        self._broker, self._lock = broker, threading.Lock()
        self._producer: KafkaProducer | None = None

    def open(self) -> KafkaProducer:
        """Connect, and create the topics that are missing."""
        with self._lock:
            # After one error that is not retried, such as a record over the topic's limit, it fails all.
            if self._producer and self._producer._transaction_manager.has_fatal_error():
                self.close()
            if not self._producer:
                self._broker.create_topics()
                self._producer = self._broker.producer()
            return self._producer

    def send(self, topic: Topic, key: bytes | None, value: bytes) -> Any:
        """Start sending a record. Records of one key keep the order of these calls."""
        return self.open().send(self._broker.name(topic), value, key)

    def confirm(self, sent: Iterable[Any]) -> None:
        """Return once Kafka has acknowledged all that `send` gave."""
        for future in sent:
            future.get(self._broker.timeout_ms / 1000 + 1)

    def publish(self, topic: Topic, messages: Iterable[tuple[str, Message]]) -> None:
        """Send (key, message) pairs, and wait for Kafka to acknowledge them."""
        self.confirm([self.send(topic, id.encode(), message.SerializeToString()) for id, message in messages])

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close(timeout=1)
