"""Reads the records of the tracks topic, which any producer may have written."""

import re
from typing import NamedTuple

from google.protobuf.message import DecodeError

from samesong.catalog.changes import Change, Put, Remove, new_revision
from samesong.catalog.decisions import ReviewRow
from samesong.catalog.remarks import Remark
from samesong.catalog.selection import parse_collection
from samesong.errors import InputError
from samesong.matching.options import parse_decision
from samesong.remote.convert import check_id, from_proto, track_from_proto
from samesong.remote.v1.events_pb2 import StoredReview, TrackChange
from samesong_services.runtime.broker import MAX_RECORD_BYTES

# A revision in another unit would lose to every other change, or win over all that are to come.
_EARLIEST_REVISION = 10**15  # September 2001
_CLOCK_SKEW = 3600 * 10**6
_DAY = 24 * 3600 * 10**6
_HASH = re.compile(r"[!-~]{1,200}")


class Renew(NamedTuple):
    id: str


def decode(value: bytes | None) -> Change | Renew | ReviewRow:
    """Raises `InputError` unless it names a track, and has a revision if it changes that."""
    if value and len(value) >= MAX_RECORD_BYTES:
        raise InputError(f"the record is not smaller than {MAX_RECORD_BYTES:,} bytes")
    try:
        message = TrackChange.FromString(value or b"")
    except DecodeError:
        raise InputError("the record is not a samesong.v1.TrackChange") from None
    if not message.WhichOneof("change"):
        raise InputError("the record has neither `put` nor `remove`")
    if message.HasField("renew"):
        return Renew(check_id(message.renew))
    if message.HasField("review"):
        return _review(message.review)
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


def id_of(decoded: Change | Renew | ReviewRow) -> str:
    """The key of its record."""
    return decoded.first if isinstance(decoded, ReviewRow) else decoded.id


def _review(message: StoredReview) -> ReviewRow:
    review = from_proto(ReviewRow, message)
    Remark.of(review.reviewer, review.note)
    hashes = (one for one in (review.first_content, review.second_content) if one is not None)
    if check_id(review.first) >= check_id(review.second) or not all(map(_HASH.fullmatch, hashes)):
        raise InputError("a review names two tracks, the lesser id first, and the hashes of their audio")
    if not all(0 <= time <= new_revision() + _DAY + _CLOCK_SKEW for time in (review.at, review.undone or 0)):
        raise InputError("a review's times are in microseconds since the epoch")
    return review._replace(decision=parse_decision(review.decision or "forget"))
