"""Between the library's values and their protobuf messages, whose fields have the same names."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from google.protobuf.message import Message

from samesong.errors import InputError
from samesong.ingest.validation import validate
from samesong.matching.methods import Method, parse_verifier
from samesong.matching.options import parse_signals
from samesong.remote.v1 import types_pb2 as proto
from samesong.remote.v1 import verification_pb2 as api
from samesong.types import SIGNALS, Evidence, Group, Match, QueryResult, Segment, Signal, Track, TrackInfo

MAX_BATCH = 1000  # tracks or ids in one request


def check_id(id: str) -> str:
    """Raises `InputError` for an id that no track can have."""
    return validate(Track(id, title="-")).id


def is_id(text: str) -> bool:
    try:
        return bool(check_id(text))
    except InputError:
        return False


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


def verifier_to_proto(method: Method) -> api.Verifier:
    return api.Verifier(method=method.name, chroma=method.chroma * method.reads_chroma)


def verifier_from_proto(message: api.Verifier) -> Method:
    return parse_verifier(message.method, message.chroma)


def values_of(value: Any) -> dict[str, Any]:
    """The fields of a dataclass. A message leaves those that are None unset."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def fields_of(message: Message) -> dict[str, Any]:
    """The fields of a message, with None for those that are unset."""
    return {
        field.name: None
        if field.has_presence and not message.HasField(field.name)
        else getattr(message, field.name)
        for field in message.DESCRIPTOR.fields
    }


def track_to_proto(track: Track) -> proto.Track:
    return proto.Track(**values_of(track))


def track_from_proto(message: proto.Track) -> Track:
    return Track(**fields_of(message))


def match_to_proto(match: Match) -> proto.Match:
    nested = {
        "verdict": enum_to_proto(proto.Verdict, match.verdict),
        "segments": [values_of(segment) for segment in match.segments],
        "evidence": values_of(match.evidence),
    }
    return proto.Match(**values_of(match) | nested)


def match_from_proto(message: proto.Match) -> Match:
    nested = {
        "verdict": enum_from_proto(proto.Verdict, message.verdict),
        "segments": tuple(Segment(**fields_of(segment)) for segment in message.segments),
        "evidence": Evidence(**fields_of(message.evidence)),
    }
    return Match(**fields_of(message) | nested)


def result_to_proto(result: QueryResult) -> api.QueryResult:
    matches = map(match_to_proto, result.matches)
    return api.QueryResult(
        query=result.query, matches=matches, partial=result.partial, warnings=result.warnings
    )


def result_from_proto(message: api.QueryResult) -> QueryResult:
    matches = tuple(map(match_from_proto, message.matches))
    return QueryResult(message.query, matches, message.partial, tuple(message.warnings))


def info_to_proto(info: TrackInfo) -> api.GetTrackResponse:
    nested = {"track": track_to_proto(info.track), "state": enum_to_proto(proto.State, info.state)}
    return api.GetTrackResponse(**values_of(info) | nested)


def info_from_proto(message: api.GetTrackResponse) -> TrackInfo:
    nested = {"track": track_from_proto(message.track), "state": enum_from_proto(proto.State, message.state)}
    return TrackInfo(**fields_of(message) | nested)


def group_to_proto(group: Group) -> api.Group:
    return api.Group(**values_of(group) | {"kind": enum_to_proto(api.Kind, group.kind)})


def group_from_proto(message: api.Group) -> Group:
    nested = {"kind": enum_from_proto(api.Kind, message.kind), "tracks": tuple(message.tracks)}
    return Group(**fields_of(message) | nested)
