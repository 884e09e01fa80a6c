"""The verification stage: judges a query against its candidates, and ranks them."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from samesong._util.ties import tie_break
from samesong.catalog.evidence import PairEvidence, Size
from samesong.features.descriptors import TONAL
from samesong.matching import fusion, verdicts
from samesong.matching.methods import OWN, Method
from samesong.matching.options import check_size
from samesong.matching.subject import Subject
from samesong.text.composers import shared_composer
from samesong.text.index import TextSignal, blend
from samesong.text.lyrics import heard_similarities, words_similarities
from samesong.text.titles import title_similarities
from samesong.types import Decision, Match, Signal, Track, Verdict

if TYPE_CHECKING:
    from samesong.matching.candidate_audio import CandidateAudio

_ALWAYS_REFINED = 2  # the best so many by the coarse pass get the fine pass, or as many as `Hints.leading`
_RANKED = 16  # and so many, where even those with the verdict `none` are to be ranked
_FINE_GAIN = 7.0  # the most that the fine pass adds to the log odds of nearly any unrelated pair
_GLANCE_MARGIN, _PROMISING = 0.8, 1.45  # strengths: what a glance may miss by, and one that always goes on
_LIKELY_COPY = 2.6  # a strength by the coarse pass, from which the fingerprint comes before the fine pass
_VOUCHERS, _VOUCHED_FOR = 2, 20  # the best so many covers may vouch for any of the best so many candidates
_TEXT_COMPARED = 30  # the best so many by audio always have their text compared
_DIGITS = 4  # of evidence. The two directions of a pair differ in the seventh.
_QUERY_RECORDING = object()  # `Finding.recording` of the query's own copies
_TIERS = {"duplicate": 0, "cover": 0, "possible": 1, "none": 2}


@dataclass(frozen=True, slots=True)
class Hints:
    """What is known of the candidates before they are compared.

    `relevance` is the text index's view of each. It orders matches, but never sways a verdict. The rest
    go by id: reviewers' `decisions`, the tracks that have `landmarks` in common with the query, and those
    that are `leading` the shortlist by audio.
    """

    relevance: Mapping[TextSignal, np.ndarray] = field(default_factory=dict)
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    landmarks: Collection[str] = ()
    leading: Collection[str] = ()


class Finding(NamedTuple):
    """A candidate's verdict. Findings of one `recording` are copies, and `order` sorts the best first."""

    track: Track
    evidence: PairEvidence
    score: float
    verdict: Verdict
    recording: Hashable
    order: tuple[float, bool, float, int]
    audio: "tuple[CandidateAudio, int] | None"
    vouched_by: str | None = None

    def explained(self) -> PairEvidence:
        """The evidence with the key, tempo and segments, which take another alignment."""
        if self.audio is None:
            return self.evidence
        audio, at = self.audio
        return audio.explained(at, self.evidence, related=self.verdict != "none")

    def reversed(self) -> PairEvidence | None:
        """The explained evidence with the match as the query, unless that takes a new verification."""
        return self.audio[0].reversed(self.audio[1], self.evidence) if self.audio else None

    def match(self) -> Match:
        match = verdicts.as_match(self.track, self.explained(), self.score, self.verdict)
        return replace(match, vouched_by=self.vouched_by)


def verify(
    query: Subject,
    candidates: Sequence[Subject],
    *,
    use: Collection[Signal],
    size: Size | int,
    top: int,
    min_score: float,
    hints: Hints | None = None,
    method: Method = OWN,
    vouching: bool = False,
) -> tuple[list[Finding], int]:
    """The candidates that reach `min_score` in a catalog of `size`, and how many were distinct audio.

    At least the best `top` are judged. `method` judges the audio. With `vouching`, a weak candidate gains
    from being a cover of a strong one.
    """
    steps = _Verification(query, candidates, use, size, min_score, hints or Hints())
    audio = steps.align_coarsely(method)
    chosen = steps.worth_judging(audio, top) if audio else range(len(candidates))
    steps.compare_text(chosen)
    if audio:
        steps.align_finely(audio)
        if vouching:
            steps.vouch(audio, method)
    return steps.judge(chosen, audio), len(set(audio.audio_ids.tolist())) if audio else len(candidates)


def best(findings: Iterable[Finding], top: int) -> list[Finding]:
    """The best `top`, best first. Every version has a place before any has a second one for a copy."""
    ranked, seen = sorted(findings, key=lambda one: one.order), Counter[Hashable]()
    claims = []
    for at, one in enumerate(ranked):
        claims.append((_TIERS[one.verdict], seen[one.recording] * (one.verdict != "none"), at))
        seen[one.recording] += 1
    return [ranked[at] for at in sorted(at for *_, at in sorted(claims)[:top])]


