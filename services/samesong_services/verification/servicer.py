"""The verification service's gRPC face."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from samesong.catalog.checks import unchecked_units
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.dedup.groups import find_groups
from samesong.dedup.linking import plan
from samesong.dedup.notices import find_notices
from samesong.dedup.review import record_decision
from samesong.ingest.validation import validate
from samesong.matching.links import stored_matches
from samesong.matching.options import DEFAULT_TOP, QueryOptions, parse_decision
from samesong.matching.queries import stored_subject, subject_of, with_text
from samesong.matching.search import Searcher
from samesong.matching.subject import Subject
from samesong.matching.verify import compare_subjects
from samesong.remote import convert
from samesong.remote.v1 import verification_pb2 as proto
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceServicer
from samesong_services.runtime.broker import Broker
from samesong_services.runtime.calls import Context, Turns
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.settings import Settings
from samesong_services.runtime.uploads import received
from samesong_services.verification.dedup import publish_units
from samesong_services.verification.shards import FanOut, Fleet

_GROUPS_A_PAGE = 100


class Verification(VerificationServiceServicer):
    def __init__(self, store: Store, fleet: Fleet, extractor: Extractor, settings: Settings) -> None:
        self._store, self._fleet, self._extractor = store, fleet, extractor
        self._max_bytes, self._broker = settings.max_upload_bytes, Broker(settings)
        # Apart, so that long uploads do not hold up the queries that need no extraction.
        self._searches, self._extractions, self._groupings = (Turns(settings.jobs) for _ in range(3))

    def FindCovers(self, request: proto.FindCoversRequest, context: Context) -> proto.FindCoversResponse:
        options = _options(request.options)
        id = request.id if request.HasField("id") else None
        with self._searches.take(context):
            stored = None if id is None else stored_subject(self._store, id, options.use, options.method)
            subject = with_text(stored, request.title, request.artist, request.lyrics)
            return proto.FindCoversResponse(result=self._search(subject, request.options, context, id))

    def FindCoversByAudio(
        self, requests: Iterator[proto.FindCoversByAudioRequest], context: Context
    ) -> proto.FindCoversByAudioResponse:
        first = next(requests, proto.FindCoversByAudioRequest())
        track = validate(
            replace(convert.track_from_proto(first.track), id=first.track.id or "upload", path="upload")
        )
        features, options = None, _options(first.options)
        if "audio" in options.use:
            names = options.method.sets
            chunks = (request.audio for request in chain([first], requests) if request.HasField("audio"))
            with received(chunks, self._max_bytes) as file, self._extractions.take(context):
                features = self._extractor.audio(file, self._store, names).features
        with self._searches.take(context):
            result = self._search(subject_of(track, features), first.options, context)
        if features and features.warning:
            result.warnings.append(f"{track.id}: {features.warning}")
        return proto.FindCoversByAudioResponse(result=result)

    def CompareTracks(
        self, request: proto.CompareTracksRequest, context: Context
    ) -> proto.CompareTracksResponse:
        use, method = convert.signals_from_proto(request.use), convert.verifier_from_proto(request.verifier)
        with self._searches.take(context):
            a, b = (stored_subject(self._store, id, use, method) for id in (request.first, request.second))
            match = compare_subjects(a, b, use, method)
        return proto.CompareTracksResponse(match=convert.match_to_proto(match))

    def GetTrack(self, request: proto.GetTrackRequest, context: Context) -> proto.GetTrackResponse:
        return convert.info_to_proto(Submissions(self._store).info(convert.check_id(request.id)))

    def ListLinks(self, request: proto.ListLinksRequest, context: Context) -> proto.ListLinksResponse:
        matches = stored_matches(self._store, self._store.record(request.id).key)
        return proto.ListLinksResponse(matches=map(convert.match_to_proto, matches))

    def ListTracks(
        self, request: proto.ListTracksRequest, context: Context
    ) -> Iterator[proto.ListTracksResponse]:
        ids = self._store.ids()
        while page := list(islice(ids, convert.MAX_BATCH)):
            yield proto.ListTracksResponse(ids=page)

    def GetCatalog(self, request: proto.GetCatalogRequest, context: Context) -> proto.GetCatalogResponse:
        return proto.GetCatalogResponse(**convert.values_of(self._store.summary()))

    def StartDedup(self, request: proto.StartDedupRequest, context: Context) -> proto.StartDedupResponse:
        use = convert.signals_from_proto(request.use)
        until, units = plan(self._store, use, again=request.again)
        publish_units(self._broker, units, use)
        return proto.StartDedupResponse(until=until, tracks=sum(unit.unchecked for unit in units))

    def GetDedupProgress(
        self, request: proto.GetDedupProgressRequest, context: Context
    ) -> proto.GetDedupProgressResponse:
        units = unchecked_units(self._store, convert.signals_from_proto(request.use), request.until)
        return proto.GetDedupProgressResponse(unchecked=sum(unit.unchecked for unit in units))

    def ListGroups(
        self, request: proto.ListGroupsRequest, context: Context
    ) -> Iterator[proto.ListGroupsResponse]:
        id = request.id if request.HasField("id") else None
        with self._groupings.take(context):
            groups = iter(find_groups(self._store, convert.signals_from_proto(request.use), id))
        while page := list(islice(groups, _GROUPS_A_PAGE)):
            yield proto.ListGroupsResponse(groups=map(convert.group_to_proto, page))

    def ListNotices(
        self, request: proto.ListNoticesRequest, context: Context
    ) -> Iterator[proto.ListNoticesResponse]:
        with self._groupings.take(context):
            notices = iter(find_notices(self._store, request.id if request.HasField("id") else None))
        while page := list(islice(notices, _GROUPS_A_PAGE)):
            yield proto.ListNoticesResponse(notices=(proto.Notice(**convert.values_of(one)) for one in page))

    def ReviewLink(self, request: proto.ReviewLinkRequest, context: Context) -> proto.ReviewLinkResponse:
        known = request.decision in proto.Decision.values()
        word = convert.enum_from_proto(proto.Decision, request.decision) if known else str(request.decision)
        record_decision(self._store, request.first, request.second, parse_decision(word))
        return proto.ReviewLinkResponse()

    def _search(
        self, subject: Subject, asked: proto.QueryOptions, context: Context, leave_out: str | None = None
    ) -> proto.QueryResult:
        shards = FanOut(self._fleet, self._store.counters(), context, allow_partial=asked.allow_partial)
        result = Searcher(self._store, shards).query(subject, _options(asked), leave_out)
        warnings = (*result.warnings, *shards.missing.values())
        return convert.result_to_proto(replace(result, partial=bool(shards.missing), warnings=warnings))


def _options(message: proto.QueryOptions) -> QueryOptions:
    top = message.top if message.HasField("top") else DEFAULT_TOP
    return QueryOptions(
        convert.signals_from_proto(message.use),
        top,
        message.min_score if message.HasField("min_score") else None,
        convert.verifier_from_proto(message.verifier),
    )
