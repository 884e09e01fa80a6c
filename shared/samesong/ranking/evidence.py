"""A pair's own evidence. It depends on the two tracks alone, so it can be stored and judged later."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from samesong.features.tonal import nearest_shift
from samesong.types import Segment, Signal

MOST = 0.55  # of a track: two stretches of it that do not overlap cannot both be this long


@dataclass(frozen=True, slots=True)
class PairEvidence:
    """None means that a signal is missing on either side, or was not used.

    `audio` is the log of the alignment score, less what the two tracks score against unrelated music.
    `title` and `lyrics` are similarities from 0 to 1. The shares are the parts of each side that are
    the very same audio, and None for different recordings. The rest is the match relative to the query.
    """

    audio: float | None = None
    title: float | None = None
    lyrics: float | None = None
    heard: float | None = None
    query_share: float | None = None
    match_share: float | None = None
    semitones: int | None = None
    tempo_ratio: float | None = None
    segments: tuple[Segment, ...] = ()

    @property
    def same_recording(self) -> bool:
        """Whether most of one side, at least, is audio of the other: a copy, an edit or a clip."""
        return max(self.query_share or 0, self.match_share or 0) >= MOST

    def only(self, use: Collection[Signal]) -> "PairEvidence":
        return replace(
            self if "audio" in use else PairEvidence(),
            heard=self.heard if "lyrics" in use else None,
            title=self.title if "title" in use else None,
            lyrics=self.lyrics if "lyrics" in use else None,
        )

    def swapped(self) -> "PairEvidence":
        """The same evidence, with the match as the query."""
        segments = (Segment(s.match_start, s.match_end, s.query_start, s.query_end) for s in self.segments)
        return replace(
            self,
            query_share=self.match_share,
            match_share=self.query_share,
            semitones=None if self.semitones is None else nearest_shift(-self.semitones),
            tempo_ratio=None if self.tempo_ratio is None else round(1 / self.tempo_ratio, 3),
            segments=tuple(sorted(segments, key=lambda segment: segment.query_start)),
        )
