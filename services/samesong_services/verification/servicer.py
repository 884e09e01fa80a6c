"""The verification service's gRPC face."""

import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, islice
from math import inf
from typing import Any, TypeVar

from google.protobuf.message import Message
from kafka.errors import KafkaError

from samesong.catalog.decisions import ReviewRow, read_history
from samesong.catalog.outbox import republish
from samesong.catalog.remarks import Remark
from samesong.catalog.selection import Selection
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.catalog.transfer import MAX_BLOCK_BYTES, export_block, import_block
from samesong.catalog.units import note_units, tracks_left
from samesong.dedup.audit import audit
from samesong.dedup.groups import find_groups, store_groups
from samesong.dedup.linking import plan
from samesong.dedup.notices import find_notices
from samesong.dedup.pairs import find_pairs
from samesong.dedup.queue import claim_item, read_queue
from samesong.dedup.review import record_decision, undo_review
from samesong.errors import CatalogError, InputError
from samesong.ingest.job import Recipe
from samesong.ingest.validation import validate
from samesong.matching.links import stored_matches
from samesong.matching.options import DEFAULT_TOP, Grouping, Page, QueryOptions, QueueView, parse_decision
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
from samesong.matching.timeline import find_timeline
from samesong.matching.verify import compare_subjects
from samesong.remote import convert
from samesong.remote.convert import MAX_BATCH, message, signals_from_proto, to_proto
from samesong.remote.v1 import verification_pb2 as proto
from samesong.remote.v1.events_pb2 import StoredReview, TrackChange
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceServicer
from samesong.types import QueryResult, Text, Track
from samesong_services.runtime.access import grant_of, scope_of
from samesong_services.runtime.broker import Publisher
from samesong_services.runtime.calls import Context, Turns, time_left
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import DECISIONS, VERDICTS
from samesong_services.runtime.settings import Settings
from samesong_services.runtime.uploads import received
from samesong_services.verification.dedup import check_of, publish_units
from samesong_services.verification.shards import FanOut, Fleet

M = TypeVar("M", bound=Message)

_PAGE = 100  # groups, notices or pairs in one response
_CHECK_SECONDS, _CHECK_POLL_SECONDS = 2, 0.05  # that ListLinks waits for a track's check


