"""The library's shard messages as protobuf, and back."""

from collections.abc import Mapping

import numpy as np

from samesong.catalog.selection import Clauses
from samesong.errors import InputError
from samesong.features.segments import DIMENSIONS
from samesong.features.sketch import WORDS
from samesong.index.index import index_name
from samesong.index.messages import Found, Hits, SearchRequest, TermCounts, TextQuery
from samesong.remote.convert import enum_from_proto, enum_to_proto
from samesong.remote.v1 import candidate_pb2 as proto
from samesong.remote.v1.types_pb2 import SIGNAL_AUDIO, SIGNAL_LYRICS, SIGNAL_TITLE, Signal
from samesong.text.index import TextSignal

_TERM, _COUNT, _KEY, _REAL, _BITS = "<u4", "<i8", "<i8", "<f4", "<i2"
_MAX_HITS = 10_000_000


def shard_role(identity: str, shard: int, shards: int) -> str:
    """The name of the health check that only a shard of this catalog, layout and release passes."""
    return f"{index_name(identity)} {shard}/{shards}"


def terms_to_proto(terms: Mapping[TextSignal, np.ndarray], only: Clauses) -> proto.CountTermsRequest:
    texts = (
        proto.Terms(signal=enum_to_proto(Signal, name), terms=_pack(one, _TERM))
        for name, one in terms.items()
    )
    return proto.CountTermsRequest(texts=texts, only=_clauses(only))


def terms_from_proto(message: proto.CountTermsRequest) -> dict[TextSignal, np.ndarray]:
    return {_text_signal(text.signal): _unpack(text.terms, _TERM).ravel() for text in message.texts}


def counts_to_proto(counts: Mapping[TextSignal, TermCounts]) -> proto.CountTermsResponse:
    texts = (
        proto.TermCounts(
            signal=enum_to_proto(Signal, name), documents=documents, frequencies=_pack(frequencies, _COUNT)
        )
        for name, (documents, frequencies) in counts.items()
    )
    return proto.CountTermsResponse(texts=texts)


def counts_from_proto(message: proto.CountTermsResponse) -> dict[TextSignal, TermCounts]:
    return {
        _text_signal(text.signal): TermCounts(text.documents, _unpack(text.frequencies, _COUNT))
        for text in message.texts
    }


def request_to_proto(request: SearchRequest) -> proto.SearchRequest:
    texts = (
        proto.TextQuery(
            signal=enum_to_proto(Signal, name), terms=_pack(terms, _TERM), weights=_pack(weights, _REAL), k=k
        )
        for name, (terms, weights, k) in request.text.items()
    )
    return proto.SearchRequest(
        vectors=None if request.vectors is None else _pack(request.vectors, _REAL),
        k=request.k,
        texts=texts,
        landmarks=None if request.landmarks is None else _pack(request.landmarks, _TERM),
        landmark_k=request.landmark_k,
        skip=None if request.skip is None else _pack(request.skip, _KEY),
        only=_clauses(request.only),
    )


def request_from_proto(message: proto.SearchRequest) -> SearchRequest:
    vectors = _unpack(message.vectors, _REAL) if message.HasField("vectors") else None
    landmarks = _unpack(message.landmarks, _TERM).ravel() if message.HasField("landmarks") else None
    skip = _unpack(message.skip, _KEY).ravel() if message.HasField("skip") else None
    texts = {
        _text_signal(text.signal): TextQuery(
            _unpack(text.terms, _TERM).ravel(), _unpack(text.weights, _REAL), text.k
        )
        for text in message.texts
    }
    if vectors is not None and vectors.shape[1:] != (DIMENSIONS,):
        raise InputError(f"a vector has {DIMENSIONS} dimensions")
    if any(text.terms.shape != text.weights.shape for text in texts.values()):
        raise InputError("every term needs one weight")
    if vectors is not None and not 1 <= len(vectors) * message.k <= _MAX_HITS:
        raise InputError(f"a search asks for 1 to {_MAX_HITS:,} segments in all")
    return SearchRequest(
        vectors, message.k, texts, landmarks, message.landmark_k, skip, clauses_from_proto(message)
    )


def found_to_proto(found: Found, signal: str = "audio") -> proto.Found:
    keys, scores = _pack(found.keys, _KEY), _pack(found.scores, _REAL)
    return proto.Found(signal=enum_to_proto(Signal, signal), keys=keys, scores=scores)


def found_from_proto(message: proto.Found) -> Found:
    return Found(_unpack(message.keys, _KEY), _unpack(message.scores, _REAL))


def hits_to_proto(hits: Hits) -> proto.SearchResponse:
    found = (found_to_proto(one, name) for name, one in (("audio", hits.audio), *hits.text.items()) if one)
    landmarks = found_to_proto(hits.landmarks) if hits.landmarks else None
    return proto.SearchResponse(found=found, outdated=hits.outdated, landmarks=landmarks)


def hits_from_proto(message: proto.SearchResponse) -> Hits:
    found = {one.signal: found_from_proto(one) for one in message.found}
    audio = found.pop(SIGNAL_AUDIO, None)
    landmarks = found_from_proto(message.landmarks) if message.HasField("landmarks") else None
    return Hits(
        audio, {_text_signal(signal): one for signal, one in found.items()}, message.outdated, landmarks
    )


def alignment_to_proto(query: np.ndarray, keys: np.ndarray) -> proto.AlignRequest:
    return proto.AlignRequest(sketch=_pack(query, _BITS), keys=_pack(keys, _KEY))


def alignment_from_proto(message: proto.AlignRequest) -> tuple[np.ndarray, np.ndarray]:
    query = _unpack(message.sketch, _BITS)
    if query.ndim != 3 or query.shape[::2] != (12, WORDS):
        raise InputError(f"a sketch comes in 12 keys, with {WORDS} values to a frame")
    return query, _unpack(message.keys, _KEY).ravel()


def clauses_from_proto(message: proto.CountTermsRequest | proto.SearchRequest) -> Clauses:
    return tuple(tuple(clause.facets) for clause in message.only)


def _clauses(only: Clauses) -> list[proto.Clause]:
    return [proto.Clause(facets=clause) for clause in only]


def _text_signal(number: int) -> TextSignal:
    if number not in (SIGNAL_TITLE, SIGNAL_LYRICS):
        raise InputError("a text is a title or lyrics")
    signal: TextSignal = enum_from_proto(Signal, number)
    return signal


def _pack(array: np.ndarray, dtype: str) -> proto.Array:
    return proto.Array(shape=array.shape, data=array.astype(dtype, copy=False).tobytes())


def _unpack(message: proto.Array, dtype: str) -> np.ndarray:
    try:
        return np.frombuffer(message.data, dtype).reshape(tuple(message.shape))
    except ValueError:
        raise InputError("an array's data does not fit its shape") from None
