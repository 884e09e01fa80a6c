"""The coarse pass: one query against many candidates, at one frame a second, in the likeliest keys."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from samesong._util.parallel import share
from samesong.alignment.simd import aligned
from samesong.alignment.soft import (
    ZERO,
    Columns,
    Rows,
    accumulate,
    as_columns,
    as_rows,
    make_room,
    score_cells,
)
from samesong.features.tonal import VALUES

STEP = 2.0  # tonal frames to a coarse one
STACK = 2
GAP = 0.5
KEYS = 4  # at most

_KEY_MARGIN = 0.15  # a key is tried if its profiles fit this nearly as well as the best
_PROFILE = 65  # coarse frames

# Longer recordings are aligned in overlapping windows, which bounds memory and lets the key move.
WINDOW = 1100  # tonal frames: 8.5 minutes
_OVERLAP = 300

# A short piece is played at half or twice the speed more often than a whole song, and costs little to try.
_SHORT, _SLOW = 150, 330  # tonal frames: the longest that the fast and the slow performance may be
_SLOWER = 1.3  # the least ratio of their lengths


class Placement(NamedTuple):
    """Where to look closer: the first frame of a window on each side, and the key shift."""

    query_start: int
    match_start: int
    semitones: int


class Coarse(NamedTuple):
    """For each (candidate, query window): the best score, and the key and candidate window that gave it."""

    scores: np.ndarray
    semitones: np.ndarray  # 0 to 11
    starts: np.ndarray
    query_starts: list[int]

    def placements(self, candidate: int) -> list[Placement]:
        """The promising windows, best first."""
        scores = self.scores[candidate]
        return [
            Placement(
                self.query_starts[at], int(self.starts[candidate, at]), int(self.semitones[candidate, at])
            )
            for at in np.argsort(-scores, kind="stable")
            if scores[at] >= 0.5 * scores.max()
        ]


def window_starts(frames: int) -> list[int]:
    if frames <= WINDOW:
        return [0]
    count = -(-(frames - _OVERLAP) // (WINDOW - _OVERLAP))
    return [at * (frames - WINDOW) // (count - 1) for at in range(count)]


def far_tempo(query: int, match: int) -> float | None:
    """For tracks of so many frames, a tempo ratio to try beyond the usual ones: 2, 1/2 or none."""
    fast, slow = sorted((query, match))
    if fast > _SHORT or not _SLOWER * fast <= slow <= _SLOW:
        return None
    return 2.0 if query > match else 0.5


def wide_pass(query: np.ndarray, candidates: Sequence[np.ndarray], *, every_key: bool = False) -> Coarse:
    """The coarse pass, and again at `far_tempo` where there is one."""
    result = coarse_pass(query, candidates, every_key=every_key)
    tempi = [far_tempo(len(query), len(one)) for one in candidates] if len(query) <= _SLOW else []
    for tempo in {one for one in tempi if one}:
        rows = np.flatnonzero([one == tempo for one in tempi])
        far = coarse_pass(query, [candidates[at] for at in rows.tolist()], tempo=tempo, every_key=every_key)
        better = far.scores[:, 0] > result.scores[rows, 0]
        result.scores[rows[better]] = far.scores[better]
        result.semitones[rows[better]] = far.semitones[better]
    return result


def best_key(query: np.ndarray, match: np.ndarray) -> tuple[float, int]:
    """The highest coarse score in any key, and its semitones, for two stretches of at most a window."""
    found = wide_pass(query, [match], every_key=True)
    return found.scores.item(), found.semitones.item()


def coarse_pass(
    query: np.ndarray,
    candidates: Sequence[np.ndarray],
    *,
    threads: int | None = None,
    tempo: float = 1.0,
    every_key: bool = False,
) -> Coarse:
    """Align packed tonal frames, on all cores. `tempo` is how much faster the candidates are taken to be."""
    windows = [(owner, at) for owner, frames in enumerate(candidates) for at in window_starts(len(frames))]
    pieces = [candidates[owner][at : at + WINDOW] for owner, at in windows]
    owners, starts = np.array(windows, np.int64).reshape(-1, 2).T
    query_starts = window_starts(len(query))
    shape = len(candidates), len(query_starts)
    result = Coarse(np.zeros(shape), np.zeros(shape, int), np.zeros(shape, int), query_starts)
    for column, at in enumerate(query_starts):
        scores, semitones = _align_window(query[at : at + WINDOW], pieces, threads, tempo, every_key)
        order = np.lexsort((-scores, owners))
        best = order[np.searchsorted(owners, np.arange(len(candidates)))]
        for field, values in zip(result[:3], (scores, semitones, starts), strict=True):
            field[:, column] = values[best]
    return result


def _align_window(
    query: np.ndarray, pieces: list[np.ndarray], threads: int | None, tempo: float, every_key: bool
) -> tuple[np.ndarray, np.ndarray]:
    prepared = _in_every_key(read_only(query), STEP * tempo**0.5)
    scores, semitones = np.zeros(len(pieces)), np.zeros(len(pieces), np.int64)

    def work(part: slice) -> None:
        ends = np.cumsum([len(piece) for piece in pieces[part]])
        frames = read_only(np.concatenate(pieces[part]))
        _align_all(*prepared, frames, ends, STEP / tempo**0.5, every_key, scores[part], semitones[part])

    share(work, len(pieces), grain=min(64, max(12, len(pieces) // 16)), threads=threads)
    return scores, semitones


def read_only(frames: np.ndarray) -> np.ndarray:
    """Stored frames are read-only. Passing all frames that way spares numba a second compilation."""
    view = frames.view()
    view.flags.writeable = False
    return view


@njit(nogil=True, cache=True, fastmath=True)
def _profiles(rows: Rows) -> np.ndarray:
    """The mean frame of each minute or so, as unit vectors."""
    values = rows.words.view(np.uint8)
    count = max(1, (rows.length + _PROFILE // 2) // _PROFILE)
    profiles, sums = np.empty((count, VALUES), np.float32), np.empty(VALUES, np.int32)
    for block in range(count):
        first, last = block * rows.length // count, (block + 1) * rows.length // count
        sums[:] = -ZERO * (last - first)
        for row in range(first, last):
            for value in range(VALUES):
                sums[value] += values[row, value]
        squares = 1.0
        for value in range(VALUES):
            squares += np.float64(sums[value]) ** 2
        for value in range(VALUES):
            profiles[block, value] = sums[value] / np.sqrt(squares)
    return profiles


@njit(nogil=True, cache=True)
def _in_every_key(query: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray, Columns]:
    rows = as_rows(query, step)
    own, profiles = as_columns(rows, np.int64(0)), _profiles(rows)
    words = aligned(12 * own.words.size, np.int32).reshape(12, *own.words.shape)
    moved = np.empty((12, len(profiles), VALUES), np.float32)
    for key in range(12):
        source, target = as_columns(rows, key).words.ravel(), words[key].ravel()
        for at in range(len(source)):
            target[at] = source[at]
        for block in range(len(profiles)):
            for value in range(VALUES):
                moved[key, block, value // 12 * 12 + (value + key) % 12] = profiles[block, value]
    return words, moved, own


@njit(nogil=True, cache=True, fastmath=True)
def _key_fits(ours: np.ndarray, theirs: np.ndarray, fits: np.ndarray) -> None:
    """For each key, the best cosine of any two profiles: a medley has a key for each of its songs."""
    for key in range(12):
        best = np.float32(-1)
        for a in range(ours.shape[1]):
            for b in range(len(theirs)):
                cosine = np.float32(0)
                for value in range(VALUES):
                    cosine += ours[key, a, value] * theirs[b, value]
                best = max(best, cosine)
        fits[key] = best


@njit(nogil=True, cache=True)
def _align_all(
    words: np.ndarray,
    profiles: np.ndarray,
    query: Columns,
    frames: np.ndarray,
    ends: np.ndarray,
    step: float,
    every_key: bool,
    scores: np.ndarray,
    semitones: np.ndarray,
) -> None:
    room = make_room(int(WINDOW / step), query.length)
    fits = np.empty(12)
    for candidate in range(len(ends)):
        rows = as_rows(frames[ends[candidate - 1] if candidate else 0 : ends[candidate]], step)
        _key_fits(profiles, _profiles(rows), fits)
        least = -np.inf
        for _ in range(12 if every_key else KEYS):
            key = 0
            for other in range(12):
                key = other if fits[other] > fits[key] else key
            if fits[key] < least and not every_key:
                break
            least, fits[key] = max(least, fits[key] - _KEY_MARGIN), -np.inf
            columns = Columns(words[key], query.offsets, query.length, query.audible)
            score, _ = accumulate(score_cells(rows, columns, np.int64(STACK), room), GAP, np.int64(3))
            if score > scores[candidate]:
                scores[candidate], semitones[candidate] = score, key
