"""The values that go in and out of samesong. Times are seconds in the original files."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

Span = tuple[float, float]  # seconds
Signal = Literal["audio", "title", "lyrics"]
SIGNALS: tuple[Signal, ...] = ("audio", "title", "lyrics")

Verdict = Literal["duplicate", "cover", "possible", "none"]
Outcome = Literal["added", "updated", "moved", "unchanged", "removed", "skipped", "failed", "queued"]
GroupKind = Literal["recording", "work"]
# confirm: one work, and the audio says whether one recording. cover: one work, but two recordings.
Decision = Literal["confirm", "duplicate", "cover", "reject"]
NoticeKind = Literal["lapsed", "disputed", "contradiction", "inside", "unheard"]
DiscrepancyKind = Literal["isrc-conflict", "isrc-duplicate", "work-suggestion", "work-conflict"]
# Why a pair needs a person, in order of urgency.
Need = Literal["disputed", "lapsed", "audit", "possible", "weak"]
State = Literal["queued", "indexed", "failed", "removed", "erasing", "erased"]


@dataclass(frozen=True, slots=True)
class Track:
    """A recording, as much of it as is known. To be added, it needs audio, a title or lyrics.

    Attributes:
        id: Your own name for it.
        path: Its audio or chroma: a file path, or a URI.
        title: As it was released. Marks such as "(Live)" are understood.
        artist: The performer.
        composer: The writer.
        lyrics: The text itself.
        isrc: Its International Standard Recording Code.
        year: Of its release.
        album: The release that it is on.
        work_id: The work that it is registered as, such as an ISWC. It is never evidence for a match.
        collection: The part of the catalog that it belongs to, such as "reference" or "uploads".
        fields: Your own, as text by name.

    Examples:
        >>> catalog.add(Track("mine", title="Glass Harbour", year=1971))
        [AddResult(id='mine', outcome='added', message=None)]
    """

    id: str
    path: str | None = None
    title: str | None = None
    artist: str | None = None
    composer: str | None = None
    lyrics: str | None = None
    isrc: str | None = None
    year: int | None = None
    album: str | None = None
    work_id: str | None = None
    collection: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)

    def shown_in(self, kind: type) -> dict[str, Any]:
        """Internal: the values of those fields that another dataclass has too."""
        return {name: getattr(self, name) for name in Track.__slots__ if name in kind.__dict__["__slots__"]}


class LyricsUnread(Track):
    """A track whose lyrics file could not be read. Adding it leaves the lyrics that are stored."""

    __slots__ = ()

    def over(self, stored: Track) -> Track:
        return replace(Track(**asdict(self)), lyrics=stored.lyrics or self.lyrics)


@dataclass(frozen=True, slots=True)
class AudioFacts:
    """Of a track's file. `bit_rate` is in bits a second."""

    duration: float
    codec: str | None = None
    bit_rate: int | None = None


class Text(NamedTuple):
    """What a query says in words. It stands alone, or in place of a file's or a track's own."""

    title: str | None = None
    artist: str | None = None
    lyrics: str | None = None


@dataclass(frozen=True, slots=True)
class TrackInfo:
    """A track as the catalog holds it.

    Attributes:
        track: The version that is searchable.
        state: "indexed". A server may also say "queued", "failed", "removed", "erasing" or "erased" of the
            latest change.
        revision: Rises with each change to the track.
        duration: Of its audio, in seconds.
        message: Why it failed, or a warning about its audio.
        transcript: The words heard in it: empty for an instrumental, and None if it was not transcribed.
        checked: Whether its links have been looked for since it last changed, by `dedup` or by a server.

    Examples:
        >>> info = catalog.info("original")
        >>> info.track.title, info.state
        ('Paper Moon', 'indexed')
    """

    track: Track
    state: State
    revision: int
    duration: float | None = None
    message: str | None = None
    transcript: str | None = None
    checked: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class AddResult:
    """What became of one input.

    Attributes:
        id: The track's, or the name of an input that gave no track.
        outcome: "added", "updated", "moved", "unchanged", "failed", "removed" by a takedown, "skipped" as it
            was erased, or from a server "queued".
        message: Why it failed, or a warning about its audio.

    Examples:
        >>> catalog.add(Track("blank"))
        [AddResult(id='blank', outcome='failed', message='there is no audio, title or lyrics to match on')]
    """

    id: str
    outcome: Outcome
    message: str | None = None


