"""The Python interface to running services."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import grpc

from samesong._util.arguments import flatten
from samesong._util.inputs import FilePath, is_precomputed
from samesong._util.paths import as_text
from samesong.catalog.selection import Between, Selection
from samesong.errors import InputError
from samesong.ingest.options import AddOptions
from samesong.matching.options import Grouping, Page, QueryOptions, QueueView, parse_signals
from samesong.matching.protocol import AUDIO_BYTES, CatalogLike, Progress, Step, check_range
from samesong.remote.connection import Connection
from samesong.remote.convert import (
    MAX_BATCH,
    between_to_proto,
    chunked,
    from_proto,
    is_id,
    message,
    selection_to_proto,
)
from samesong.remote.status import ServerError, calling
from samesong.remote.submitting import Changes, unfinished
from samesong.remote.upload import send_file
from samesong.remote.v1 import verification_pb2 as proto
from samesong.remote.v1.ingestion_pb2 import ReadAudioRequest
from samesong.remote.v1.ingestion_pb2_grpc import IngestionServiceStub
from samesong.remote.v1.types_pb2 import AudioChunk
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceStub
from samesong.types import (
    SIGNALS,
    AddResult,
    AudioFacts,
    CatalogInfo,
    Decision,
    Discrepancy,
    Group,
    Item,
    LyricsUnread,
    Match,
    Notice,
    Outcome,
    Pair,
    QueryResult,
    Queue,
    Review,
    Text,
    Timeline,
    Track,
    TrackInfo,
)

if TYPE_CHECKING:
    from samesong.ingest.job import Recipe
    from samesong.ingest.tables import Layout
    from samesong.matching.subject import Subject

R = TypeVar("R")
T = TypeVar("T")

_STALL_SECONDS = 600
_WHOLE_CATALOG_SECONDS = 3600  # the deadline of a call that reads every link
_TRANSIENT_CODES = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
)


class Client(CatalogLike):
    """The catalog behind a verification service. It has the calls of `CatalogLike`.

    `add` and `remove` try again for `timeout` seconds while the server is busy or away. Other calls raise
    `ServerError` at once.

    Args:
        address: HOST:PORT.
        token: The services' secret. By default, SAMESONG_TOKEN.
        tls: Use TLS, and trust the public authorities. By default, SAMESONG_TLS.
        tls_ca: Use TLS, and trust the authorities in this file. By default, SAMESONG_TLS_CA.
        timeout: Each call's deadline, in seconds.
        allow_partial: Answer queries while a shard is down, and mark them `partial`.

    Raises:
        CatalogError: The token is malformed, or `tls_ca` cannot be read.

    Examples:
        >>> with Client("localhost:7400") as client:  # doctest: +SKIP
        ...     results = client.add("Music/")
        ...     matches = client.query("Music/cover.wav").matches
    """

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        tls: bool | None = None,
        tls_ca: str | Path | None = None,
        timeout: float = 60,
        allow_partial: bool = False,
    ) -> None:
        if tls is None:
            tls = os.environ.get("SAMESONG_TLS", "").lower() not in ("", "0", "false", "no", "off")
        token, tls_ca = token or os.environ.get("SAMESONG_TOKEN"), tls_ca or os.environ.get("SAMESONG_TLS_CA")
        self.address, self.identity, self.store = address, address, None
        self._connection = Connection(address, token=token, tls=tls, tls_ca=tls_ca)
        self._timeout, self._allow_partial = timeout, allow_partial
        self._stub = VerificationServiceStub(self._connection.channel)
        self._changes = Changes(self._connection, timeout)

    def __len__(self) -> int:
        return int(self._call(self._stub.GetCatalog, proto.GetCatalogRequest(brief=True)).tracks)

    def close(self) -> None:
        self._connection.close()

    def links(self, id: str) -> tuple[Match, ...]:
        request, until = message(proto.ListLinksRequest, id=id), time.monotonic() + self._timeout
        while (response := self._call(self._stub.ListLinks, request)).pending:
            if time.monotonic() > until:
                raise ServerError(grpc.StatusCode.DEADLINE_EXCEEDED, f"{id!r} has not been checked yet")
        return tuple(from_proto(Match, match) for match in response.matches)

    def pairs(self, ids: Collection[str] | None = None, *, use: str | Iterable[str] = SIGNALS) -> list[Pair]:
        signals, found = parse_signals(use), dict[tuple[str, str], Pair]()
        for batch in [None] if ids is None else _batches(ids):
            request = message(proto.ListPairsRequest, ids=batch, use=signals)
            for page in self._pages(self._stub.ListPairs, request, slow=True):
                found |= {(pair.query, pair.match.id): from_proto(Pair, pair) for pair in page.pairs}
        return list(found.values())

    def notices(self, id: str | None = None) -> list[Notice]:
        pages = self._pages(self._stub.ListNotices, message(proto.ListNoticesRequest, id=id), slow=True)
        return [from_proto(Notice, notice) for page in pages for notice in page.notices]

    def undo(self, number: int) -> None:
        self._call(self._stub.UndoReview, proto.UndoReviewRequest(number=number))

    def history(self, id: str | None = None, *, limit: int | None = None) -> list[Review]:
        pages = self._pages(
            self._stub.ListReviews, message(proto.ListReviewsRequest, id=id, limit=limit), slow=True
        )
        return [from_proto(Review, one) for page in pages for one in page.reviews]

    def claim(self, a: str, b: str, reviewer: str | None = None) -> Item:
        request = message(proto.ClaimItemRequest, first=a, second=b, reviewer=reviewer)
        return from_proto(Item, self._call(self._stub.ClaimItem, request).item)

    def read_audio(self, id: str, start: int = 0, length: int = AUDIO_BYTES) -> tuple[bytes, int]:
        check_range(start, length)
        request = message(ReadAudioRequest, id=id, start=start, length=length)
        audio = self._call(IngestionServiceStub(self._connection.channel).ReadAudio, request).audio
        return audio.data, audio.size

    def remove(self, *ids: str | Iterable[str], erase: bool = False, wait: bool = True) -> list[str]:
        batches = (self._changes.remove(batch, erase) for batch in _batches(flatten(ids)))
        receipts = [receipt for batch in batches for receipt in batch if not receipt.error]
        if not wait:
            return [receipt.id for receipt in receipts]
        return [
            id for id, effect, _ in self._changes.finished(receipts) if effect not in ("absent", "failed")
        ]

    def ids(self) -> Iterator[str]:
        return (
            id for page in self._pages(self._stub.ListTracks, proto.ListTracksRequest()) for id in page.ids
        )

    def info(self, id: str) -> TrackInfo:
        return from_proto(TrackInfo, self._call(self._stub.GetTrack, message(proto.GetTrackRequest, id=id)))

    def summary(self) -> CatalogInfo:
        return from_proto(CatalogInfo, self._call(self._stub.GetCatalog, proto.GetCatalogRequest()))

    def collections(self) -> dict[str, int]:
        return dict(
            sorted(self._call(self._stub.ListCollections, proto.ListCollectionsRequest()).tracks.items())
        )

    def subjects(self, ids: Collection[str], sets: tuple[str, ...] = ()) -> dict[str, "Subject"]:
        from samesong.matching.subject import Subject

        requests = (message(proto.GetDescriptorsRequest, ids=batch, sets=sets) for batch in _batches(ids))
        found = (one for request in requests for one in self._pages(self._stub.GetDescriptors, request))
        return {
            one.track.id: Subject(
                from_proto(Track, one.track),
                dict(one.sets),
                facts=from_proto(AudioFacts, one.facts) if one.HasField("facts") else None,
            )
            for one in found
        }

    def _add(
        self,
        sources: Iterable[FilePath | Track],
        layout: "Layout | None",
        recipe: "Recipe",
        options: AddOptions,
        progress: Progress | None,
    ) -> list[AddResult]:
        from samesong.ingest.batch import run_batch
        from samesong.ingest.job import Recipe

        if recipe != Recipe():
            raise InputError(
                "the services take audio, and transcribe it and store features by their settings"
            )
        return run_batch(self, self._put, sources, layout, options, progress)

    def _put(self, items: Sequence[Track | AddResult], options: AddOptions) -> Iterator[AddResult]:
        receipts = self._changes.put(map(self._keeping_lyrics, items), options)
        outcomes = self._changes.finished(receipts) if options.wait else map(unfinished, receipts)
        for item, (id, outcome, note) in zip(items, outcomes, strict=True):
            yield item if isinstance(item, AddResult) else AddResult(id, cast(Outcome, outcome), note)

    def _keeping_lyrics(self, item: Track | AddResult) -> Track | AddResult:
        if isinstance(item, LyricsUnread):
            with suppress(InputError):  # the track is new
                return item.over(self.info(item.id).track)
        return item

    def _query(self, id: str | None, text: Text, options: QueryOptions, doubts: str | None) -> QueryResult:
        _refuse_models(doubts)
        request = message(proto.FindCoversRequest, id=id, **text._asdict(), options=self._options(options))
        return from_proto(QueryResult, self._call(self._stub.FindCovers, request).result)

    def _query_file(
        self,
        path: FilePath,
        text: Text,
        options: QueryOptions,
        recipe: "Recipe",
        encoding: str,
        doubts: str | None,
    ) -> QueryResult:
        from samesong.matching.queries import about, is_heard, read_track, with_text

        _refuse_models(recipe.model, doubts)

        def call(chunks: Iterator[AudioChunk], seconds: float) -> QueryResult:
            requests = chain([first], (proto.FindCoversByAudioRequest(audio=chunk) for chunk in chunks))
            with calling(self.address):
                response = self._stub.FindCoversByAudio(
                    requests, self._timeout + seconds, self._connection.metadata
                )
            return from_proto(QueryResult, response.result)

        with about(path):
            first = message(
                proto.FindCoversByAudioRequest,
                track=with_text(read_track(path, options.use, encoding), text),
                options=self._options(options),
                beats=recipe.settings.beats,
            )
            sent = "audio" in options.use or (is_heard(options.use) and not is_precomputed(path))
            return send_file(path, call) if sent else call(iter(()), 0)

    def _compare(self, a: str, b: str, options: QueryOptions) -> Match:
        asked = self._options(options)
        request = message(
            proto.CompareTracksRequest,
            first=a,
            second=b,
            use=options.use,
            verifier=asked.verifier,
            as_size=options.as_size,
        )
        return from_proto(Match, self._call(self._stub.CompareTracks, request).match)

    def _timeline(self, path: FilePath, selection: Selection) -> Timeline:
        from samesong.matching.queries import about

        def call(chunks: Iterator[AudioChunk], seconds: float) -> Timeline:
            first = message(proto.GetTimelineRequest, name=as_text(path), options=options)
            requests = chain([first], (proto.GetTimelineRequest(audio=chunk) for chunk in chunks))
            with calling(self.address):
                response = self._stub.GetTimeline(
                    requests, self._timeout + seconds, self._connection.metadata
                )
            return from_proto(Timeline, response)

        options = self._options(QueryOptions(selection=selection))
        with about(path):
            return send_file(path, call)

    def _tracks(self, selection: Selection) -> Iterator[Track]:
        request = message(proto.FindTracksRequest, **selection_to_proto(selection))
        pages = self._pages(self._stub.FindTracks, request, slow=True)
        return (from_proto(Track, track) for page in pages for track in page.tracks)

    def _groups(self, id: str | None, how: Grouping, page: Page | None = None) -> list[Group]:
        between = between_to_proto(how.between)
        request = message(
            proto.ListGroupsRequest,
            id=id,
            use=how.use,
            between=between,
            prefer=how.prefer,
            **(page._asdict() if page else {}),
        )
        pages = self._pages(self._stub.ListGroups, request, slow=id is None)
        return [from_proto(Group, group) for one in pages for group in one.groups]

    def _audit(self, between: Between) -> tuple[list[Discrepancy], int]:
        pages = self._pages(
            self._stub.Audit, proto.AuditRequest(between=between_to_proto(between)), slow=True
        )
        return [from_proto(Discrepancy, one) for page in pages for one in page.findings], pages[0].unchecked

    def _export_block(self, cursor: str) -> bytes:
        pages = self._pages(self._stub.ExportBlock, proto.ExportBlockRequest(cursor=cursor))
        return b"".join(page.data for page in pages)

    def _import_block(self, block: bytes) -> int | None:
        requests = (proto.ImportBlockRequest(data=data) for data in chunked(block))
        with calling(self.address):  # after the last block, the groups may have to be made again
            response = self._stub.ImportBlock(requests, _WHOLE_CATALOG_SECONDS, self._connection.metadata)
        return response.awaited if response.HasField("awaited") else None

    def _link(self, how: Grouping, again: bool, doubts: str | None, progress: Step, reopen: bool) -> int:
        _refuse_models(doubts)
        check = {"use": how.use, "between": between_to_proto(how.between)}
        run = self._call(
            self._stub.StartDedup,
            message(proto.StartDedupRequest, **check, again=again, only_unchecked=not reopen),
        )
        asked = message(proto.GetDedupProgressRequest, **check, until=run.until)
        left, moved = run.tracks, time.monotonic()
        while left:
            time.sleep(min(0.2 + left / 10_000, 10))
            try:
                now = self._call(self._stub.GetDedupProgress, asked).unchecked
            except ServerError as error:  # the run outlives a server's restart
                if error.code not in _TRANSIENT_CODES:
                    raise
                now = left
            if now != left:
                left, moved = now, time.monotonic()
                if progress:
                    progress(run.tracks - left, run.tracks)
            elif time.monotonic() > moved + _STALL_SECONDS:
                reason = (
                    f"no worker has checked a track in {_STALL_SECONDS} s: see their logs, and run it again"
                )
                raise ServerError(grpc.StatusCode.UNAVAILABLE, reason)
        return int(run.tracks)

    def _review(
        self,
        a: str,
        b: str,
        decision: Decision | None,
        reviewer: str | None,
        note: str | None,
        overrule: bool,
        at: str | None,
    ) -> None:
        remark = {"reviewer": reviewer, "note": note, "overrule": overrule, "at": at}
        request = message(proto.ReviewLinkRequest, first=a, second=b, decision=decision or "forget", **remark)
        self._call(self._stub.ReviewLink, request)

    def _queue(self, view: QueueView) -> Queue:
        asked = {
            "show": view.show,
            "within": view.selection.collections,
            "search": view.search,
            "after": view.after,
        }
        return from_proto(Queue, self._call(self._stub.GetQueue, message(proto.GetQueueRequest, **asked)))

    def _options(self, options: QueryOptions) -> proto.QueryOptions:
        method = options.method
        return message(
            proto.QueryOptions,
            use=options.use,
            top=options.top,
            min_score=options.min_score,
            as_size=options.as_size,
            allow_partial=self._allow_partial,
            **selection_to_proto(options.selection),
            verifier=proto.Verifier(method=method.name, chroma=method.chroma * method.reads_chroma),
        )

    def _call(self, method: "grpc.UnaryUnaryMultiCallable[R, T]", request: R) -> T:
        with calling(self.address):
            return method(request, self._timeout, self._connection.metadata)

    def _pages(
        self, method: "grpc.UnaryStreamMultiCallable[R, T]", request: R, slow: bool = False
    ) -> list[T]:
        """Read to the end at once: an open stream holds a place in the server's queue."""
        timeout = _WHOLE_CATALOG_SECONDS if slow else self._timeout
        with calling(self.address):
            return list(method(request, timeout, self._connection.metadata))


def _refuse_models(*models: str | None) -> None:
    if any(models):
        raise InputError("the services transcribe by their own settings: see SAMESONG_TRANSCRIBE")


def _batches(ids: Iterable[str]) -> list[list[str]]:
    """Those that a track could have, each once, in as few requests as hold them."""
    possible = list(filter(is_id, dict.fromkeys(ids)))
    return [possible[start : start + MAX_BATCH] for start in range(0, len(possible), MAX_BATCH)]
