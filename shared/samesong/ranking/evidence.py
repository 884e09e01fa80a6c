"""A pair's own evidence. It depends on the two tracks alone, so it can be stored and judged later."""

from dataclasses import dataclass, replace

from samesong.types import Segment


@dataclass(frozen=True, slots=True)
class PairEvidence:
    """None means that a signal is missing on either side, or was not used.

    `audio` is the log of the alignment score, less what the two tracks score against unrelated music.
    `title` and `lyrics` are similarities from 0 to 1. The rest describes the match relative to the query.
    """

    audio: float | None = None
    title: float | None = None
    lyrics: float | None = None
    semitones: int | None = None
    tempo_ratio: float | None = None
    segments: tuple[Segment, ...] = ()

    def swapped(self) -> "PairEvidence":
        """The same evidence, with the match as the query."""
        segments = (Segment(s.match_start, s.match_end, s.query_start, s.query_end) for s in self.segments)
        return replace(
            self,
            semitones=None if self.semitones is None else (5 - self.semitones) % 12 - 5,
            tempo_ratio=None if self.tempo_ratio is None else round(1 / self.tempo_ratio, 3),
            segments=tuple(sorted(segments, key=lambda segment: segment.query_start)),
        )
