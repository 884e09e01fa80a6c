"""Notes to train on: read from MIDI files, or composed at random in the manner of a hymn."""

import re
from typing import NamedTuple

import numpy as np
import symusic
from numba import njit

START, END, PITCH, VELOCITY, PART = range(5)
DRUMS, LEAD, BASS, CHORDS = -1, 0, 1, 2  # parts; a file's other parts follow
LONGEST = 240  # seconds
_RETROGRADE = 165  # seconds from which a song is played backwards

# The 12 major triads, then the 12 minor ones, as (root, third, fifth).
TRIADS = np.array([[root, root + third, root + 7] for third in (4, 3) for root in range(12)]) % 12
_TEMPLATES = (np.eye(12)[TRIADS] * np.array([1.1, 1, 0.9])[:, None]).sum(axis=1)
_LEAD_NAME = re.compile("melod|vocal|voice|vox|canto|gesang", re.IGNORECASE)

# Note lengths in beats.
_RHYTHMS = ([1, 1], [1, 1], [1, 1], [2], [1.5, 0.5], [1.5, 0.5], [1, 0.75, 0.25], [1, 0.5, 0.5], [0.5] * 4)
_STEPS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5])
_STEP_ODDS = np.array([16, 22, 29, 8, 10, 5, 3, 2, 2, 2, 1]) / 100
# Each mode's scale, and how readily each triad on the tonic C is used.
_MAJOR = [0, 2, 4, 5, 7, 9, 11], {0: 0, 7: -0.05, 5: -0.15, 21: -0.4, 14: -0.35, 16: -0.65, 2: -0.6, 4: -0.7}
_MINOR = [0, 2, 3, 5, 7, 8, 10], {12: 0, 7: -0.1, 17: -0.15, 3: -0.25, 8: -0.35, 10: -0.35, 0: -0.7}


class Score(NamedTuple):
    """`notes` is (notes, 5): start and end in seconds, MIDI pitch, velocity from 0 to 1, and part."""

    notes: np.ndarray
    beats: np.ndarray  # seconds


def read(midi: bytes) -> Score | None:
    """None for a file that is malformed, or too short to learn from."""
    try:
        ticks = symusic.Score.from_midi(midi)
    except (RuntimeError, ValueError):
        return None
    seconds, parts, names, clock = ticks.to("second"), [], [], []
    for track, ticked in zip(seconds.tracks, ticks.tracks, strict=True):
        one = track.notes.numpy()
        start = one["time"]
        if len(start) >= 8 and track.program < 119:  # the rest are sound effects
            part = np.full(len(start), DRUMS if track.is_drum else CHORDS + len(parts))
            parts.append(np.c_[start, start + one["duration"], one["pitch"], one["velocity"] / 127, part])
            names.append(track.name)
            clock.append(np.c_[np.sort(ticked.notes.numpy()["time"]) / ticks.tpq, np.sort(start)])
    pitched = [(part, name) for part, name in zip(parts, names, strict=True) if part[0, PART] != DRUMS]
    if not pitched:
        return None
    max(pitched, key=lambda named: _lead_likeness(*named))[0][:, PART] = LEAD
    for part, _ in pitched:
        if part[0, PART] != LEAD and np.median(part[:, PITCH]) < 46:
            part[:, PART] = BASS
    notes, times = np.concatenate(parts), np.unique(np.concatenate(clock), axis=0)
    beats = np.interp(np.arange(np.ceil(times[0, 0]), min(times[-1, 0], 4000)), *times.T)
    notes, beats = notes[notes[:, START] < LONGEST], beats[beats < LONGEST]
    if (notes[:, PART] != DRUMS).sum() < 100 or len(beats) < 32 or beats[-1] - beats[0] < 40:
        return None
    return Score(notes, beats)


def vary(score: Score, steps: int, backwards: bool) -> Score:
    """Another song in the same style: each note so many steps up its scale, and perhaps in retrograde."""
    notes, beats = score.notes.copy(), score.beats
    pitched = notes[:, PART] != DRUMS
    weights, scale = pitch_classes(notes[pitched], beats[[0, -1]])[0], np.array(_MAJOR[0])
    tonic = np.argmax([weights[(scale + key) % 12].sum() for key in range(12)])
    degrees = np.searchsorted(scale, (notes[pitched, PITCH] - tonic) % 12, "right") - 1
    notes[pitched, PITCH] += (scale[(degrees + steps) % 7] - scale[degrees]) % 12 - scale[steps]
    if backwards:
        notes = notes[notes[:, START] < _RETROGRADE][::-1]
        notes[:, :2] = np.maximum(_RETROGRADE - notes[:, [END, START]], 0)
        beats = _RETROGRADE - beats[beats < _RETROGRADE][::-1]
    return Score(notes, beats)


