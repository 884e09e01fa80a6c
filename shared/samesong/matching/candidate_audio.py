"""The audio evidence for a query's candidates. Tracks with identical audio are aligned once."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from samesong._util.parallel import shared_map
from samesong.catalog.evidence import PairEvidence
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.matching.audio import AudioVerifier
from samesong.matching.methods import Method, Sets, Verifier
from samesong.matching.overlap import by_titles, find_overlap, without_overlap
from samesong.matching.subject import Subject

_PREFIX = 64  # bytes of tonal frames that are hashed. They start with the null level, which all frames sway.


class CandidateAudio:
    """Arrays have a value for each candidate. `audio_ids` is the same for those with identical audio."""

    def __init__(self, query: Subject, candidates: Sequence[Subject], method: Method) -> None:
        self._query, self._method = query, method
        self._distinct, self.audio_ids = _distinct(candidates)
        self._verifier = _verifier(query, self._distinct, method)
        self._coarse = self._verifier.strength.copy()
        self._overlaps: dict[int, PairEvidence] = {}
        self._related = np.zeros(len(self._distinct), bool)  # by the very same audio
        self._examined: set[int] = set()  # for overlaps
        self._remainders: dict[int, Verifier] = {}  # for pairs that share a jingle: all but that

    @property
    def strength(self) -> np.ndarray:
        """The evidence so far, and NaN for a candidate without audio. The query's own needs no fine pass."""
        strength = np.where(self._related, self._coarse, self._verifier.strength)
        for audio_id, remainder in self._remainders.items():
            strength[audio_id] = remainder.strength[0]
        return np.asarray(strength[self.audio_ids])

    @property
    def rank(self) -> np.ndarray:
        """By strength, from 0. Identical audio shares one rank."""
        return np.asarray(np.argsort(np.argsort(-self._verifier.strength))[self.audio_ids])

    def glance(self, chosen: np.ndarray) -> np.ndarray:
        """Marks those whose strength is now a guess at that of the fine pass."""
        return np.asarray(self._verifier.glance(self._unsettled(chosen))[self.audio_ids])

    def refine(self, chosen: np.ndarray) -> None:
        self._verifier.refine(self._unsettled(chosen))

    def _unsettled(self, chosen: np.ndarray) -> list[int]:
        return sorted(set(self.audio_ids[chosen].tolist()) - self._overlaps.keys())

    def find_overlaps(self, chosen: np.ndarray) -> None:
        """Look for the query's very audio in these and in any lookalikes. A jingle is left out of a pair."""
        new = {*self.audio_ids[chosen].tolist(), *self._verifier.lookalikes()} - self._examined
        self._examined |= new
        shared_map(self._find_overlap, [one for one in new if TONAL in self._distinct[one].sets])

    def _find_overlap(self, audio_id: int) -> None:
        other = self._distinct[audio_id]
        if overlap := find_overlap(self._query, other):
            self._overlaps[audio_id], self._related[audio_id] = overlap, overlap.relation is not None
            if overlap.relation is None:
                ours, theirs = without_overlap(self._query, other, overlap.segments)
                self._remainders[audio_id] = _verifier(ours, [theirs], self._method)
                self._remainders[audio_id].refine([0])

    def shares_audio(self, at: int) -> bool:
        return self.audio_ids.item(at) in self._overlaps

    def identity(self, at: int) -> Hashable:
        """The same for candidates with identical audio."""
        return self, self.audio_ids.item(at)

    def overlap(self, at: int, titles: tuple[str | None, str | None]) -> PairEvidence | None:
        """The very same audio that `find_overlaps` found in this candidate."""
        audio_id = self.audio_ids.item(at)
        if (overlap := self._overlaps.get(audio_id)) is None:
            return None
        identical = self._distinct[audio_id].sets[TONAL] == self._query.sets[TONAL]
        return overlap if identical else by_titles(overlap, *titles)

    def explained(self, at: int, evidence: PairEvidence, *, related: bool) -> PairEvidence:
        """With key, tempo and segments. Shared audio has them, and more only if the rest is related."""
        audio_id = self.audio_ids.item(at)
        if evidence.relation or (audio_id in self._remainders and not related):
            return evidence
        alignment = (
            self._remainders[audio_id].alignment(0)
            if audio_id in self._remainders
            else self._verifier.alignment(audio_id)
        )
        if alignment is None:
            return evidence
        segments = sorted((*evidence.segments, *alignment.segments), key=lambda one: one.query_start)
        return replace(evidence, **alignment._replace(segments=tuple(segments))._asdict())

    def reversed(self, at: int, evidence: PairEvidence) -> PairEvidence | None:
        """What the candidate would find of the query, where that takes no new verification.

        A strength is the same both ways, but segments are cut along the query.
        """
        if self.shares_audio(at) or not isinstance(self._verifier, AudioVerifier):
            return None
        alignment = self._verifier.reverse_alignment(self.audio_ids.item(at))
        return replace(evidence, **alignment._asdict()) if alignment else None


def _distinct(candidates: Sequence[Subject]) -> tuple[list[Subject], np.ndarray]:
    """One candidate for each distinct audio, and each candidate's place among those."""
    distinct: list[Subject] = []
    seen: dict[tuple[bytes, int], int] = {}
    audio_ids = np.empty(len(candidates), int)
    for at, one in enumerate(candidates):
        data = one.sets.get(TONAL, b"")
        audio_ids[at] = audio_id = seen.setdefault((data[:_PREFIX], len(one.sets)), len(distinct))
        if audio_id == len(distinct) or distinct[audio_id].sets.get(TONAL, b"") != data:
            audio_ids[at] = len(distinct)
            distinct.append(one)
    return distinct, audio_ids


def own_verifier(method: Method, query: Sets, candidates: Sequence[Sets]) -> Verifier:
    return AudioVerifier(Tonal.from_bytes(query[TONAL]), [sets.get(TONAL) for sets in candidates])


def _verifier(query: Subject, candidates: Sequence[Subject], method: Method) -> Verifier:
    verifier: Verifier = resolve_name(method.verifier)(method, query.sets, [one.sets for one in candidates])
    return verifier