class Verification(VerificationServiceServicer):
    def __init__(
        self, store: Store, fleet: Fleet, extractor: Extractor, publisher: Publisher, settings: Settings
    ) -> None:
        self._store, self._fleet, self._extractor = store, fleet, extractor
        self._max_bytes, self._publisher = settings.max_upload_bytes, publisher
        self._grants, self._matching = settings.tokens, settings.matching
        # Apart, so that long uploads do not hold up the queries that need no extraction.
        self._searches, self._extractions, self._groupings = (Turns(settings.jobs) for _ in range(3))
        self._transfers = Turns(1)  # which bounds their memory

    def FindCovers(self, request: proto.FindCoversRequest, context: Context) -> proto.FindCoversResponse:
        id, text = _given(request, "id"), Text(request.title, request.artist, request.lyrics)
        with self._searches.take(context):
            subject = query_subject(self._seen_by(context), id, text, _options(request.options))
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
                    features = file_features(
                        file, options.use, self._seen_by(context), recipe, self._extractor.run
                    )
            with self._searches.take(context):
                result = self._search(subject_of(track, features, file), first.options, context)
        if features and features.warning:
            result = replace(result, warnings=(*result.warnings, f"{track.id}: {features.warning}"))
        return message(proto.FindCoversByAudioResponse, result=result)

    def GetTimeline(
        self, requests: Iterator[proto.GetTimelineRequest], context: Context
    ) -> proto.GetTimelineResponse:
        first, store = next(requests, proto.GetTimelineRequest()), self._seen_by(context)
        store.check(selection := convert.selection_from_proto(first.options))
        chunks = (request.audio for request in chain([first], requests) if request.HasField("audio"))
        with received(chunks, self._max_bytes) as file, self._extractions.take(context):
            features = file_features(file, ["audio"], store, Recipe(), self._extractor.run)
            shards = FanOut(self._fleet, store.counters(), context, allow_partial=first.options.allow_partial)
            found = find_timeline(Searcher(store, shards), subject_of(Track(first.name), features), selection)
        damage = [f"{first.name}: {features.warning}"] if features and features.warning else []
        warnings = (*found.warnings, *damage, *shards.missing.values())
        return to_proto(
            proto.GetTimelineResponse, replace(found, partial=bool(shards.missing), warnings=warnings)
        )

    def CompareTracks(
        self, request: proto.CompareTracksRequest, context: Context
    ) -> proto.CompareTracksResponse:
        how = _options(request)
        with self._searches.take(context):
            a, b = (
                stored_subject(self._seen_by(context), id, how.use, how.method)
                for id in (request.first, request.second)
            )
            match = compare_subjects(a, b, how.use, how.method, how.as_size)
        return message(proto.CompareTracksResponse, match=match)

    def GetTrack(self, request: proto.GetTrackRequest, context: Context) -> proto.GetTrackResponse:
        return convert.info_to_proto(Submissions(self._seen_by(context)).info(convert.check_id(request.id)))

    def GetDescriptors(
        self, request: proto.GetDescriptorsRequest, context: Context
    ) -> Iterator[proto.GetDescriptorsResponse]:
        for one in stored_subjects(self._seen_by(context), convert.check_batch(request.ids), request.sets):
            yield message(proto.GetDescriptorsResponse, track=one.track, sets=one.sets, facts=one.facts)

    def ListLinks(self, request: proto.ListLinksRequest, context: Context) -> proto.ListLinksResponse:
        store = self._seen_by(context)
        key, until = (
            store.record(request.id).key,
            time.monotonic() + min(_CHECK_SECONDS, (time_left(context) or inf) / 2),
        )
        while (
            pending := not (checked := bool(store.checked([key]))) and self._matching
        ) and time.monotonic() < until:
            time.sleep(_CHECK_POLL_SECONDS)
        if pending:  # it may never have been announced
            republish(self._store, [store.record(request.id).track.id])
        return message(
            proto.ListLinksResponse, matches=stored_matches(store, key), checked=checked, pending=pending
        )

    def ListTracks(
        self, request: proto.ListTracksRequest, context: Context
    ) -> Iterator[proto.ListTracksResponse]:
        return _pages(proto.ListTracksResponse, "ids", self._seen_by(context).ids(), MAX_BATCH)

    def GetCatalog(self, request: proto.GetCatalogRequest, context: Context) -> proto.GetCatalogResponse:
        if request.brief:
            return proto.GetCatalogResponse(**self._seen_by(context).counters().size._asdict())
        return to_proto(proto.GetCatalogResponse, self._seen_by(context).summary())

    def ListCollections(
        self, request: proto.ListCollectionsRequest, context: Context
    ) -> proto.ListCollectionsResponse:
        return proto.ListCollectionsResponse(tracks=self._seen_by(context).collections())

    def FindTracks(
        self, request: proto.FindTracksRequest, context: Context
    ) -> Iterator[proto.FindTracksResponse]:
        records = self._seen_by(context).select(convert.selection_from_proto(request))
        return _pages(proto.FindTracksResponse, "tracks", (record.track for record in records))

    def StartDedup(self, request: proto.StartDedupRequest, context: Context) -> proto.StartDedupResponse:
        until, units = plan(
            self._store, check_of(request), again=request.again, reopen=not request.only_unchecked
        )
        note_units(self._store, check_of(request), units)
        publish_units(self._publisher, units, check_of(request))
        return proto.StartDedupResponse(until=until, tracks=sum(unit.unchecked for unit in units))

    def GetDedupProgress(
        self, request: proto.GetDedupProgressRequest, context: Context
    ) -> proto.GetDedupProgressResponse:
        return proto.GetDedupProgressResponse(unchecked=tracks_left(self._store, check_of(request)))

    def Audit(self, request: proto.AuditRequest, context: Context) -> Iterator[proto.AuditResponse]:
        with self._groupings.take(context):
            findings, unchecked = audit(self._seen_by(context), convert.between_from_proto(request.between))
        return chain(
            [proto.AuditResponse(unchecked=unchecked)], _pages(proto.AuditResponse, "findings", findings)
        )

    def ExportBlock(
        self, request: proto.ExportBlockRequest, context: Context
    ) -> Iterator[proto.ExportBlockResponse]:
        with self._transfers.take(context):
            block = export_block(self._store, request.cursor)
        return (proto.ExportBlockResponse(data=data) for data in convert.chunked(block))

    def ImportBlock(
        self, requests: Iterator[proto.ImportBlockRequest], context: Context
    ) -> proto.ImportBlockResponse:
        with self._transfers.take(context):
            block = bytearray()
            for request in requests:
                block += request.data
                if len(block) > MAX_BLOCK_BYTES:
                    raise InputError(f"a block is at most {MAX_BLOCK_BYTES >> 20} MiB")
            if (awaited := import_block(self._store, bytes(block))) is None:
                store_groups(self._store)
        return proto.ImportBlockResponse(awaited=awaited)

    def ListGroups(
        self, request: proto.ListGroupsRequest, context: Context
    ) -> Iterator[proto.ListGroupsResponse]:
        pairs = [(pair.one, pair.other) for pair in request.between]
        how = Grouping.of(signals_from_proto(request.use), pairs, request.prefer)
        with self._groupings.take(context):
            groups = find_groups(
                self._seen_by(context),
                how,
                _given(request, "id"),
                page=Page.of(_given(request, "after"), _given(request, "limit")),
            )
        return _pages(proto.ListGroupsResponse, "groups", groups)

    def ListPairs(
        self, request: proto.ListPairsRequest, context: Context
    ) -> Iterator[proto.ListPairsResponse]:
        ids = convert.check_batch(request.ids) or None
        with self._groupings.take(context):
            pairs = list(find_pairs(self._seen_by(context), signals_from_proto(request.use), ids))
        return _pages(proto.ListPairsResponse, "pairs", pairs)

    def ListNotices(
        self, request: proto.ListNoticesRequest, context: Context
    ) -> Iterator[proto.ListNoticesResponse]:
        with self._groupings.take(context):
            notices = find_notices(self._seen_by(context), _given(request, "id"))
        return _pages(proto.ListNoticesResponse, "notices", notices)

    def ReviewLink(self, request: proto.ReviewLinkRequest, context: Context) -> proto.ReviewLinkResponse:
        known = request.decision in proto.Decision.values()
        word = convert.enum_from_proto(proto.Decision, request.decision) if known else str(request.decision)
        how = Remark.of(self._reviewer(request.reviewer, context), request.note, request.overrule, request.at)
        self._journal(
            record_decision(self._seen_by(context), request.first, request.second, parse_decision(word), how)
        )
        return proto.ReviewLinkResponse()

    def UndoReview(self, request: proto.UndoReviewRequest, context: Context) -> proto.UndoReviewResponse:
        self._journal(undo_review(self._seen_by(context), request.number))
        return proto.UndoReviewResponse()

    def ListReviews(
        self, request: proto.ListReviewsRequest, context: Context
    ) -> Iterator[proto.ListReviewsResponse]:
        ids = list(filter(convert.is_id, [request.id])) if request.HasField("id") else None
        reviews = read_history(self._seen_by(context), ids, None, _given(request, "limit"))
        return _pages(proto.ListReviewsResponse, "reviews", reviews)

    def GetQueue(self, request: proto.GetQueueRequest, context: Context) -> proto.GetQueueResponse:
        selection = Selection.of(request.within or None)
        view = QueueView(request.show or "open", selection, request.search.strip(), _given(request, "after"))
        return to_proto(proto.GetQueueResponse, read_queue(self._seen_by(context), view))

    def ClaimItem(self, request: proto.ClaimItemRequest, context: Context) -> proto.ClaimItemResponse:
        grant = grant_of(self._grants, context.invocation_metadata())
        claims = request.reviewer and not (grant and grant.read_only)
        reviewer = Remark.of(self._reviewer(request.reviewer, context)).reviewer if claims else None
        item = claim_item(self._seen_by(context), request.first, request.second, reviewer)
        return message(proto.ClaimItemResponse, item=item)

    def _journal(self, review: ReviewRow) -> None:
        """Kafka gets a copy before the caller hears of it, so that a restore cannot lose it."""
        decision = "undo" if review.undone else review.decision or "forget"
        DECISIONS.labels(decision).inc()
        log.info(
            "reviewed", first=review.first, second=review.second, decision=decision, reviewer=review.reviewer
        )
        try:
            self._publisher.publish(
                "tracks", [(review.first, TrackChange(review=StoredReview(**review._asdict())))]
            )
        except KafkaError as error:
            raise CatalogError(
                f"the review is stored, but Kafka has no copy: send it again ({error})"
            ) from error

    def _reviewer(self, given: str, context: Context) -> str:
        grant = grant_of(self._grants, context.invocation_metadata())
        return (grant and grant.name) or given

    def _seen_by(self, context: Context) -> Store:
        return self._store.within(scope_of(self._grants, context))

    def _search(
        self, subject: Subject, asked: proto.QueryOptions, context: Context, leave_out: str | None = None
    ) -> QueryResult:
        shards = FanOut(
            self._fleet, self._seen_by(context).counters(), context, allow_partial=asked.allow_partial
        )
        result = Searcher(self._seen_by(context), shards, listener=self._fleet.listener).query(
            subject, _options(asked), leave_out
        )
        for match in result.matches:
            VERDICTS.labels("query", match.verdict).inc()
        warnings = (*result.warnings, *shards.missing.values())
        return replace(result, partial=bool(shards.missing), warnings=warnings)


def _given(request: Message, name: str, default: object = None) -> Any:
    return getattr(request, name) if hasattr(request, name) and request.HasField(name) else default


def _options(asked: proto.QueryOptions | proto.CompareTracksRequest) -> QueryOptions:
    use, verifier = signals_from_proto(asked.use), asked.verifier
    options = parse_options(
        use,
        verifier.method,
        verifier.chroma,
        _given(asked, "as_size"),
        _given(asked, "top", DEFAULT_TOP),
        _given(asked, "min_score"),
    )
    is_query = isinstance(asked, proto.QueryOptions)
    return replace(options, selection=convert.selection_from_proto(asked)) if is_query else options


def _pages(kind: type[M], name: str, values: Iterable[object], size: int = _PAGE) -> Iterator[M]:
    values = iter(values)
    while page := list(islice(values, size)):
        yield message(kind, **{name: page})
