"""The values that go in and out of samesong. Times are seconds in the original files."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

Signal = Literal["audio", "title", "lyrics"]
SIGNALS: tuple[Signal, ...] = ("audio", "title", "lyrics")

Verdict = Literal["duplicate", "cover", "possible", "none"]
Outcome = Literal["added", "updated", "moved", "unchanged", "failed", "queued"]
GroupKind = Literal["recording", "work"]
# confirm: one work, and the audio says whether one recording. cover: one work, but two recordings.
Decision = Literal["confirm", "duplicate", "cover", "reject"]
NoticeKind = Literal["lapsed", "contradiction", "inside", "unheard"]
State = Literal["queued", "indexed", "failed", "removed"]


@dataclass(frozen=True, slots=True)
class Track:
    """A recording, as much of it as is known. `path` is a file path or a URI."""

    id: str
    path: str | None = None
    title: str | None = None
    artist: str | None = None
    composer: str | None = None
    lyrics: str | None = None
    isrc: str | None = None
    year: int | None = None


class LyricsUnread(Track):
    """A track whose lyrics file could not be read. Adding it leaves the lyrics that are stored."""

    __slots__ = ()

    def over(self, stored: Track) -> Track:
        return replace(Track(**asdict(self)), lyrics=stored.lyrics or self.lyrics)


@dataclass(frozen=True, slots=True)
class TrackInfo:
    """A track as the catalog holds it. `message` says why it failed, or warns about its audio."""

    track: Track
    state: State
    revision: int
    duration: float | None = None
    message: str | None = None
    transcript: str | None = None


@dataclass(frozen=True, slots=True)
class AddResult:
    """What became of one input. `message` says why it failed, or warns about its audio."""

    id: str
    outcome: Outcome
    message: str | None = None


@dataclass(frozen=True, slots=True)
class CatalogInfo:
    """Counts of tracks. `outdated` ones have audio that is not searched until `reindex` has run."""

    tracks: int
    with_audio: int
    with_title: int
    with_lyrics: int
    outdated: int
    descriptor_versions: dict[str, int]
    format_version: int


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of the query, and the stretch of the match that it aligns with.

    `same_recording` is true where the two are the very same audio, and not two performances.
    """

    query_start: float
    query_end: float
    match_start: float
    match_end: float
    same_recording: bool = False

    @classmethod
    def between(cls, start: Iterable[float], end: Iterable[float]) -> "Segment":
        """From two points of (query, match) seconds, to a hundredth of a second."""
        (a, c), (b, d) = ([round(float(time), 2) for time in point] for point in (start, end))
        return cls(a, b, c, d)


@dataclass(frozen=True, slots=True)
class Evidence:
    """How alike each signal finds the pair, from 0 to 1. None: missing on one side, or not used."""

    audio: float | None = None
    title: float | None = None
    lyrics: float | None = None


@dataclass(frozen=True, slots=True)
class Match:
    """A track judged against a query.

    `semitones` (-5 to 6) and `tempo_ratio` describe the match relative to the query: 2 and 1.1 mean
    a tone higher and 10% faster. Both are None where no audio aligned.
    """

    id: str
    title: str | None
    artist: str | None
    score: float
    verdict: Verdict
    semitones: int | None = None
    tempo_ratio: float | None = None
    segments: tuple[Segment, ...] = ()
    evidence: Evidence = field(default_factory=Evidence)
    path: str | None = None
    composer: str | None = None
    isrc: str | None = None
    year: int | None = None


@dataclass(frozen=True, slots=True)
class QueryResult:
    """The matches of one query, best first.

    `partial` is true only where a server was allowed to answer without one of its shards.
    """

    query: str
    matches: tuple[Match, ...]
    partial: bool = False
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Group:
    """Copies of one recording, or performances of one work. The id lasts while tracks come and go.

    `keep` is first in `tracks`, for `reason`. Of a recording, it is the copy to keep, and the others are safe
    to delete. Of a work, it is the original or the most representative, and nothing is disposable.
    """

    kind: GroupKind
    id: str
    tracks: tuple[str, ...]
    keep: str
    reason: str


@dataclass(frozen=True, slots=True)
class Notice:
    """Something about `tracks` that their groups do not show.

    lapsed: a decision no longer counts, since a recording has changed. contradiction: decisions disagree.
    inside: the other tracks lie inside the first, such as an album image. unheard: some tracks have no audio.
    """

    kind: NoticeKind
    tracks: tuple[str, ...]
    message: str