@dataclass(frozen=True, slots=True)
class CatalogInfo:
    """What a catalog holds.

    Attributes:
        tracks: How many there are.
        with_audio: How many have audio or chroma.
        with_title: How many have a title.
        with_lyrics: How many have lyrics.
        outdated: How many have audio that is not searched until `reindex` has run.
        descriptor_versions: The version of each descriptor set that this samesong reads.
        format_version: Of the stored catalog.
        collections: How many tracks each has, by its name.

    Examples:
        >>> catalog.summary()
        CatalogInfo(tracks=5, with_audio=5, with_title=5, with_lyrics=0, outdated=0, ...)
    """

    tracks: int
    with_audio: int
    with_title: int
    with_lyrics: int
    outdated: int
    descriptor_versions: dict[str, int]
    format_version: int
    collections: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of the query, and the stretch of the match that it aligns with.

    Attributes:
        query_start: Seconds into the query.
        query_end: Seconds into the query.
        match_start: Seconds into the match.
        match_end: Seconds into the match.
        same_recording: The two are the very same audio, and not two performances.

    Examples:
        >>> catalog.compare("original", "cover").segments[0].same_recording
        False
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
    """How alike each signal finds a pair, from 0 to 1. None: missing on one side, or not used.

    Attributes:
        audio: The score that `compare` gives on audio alone.
        title: The similarity of the titles.
        lyrics: The similarity of the lyrics or transcripts.
        composer: 1 if the credits share a composer, and otherwise 0. It is used with the title.

    Examples:
        >>> catalog.compare("original", "cover", use="title").evidence
        Evidence(audio=None, title=1.0, lyrics=None, composer=None)
    """

    audio: float | None = None
    title: float | None = None
    lyrics: float | None = None
    composer: float | None = None