def _lead_likeness(notes: np.ndarray, name: str) -> float:
    """A tune is one note at a time, in a singer's range, mostly by step, for much of the song."""
    notes = notes[np.lexsort((-notes[:, PITCH], notes[:, START]))]
    gaps = np.diff(notes[:, START], prepend=-1)
    top = notes[gaps > 0.04]
    steps = np.abs(np.diff(top[:, PITCH], prepend=0))
    return float(
        len(top) / len(notes)
        + min(len(np.unique(top[:, START] // 2)) / 55, 1) * 2
        + min(np.mean((steps > 0) & (steps < 5)), 0.6) * 2
        - max(abs(np.median(top[:, PITCH]) - 69) - 8, 0) / 4
        - max(len(top) / 700 - 1, 0)
        + np.mean(top[:, VELOCITY])
        + 1.5 * bool(_LEAD_NAME.search(name))
    )


def hymn(rng: np.random.Generator) -> Score:
    """A slow diatonic tune in phrases, some of them repeated, with a chord on each beat."""
    scale, usual = _MAJOR if rng.random() < 0.85 else _MINOR
    cells = [_RHYTHMS[at] for at in rng.integers(len(_RHYTHMS), size=4)]
    phrases: list[np.ndarray] = []
    degree = int(rng.choice([0, 2, 4, -3]))
    while len(phrases) < 11:
        lengths = [length for at in rng.integers(4, size=3) for length in cells[at]] + [2]
        degrees = []
        for at in range(len(lengths)):
            reach = degree + _STEPS
            odds = _STEP_ODDS * np.exp(-(((reach - 3) / 5.5) ** 4))
            odds *= np.array([3, 1.5, 2, 0.5, 3, 0.7, 0.5])[reach % 7] ** (
                1 if at == len(lengths) - 1 else 0.3
            )
            degrees.append(degree := rng.choice(reach, p=odds / odds.sum()))
        repeat = phrases and rng.random() < 0.2
        phrases.append(phrases[rng.integers(len(phrases))] if repeat else np.c_[lengths, degrees])
    lengths, degrees = np.concatenate(phrases).T
    pitches = 60 + degrees // 7 * 12 + np.array(scale)[degrees.astype(int) % 7]
    pitches += (degrees % 7 == (3 if scale is _MAJOR[0] else 6)) & (rng.random(len(degrees)) < 0.2)
    beat = rng.uniform(0.5, 0.9)
    ends, beats = np.cumsum(lengths) * beat, np.arange(lengths.sum() + 1) * beat
    tune = part_of(ends - lengths * beat, ends, pitches, LEAD)
    prior = np.array([usual.get(triad, -1.2) for triad in range(24)])
    triads = TRIADS[
        harmonise(Score(tune, beats), rng.uniform(0, 0.4), prior + rng.gumbel(0, 0.15, (len(beats) - 1, 24)))
    ]
    bass = triads[np.arange(len(triads)), rng.choice(3, len(triads), p=[0.72, 0.2, 0.08])]
    parts = [part_of(beats[:-1], beats[1:], fold(voice, 52), CHORDS) for voice in triads.T]
    return Score(np.concatenate([tune, part_of(beats[:-1], beats[1:], fold(bass, 36), BASS), *parts]), beats)


def part_of(starts: np.ndarray, ends: np.ndarray, pitches: np.ndarray, part: int) -> np.ndarray:
    return np.c_[starts, ends, pitches, np.full(len(starts), 0.7), np.full(len(starts), part)]


def fold(pitches: np.ndarray, lowest: float) -> np.ndarray:
    """The same pitch classes, in the octave from `lowest` up."""
    return (pitches - lowest) % 12 + lowest


def harmonise(score: Score, stay: float, bias: np.ndarray) -> np.ndarray:
    """The triad of each beat, by Viterbi. `stay` rewards holding a chord; `bias` is (beats, 24)."""
    weights = pitch_classes(score.notes[score.notes[:, PART] != DRUMS], score.beats)
    weights /= weights.sum(axis=1, keepdims=True) + 1e-6
    return _viterbi(weights @ _TEMPLATES.T + bias, stay)


@njit(cache=True)
def pitch_classes(notes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(spans, 12): for how many seconds each pitch class sounds between each edge and the next."""
    weights = np.zeros((len(edges) - 1, 12))
    for note in notes:
        span = max(np.searchsorted(edges, note[START]) - 1, 0)
        while span < len(weights) and edges[span] < note[END]:
            overlap = min(note[END], edges[span + 1]) - max(note[START], edges[span])
            weights[span, int(note[PITCH]) % 12] += max(overlap, 0)
            span += 1
    return weights


@njit(cache=True)
def _viterbi(fits: np.ndarray, stay: float) -> np.ndarray:
    for beat in range(1, len(fits)):
        fits[beat] += np.maximum(fits[beat - 1] + stay, fits[beat - 1].max())
    path = np.empty(len(fits), np.int64)
    for beat in range(len(fits) - 1, -1, -1):
        if beat + 1 < len(fits):
            fits[beat, path[beat + 1]] += stay
        path[beat] = fits[beat].argmax()
    return path
