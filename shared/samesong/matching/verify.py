"""The verification stage: judges a query against its candidates, and ranks them."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from samesong._util.ties import lot
from samesong.catalog.evidence import PairEvidence
from samesong.features.descriptors import TONAL
from samesong.matching import fusion, verdicts
from samesong.matching.methods import OWN, Method
from samesong.matching.options import check_size
from samesong.matching.subject import Subject
from samesong.text.index import TextSignal, blend
from samesong.text.lyrics import heard_similarities, words_similarities
from samesong.text.titles import title_similarities
from samesong.types import Decision, Match, Signal, Track, Verdict

if TYPE_CHECKING:
    from samesong.matching.hearing import Hearing

_ALWAYS_REFINED = 2  # the best so many get the fine pass
_REFINED = 20  # and so many, if it could lift them to the least score asked for
_LIFT = 7.0  # the most that it usually adds to the log odds
_READ = 30  # the best so many by audio always have their text compared
_OWN = object()  # stands for the query's own recording
_TIERS = {"duplicate": 0, "cover": 0, "possible": 1, "none": 2}


@dataclass(frozen=True, slots=True)
class Hints:
    """What is known of the candidates before they are compared.

    `relevance` is the text index's view of each. It orders matches, but never sways a verdict. The rest
    go by id: reviewers' `decisions`, and the tracks that have `landmarks` in common with the query.
    """

    relevance: Mapping[TextSignal, np.ndarray] = field(default_factory=dict)
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    landmarks: Collection[str] = ()


class Finding(NamedTuple):
    """A candidate's verdict. Findings of one `recording` are copies, and `order` sorts the best first."""

    track: Track
    evidence: PairEvidence
    score: float
    verdict: Verdict
    recording: Hashable
    order: tuple[float, bool, float, int]
    heard: "tuple[Hearing, int] | None"

    def explained(self) -> PairEvidence:
        """The evidence with the key, tempo and segments, which take another alignment."""
        if self.heard is None:
            return self.evidence
        hearing, at = self.heard
        return hearing.explained(at, self.evidence, related=self.verdict != "none")

    def match(self) -> Match:
        return verdicts.as_match(self.track, self.explained(), self.score, self.verdict)


class _Signals:
    """Each candidate's evidence by each signal. NaN: missing, or not compared."""

    def __init__(self, count: int, size: int) -> None:
        self.audio, self.title, self.lyrics, self.heard = (np.full(count, np.nan) for _ in range(4))
        self._size = size

    def log_odds(self, **replaced: np.ndarray) -> np.ndarray:
        title, lyrics = replaced.get("title", self.title), replaced.get("lyrics", self.lyrics)
        return fusion.log_odds(self.audio, title, lyrics, self._size, self.heard)

    def upper_bound(self) -> np.ndarray:
        """The scores, if the fine pass goes well."""
        return fusion.probability(self.log_odds() + _LIFT)

    def evidence(self, at: int, overlap: PairEvidence | None) -> PairEvidence:
        values = (one.item(at) for one in (self.audio, self.title, self.lyrics, self.heard))
        audio, title, lyrics, heard = (None if math.isnan(value) else value for value in values)
        if overlap is None:
            return PairEvidence(audio, title, lyrics, heard)
        return replace(overlap, audio=audio, title=title, lyrics=lyrics, heard=heard)


def verify(
    query: Subject,
    candidates: Sequence[Subject],
    *,
    use: Collection[Signal],
    size: int,
    top: int,
    min_score: float,
    hints: Hints | None = None,
    method: Method = OWN,
) -> tuple[list[Finding], int]:
    """The candidates that reach `min_score` in a catalog of `size` tracks, and how many were distinct audio.

    At least the best `top` are judged. `method` judges the audio.
    """
    hints, signals = hints or Hints(), _Signals(len(candidates), size)
    hearing = _listen(query, candidates, method) if "audio" in use else None
    marked = np.array([one.track.id in hints.landmarks for one in candidates], bool)
    read = np.ones(len(candidates), bool)
    if hearing:
        # Text is compared only where it can matter: an index found it alike, or the audio has a chance.
        signals.audio = hearing.strength
        decided = np.array([one.track.id in hints.decisions for one in candidates], float)
        read = marked | (sum(hints.relevance.values(), decided) > 0) | np.isnan(signals.audio)
        read |= signals.upper_bound() >= fusion.POSSIBLE
        read |= hearing.rank < max(_READ, top if min_score < fusion.POSSIBLE else 0)
    places = np.flatnonzero(read).tolist()
    _compare_text(query, candidates, places, use, signals)
    if hearing:
        _listen_closely(hearing, signals, marked, min_score)
    findings = _judge(query, candidates, places, signals, hearing, hints, "title" in use, min_score)
    return findings, len(set(hearing.sounds.tolist())) if hearing else len(candidates)


