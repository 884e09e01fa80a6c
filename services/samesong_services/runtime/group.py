"""A consumer group member that commits an offset only once its record's effects are durable."""

import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import takewhile
from typing import Generic, Protocol, TypeVar

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError
from tenacity import RetryCallState, Retrying

from samesong_services.runtime.broker import Broker, KafkaRecord, Topic
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import CONSUMER_LAG, CONSUMER_READY, RECORD_SECONDS
from samesong_services.runtime.retries import TRANSIENT_ERRORS, back_off, retrying

T = TypeVar("T")

_MAX_IN_FLIGHT = 500  # no more is fetched while this many records are unfinished
_LINGER_SECONDS = 0.5  # under load, results wait this long for others to share a transaction with
_LAG_SECONDS = 2
_TIMEOUT_MS = 2000


class Handler(Protocol[T]):
    """After a transient error in either step, the records go through both again."""

    def prepare(self, record: KafkaRecord) -> T:
        """The slow part. It runs for several records at once, and changes nothing."""

    def finish(self, prepared: list[T]) -> None:
        """Make the effects durable, in order. Doing so twice is harmless."""


class _Assignment(ConsumerRebalanceListener):  # type: ignore[misc]
    """The partitions that were last assigned. Work goes on through a rebalance, for those that stay."""

    def __init__(self, consumer: KafkaConsumer | None = None) -> None:
        self._consumer = consumer
        self.partitions: frozenset[int] = frozenset()
        self.joined = False

    def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        self.joined = False
        # kafka-python 3.0 abandons a rebalance that new metadata set off, if a poll times out during it.
        # The member then neither fetches nor rejoins. An explicit request stands until the join is complete.
        if self._consumer:
            self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        self.partitions = frozenset(one.partition for one in assigned)
        self.joined = True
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
    ) -> None:
        self._broker, self._topic, self._group = broker, broker.name(topic), group
        self._handler, self._stopping = handler, stopping
        self._pool = ThreadPoolExecutor(threads)
        self._assignment = _Assignment()
        self._pending: deque[tuple[KafkaRecord, Future[T]]] = deque()
        self._finished: dict[int, int] = {}  # for each partition, the offset that is yet to be committed
        self._faults: RetryCallState | None = None  # the run of failed attempts, while it lasts
        self._retry_at: float | None = None
        self._measured_at = 0.0
        self._connected = False
        CONSUMER_READY.labels(self._topic).set_function(self.ready)

    def ready(self) -> bool:
        """Whether it is in the group, hears from the broker and is not waiting out a fault."""
        return self._assignment.joined and self._connected and not self._faults

    def run(self) -> None:
        try:
            retrying("consumer", (KafkaError,), self._stopping)(self._consume)
        finally:
            self._pool.shutdown(wait=False, cancel_futures=True)

    def _consume(self) -> None:
        consumer = self._broker.consumer(self._group)
        try:
            self._assignment = _Assignment(consumer)
            consumer.partitions_for_topic(self._topic)  # or a first member assigns itself nothing
            consumer.subscribe([self._topic], listener=self._assignment)
            while not self._stopping.is_set():
                self._fetch(consumer)
                self._advance()
                self._commit(consumer)
                if time.monotonic() > self._measured_at + (_LAG_SECONDS if self._connected else 0):
                    self._measure(consumer)
        finally:
            self._connected = False
            self._keep(frozenset())
            consumer.close(autocommit=False, timeout_ms=_TIMEOUT_MS)

    def _fetch(self, consumer: KafkaConsumer) -> None:
        if len(self._pending) >= _MAX_IN_FLIGHT:
            consumer.pause(*consumer.assignment())
        else:
            consumer.resume(*consumer.paused())
        busy = self._pending and self._assignment.joined
        fetched = consumer.poll(1 if busy else 500, _MAX_IN_FLIGHT)
        # A rebalance rewinds to the committed offsets, and so brings back records that are under way.
        last = {record.partition: record.offset for record, _ in self._pending}
        for records in fetched.values():
            self._start([record for record in records if record.offset > last.get(record.partition, -1)])
        self._keep(self._assignment.partitions)

    def _start(self, records: list[KafkaRecord]) -> None:
        self._pending += [(record, self._pool.submit(self._handler.prepare, record)) for record in records]

    def _keep(self, partitions: frozenset[int]) -> None:
        """Leave the records of other partitions to their new owner."""
        for record, future in self._pending:
            if record.partition not in partitions:
                future.cancel()
        self._pending = deque(entry for entry in self._pending if entry[0].partition in partitions)
        self._finished = {one: offset for one, offset in self._finished.items() if one in partitions}

    def _advance(self) -> None:
        """Finish the records at the head of the line that are prepared."""
        if self._retry_at is not None:
            if self._stopping.wait(0.1) or time.monotonic() < self._retry_at:
                return
            records = [record for record, _ in self._pending]
            self._cancel()  # also those fetched meanwhile, which would otherwise run twice, and first
            self._pending.clear()
            self._retry_at = None
            self._start(records)
        # A rebalance moves on only during polls, so it is not kept waiting.
        wait([future for _, future in self._pending], _LINGER_SECONDS * self._assignment.joined)
        done = list(takewhile(lambda entry: entry[1].done(), self._pending))
        # Those before a fault are finished first, so that frequent faults cannot stop all progress.
        good = list(takewhile(lambda entry: not entry[1].exception(), done)) or done
        try:
            if good:
                self._handler.finish([future.result() for _, future in good])
        except TRANSIENT_ERRORS as error:
            # tenacity's own loop would sleep, and this thread must go on polling.
            self._faults = self._faults or RetryCallState(Retrying(), None, (), {})
            self._faults.set_exception((type(error), error, None))
            self._retry_at = time.monotonic() + back_off(self._group, self._faults)
            self._faults.prepare_for_next_attempt()
            self._cancel()
            return
        if good or not self._pending:
            self._faults = None
        for record, _ in good:
            self._pending.popleft()
            self._finished[record.partition] = record.offset + 1
            RECORD_SECONDS.labels(self._topic).observe(max(0, time.time() - record.timestamp / 1000))

    def _cancel(self) -> None:
        for _, future in self._pending:
            future.cancel()

    def _commit(self, consumer: KafkaConsumer) -> None:
        offsets = {TopicPartition(self._topic, p): OffsetAndMetadata(o) for p, o in self._finished.items()}
        if offsets and self._assignment.joined:
            with suppress(KafkaError):  # tried again on the next round
                consumer.commit(offsets, _TIMEOUT_MS)
                self._finished.clear()

    def _measure(self, consumer: KafkaConsumer) -> None:
        self._measured_at = time.monotonic()
        try:
            ends = consumer.end_offsets(list(consumer.assignment()), _TIMEOUT_MS)
            unread = sum(
                max(0, end - (consumer.position(one, _TIMEOUT_MS) or 0)) for one, end in ends.items()
            )
        except KafkaError:
            self._connected = False
        else:
            self._connected = True
            CONSUMER_LAG.labels(self._topic).set(unread + len(self._pending))
