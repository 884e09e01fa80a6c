"""Reads the records of the tracks topic, which any producer may have written."""

from google.protobuf.message import DecodeError

from samesong.catalog.changes import Change, Put, Remove, new_revision
from samesong.catalog.selection import parse_collection
from samesong.errors import InputError
from samesong.remote.convert import check_id, track_from_proto
from samesong.remote.v1.events_pb2 import TrackChange
from samesong_services.runtime.broker import MAX_RECORD_BYTES

# A revision in another unit would lose to every other change, or win over all that are to come.
_EARLIEST_REVISION = 10**15  # September 2001
_CLOCK_SKEW = 3600 * 10**6


def decode(value: bytes | None) -> Change:
    """Raises `InputError` unless it has both an id and a revision."""
    if value and len(value) >= MAX_RECORD_BYTES:
        raise InputError(f"the record is not smaller than {MAX_RECORD_BYTES:,} bytes")
    try:
        message = TrackChange.FromString(value or b"")
    except DecodeError:
        raise InputError("the record is not a samesong.v1.TrackChange") from None
    if not message.WhichOneof("change"):
        raise InputError("the record has neither `put` nor `remove`")
    revision = message.revision
    if not _EARLIEST_REVISION <= revision <= new_revision() + _CLOCK_SKEW:
        raise InputError(f"the revision {revision} is not a past time in microseconds since the epoch")
    within = tuple(map(parse_collection, message.within))
    change = (
        Put(track_from_proto(message.put), revision, None, message.patch, message.restore, within)
        if message.HasField("put")
        else Remove(message.remove, revision, message.erase, within)
    )
    check_id(change.id)
    return change
