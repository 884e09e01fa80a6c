"""A consumer group member that commits an offset only once the effects of all before it are durable."""

import threading
import time
from contextlib import suppress
from typing import Generic, TypeVar

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition
from kafka.errors import KafkaError, OffsetOutOfRangeError

from samesong.errors import CatalogError
from samesong_services.runtime.backlog import Backlog, Handler
from samesong_services.runtime.bookmarks import TIMEOUT_MS, Bookmarks
from samesong_services.runtime.broker import Broker, Topic
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import CONSUMER_LAG, CONSUMER_READY
from samesong_services.runtime.retries import back_off, retrying

T = TypeVar("T")

_MAX_IN_FLIGHT = 500  # no more is fetched while this many records are unfinished
_LINGER_SECONDS = 0.5  # under load, results wait this long for others to share a transaction with
_LAG_SECONDS = 2
_STALL_SECONDS = 10  # in one step, after which the member is not ready


class _Assignment(ConsumerRebalanceListener):  # type: ignore[misc]
    """The partitions that were last assigned. Work goes on through a rebalance, for those that stay."""

    def __init__(self, consumer: KafkaConsumer | None = None) -> None:
        self._consumer = consumer
        self.partitions: frozenset[int] = frozenset()
        self.joined = self.positioned = False

    def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        self.joined = False
        # kafka-python 3.0 abandons a rebalance that new metadata set off, if a poll times out during it.
        # The member then neither fetches nor rejoins. An explicit request stands until the join is complete.
        if self._consumer:
            self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        self.partitions = frozenset(one.partition for one in assigned)
        self.joined, self.positioned = True, False
        log.info("joined the group", partitions=len(assigned))


class GroupConsumer(Generic[T]):
    """The handler works on other threads while this one keeps polling, so slow work never evicts it."""

    def __init__(
        self,
        broker: Broker,
        topic: Topic,
        group: str,
        handler: Handler[T],
        threads: int,
        stopping: threading.Event,
        bookmarks: Bookmarks | None = None,
    ) -> None:
        self._broker, self._topic, self._group, self._stopping = broker, broker.name(topic), group, stopping
        self._backlog, self._bookmarks = Backlog(group, handler, threads), bookmarks or Bookmarks()
        self._assignment = _Assignment()
        self._next: dict[int, int] = {}  # for each partition that is open, the offset to fetch
        self._saved: dict[int, int] = {}
        self._measured_at = self._stepped_at = 0.0
        self._connected, self._faults = False, 0
        CONSUMER_READY.labels(self._topic).set_function(self.ready)

    def ready(self) -> bool:
        """Whether it is in the group, hears from its servers, and is neither held up nor catching up."""
        return (
            self._assignment.joined
            and self._assignment.positioned
            and self._connected
            and not (self._faults or self._backlog.held_up)
            and not any(self._bookmarks.is_replayed(*place) for place in self._saved.copy().items())
            and time.monotonic() < self._stepped_at + _STALL_SECONDS
        )

    def run(self) -> None:
        try:
            retrying("consumer", (KafkaError,), self._stopping)(self._consume)
        finally:
            self._backlog.close()

    def _consume(self) -> None:
        consumer = self._broker.consumer(self._group)
        try:
            self._assignment = _Assignment(consumer)
            consumer.partitions_for_topic(self._topic)  # or a first member assigns itself nothing
            consumer.subscribe([self._topic], listener=self._assignment)
            while not self._stopping.is_set():
                self._stepped_at = time.monotonic()
                try:
                    self._step(consumer)
                    self._faults = 0
                except CatalogError as error:
                    self._faults += 1
                    self._stopping.wait(back_off(self._group, self._faults, error))
        finally:
            self._connected = False
            self._keep(frozenset())
            consumer.close(autocommit=False, timeout_ms=TIMEOUT_MS)

    def _step(self, consumer: KafkaConsumer) -> None:
        self._fetch(consumer)
        # A rebalance moves on only during polls, so it is not kept waiting.
        prepared = self._backlog.wait(_LINGER_SECONDS * self._assignment.joined)
        due = time.monotonic() > self._measured_at + (_LAG_SECONDS if self._connected else 0)
        if (prepared or due or self._faults) and (lost := self._bookmarks.lost(self._next)):
            self._assignment.positioned = False
            self._keep(frozenset(self._next) - lost)
            return
        if prepared:
            self._backlog.finish()
        self._save(consumer)
        if due:
            self._measure(consumer)

    def _fetch(self, consumer: KafkaConsumer) -> None:
        assignment = self._assignment
        if len(self._backlog) >= _MAX_IN_FLIGHT:
            consumer.pause(*consumer.assignment())
        else:
            consumer.resume(*consumer.paused())
        is_busy = assignment.joined and (self._backlog.running or not assignment.positioned)
        fetched = consumer.poll(1 if is_busy else 100 if len(self._backlog) else 500, _MAX_IN_FLIGHT)
        self._keep(assignment.partitions)
        if assignment.positioned:
            for one, records in fetched.items():
                if records[0].offset < self._next[one.partition]:
                    raise OffsetOutOfRangeError(f"{self._topic} has been made anew")
                self._backlog.add(records)
                self._next[one.partition] = records[-1].offset + 1
        elif assignment.joined:  # a rebalance has rewound to Kafka's offsets
            new = [one for one in consumer.assignment() if one.partition not in self._next]
            self._next |= self._bookmarks.open(consumer, new) if new else {}
            for one in consumer.assignment():
                consumer.seek(one, self._next[one.partition])
            assignment.positioned = True

    def _keep(self, partitions: frozenset[int]) -> None:
        if not self._next.keys() <= partitions:
            self._backlog.keep(partitions)
            self._next = {one: offset for one, offset in self._next.items() if one in partitions}
            self._saved = {one: offset for one, offset in self._saved.items() if one in partitions}

    def _save(self, consumer: KafkaConsumer) -> None:
        moved = dict((self._next | self._backlog.first_offsets()).items() - self._saved.items())
        if moved and self._assignment.joined:
            with suppress(KafkaError):  # tried again on the next round
                self._bookmarks.save(consumer, self._topic, moved)
                self._saved |= moved

    def _measure(self, consumer: KafkaConsumer) -> None:
        self._measured_at = time.monotonic()
        try:
            ends = consumer.end_offsets(list(consumer.assignment()), TIMEOUT_MS)
            unread = sum(max(0, end - (consumer.position(one, TIMEOUT_MS) or 0)) for one, end in ends.items())
        except KafkaError:
            self._connected = False
        else:
            self._connected = True
            CONSUMER_LAG.labels(self._topic).set(unread + len(self._backlog))
