"""Clears the traces that erased tracks have left in Kafka.

Kafka deletes only the start of a partition. So the tracks topic loses all that has been applied, and of the
other topics, what lies before the last trace and is still needed is published again first.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, suppress

from google.protobuf.message import DecodeError
from kafka import KafkaConsumer, TopicPartition

from samesong.catalog.erasures import complete_erasures, pending_erasures
from samesong.catalog.offsets import raise_offsets, read_offsets
from samesong.catalog.outbox import republish
from samesong.catalog.store import Store
from samesong.remote.convert import is_id
from samesong.remote.v1.events_pb2 import DeadLetter, TrackMatched
from samesong_services.runtime.broker import Broker, KafkaRecord, Publisher, Topic, ends_of, read_until
from samesong_services.runtime.logs import log

Offsets = Mapping[TopicPartition, int]


class Eraser:
    def __init__(self, store: Store, broker: Broker, publisher: Publisher) -> None:
        self._store, self._broker, self._publisher = store, broker, publisher
        self._marks: dict[str, int] = {}
        self._ends: Offsets = {}  # of the tracks topic, once those erasures had been applied

    def advance(self, sweep: Callable[[], None]) -> None:
        """Finish the pending erasures, if the workers have applied all that came before them."""
        if not (marks := self._marks or pending_erasures(self._store)):
            return
        with closing(
            self._broker.consumer("feature")
        ) as consumer:  # it reads the group's offsets, and never joins
            if not self._marks:
                self._ends, self._marks = ends_of(consumer, self._broker.name("tracks")), marks
            starts, applied = consumer.beginning_offsets(list(self._ends)), read_offsets(self._store)
            for one, end in self._ends.items():
                if (offset := applied.get(one.partition, 0)) < (consumer.committed(one) or 0):
                    return  # the catalog is catching up after a restore
                if not _has_read(consumer, one, max(offset, starts[one]), end):
                    return
        sweep()
        raise_offsets(self._store, {one.partition: end for one, end in self._ends.items()})
        self._delete(self._ends)
        self._clear("dead-letters", lambda record: _letter_names(record, marks), self._send_letters)
        self._clear("matches", lambda record: _matches_name(record, marks), self._announce)
        complete_erasures(self._store, marks)
        self._marks = {}
        log.info("erasure complete", tracks=len(marks))

    def _clear(
        self,
        topic: Topic,
        is_trace: Callable[[KafkaRecord], bool],
        renew: Callable[[TopicPartition, list[KafkaRecord]], None],
    ) -> None:
        with closing(self._broker.consumer(None)) as consumer:
            ends, cuts = ends_of(consumer, self._broker.name(topic)), dict[TopicPartition, int]()
            for partition, records in _from_the_start(consumer, ends):
                for record in filter(is_trace, records):
                    cuts[partition] = record.offset + 1
            for partition, records in _from_the_start(consumer, cuts):
                renew(partition, [one for one in records if topic == "matches" or not is_trace(one)])
        self._delete(cuts)

    def _send_letters(self, partition: TopicPartition, records: list[KafkaRecord]) -> None:
        with closing(self._broker.consumer("replay")) as replay:
            waiting = replay.committed(partition) or 0
        kept = (one for one in records if one.offset >= waiting)
        self._publisher.confirm(
            [self._publisher.send("dead-letters", one.key, one.value or b"") for one in kept]
        )

    def _announce(self, _: TopicPartition, records: list[KafkaRecord]) -> None:
        ids = {(record.key or b"").decode(errors="replace") for record in records}
        republish(self._store, list(filter(is_id, ids)))

    def _delete(self, before: Offsets) -> None:
        if before:
            with closing(self._broker.admin()) as admin:
                admin.delete_records(dict(before))


def _has_read(consumer: KafkaConsumer, partition: TopicPartition, committed: int, end: int) -> bool:
    """What is left may be only the markers of transactions, which no worker commits."""
    if committed >= end:
        return True
    consumer.assign([partition])
    consumer.seek(partition, committed)
    return next(read_until(consumer, {partition: end}), None) is None


def _from_the_start(
    consumer: KafkaConsumer, ends: Offsets
) -> Iterator[tuple[TopicPartition, list[KafkaRecord]]]:
    if ends:
        consumer.assign(list(ends))
        consumer.seek_to_beginning()
        yield from read_until(consumer, ends)


def _letter_names(record: KafkaRecord, ids: Collection[str]) -> bool:
    with suppress(DecodeError):
        letter = DeadLetter.FromString(record.value or b"")
        return bool(letter.value) and (letter.id in ids or letter.key.decode(errors="replace") in ids)
    return False


def _matches_name(record: KafkaRecord, ids: Collection[str]) -> bool:
    with suppress(DecodeError):
        message = TrackMatched.FromString(record.value or b"")
        return any(id in ids for match in message.matches for id in (message.id, match.id))
    return False
