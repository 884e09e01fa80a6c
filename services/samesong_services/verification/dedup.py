"""A full-catalog dedup, as work units on Kafka that any number of replicas share.

What is done is kept in the catalog, so a unit that comes twice costs one query, and a run survives any kill.
"""

from collections.abc import Sequence
from contextlib import closing

from grpc import StatusCode
from kafka.errors import KafkaError

from samesong.catalog.checks import Unit
from samesong.catalog.store import Store
from samesong.dedup.linking import check_unit
from samesong.remote import convert
from samesong.remote.status import ServerError
from samesong.remote.v1.events_pb2 import DedupUnit
from samesong.types import Signal
from samesong_services.runtime.broker import Broker, KafkaRecord, Publisher
from samesong_services.runtime.metrics import DEDUP_TRACKS
from samesong_services.runtime.retries import skipping_errors
from samesong_services.verification.shards import Fleet


def publish_units(broker: Broker, units: Sequence[Unit], use: tuple[Signal, ...]) -> None:
    if not units:
        return
    signals = convert.signals_to_proto(use)
    try:
        with closing(Publisher(broker)) as publisher:
            publisher.publish(
                "dedup-units", ((str(one.first), DedupUnit(first=one.first, use=signals)) for one in units)
            )
    except KafkaError as error:
        raise ServerError(StatusCode.UNAVAILABLE, f"Kafka did not take the work units: {error}") from error


class UnitWorker:
    """Units need no order and are harmless to repeat, so each is made durable as soon as it is prepared."""

    def __init__(self, store: Store, fleet: Fleet) -> None:
        self._store, self._fleet = store, fleet

    def prepare(self, record: KafkaRecord) -> int:
        with skipping_errors(record):
            unit = DedupUnit.FromString(record.value or b"")
            return check_unit(
                self._fleet.searcher(self._store), unit.first, convert.signals_from_proto(unit.use)
            )
        return 0

    def finish(self, prepared: list[int]) -> None:
        DEDUP_TRACKS.inc(sum(prepared))