def recall(track: Track, evidence: PairEvidence, size: Size, content: str | None) -> Finding:
    """The finding of a candidate whose evidence is known."""
    score, verdict = verdicts.judge(evidence, size)
    recording = _QUERY_RECORDING if evidence.relation == "copy" else content or track.id
    order = -score, verdict != "duplicate", -(evidence.audio or 0), tie_break(track.id)
    return Finding(track, evidence, score, verdict, recording, order, None)


def verify_pair(
    query: Subject, other: Subject, use: Collection[Signal], size: Size | int, method: Method = OWN
) -> Finding:
    hints = Hints(landmarks=[other.track.id])
    (finding,), _ = verify(query, [other], use=use, size=size, top=1, min_score=0, hints=hints, method=method)
    return finding


def compare_subjects(
    query: Subject, other: Subject, use: Collection[Signal], method: Method = OWN, as_size: int | None = None
) -> Match:
    """`other` as a match of `query`, judged as in a catalog of `as_size` tracks, or else of 1,000."""
    method.check_signals(use)
    check_size(as_size)
    for subject in (query, other):
        subject.check(method)
    return verify_pair(query, other, use, as_size or fusion.COMPARE_SIZE, method).match()


class _Verification:
    """The steps of `verify`. They fill in each candidate's evidence. NaN: missing, or not compared."""

    def __init__(
        self,
        query: Subject,
        candidates: Sequence[Subject],
        use: Collection[Signal],
        size: Size | int,
        min_score: float,
        hints: Hints,
    ) -> None:
        self._query, self._candidates, self._use = query, candidates, use
        self._size, self._min_score, self._hints = size, min_score, hints
        self._has_landmarks = np.array([one.track.id in hints.landmarks for one in candidates], bool)
        self._leading = np.array([one.track.id in hints.leading for one in candidates], bool)
        self._decided = np.array([one.track.id in hints.decisions for one in candidates], bool)
        self._signals = fusion.Signals(*np.full((len(fusion.Signals._fields), len(candidates)), np.nan))
        self._vouched_by: dict[int, str] = {}

    def align_coarsely(self, method: Method) -> "CandidateAudio | None":
        """None where there is no audio to compare."""
        both = TONAL in self._query.sets and any(TONAL in one.sets for one in self._candidates)
        if not (both and "audio" in self._use):
            return None
        from samesong.matching.candidate_audio import CandidateAudio  # text alone has no need of numba

        audio = CandidateAudio(self._query, self._candidates, method)
        self._signals.audio[:] = audio.strength
        return audio

    def worth_judging(self, audio: "CandidateAudio", top: int) -> list[int]:
        """The candidates that another index or a reviewer named, and those whose audio has a chance."""
        named = (
            self._has_landmarks
            | self._leading
            | (sum(self._hints.relevance.values(), self._decided.astype(float)) > 0)
        )
        possible = np.isnan(self._signals.audio) | (self._upper_bound() >= fusion.POSSIBLE)
        leading = audio.rank < max(_TEXT_COMPARED, top if self._min_score < fusion.POSSIBLE else 0)
        return list(np.flatnonzero(named | possible | leading).tolist())

    def compare_text(self, chosen: Sequence[int]) -> None:
        others = [self._candidates[at] for at in chosen]
        if "title" in self._use:
            tracks = [one.track for one in others]
            self._signals.title[chosen] = title_similarities(self._query.track, tracks)
            self._signals.composer[chosen] = [
                shared_composer(self._query.track.composer, one.composer) for one in tracks
            ]
        if "lyrics" in self._use:
            ours, theirs = self._query.words(), [one.words() for one in others]
            self._signals.lyrics[chosen] = words_similarities(ours, theirs)
            self._signals.heard[chosen] = heard_similarities(ours, theirs)

    def align_finely(self, audio: "CandidateAudio") -> None:
        """The leaders of the shortlist and of the coarse pass, and any other that could become a cover.

        Each gets a glance first, and no more if that leaves it far below `min_score`.
        """
        least = _ALWAYS_REFINED if self._min_score else _RANKED
        leading = self._leading | (audio.rank < max(len(self._hints.leading), least))
        refined = leading | (self._upper_bound() >= fusion.COVER) | self._has_landmarks
        audio.find_overlaps(self._has_landmarks | (audio.strength >= _LIKELY_COPY))
        if self._min_score:
            guessed = audio.glance(refined & ~self._decided)
            self._signals.audio[:] = guess = audio.strength
            odds = fusion.log_odds(self._signals._replace(audio=guess + _GLANCE_MARGIN), self._size)
            refined &= ~guessed | (guess >= _PROMISING) | (fusion.probability(odds) >= self._min_score)
        audio.refine(refined)
        self._signals.audio[:] = audio.strength
        possible = fusion.probability(self._log_odds()) >= fusion.POSSIBLE
        audio.find_overlaps(refined & possible)
        self._signals.audio[:] = audio.strength

    def vouch(self, audio: "CandidateAudio", method: Method) -> None:
        """Mark the candidates that are a `cover` of one of the query's, and with that prior of the query."""
        scores = fusion.probability(self._log_odds())
        ranked = np.flatnonzero((audio.rank < _VOUCHED_FOR) & ~self._decided & ~np.isnan(audio.strength))
        ranked = ranked[np.unique(audio.rank[ranked], return_index=True)[1]]  # each distinct audio once
        ranked = ranked[np.array([not audio.shares_audio(at) for at in ranked.tolist()], bool)]
        vouchers = ranked[scores[ranked] >= fusion.COVER][:_VOUCHERS]
        hopeful = fusion.probability(fusion.log_odds(self._signals, self._size, True) + _FINE_GAIN / 2)
        weak = ranked[(scores[ranked] < fusion.COVER) & (hopeful[ranked] >= fusion.COVER)]
        for voucher in (self._candidates[at] for at in vouchers if len(weak)):
            others = {self._candidates[at].track.id: at for at in weak.tolist() if at not in self._vouched_by}
            subjects = [self._candidates[at] for at in others.values()]
            found, _ = verify(
                voucher,
                subjects,
                use=self._use,
                size=self._size,
                top=1,
                min_score=fusion.COVER,
                method=method,
            )
            for one in found:
                alike = np.flatnonzero(audio.audio_ids == audio.audio_ids[others[one.track.id]]).tolist()
                self._vouched_by |= dict.fromkeys(alike if one.verdict == "cover" else (), voucher.track.id)
        if self._vouched_by:
            audio.refine(self._vouched)
            audio.find_overlaps(self._vouched)
            self._signals.audio[:] = audio.strength

    @property
    def _vouched(self) -> np.ndarray:
        return np.isin(np.arange(len(self._candidates)), list(self._vouched_by))

    def judge(self, chosen: Sequence[int], audio: "CandidateAudio | None") -> list[Finding]:
        """Fuse the evidence. The text index's relevance orders the findings, within their verdicts."""
        ranked = self._log_odds(self._hints.relevance)
        scores = fusion.scores(self._log_odds(), ranked).tolist()
        findings = []
        for at in chosen:
            track = self._candidates[at].track
            titles = (self._query.track.title, track.title) if "title" in self._use else (None, None)
            overlap = audio.overlap(at, titles) if audio else None
            relation = overlap.relation if overlap else None
            score, verdict = verdicts.conclude(scores[at], relation, self._hints.decisions.get(track.id))
            if score >= self._min_score:
                aligned = (audio, at) if audio and TONAL in self._candidates[at].sets else None
                identity = audio.identity(at) if audio and aligned else track.id
                recording = _QUERY_RECORDING if relation == "copy" else identity
                order = -score, verdict != "duplicate", -ranked.item(at), tie_break(track.id)
                evidence, voucher = self._evidence(at, overlap), self._vouched_by.get(at)
                findings.append(Finding(track, evidence, score, verdict, recording, order, aligned, voucher))
        return findings

    def _log_odds(self, relevance: Mapping[TextSignal, np.ndarray] | None = None) -> np.ndarray:
        text = {
            name: blend(name, getattr(self._signals, name), found)
            for name, found in (relevance or {}).items()
        }
        return fusion.log_odds(
            self._signals._replace(**text), self._size, self._vouched if self._vouched_by else False
        )

    def _upper_bound(self) -> np.ndarray:
        """The scores, if the fine pass goes well."""
        return fusion.probability(self._log_odds() + _FINE_GAIN)

    def _evidence(self, at: int, overlap: PairEvidence | None) -> PairEvidence:
        values = {name: one.item(at) for name, one in self._signals._asdict().items()}
        return replace(
            overlap or PairEvidence(),
            **{name: round(value, _DIGITS) for name, value in values.items() if not math.isnan(value)},
        )
