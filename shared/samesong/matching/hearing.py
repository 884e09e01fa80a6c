"""The audio evidence for a query's candidates. Tracks with identical audio are aligned once."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from samesong.catalog.evidence import PairEvidence
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.matching.audio import AudioVerifier
from samesong.matching.methods import Method, Sets, Verifier
from samesong.matching.overlap import by_titles, find_overlap, without_overlap
from samesong.matching.subject import Subject

_PREFIX = 64  # bytes of tonal frames that are hashed. They start with the null level, which all frames sway.


class Hearing:
    """Arrays have a value for each candidate. `sounds` numbers their distinct audio."""

    def __init__(self, query: Subject, candidates: Sequence[Subject], method: Method) -> None:
        self._query, self._method = query, method
        self._distinct, self.sounds = _distinct(candidates)
        self._verifier = _verifier(query, self._distinct, method)
        self._overlaps: dict[int, PairEvidence] = {}
        self._rests: dict[int, Verifier] = {}

    @property
    def strength(self) -> np.ndarray:
        """The evidence so far, and NaN for a candidate without audio."""
        strength = self._verifier.strength.copy()
        for sound, rest in self._rests.items():
            strength[sound] = rest.strength[0]
        return np.asarray(strength[self.sounds])

    @property
    def rank(self) -> np.ndarray:
        return np.asarray(np.argsort(np.argsort(-self._verifier.strength))[self.sounds])

    def refine(self, chosen: np.ndarray) -> None:
        self._verifier.refine(np.unique(self.sounds[chosen]).tolist())

    def find_overlaps(self, chosen: np.ndarray) -> None:
        """Look for the query's very audio in these and in any lookalikes. A jingle is left out of a pair."""
        for sound in {*self.sounds[chosen].tolist(), *self._verifier.lookalikes()}:
            other = self._distinct[sound]
            if TONAL in other.sets and (overlap := find_overlap(self._query, other)):
                self._overlaps[sound] = overlap
                if overlap.relation is None:
                    ours, theirs = without_overlap(self._query, other, overlap.segments)
                    self._rests[sound] = _verifier(ours, [theirs], self._method)
                    self._rests[sound].refine([0])

    def sound(self, at: int) -> Hashable:
        """The same for candidates with identical audio."""
        return self, self.sounds.item(at)

    def overlap(self, at: int, titles: tuple[str | None, str | None]) -> PairEvidence | None:
        sound = self.sounds.item(at)
        if (overlap := self._overlaps.get(sound)) is None:
            return None
        identical = self._distinct[sound].sets[TONAL] == self._query.sets[TONAL]
        return overlap if identical else by_titles(overlap, *titles)

    def explained(self, at: int, evidence: PairEvidence, *, related: bool) -> PairEvidence:
        """With key, tempo and segments. Shared audio has them, and more only if the rest is related."""
        sound = self.sounds.item(at)
        if evidence.relation or (sound in self._rests and not related):
            return evidence
        alignment = (
            self._rests[sound].alignment(0) if sound in self._rests else self._verifier.alignment(sound)
        )
        if alignment is None:
            return evidence
        segments = sorted((*evidence.segments, *alignment.segments), key=lambda one: one.query_start)
        return replace(evidence, **alignment._replace(segments=tuple(segments))._asdict())


def _distinct(candidates: Sequence[Subject]) -> tuple[list[Subject], np.ndarray]:
    distinct: list[Subject] = []
    seen: dict[tuple[bytes, int], int] = {}
    sounds = np.empty(len(candidates), int)
    for at, one in enumerate(candidates):
        data = one.sets.get(TONAL, b"")
        sounds[at] = sound = seen.setdefault((data[:_PREFIX], len(one.sets)), len(distinct))
        if sound == len(distinct) or distinct[sound].sets.get(TONAL, b"") != data:
            sounds[at] = len(distinct)
            distinct.append(one)
    return distinct, sounds


def own_verifier(method: Method, query: Sets, candidates: Sequence[Sets]) -> Verifier:
    return AudioVerifier(Tonal.from_bytes(query[TONAL]), [sets.get(TONAL) for sets in candidates])


def _verifier(query: Subject, candidates: Sequence[Subject], method: Method) -> Verifier:
    verifier: Verifier = resolve_name(method.verifier)(method, query.sets, [one.sets for one in candidates])
    return verifier
