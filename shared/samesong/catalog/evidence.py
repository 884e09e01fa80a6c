"""A pair's own evidence. It depends on the two tracks alone, so it can be stored and judged later."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from samesong.features.tonal import nearest_shift
from samesong.types import Segment, Signal

SCORING_VERSION = 2  # raise it when a pair's evidence or verdict can change: `dedup` then scores links again
MIN_SHARED_FRACTION = 0.55  # of a track: two stretches of it that do not overlap cannot both be this long

# How two tracks that hold the very same audio are related.
# copy: one recording, whole or edited. excerpt: a clip of it, or a part of it among other music.
# remix: the same audio with something laid over it or taken out, such as a voice.
Relation = Literal["copy", "excerpt", "remix"]


class Size(NamedTuple):
    """Of a catalog. A pair with audio is judged among the tracks `with_audio`, and any other among all."""

    tracks: int
    with_audio: int


@dataclass(frozen=True, slots=True)
class PairEvidence:
    """None means that a signal is missing on either side, or was not used.

    `audio` is the strength of the alignment: see `matching/strength.py`.
    `title` and `lyrics` are similarities from 0 to 1, and `heard` is that of the lyrics by transcripts.
    `composer` is 1 where the credits share a composer, and 0 where they do not.
    Where the tracks hold the very same audio, the shares are its part of each side, and `query_own` and
    `match_own` the seconds that only that side has. The rest is the match relative to the query.
    """

    audio: float | None = None
    title: float | None = None
    lyrics: float | None = None
    heard: float | None = None
    composer: float | None = None
    relation: Relation | None = None
    query_share: float | None = None
    match_share: float | None = None
    query_own: float | None = None
    match_own: float | None = None
    semitones: int | None = None
    tempo_ratio: float | None = None
    segments: tuple[Segment, ...] = ()

    @property
    def same_recording(self) -> bool:
        return self.relation in ("copy", "excerpt")

    def only(self, use: Collection[Signal]) -> "PairEvidence":
        return replace(
            self if "audio" in use else PairEvidence(),
            heard=self.heard if "lyrics" in use else None,
            title=self.title if "title" in use else None,
            composer=self.composer if "title" in use else None,
            lyrics=self.lyrics if "lyrics" in use else None,
        )

    def swapped(self) -> "PairEvidence":
        """The same evidence, with the match as the query."""
        segments = (
            Segment(s.match_start, s.match_end, s.query_start, s.query_end, s.same_recording)
            for s in self.segments
        )
        return replace(
            self,
            query_share=self.match_share,
            match_share=self.query_share,
            query_own=self.match_own,
            match_own=self.query_own,
            semitones=None if self.semitones is None else nearest_shift(-self.semitones),
            tempo_ratio=None if self.tempo_ratio is None else round(1 / self.tempo_ratio, 3),
            segments=tuple(sorted(segments, key=lambda segment: segment.query_start)),
        )
