"""Where a consumer group stands in each partition of its topic."""

from collections.abc import Collection, Mapping

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from samesong.catalog.offsets import move_offsets, raise_offsets, read_offsets
from samesong.catalog.outbox import republish
from samesong.catalog.store import Store
from samesong.errors import CatalogError
from samesong_services.runtime.logs import log

TIMEOUT_MS = 2000
IN_CATALOG = "also in the catalog"  # the metadata of an offset that the catalog has held too


class Bookmarks:
    """The offsets that Kafka keeps for a group."""

    def open(self, consumer: KafkaConsumer, partitions: Collection[TopicPartition]) -> dict[int, int]:
        """Where to start reading these partitions, which this member has just been given."""
        return {one.partition: _committed(consumer, one).offset for one in partitions}

    def save(self, consumer: KafkaConsumer, topic: str, offsets: Mapping[int, int]) -> None:
        marks = {TopicPartition(topic, one): OffsetAndMetadata(offset) for one, offset in offsets.items()}
        consumer.commit(marks, TIMEOUT_MS)

    def lost(self, partitions: Collection[int]) -> set[int]:
        """Those that must be opened again."""
        return set()

    def is_replayed(self, partition: int, offset: int) -> bool:
        return False


class CatalogBookmarks(Bookmarks):
    """The catalog has them too, so they go back with it when it is restored from a backup.

    Kafka's are written after the catalog's, and never go back. So they say how far it must catch up.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._applied: dict[int, int] = {}
        self._reached: dict[int, int] = {}

    def open(self, consumer: KafkaConsumer, partitions: Collection[TopicPartition]) -> dict[int, int]:
        committed = {one.partition: _committed(consumer, one) for one in partitions}
        # The workers of format 1 kept their offsets in Kafka alone.
        first = {one: 0 if mark.metadata else mark.offset for one, mark in committed.items()}
        raise_offsets(self._store, first | read_offsets(self._store))
        applied, reached = read_offsets(self._store), {one: mark.offset for one, mark in committed.items()}
        if behind := [one for one in partitions if applied[one.partition] < reached[one.partition]]:
            for one, start in consumer.beginning_offsets(behind, TIMEOUT_MS).items():
                if applied[one.partition] < start:
                    raise CatalogError(
                        "the catalog was restored from a backup that is older than what Kafka still has, as "
                        "after an erasure: restore a later one, or run `samesong-service accept-loss`"
                    )
            republish(self._store)
            changes = sum(reached[one.partition] - applied[one.partition] for one in behind)
            log.warning("the catalog was restored, and is catching up", changes=changes)
        self._applied |= {one: applied[one] for one in reached}
        self._reached |= reached
        return {one: min(applied[one], reached[one]) for one in reached}

    def save(self, consumer: KafkaConsumer, topic: str, offsets: Mapping[int, int]) -> None:
        moved = {one: offset for one, offset in offsets.items() if offset != self._applied[one]}
        if moved and not move_offsets(self._store, self._applied, moved):
            raise CatalogError("the catalog was restored, or another worker has taken over")
        self._applied |= moved
        self._reached |= {one: max(offset, self._reached[one]) for one, offset in offsets.items()}
        marks = {
            TopicPartition(topic, one): OffsetAndMetadata(self._reached[one], IN_CATALOG) for one in offsets
        }
        consumer.commit(marks, TIMEOUT_MS)

    def lost(self, partitions: Collection[int]) -> set[int]:
        stored = read_offsets(self._store)
        return {one for one in partitions if stored.get(one) != self._applied[one]}

    def is_replayed(self, partition: int, offset: int) -> bool:
        return offset < self._reached.get(partition, 0)


def _committed(consumer: KafkaConsumer, partition: TopicPartition) -> OffsetAndMetadata:
    return consumer.committed(partition, True, 5 * TIMEOUT_MS) or OffsetAndMetadata(0)
