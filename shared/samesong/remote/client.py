"""The Python interface to running services. It mirrors `samesong.Catalog`."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import grpc

from samesong._util.arguments import flatten
from samesong._util.inputs import FilePath
from samesong.errors import InputError
from samesong.ingest.validation import validate
from samesong.matching.methods import parse_verifier
from samesong.matching.options import DEFAULT_TOP, QueryOptions, parse_decision, parse_signals
from samesong.remote import convert
from samesong.remote.changes import Changes
from samesong.remote.connection import Connection
from samesong.remote.status import ServerError, calling
from samesong.remote.upload import send_file
from samesong.remote.v1 import verification_pb2 as proto
from samesong.remote.v1.types_pb2 import AudioChunk
from samesong.remote.v1.verification_pb2_grpc import VerificationServiceStub
from samesong.types import (
    SIGNALS,
    AddResult,
    CatalogInfo,
    Group,
    LyricsUnread,
    Match,
    Notice,
    NoticeKind,
    Outcome,
    QueryResult,
    Track,
    TrackInfo,
)

if TYPE_CHECKING:
    from samesong.ingest.tables import Layout

R = TypeVar("R")
T = TypeVar("T")

_UPLOADS = 4  # at once
_STALL_SECONDS = 600
_ALL_GROUPS_SECONDS = 3600
_PASSING = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
)
_log = logging.getLogger(__name__)


class Client:
    """The catalog behind a verification service at HOST:PORT. Safe to share between threads.

    `token`, `tls` and `tls_ca` default to SAMESONG_TOKEN, SAMESONG_TLS and SAMESONG_TLS_CA. `timeout` is each
    call's deadline in seconds. Bad input raises `InputError`, and any other failure `ServerError`.

    >>> with Client("localhost:7400") as client:
    ...     client.add("Music/")
    ...     matches = client.query("cover.mp3").matches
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
        self.address = address
        self._connection = Connection(address, token=token, tls=tls, tls_ca=tls_ca)
        self._timeout, self._allow_partial = timeout, allow_partial
        self._stub = VerificationServiceStub(self._connection.channel)
        self._changes = Changes(self._connection, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.summary().tracks

    def close(self) -> None:
        self._connection.close()

    def add(
        self,
        *sources: FilePath | Track | Iterable[FilePath | Track],
        jobs: int | None = None,
        layout: "Layout | None" = None,
        progress: Callable[[AddResult, int], None] | None = None,
        upload: bool = True,
        wait: bool = True,
    ) -> list[AddResult]:
        """Add or replace audio files, folders, manifests and tracks. Bad input gives a failed result.

        Local files are uploaded, `jobs` at a time. Without `upload`, the server reads them at the same paths.
        Without `wait`, it returns once Kafka has the tracks, with the outcome "queued".
        """
        from samesong.ingest.sources import read_sources, with_origin

        origins: dict[str, str] = {}
        items = list(map(self._keeping_lyrics, read_sources(flatten(sources), layout, origins)))
        receipts = self._changes.put(items, jobs or _UPLOADS, upload)
        queued = ((one.id, "failed" if one.error else "queued", one.error or None) for one in receipts)
        results = []
        outcomes = self._changes.finished(receipts) if wait else queued
        for item, (id, outcome, message) in zip(items, outcomes, strict=True):
            results.append(with_origin(item, AddResult(id, cast(Outcome, outcome), message), origins))
            if progress:
                progress(results[-1], len(items))
        return results

    def query(
        self,
        path: FilePath | None = None,
        *,
        id: str | None = None,
        title: str | None = None,
        artist: str | None = None,
        lyrics: str | None = None,
        use: str | Iterable[str] = SIGNALS,
        top: int = DEFAULT_TOP,
        min_score: float | None = None,
        method: str | None = None,
        chroma: str | None = None,
        encoding: str = "utf-8",
    ) -> QueryResult:
        """As `Catalog.query`. While a shard is down it raises, unless the client allows partial results."""
        asked = QueryOptions(parse_signals(use), top, min_score, parse_verifier(method, chroma))
        signals = asked.use
        options = proto.QueryOptions(
            use=convert.signals_to_proto(signals),
            top=top,
            min_score=min_score,
            allow_partial=self._allow_partial,
            verifier=convert.verifier_to_proto(asked.method),
        )
        if path is not None and id is not None:
            raise InputError("a query is a file or an id, not both")
        if path is None:
            request = _message(
                proto.FindCoversRequest, id=id, title=title, artist=artist, lyrics=lyrics, options=options
            )
            return convert.result_from_proto(self._call(self._stub.FindCovers, request).result)
        try:
            given = {"title": title, "artist": artist, "lyrics": lyrics}
            text = {name: value for name, value in given.items() if value}
            return self._query_file(path, text, options, "audio" in signals, encoding)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def compare(
        self,
        a: str,
        b: str,
        *,
        use: str | Iterable[str] = SIGNALS,
        method: str | None = None,
        chroma: str | None = None,
    ) -> Match:
        """Compare two stored tracks, by id."""
        signals, verifier = (
            convert.signals_to_proto(use),
            convert.verifier_to_proto(parse_verifier(method, chroma)),
        )
        request = _message(proto.CompareTracksRequest, first=a, second=b, use=signals, verifier=verifier)
        return convert.match_from_proto(self._call(self._stub.CompareTracks, request).match)

    def dedup(
        self,
        *,
        use: str | Iterable[str] = SIGNALS,
        again: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Group]:
        """As `Catalog.dedup`. The servers share the work, and go on with it if this process ends."""
        use = parse_signals(use)
        signals = convert.signals_to_proto(use)
        run = self._call(self._stub.StartDedup, proto.StartDedupRequest(use=signals, again=again))
        asked = proto.GetDedupProgressRequest(use=signals, until=run.until)
        left, moved = run.tracks, time.monotonic()
        while left:
            time.sleep(min(0.2 + left / 1000, 10))
            try:
                now = self._call(self._stub.GetDedupProgress, asked).unchecked
            except ServerError as error:  # the run outlives a server's restart
                if error.code not in _PASSING:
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
        return self.groups(use=use)

    def groups(self, id: str | None = None, *, use: str | Iterable[str] = SIGNALS) -> list[Group]:
        """As `Catalog.groups`."""
        request = _message(proto.ListGroupsRequest, id=id, use=convert.signals_to_proto(use))
        timeout = _ALL_GROUPS_SECONDS if id is None else self._timeout
        with calling(self.address):
            pages = self._stub.ListGroups(request, timeout, self._connection.metadata)
            return [convert.group_from_proto(group) for page in pages for group in page.groups]

    def notices(self, id: str | None = None) -> list[Notice]:
        """As `Catalog.notices`."""
        with calling(self.address):
            request = _message(proto.ListNoticesRequest, id=id)
            pages = self._stub.ListNotices(request, _ALL_GROUPS_SECONDS, self._connection.metadata)
            found = [one for page in pages for one in page.notices]
        return [Notice(cast(NoticeKind, one.kind), tuple(one.tracks), one.message) for one in found]

    def review(self, a: str, b: str, decision: str) -> None:
        """As `Catalog.review`."""
        value = convert.enum_to_proto(proto.Decision, parse_decision(decision) or "forget")
        self._call(
            self._stub.ReviewLink, _message(proto.ReviewLinkRequest, first=a, second=b, decision=value)
        )

    def remove(self, *ids: str | Iterable[str], wait: bool = True) -> list[str]:
        """Remove tracks. Returns the ids that were there or, without `wait`, those that Kafka has taken."""
        possible = [id for id in dict.fromkeys(flatten(ids)) if convert.is_id(id)]
        receipts = list(self._changes.remove(possible))
        if not wait:
            return possible
        return [id for id, effect, _ in self._changes.finished(receipts) if effect != "absent"]

    def ids(self) -> Iterator[str]:
        # Read to the end at once: an open stream holds a place in the server's queue.
        with calling(self.address):
            pages = list(
                self._stub.ListTracks(proto.ListTracksRequest(), self._timeout, self._connection.metadata)
            )
        return (id for page in pages for id in page.ids)

    def info(self, id: str) -> TrackInfo:
        """Unlike `Catalog.info`, it also knows tracks that are queued, have failed or were removed."""
        return convert.info_from_proto(
            self._call(self._stub.GetTrack, _message(proto.GetTrackRequest, id=id))
        )

    def links(self, id: str) -> tuple[Match, ...]:
        """As `Catalog.links`."""
        response = self._call(self._stub.ListLinks, _message(proto.ListLinksRequest, id=id))
        return tuple(map(convert.match_from_proto, response.matches))

    def summary(self) -> CatalogInfo:
        response = self._call(self._stub.GetCatalog, proto.GetCatalogRequest())
        counts = convert.fields_of(response)
        counts["descriptor_versions"] = dict(response.descriptor_versions)
        return CatalogInfo(**counts)

    def _keeping_lyrics(self, item: Track | AddResult) -> Track | AddResult:
        if isinstance(item, LyricsUnread):
            with suppress(InputError):  # the track is new
                return item.over(self.info(item.id).track)
        return item

    def _query_file(
        self, path: FilePath, text: dict[str, Any], options: proto.QueryOptions, heard: bool, encoding: str
    ) -> QueryResult:
        from samesong.ingest.files import file_track

        track, fault = file_track(Path(path), encoding)
        if fault:
            _log.warning("%s: %s", *fault)
        first = proto.FindCoversByAudioRequest(
            track=convert.track_to_proto(validate(replace(track, **text))), options=options
        )

        def call(chunks: Iterator[AudioChunk], seconds: float) -> QueryResult:
            requests = chain([first], (proto.FindCoversByAudioRequest(audio=chunk) for chunk in chunks))
            with calling(self.address):
                response = self._stub.FindCoversByAudio(
                    requests, self._timeout + seconds, self._connection.metadata
                )
            return convert.result_from_proto(response.result)

        return send_file(path, call) if heard else call(iter(()), 0)

    def _call(self, method: "grpc.UnaryUnaryMultiCallable[R, T]", request: R) -> T:
        with calling(self.address):
            return method(request, self._timeout, self._connection.metadata)


def _message(kind: Callable[..., T], **fields: object) -> T:
    try:
        return kind(**fields)
    except UnicodeError:
        raise InputError("the text is not valid Unicode") from None
