"""The verification stage: judges a query against its candidates, and ranks them."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from samesong.errors import InputError
from samesong.features.descriptors import IDENTITY, TONAL
from samesong.features.tonal import Tonal
from samesong.features.transcript import heard_words
from samesong.methods import Baseline
from samesong.options import check_heard
from samesong.ranking import fusion
from samesong.ranking.evidence import PairEvidence
from samesong.text.index import TextSignal, blend
from samesong.text.lyrics import Words, words_similarities
from samesong.text.titles import title_similarities
from samesong.ties import lot
from samesong.types import Decision, Match, Signal, Track, Verdict

if TYPE_CHECKING:
    from samesong.ranking.audio import AudioVerifier
    from samesong.ranking.baseline import BaselineVerifier

_ALWAYS_REFINED = 2  # the best so many get the fine pass
_REFINED = 20  # and so many, if it could lift them to the least score asked for
_LIFT = 7.0  # the most that it usually adds to the log odds
_READ = 30  # the best so many by audio always have their text compared
_MOST_COPIES = 200  # that one query checks for being the same recording


@dataclass(frozen=True, slots=True)
class Subject:
    """One side of a comparison: a track, and the bytes of its descriptor sets.

    `fetch` gets a set that is not among them, for those that few comparisons need.
    """

    track: Track
    sets: Mapping[str, bytes]
    fetch: Callable[[str], bytes | None] | None = None

    def peaks(self) -> bytes | None:
        return self.sets.get(IDENTITY) or (self.fetch(IDENTITY) if self.fetch else None)

    def words(self) -> Words:
        return Words(self.track.lyrics, heard_words(self.sets))

    def check(self, baseline: Baseline | None) -> None:
        """Raises `InputError` unless the method can judge this track."""
        if baseline and not baseline.finds_all(self.sets):
            lack = f"stored features: add them with --features {','.join(baseline.sets)}"
            raise InputError(
                f"for {baseline.name}, {self.track.id!r} needs {lack if TONAL in self.sets else 'audio'}"
            )


class Finding(NamedTuple):
    position: int  # among the candidates
    track: Track
    evidence: PairEvidence
    score: float
    verdict: Verdict

    def match(self) -> Match:
        return fusion.as_match(self.track, self.evidence, self.score, self.verdict)


def verify(
    query: Subject,
    candidates: Sequence[Subject],
    *,
    use: Collection[Signal],
    size: int,
    top: int,
    min_score: float,
    relevance: Mapping[TextSignal, np.ndarray] | None = None,
    decisions: Mapping[str, Decision] | None = None,
    explain: bool = True,
    baseline: Baseline | None = None,
) -> list[Finding]:
    """The best `top` candidates that reach `min_score` in a catalog of `size` tracks, best first.

    `relevance` is the text index's view of each candidate. It orders matches, but never sways a verdict.
    `decisions` are a reviewer's, by candidate id. Without `explain`, key, tempo and segments may be unset.
    A `baseline` judges the audio in place of samesong's own method.
    """
    decisions, relevance = decisions or {}, relevance or {}
    tracks = [candidate.track for candidate in candidates]
    audio, title, lyrics = np.full((3, len(tracks)), np.nan)
    verifier = _listen(query, candidates, baseline) if "audio" in use else None
    read = list(range(len(tracks)))
    if verifier:
        # Text is compared only where it can matter: an index found it alike, or the audio has a chance.
        audio, rank = verifier.strength, np.argsort(np.argsort(-verifier.strength))
        listed = sum(relevance.values(), np.array([track.id in decisions for track in tracks], float)) > 0
        hopeful = _hope(audio, title, lyrics, size) >= fusion.POSSIBLE
        near = rank < max(_READ, top if min_score < fusion.POSSIBLE else 0)
        read = np.flatnonzero(listed | hopeful | near | np.isnan(audio)).tolist()
    if "title" in use:
        title[read] = np.array(title_similarities(query.track, [tracks[at] for at in read]), float)
    if "lyrics" in use:
        lyrics[read] = np.array(
            words_similarities(query.words(), [candidates[at].words() for at in read]), float
        )
    copies = {}
    if verifier:
        # Any that could become a cover is refined, so that this verdict does not depend on its rivals.
        hope = _hope(audio, title, lyrics, size)
        chosen = (rank < _ALWAYS_REFINED) | ((rank < _REFINED) & (hope >= min_score)) | (hope >= fusion.COVER)
        verifier.refine(np.flatnonzero(chosen).tolist())
        copies = _copies(query, candidates, verifier.lookalikes()[:_MOST_COPIES])

    text: dict[TextSignal, np.ndarray] = {"title": title, "lyrics": lyrics}
    text |= {signal: blend(signal, text[signal], found) for signal, found in relevance.items()}
    ranked = fusion.log_odds(audio, text["title"], text["lyrics"], size)
    scores = fusion.scores(fusion.log_odds(audio, title, lyrics, size), ranked).tolist()
    judged = {
        at: fusion.conclude(
            scores[at], at in copies and copies[at].same_recording, decisions.get(tracks[at].id)
        )
        for at in read
    }
    # Ties ignore the order of arrival.
    order = sorted(
        (
            -score,
            verdict != "duplicate",
            -ranked.item(at),
            lot(tracks[at].id),
            at,
        )
        for at, (score, verdict) in judged.items()
        if score >= min_score
    )
    findings = []
    signals = np.stack([audio, title, lyrics], axis=1).tolist()
    for *_, at in order[:top]:
        heard, named, sung = (None if math.isnan(value) else value for value in signals[at])
        evidence = PairEvidence(heard, named, sung)
        if verifier and explain and (alignment := verifier.alignment(at)):
            evidence = replace(evidence, **alignment._asdict())
        if at in copies:
            evidence = _as_copy(evidence, copies[at])
        findings.append(Finding(at, tracks[at], evidence, *judged[at]))
    return findings


def compare_subjects(
    query: Subject, other: Subject, use: Collection[Signal], baseline: Baseline | None = None
) -> Match:
    """`other` as a match of `query`, judged as in a catalog of 1,000 tracks."""
    check_heard(use, baseline)
    for subject in (query, other):
        subject.check(baseline)
    found = verify(query, [other], use=use, size=fusion.COMPARE_SIZE, top=1, min_score=0, baseline=baseline)
    return found[0].match()


def _listen(
    query: Subject, candidates: Sequence[Subject], baseline: Baseline | None
) -> "AudioVerifier | BaselineVerifier | None":
    if TONAL not in query.sets or not any(TONAL in one.sets for one in candidates):
        return None
    from samesong.ranking.audio import AudioVerifier  # text alone has no need of numba

    own = AudioVerifier(Tonal.from_bytes(query.sets[TONAL]), [one.sets.get(TONAL) for one in candidates])
    if baseline is None:
        return own
    from samesong.ranking.baseline import BaselineVerifier

    return BaselineVerifier(baseline, own, query.sets, [one.sets for one in candidates])


def _hope(audio: np.ndarray, title: np.ndarray, lyrics: np.ndarray, size: int) -> np.ndarray:
    """The scores, if the fine pass goes well."""
    return fusion.probability(fusion.log_odds(audio, title, lyrics, size) + _LIFT)


def _copies(query: Subject, candidates: Sequence[Subject], lookalikes: list[int]) -> dict[int, PairEvidence]:
    """What the peaks say of each lookalike that shares audio with the query."""
    if not lookalikes:
        return {}
    from samesong.alignment.identity import same_recording

    ours, copies = query.peaks(), {}
    for at in lookalikes:
        theirs = candidates[at].peaks()
        if theirs == ours and candidates[at].sets[TONAL] == query.sets[TONAL]:
            copies[at] = PairEvidence(query_share=1.0, match_share=1.0, tempo_ratio=1.0)
        elif ours and theirs and (same := same_recording(ours, theirs)):
            copies[at] = PairEvidence(**same._asdict())
    return copies


def _as_copy(evidence: PairEvidence, copy: PairEvidence) -> PairEvidence:
    """Peaks give finer times than tonal frames, and tell one chorus from the next."""
    evidence = replace(evidence, query_share=copy.query_share, match_share=copy.match_share)
    if not copy.same_recording:
        return evidence
    return replace(evidence, tempo_ratio=copy.tempo_ratio, segments=copy.segments or evidence.segments)
