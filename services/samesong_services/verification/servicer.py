"""The verification service's gRPC face."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from samesong.catalog.links import Links
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.errors import InputError
from samesong.ingest.validation import validate
from samesong.options import DEFAULT_TOP, QueryOptions, parse_signals
from samesong.ranking.verify import Subject, compare_subjects
from samesong.remote import convert
from samesong.remote.v1 import types_pb2
from samesong.remote.v1 import verification_pb2 as proto
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceServicer
from samesong.search import Searcher
from samesong.subjects import stored_subject, subject_of, with_text
from samesong.types import SIGNALS, Signal
from samesong_services.runtime.calls import Context, Turns
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.settings import Settings
from samesong_services.runtime.uploads import received
from samesong_services.verification.shards import FanOut, Fleet


class Verification(VerificationServiceServicer):
    def __init__(self, store: Store, fleet: Fleet, extractor: Extractor, settings: Settings) -> None:
        self._store, self._fleet, self._extractor = store, fleet, extractor
        self._max_bytes = settings.max_upload_bytes
        # Apart, so that long uploads do not hold up the queries that need no extraction.
        self._searches, self._extractions = Turns(settings.jobs), Turns(settings.jobs)

    def FindCovers(self, request: proto.FindCoversRequest, context: Context) -> proto.FindCoversResponse:
        options = _options(request.options)
        id = request.id if request.HasField("id") else None
        with self._searches.take(context):
            stored = None if id is None else stored_subject(self._store, id, options.use)
            subject = with_text(stored, request.title, request.artist, request.lyrics)
            return proto.FindCoversResponse(result=self._search(subject, request.options, context, id))

    def FindCoversByAudio(
        self, requests: Iterator[proto.FindCoversByAudioRequest], context: Context
    ) -> proto.FindCoversByAudioResponse:
        first = next(requests, proto.FindCoversByAudioRequest())
        track = validate(
            replace(convert.track_from_proto(first.track), id=first.track.id or "upload", path="upload")
        )
        features = None
        if "audio" in _options(first.options).use:
            chunks = (request.audio for request in chain([first], requests) if request.HasField("audio"))
            with received(chunks, self._max_bytes) as file, self._extractions.take(context):
                features = self._extractor.audio(file, self._store).features
        with self._searches.take(context):
            result = self._search(subject_of(track, features), first.options, context)
        if features and features.warning:
            result.warnings.append(f"{track.id}: {features.warning}")
        return proto.FindCoversByAudioResponse(result=result)

    def CompareTracks(
        self, request: proto.CompareTracksRequest, context: Context
    ) -> proto.CompareTracksResponse:
        use = _signals(request.use)
        with self._searches.take(context):
            first, second = (stored_subject(self._store, id, use) for id in (request.first, request.second))
            return proto.CompareTracksResponse(
                match=convert.match_to_proto(compare_subjects(first, second, use))
            )

    def GetTrack(self, request: proto.GetTrackRequest, context: Context) -> proto.GetTrackResponse:
        return convert.info_to_proto(Submissions(self._store).info(convert.check_id(request.id)))

    def ListLinks(self, request: proto.ListLinksRequest, context: Context) -> proto.ListLinksResponse:
        matches = Links(self._store).matches(self._store.record(request.id).track.id)
        return proto.ListLinksResponse(matches=map(convert.match_to_proto, matches))

    def ListTracks(
        self, request: proto.ListTracksRequest, context: Context
    ) -> Iterator[proto.ListTracksResponse]:
        ids = self._store.ids()
        while page := list(islice(ids, convert.MAX_BATCH)):
            yield proto.ListTracksResponse(ids=page)

    def GetCatalog(self, request: proto.GetCatalogRequest, context: Context) -> proto.GetCatalogResponse:
        return proto.GetCatalogResponse(**convert.values_of(self._store.summary()))

    def _search(
        self, subject: Subject, asked: proto.QueryOptions, context: Context, leave_out: str | None = None
    ) -> proto.QueryResult:
        counters = self._store.counters()
        shards = FanOut(self._fleet, counters, context, allow_partial=asked.allow_partial)
        searcher = Searcher(self._store, shards)
        result = searcher.search(subject, _options(asked), leave_out=leave_out, size=counters.tracks).result()
        warnings = (*result.warnings, *shards.missing.values())
        return convert.result_to_proto(replace(result, partial=bool(shards.missing), warnings=warnings))


def _signals(use: Iterable[int]) -> tuple[Signal, ...]:
    try:
        return parse_signals([convert.enum_from_proto(types_pb2.Signal, number) for number in use] or SIGNALS)
    except ValueError:
        raise InputError("the request names a signal that this server does not know") from None


def _options(message: proto.QueryOptions) -> QueryOptions:
    top = message.top if message.HasField("top") else DEFAULT_TOP
    return QueryOptions(
        _signals(message.use), top, message.min_score if message.HasField("min_score") else None
    )
