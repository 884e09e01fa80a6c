"""The verification service's gRPC face."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, islice
from typing import Any, TypeVar

from google.protobuf.message import Message

from samesong.catalog.checks import unchecked_units
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.dedup.groups import find_groups
from samesong.dedup.linking import plan
from samesong.dedup.notices import find_notices
from samesong.dedup.pairs import find_pairs
from samesong.dedup.review import record_decision
from samesong.ingest.validation import validate
from samesong.matching.links import stored_matches
from samesong.matching.options import DEFAULT_TOP, QueryOptions, parse_decision
from samesong.matching.protocol import parse_options
from samesong.matching.queries import (
    file_features,
    is_heard,
    query_subject,
    stored_subject,
    stored_subjects,
    subject_of,
)
from samesong.matching.search import Searcher
from samesong.matching.subject import Subject
from samesong.matching.verify import compare_subjects
from samesong.remote import convert
from samesong.remote.convert import MAX_BATCH, message, signals_from_proto, to_proto
from samesong.remote.v1 import verification_pb2 as proto
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceServicer
from samesong.types import QueryResult, Text
from samesong_services.runtime.broker import Broker
from samesong_services.runtime.calls import Context, Turns
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.settings import Settings
from samesong_services.runtime.uploads import received
from samesong_services.verification.dedup import publish_units
from samesong_services.verification.shards import FanOut, Fleet

M = TypeVar("M", bound=Message)

_PAGE = 100  # groups, notices or pairs in one response


class Verification(VerificationServiceServicer):
    def __init__(self, store: Store, fleet: Fleet, extractor: Extractor, settings: Settings) -> None:
        self._store, self._fleet, self._extractor = store, fleet, extractor
        self._max_bytes, self._broker = settings.max_upload_bytes, Broker(settings)
        # Apart, so that long uploads do not hold up the queries that need no extraction.
        self._searches, self._extractions, self._groupings = (Turns(settings.jobs) for _ in range(3))

    def FindCovers(self, request: proto.FindCoversRequest, context: Context) -> proto.FindCoversResponse:
        id, text = _given(request, "id"), Text(request.title, request.artist, request.lyrics)
        with self._searches.take(context):
            subject = query_subject(self._store, id, text, _options(request.options))
            result = self._search(subject, request.options, context, id)
        return message(proto.FindCoversResponse, result=result)

    def FindCoversByAudio(
        self, requests: Iterator[proto.FindCoversByAudioRequest], context: Context
    ) -> proto.FindCoversByAudioResponse:
        first = next(requests, proto.FindCoversByAudioRequest())
        track = validate(
            replace(convert.track_from_proto(first.track), id=first.track.id or "upload", path="upload")
        )
        features, options = None, _options(first.options)
        recipe = self._extractor.query_recipe(options.method.sets, first.beats)
        chunks = (request.audio for request in chain([first], requests) if request.HasField("audio"))
        start = list(islice(chunks, int(is_heard(options.use))))
        sent = start or "audio" in options.use
        with received(chain(start, chunks), self._max_bytes) if sent else nullcontext() as file:
            if file:
                with self._extractions.take(context):
                    features = file_features(file, options.use, self._store, recipe, self._extractor.run)
            with self._searches.take(context):
                result = self._search(subject_of(track, features, file), first.options, context)
        if features and features.warning:
            result = replace(result, warnings=(*result.warnings, f"{track.id}: {features.warning}"))
        return message(proto.FindCoversByAudioResponse, result=result)

    def CompareTracks(
        self, request: proto.CompareTracksRequest, context: Context
    ) -> proto.CompareTracksResponse:
        how = _options(request)
        with self._searches.take(context):
            a, b = (
                stored_subject(self._store, id, how.use, how.method) for id in (request.first, request.second)
            )
            match = compare_subjects(a, b, how.use, how.method, how.as_size)
        return message(proto.CompareTracksResponse, match=match)

    def GetTrack(self, request: proto.GetTrackRequest, context: Context) -> proto.GetTrackResponse:
        return convert.info_to_proto(Submissions(self._store).info(convert.check_id(request.id)))

    def GetDescriptors(
        self, request: proto.GetDescriptorsRequest, context: Context
    ) -> Iterator[proto.GetDescriptorsResponse]:
        for one in stored_subjects(self._store, convert.check_batch(request.ids), request.sets):
            yield message(proto.GetDescriptorsResponse, track=one.track, sets=one.sets)

    def ListLinks(self, request: proto.ListLinksRequest, context: Context) -> proto.ListLinksResponse:
        matches = stored_matches(self._store, self._store.record(request.id).key)
        return message(proto.ListLinksResponse, matches=matches)

    def ListTracks(
        self, request: proto.ListTracksRequest, context: Context
    ) -> Iterator[proto.ListTracksResponse]:
        return _pages(proto.ListTracksResponse, "ids", self._store.ids(), MAX_BATCH)

    def GetCatalog(self, request: proto.GetCatalogRequest, context: Context) -> proto.GetCatalogResponse:
        return to_proto(proto.GetCatalogResponse, self._store.summary())

    def StartDedup(self, request: proto.StartDedupRequest, context: Context) -> proto.StartDedupResponse:
        use = signals_from_proto(request.use)
        until, units = plan(self._store, use, again=request.again)
        publish_units(self._broker, units, use)
        return proto.StartDedupResponse(until=until, tracks=sum(unit.unchecked for unit in units))

    def GetDedupProgress(
        self, request: proto.GetDedupProgressRequest, context: Context
    ) -> proto.GetDedupProgressResponse:
        units = unchecked_units(self._store, signals_from_proto(request.use), request.until)
        return proto.GetDedupProgressResponse(unchecked=sum(unit.unchecked for unit in units))

    def ListGroups(
        self, request: proto.ListGroupsRequest, context: Context
    ) -> Iterator[proto.ListGroupsResponse]:
        with self._groupings.take(context):
            groups = find_groups(self._store, signals_from_proto(request.use), _given(request, "id"))
        return _pages(proto.ListGroupsResponse, "groups", groups)

    def ListPairs(
        self, request: proto.ListPairsRequest, context: Context
    ) -> Iterator[proto.ListPairsResponse]:
        ids = convert.check_batch(request.ids) or None
        with self._groupings.take(context):
            pairs = list(find_pairs(self._store, signals_from_proto(request.use), ids))
        return _pages(proto.ListPairsResponse, "pairs", pairs)

    def ListNotices(
        self, request: proto.ListNoticesRequest, context: Context
    ) -> Iterator[proto.ListNoticesResponse]:
        with self._groupings.take(context):
            notices = find_notices(self._store, _given(request, "id"))
        return _pages(proto.ListNoticesResponse, "notices", notices)

    def ReviewLink(self, request: proto.ReviewLinkRequest, context: Context) -> proto.ReviewLinkResponse:
        known = request.decision in proto.Decision.values()
        word = convert.enum_from_proto(proto.Decision, request.decision) if known else str(request.decision)
        record_decision(self._store, request.first, request.second, parse_decision(word))
        return proto.ReviewLinkResponse()

    def _search(
        self, subject: Subject, asked: proto.QueryOptions, context: Context, leave_out: str | None = None
    ) -> QueryResult:
        shards = FanOut(self._fleet, self._store.counters(), context, allow_partial=asked.allow_partial)
        result = Searcher(self._store, shards, listener=self._fleet.listener).query(
            subject, _options(asked), leave_out
        )
        warnings = (*result.warnings, *shards.missing.values())
        return replace(result, partial=bool(shards.missing), warnings=warnings)


def _given(request: Message, name: str, default: object = None) -> Any:
    return getattr(request, name) if hasattr(request, name) and request.HasField(name) else default


def _options(asked: proto.QueryOptions | proto.CompareTracksRequest) -> QueryOptions:
    use, verifier = signals_from_proto(asked.use), asked.verifier
    return parse_options(
        use,
        verifier.method,
        verifier.chroma,
        _given(asked, "as_size"),
        _given(asked, "top", DEFAULT_TOP),
        _given(asked, "min_score"),
    )


def _pages(kind: type[M], name: str, values: Iterable[object], size: int = _PAGE) -> Iterator[M]:
    values = iter(values)
    while page := list(islice(values, size)):
        yield message(kind, **{name: page})
