"""Between the library's values and their protobuf messages, whose fields have the same names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any, TypeVar

from google.protobuf.message import Message

from samesong import types
from samesong.catalog.selection import Between, Selection
from samesong.errors import InputError
from samesong.ingest.validation import validate
from samesong.matching.options import parse_signals
from samesong.remote.v1 import types_pb2 as proto
from samesong.remote.v1.verification_pb2 import GetTrackResponse
from samesong.types import SIGNALS, Signal, Track

M = TypeVar("M", bound=Message)
T = TypeVar("T")

MAX_BATCH = 1000  # tracks or ids in one request
CHUNK_BYTES = 1 << 20


def check_id(id: str) -> str:
    """Raises `InputError` for an id that no track can have."""
    return validate(Track(id, title="-")).id


def is_id(text: str) -> bool:
    try:
        return bool(check_id(text))
    except InputError:
        return False


def check_batch(batch: Sequence[T]) -> Sequence[T]:
    if len(batch) > MAX_BATCH:
        raise InputError(f"a request holds at most {MAX_BATCH:,} tracks")
    return batch


def enum_to_proto(kind: Any, word: str) -> Any:
    """The value of a generated enum: for `Verdict` and "cover", VERDICT_COVER."""
    return kind.Value(f"{kind.DESCRIPTOR.name}_{word}".upper())


def enum_from_proto(kind: Any, number: int) -> Any:
    return kind.Name(number).partition("_")[2].lower()


def signals_to_proto(use: str | Iterable[str]) -> list[Any]:
    return [enum_to_proto(proto.Signal, signal) for signal in parse_signals(use)]


def signals_from_proto(use: Iterable[int]) -> tuple[Signal, ...]:
    try:
        return parse_signals([enum_from_proto(proto.Signal, number) for number in use] or SIGNALS)
    except ValueError:
        raise InputError("the request names a signal that this server does not know") from None


def between_to_proto(between: Between) -> list[proto.Between]:
    return [proto.Between(one=one, other=other) for one, other in between.pairs]


def between_from_proto(pairs: Iterable[proto.Between]) -> Between:
    return Between.of([(pair.one, pair.other) for pair in pairs])


def selection_to_proto(selection: Selection) -> dict[str, Any]:
    """The values of the fields `within` and `where`."""
    where = [{"field": name, "values": values} for name, values in selection.where]
    return {"within": selection.collections, "where": where}


def selection_from_proto(asked: Any) -> Selection:
    where: dict[str, list[str]] = {}
    for one in asked.where:
        where.setdefault(one.field, []).extend(one.values)
    return Selection.of(asked.within or None, where)


def chunked(data: bytes) -> Iterator[bytes]:
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def values_of(value: Any) -> dict[str, Any]:
    """The fields of a dataclass."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def message(kind: type[M], /, **values: object) -> M:
    """Values may be dataclasses, the words of enums, or lists of these. Those that are None stay unset."""
    try:
        return kind(**_encoded(kind.DESCRIPTOR, values))
    except UnicodeError:
        raise InputError("the text is not valid Unicode") from None


def to_proto(kind: type[M], value: object) -> M:
    return message(kind, **values_of(value))


def from_proto(kind: type[T], message: Message) -> T:
    """A nested message becomes the class of its own name in `samesong.types`."""
    values = {}
    for field in message.DESCRIPTOR.fields:
        unset = field.has_presence and not field.message_type and not message.HasField(field.name)
        values[field.name] = None if unset else _decode(field, getattr(message, field.name))
    return kind(**values)


track_to_proto, track_from_proto = partial(to_proto, proto.Track), partial(from_proto, Track)
match_to_proto, info_to_proto = partial(to_proto, proto.Match), partial(to_proto, GetTrackResponse)


def _encoded(descriptor: Any, values: Mapping[str, object]) -> dict[str, Any]:
    return {name: _encode(descriptor.fields_by_name[name], value) for name, value in values.items()}


def _encode(field: Any, value: object) -> object:
    if isinstance(value, list | tuple):
        return [_encode(field, item) for item in value]
    if is_dataclass(value):
        return _encoded(field.message_type, values_of(value))
    return f"{field.enum_type.name}_{value}".upper() if field.enum_type and value else value


def _decode(field: Any, value: Any) -> object:
    if isinstance(value, Message):
        return from_proto(getattr(types, value.DESCRIPTOR.name), value)
    if isinstance(value, str | int | float):
        words = field.enum_type and field.enum_type.values_by_number[value].name
        return words.partition("_")[2].lower() if words else value
    return (
        dict(sorted(value.items()))
        if isinstance(value, Mapping)
        else tuple(_decode(field, item) for item in value)
    )
