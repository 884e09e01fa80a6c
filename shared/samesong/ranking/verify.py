"""The verification stage: judges a query against its candidates, and ranks them."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.ranking import fusion
from samesong.ranking.evidence import PairEvidence
from samesong.text.index import TextSignal, blend
from samesong.text.lyrics import lyrics_similarities
from samesong.text.titles import title_similarities
from samesong.types import Match, Signal, Track

_REFINED = 24  # the best so many always get the fine pass
_PROMISING = -2.5  # and so does any whose log odds would reach this in the smallest catalog


@dataclass(frozen=True, slots=True)
class Subject:
    """One side of a comparison: a track, and the bytes of its descriptor sets."""

    track: Track
    sets: Mapping[str, bytes]


class Finding(NamedTuple):
    position: int  # among the candidates
    track: Track
    evidence: PairEvidence
    score: float

    def match(self) -> Match:
        return fusion.as_match(self.track, self.evidence, self.score)


def verify(
    query: Subject,
    candidates: Sequence[Subject],
    *,
    use: Collection[Signal],
    size: int,
    top: int,
    min_score: float,
    relevance: Mapping[TextSignal, np.ndarray] | None = None,
    explain: bool = True,
) -> list[Finding]:
    """The best `top` candidates that reach `min_score` in a catalog of `size` tracks, best first.

    `relevance` is the text index's view of each candidate. It orders matches, but never sways a verdict.
    Without `explain`, findings have no key, tempo or segments.
    """
    tracks = [candidate.track for candidate in candidates]
    missing = np.full(len(tracks), np.nan)
    title = np.array(title_similarities(query.track, tracks), float) if "title" in use else missing
    lyrics = np.array(lyrics_similarities(query.track, tracks), float) if "lyrics" in use else missing
    text: dict[TextSignal, np.ndarray] = {"title": title, "lyrics": lyrics}
    blended = text | {
        signal: blend(signal, text[signal], found) for signal, found in (relevance or {}).items()
    }

    audio, verifier = missing, None
    if "audio" in use and TONAL in query.sets and any(TONAL in candidate.sets for candidate in candidates):
        from samesong.ranking.audio import AudioVerifier  # text alone has no need of numba

        verifier = AudioVerifier(Tonal.from_bytes(query.sets[TONAL]), [c.sets.get(TONAL) for c in candidates])
        audio = verifier.strength
        early = fusion.log_odds(audio, title, lyrics, fusion.SMALLEST_SIZE)
        verifier.refine(np.argsort(-early)[: max(_REFINED, np.count_nonzero(early >= _PROMISING))].tolist())

    ranked = fusion.log_odds(audio, blended["title"], blended["lyrics"], size)
    scores = fusion.scores(fusion.log_odds(audio, title, lyrics, size), ranked)
    lots = [
        zlib.crc32(track.id.encode(errors="replace")) for track in tracks
    ]  # ties ignore the order of arrival
    order = np.lexsort((np.array(lots), -ranked, -scores))
    findings = []
    for at in order[scores[order] >= min_score][:top].tolist():
        signals = (
            None if values[at] != values[at] else float(values[at]) for values in (audio, title, lyrics)
        )
        alignment = verifier.alignment(at) if verifier and explain else None
        evidence = PairEvidence(*signals, *alignment or ())  # type: ignore[arg-type]
        findings.append(Finding(at, tracks[at], evidence, float(scores[at])))
    return findings


def compare_subjects(query: Subject, other: Subject, use: Collection[Signal]) -> Match:
    """`other` as a match of `query`, judged as in a catalog of 1,000 tracks."""
    return verify(query, [other], use=use, size=fusion.COMPARE_SIZE, top=1, min_score=0)[0].match()