@dataclass(frozen=True, slots=True)
class Match:
    """A track judged against a query. The fields that `Track` also has are the matched track's.

    Attributes:
        score: The estimated probability that the two are one work, given the catalog's size.
        verdict: "duplicate" for the same recording, "cover" from a score of 0.8, "possible" from 0.1, and
            below that "none".
        semitones: From -5 to 6: 2 means that the match is a tone higher. None where no audio aligned.
        tempo_ratio: 1.1 means that the match is 10% faster. None where no audio aligned.
        segments: The stretches that align.
        evidence: What each signal says.
        vouched_by: In a query, the id of a cover of both tracks, which has raised this match's score.

    Examples:
        >>> match = catalog.compare("original", "cover")
        >>> match.title, match.verdict, match.semitones
        ('Paper Moon (Live)', 'cover', 2)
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
    vouched_by: str | None = None
    album: str | None = None
    work_id: str | None = None
    collection: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class QueryResult:
    """The answer to one query.

    Attributes:
        query: The id, path or title that was asked about.
        matches: Best first.
        partial: A server was allowed to answer without one of its shards, and did.
        warnings: What the matches do not show, such as audio that was not searched.

    Examples:
        >>> catalog.query(id="unrelated")
        QueryResult(query='unrelated', matches=(), partial=False, warnings=())
    """

    query: str
    matches: tuple[Match, ...]
    partial: bool = False
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Pair:
    """Two tracks to review.

    Attributes:
        query: One track's id.
        match: The other track, as a match of it.
        decision: A reviewer's word on the two, if one stands.

    Examples:
        >>> catalog.review("original", "unrelated", "confirm")
        >>> catalog.pairs()
        [Pair(query='original', match=Match(id='unrelated', ...), decision='confirm')]
    """

    query: str
    match: Match
    decision: Decision | None = None


@dataclass(frozen=True, slots=True)
class Group:
    """Copies of one recording, or performances of one work.

    Attributes:
        kind: "recording" or "work".
        id: It lasts while tracks come and go.
        tracks: Their ids, with `keep` first.
        keep: Of a recording, the copy to keep: the others are safe to delete. Of a work, the original or the
            most representative: nothing is disposable.
        reason: Why that one.

    Examples:
        >>> [(group.kind, len(group.tracks)) for group in catalog.dedup()]
        [('work', 2), ('work', 2)]
    """

    kind: GroupKind
    id: str
    tracks: tuple[str, ...]
    keep: str
    reason: str


@dataclass(frozen=True, slots=True)
class Notice:
    """Something about some tracks that their groups do not show.

    Attributes:
        kind: "lapsed": a decision no longer counts, since a recording has changed. "disputed": reviewers
            disagree on a pair. "contradiction": the decisions on several pairs do. "inside": the other tracks
            lie inside the first, such as an album image. "unheard": some tracks have no audio.
        tracks: The ids that it names.
        message: The same, as a sentence.

    Examples:
        >>> _ = catalog.add(Track("mine", title="Glass Harbour"))
        >>> [notice.kind for notice in catalog.notices()]
        ['unheard']
    """

    kind: NoticeKind
    tracks: tuple[str, ...]
    message: str


@dataclass(frozen=True, slots=True)
class Discrepancy:
    """A finding of an audit: what is registered differs from what is heard.

    Attributes:
        kind: "isrc-conflict": one ISRC is on different recordings. "isrc-duplicate": one recording has
            several. "work-suggestion": a track without a work id is a version of a registered work.
            "work-conflict": a track matches another work and not its own, or two work ids look like one work.
        tracks: Their ids. Where one track is in question, it is the first.
        codes: The ISRCs or work ids, as the tracks have them.
        message: The same, as a sentence.
        evidence: The pairs that show it.

    Examples:
        >>> _ = catalog.add(Track("original", work_id="T-034.524.680-1"), patch=True)
        >>> [(one.kind, one.tracks, one.codes) for one in catalog.audit()]
        [('work-suggestion', ('cover', 'original'), ('T-034.524.680-1',))]
    """

    kind: DiscrepancyKind
    tracks: tuple[str, ...]
    codes: tuple[str, ...]
    message: str
    evidence: tuple[Pair, ...]


@dataclass(frozen=True, slots=True)
class Cue:
    """A span of a long recording, and the track that is played in it, with most of the `Track`'s fields.

    Attributes:
        start: Seconds into the long recording.
        end: Likewise.
        id: None for a stretch that is not known.
        verdict: "duplicate" where the track itself is played, "cover" for another performance, or "none".
        score: As in a `Match`.
        match_start: The place in the track, in seconds.
        match_end: Likewise.
        semitones: As in a `Match`: how much higher the track is than what was played.
        tempo_ratio: And how much faster.

    Examples:
        >>> [cue] = catalog.timeline("Music/other.wav").cues
        >>> cue.start, cue.id, cue.verdict, cue.title
        (0.0, 'other', 'duplicate', 'Copper Wire')
    """

    start: float
    end: float
    id: str | None = None
    verdict: Verdict = "none"
    score: float | None = None
    match_start: float | None = None
    match_end: float | None = None
    semitones: int | None = None
    tempo_ratio: float | None = None
    title: str | None = None
    artist: str | None = None
    composer: str | None = None
    album: str | None = None
    isrc: str | None = None
    work_id: str | None = None
    year: int | None = None
    collection: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Timeline:
    """The cue sheet of a long recording.

    Attributes:
        query: The file's path.
        cues: In order of time. They cover the whole file, and none overlaps another.
        partial: As in a `QueryResult`.
        warnings: Likewise.

    Examples:
        >>> [cue.id for cue in catalog.timeline("Music/other.wav").cues]
        ['other']
    """

    query: str
    cues: tuple[Cue, ...]
    partial: bool = False
    warnings: tuple[str, ...] = ()

    def totals(self) -> dict[str | None, float]:
        """The seconds of each track, by id, longest first. Those that are not known are under None.

        Examples:
            >>> catalog.timeline("Music/other.wav").totals()
            {'other': 48.5}
        """
        hundredths = Counter[str | None]()
        for cue in self.cues:
            hundredths[cue.id] += round(100 * (cue.end - cue.start))
        return {id: count / 100 for id, count in hundredths.most_common()}


@dataclass(frozen=True, slots=True)
class Review:
    """One entry in the history of decisions.

    Attributes:
        number: What `undo` takes.
        a: The lesser of the two ids.
        b: The other.
        decision: None where the reviewer has withdrawn theirs.
        reviewer: Their name, if one was given.
        at: When, in ISO 8601 and UTC. None for a decision from a format 1 catalog.
        note: The reviewer's own words.
        overrules: It sets aside all that was said of the pair before.
        undone: When it was undone, if it was.

    Examples:
        >>> catalog.review("original", "cover", "reject", reviewer="Ann", note="Another tune")
        >>> catalog.history()
        [Review(number=1, a='cover', b='original', decision='reject', reviewer='Ann', ...)]
    """

    number: int
    a: str
    b: str
    decision: Decision | None
    reviewer: str | None
    at: str | None
    note: str | None = None
    overrules: bool = False
    undone: str | None = None


@dataclass(frozen=True, slots=True)
class Item:
    """Two recordings to review, however many copies each has, or two copies of one.

    Attributes:
        pair: The link that stands for them.
        need: "disputed": reviewers disagree. "lapsed": a recording has changed since the decision. "audit":
            an audit has found something. "possible": it may be a cover. "weak": a doubtful link holds a work
            together. None: it needs nobody.
        reason: The same, as a sentence.
        query_copies: Ids of the first side's copies, with the one to keep first. At most 20.
        match_copies: Likewise.
        reviews: The pair's history, newest first.
        holder: The reviewer who has claimed it.

    Examples:
        >>> _ = catalog.dedup()
        >>> catalog.claim("original", "cover", "Ann").holder
        'Ann'
    """

    pair: Pair
    need: Need | None = None
    reason: str | None = None
    query_copies: tuple[str, ...] = ()
    match_copies: tuple[str, ...] = ()
    reviews: tuple[Review, ...] = ()
    holder: str | None = None


@dataclass(frozen=True, slots=True)
class Queue:
    """A page of items.

    Attributes:
        items: The most useful first.
        waiting: How many need a person in these collections, counted up to 100,000.
        after: What `queue` takes for the next page, or None after the last.

    Examples:
        >>> catalog.queue()
        Queue(items=(), waiting=0, after=None)
    """

    items: tuple[Item, ...]
    waiting: int
    after: str | None = None
