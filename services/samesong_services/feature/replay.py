"""Sends dead letters back to the tracks topic, once their cause is mended."""

from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from google.protobuf.message import DecodeError
from kafka import OffsetAndMetadata

from samesong.catalog.changes import Change, Put, Remove
from samesong.catalog.submissions import Submissions
from samesong.errors import InputError
from samesong.remote.v1.events_pb2 import DeadLetter
from samesong_services.feature.decoding import decode, id_of
from samesong_services.runtime.broker import Broker, Publisher, ends_of, read_until


class Replayed(NamedTuple):
    """A letter is "unreadable" if its record is no change at all, so that only its producer can mend it."""

    id: str
    reason: str
    outcome: Literal["replayed", "waiting", "unreadable"]


def replay(
    broker: Broker, publisher: Publisher, submissions: Submissions, *, dry_run: bool
) -> Iterator[Replayed]:
    """Go through the letters that no earlier replay has. Those that fail again wait for the next one.

    Kafka forgets that place after seven idle days, so the catalog is asked too.
    """
    seen = set()
    with closing(broker.consumer("replay")) as consumer:
        for partition, records in read_until(consumer, ends_of(consumer, broker.name("dead-letters"))):
            for record in records:
                letter = DeadLetter(reason="the record is not a samesong.v1.DeadLetter")
                try:
                    letter = DeadLetter.FromString(record.value or b"")
                    change = decode(letter.value)
                except (DecodeError, InputError):
                    yield Replayed(letter.id, letter.reason, "unreadable")
                    continue
                revised = change if isinstance(change, Put | Remove) else None
                if (digest := hash(letter.value)) in seen or (
                    revised and _is_overtaken(revised, submissions)
                ):
                    continue
                seen.add(digest)
                if not dry_run:
                    if revised:
                        submissions.retry(revised)
                    publisher.confirm([publisher.send("tracks", id_of(change).encode(), letter.value)])
                yield Replayed(id_of(change), letter.reason, "waiting" if dry_run else "replayed")
            if not dry_run:
                consumer.commit({partition: OffsetAndMetadata(records[-1].offset + 1)}, broker.timeout_ms)


def _is_overtaken(change: Change, submissions: Submissions) -> bool:
    return any(one.revision >= (change.revision or 0) for one in submissions.versions([change.id]))