def best(findings: Iterable[Finding], top: int) -> list[Finding]:
    """The best `top`, best first. Every version has a place before any has a second one for a copy."""
    ranked, seen = sorted(findings, key=lambda one: one.order), Counter[Hashable]()
    claims = []
    for at, one in enumerate(ranked):
        claims.append((_TIERS[one.verdict], seen[one.recording] * (one.verdict != "none"), at))
        seen[one.recording] += 1
    return [ranked[at] for at in sorted(at for *_, at in sorted(claims)[:top])]


def verify_pair(
    query: Subject, other: Subject, use: Collection[Signal], size: int, method: Method = OWN
) -> Finding:
    hints = Hints(landmarks=[other.track.id])
    return verify(query, [other], use=use, size=size, top=1, min_score=0, hints=hints, method=method)[0][0]


def compare_subjects(
    query: Subject, other: Subject, use: Collection[Signal], method: Method = OWN, as_size: int | None = None
) -> Match:
    """`other` as a match of `query`, judged as in a catalog of `as_size` tracks, or else of 1,000."""
    method.check_signals(use)
    check_size(as_size)
    for subject in (query, other):
        subject.check(method)
    return verify_pair(query, other, use, as_size or fusion.COMPARE_SIZE, method).match()


def _listen(query: Subject, candidates: Sequence[Subject], method: Method) -> "Hearing | None":
    if TONAL not in query.sets or not any(TONAL in one.sets for one in candidates):
        return None
    from samesong.matching.hearing import Hearing  # text alone has no need of numba

    return Hearing(query, candidates, method)


def _compare_text(
    query: Subject,
    candidates: Sequence[Subject],
    places: list[int],
    use: Collection[Signal],
    signals: _Signals,
) -> None:
    if "title" in use:
        tracks = [candidates[at].track for at in places]
        signals.title[places] = np.array(title_similarities(query.track, tracks), float)
    if "lyrics" in use:
        ours, theirs = query.words(), [candidates[at].words() for at in places]
        signals.lyrics[places] = np.array(words_similarities(ours, theirs), float)
        signals.heard[places] = np.array(heard_similarities(ours, theirs), float)


def _listen_closely(hearing: "Hearing", signals: _Signals, marked: np.ndarray, min_score: float) -> None:
    """Any that could become a cover is refined, so that this verdict does not depend on its rivals."""
    bound, rank = signals.upper_bound(), hearing.rank
    hopeful = (rank < _ALWAYS_REFINED) | ((rank < _REFINED) & (bound >= min_score)) | (bound >= fusion.COVER)
    hearing.refine(hopeful | marked)
    signals.audio = hearing.strength
    hearing.find_overlaps(marked | (hopeful & (fusion.probability(signals.log_odds()) >= fusion.POSSIBLE)))
    signals.audio = hearing.strength


def _judge(
    query: Subject,
    candidates: Sequence[Subject],
    places: list[int],
    signals: _Signals,
    hearing: "Hearing | None",
    hints: Hints,
    titled: bool,
    min_score: float,
) -> list[Finding]:
    ranked = signals.log_odds(
        **{name: blend(name, getattr(signals, name), found) for name, found in hints.relevance.items()}
    )
    scores = fusion.scores(signals.log_odds(), ranked).tolist()
    findings = []
    for at in places:
        track = candidates[at].track
        titles = (query.track.title, track.title) if titled else (None, None)
        overlap = hearing.overlap(at, titles) if hearing else None
        relation = overlap.relation if overlap else None
        score, verdict = verdicts.conclude(scores[at], relation, hints.decisions.get(track.id))
        if score >= min_score:
            heard = (hearing, at) if hearing and TONAL in candidates[at].sets else None
            recording = _OWN if relation == "copy" else hearing.sound(at) if hearing and heard else track.id
            order = (-score, verdict != "duplicate", -ranked.item(at), lot(track.id))  # not by arrival
            findings.append(
                Finding(track, signals.evidence(at, overlap), score, verdict, recording, order, heard)
            )
    return findings
