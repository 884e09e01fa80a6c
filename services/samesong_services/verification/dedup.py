"""A full-catalog dedup, as work units on Kafka that any number of replicas share.

What is done is kept in the catalog, so a unit that comes twice costs one query, and a run survives any kill.
"""

from collections.abc import Sequence

from grpc import StatusCode
from kafka.errors import KafkaError

from samesong.catalog.checks import Check, Unit
from samesong.catalog.store import Store
from samesong.catalog.units import doing_unit
from samesong.dedup.linking import check_unit
from samesong.remote import convert
from samesong.remote.status import ServerError
from samesong.remote.v1.events_pb2 import DedupUnit
from samesong.remote.v1.verification_pb2 import GetDedupProgressRequest, StartDedupRequest
from samesong_services.runtime.broker import KafkaRecord, Publisher
from samesong_services.runtime.metrics import DEDUP_TRACKS
from samesong_services.runtime.retries import skipping_errors
from samesong_services.verification.shards import Fleet


def check_of(asked: DedupUnit | StartDedupRequest | GetDedupProgressRequest) -> Check:
    return Check(convert.signals_from_proto(asked.use), convert.between_from_proto(asked.between))


def publish_units(publisher: Publisher, units: Sequence[Unit], check: Check) -> None:
    use, between = convert.signals_to_proto(check.use), convert.between_to_proto(check.between)
    messages = ((str(one.first), DedupUnit(first=one.first, use=use, between=between)) for one in units)
    try:
        publisher.publish("dedup-units", messages)
    except KafkaError as error:
        raise ServerError(StatusCode.UNAVAILABLE, f"Kafka did not take the work units: {error}") from error


class UnitWorker:
    """Units need no order and are harmless to repeat, so each is made durable as soon as it is prepared."""

    def __init__(self, store: Store, fleet: Fleet) -> None:
        self._store, self._fleet = store, fleet

    def prepare(self, record: KafkaRecord) -> int:
        with skipping_errors(record):
            unit = DedupUnit.FromString(record.value or b"")
            with doing_unit(self._store, check_of(unit), unit.first):
                return check_unit(self._fleet.searcher(self._store), unit.first, check_of(unit))
        return 0

    def finish(self, prepared: list[int]) -> None:
        DEDUP_TRACKS.inc(sum(prepared))
