"""Plays a score as another artist might: other parts, chords, phrasing, key and tempo."""

from typing import NamedTuple

import numpy as np

from training.scores import (
    BASS,
    CHORDS,
    DRUMS,
    END,
    LEAD,
    PART,
    PITCH,
    START,
    TRIADS,
    VELOCITY,
    Score,
    fold,
    harmonise,
    part_of,
    pitch_classes,
)


class Performance(NamedTuple):
    """`notes` are in the performance's own time. `clock[s]` is when it plays second s of the score."""

    notes: np.ndarray
    clock: np.ndarray
    semitones: int
    sung: bool


def perform(
    score: Score, span: tuple[float, float], ceremonial: bool, rng: np.random.Generator
) -> Performance:
    """Play a span of seconds. A `ceremonial` performance is a band's or a choir's: no groove, free time."""
    notes = score.notes[(score.notes[:, START] >= span[0]) & (score.notes[:, START] < span[1])]
    lead, backing = notes[notes[:, PART] == LEAD], notes[notes[:, PART] != LEAD]
    sung = rng.random() < (0.35 if ceremonial else 0.85)
    if rng.random() < (0.6 if ceremonial else 0.45):
        drums = backing[backing[:, PART] == DRUMS]
        backing = np.concatenate([drums, _accompany(score, ceremonial, rng)])
        backing = backing[(backing[:, START] >= span[0]) & (backing[:, START] < span[1])]
    parts = np.unique(backing[:, PART])
    kept = rng.random(len(parts)) < np.where(parts <= CHORDS, 0.9, 0.7)
    busiest = np.bincount(np.searchsorted(parts, backing[:, PART]), backing[:, PART] > BASS, 1).argmax()
    kept |= np.arange(len(parts)) == busiest
    backing = backing[np.isin(backing[:, PART], parts[kept])]
    semitones = int(rng.integers(-5, 7))
    lead[:, PITCH] += semitones
    backing[backing[:, PART] != DRUMS, PITCH] += semitones
    if len(lead):
        lead = _phrase(lead, rng.uniform(0, 0.3) if ceremonial else rng.uniform(0.1, 1), sung, rng)
    notes = np.concatenate([lead, backing])
    seconds = np.arange(int(score.notes[:, START].max()) + 2)
    rubato = rng.uniform(0, 0.15) if ceremonial or rng.random() < 0.2 else 0.01
    drift = np.interp(seconds, seconds[::4], rng.normal(0, rubato, len(seconds[::4])))
    clock = np.cumsum(
        np.exp(rng.normal(0, 0.1) + drift)
        + rng.exponential(0.7, len(seconds)) * (rng.random(len(seconds)) < rubato / 3)
    )
    clock += 0.3 - np.interp(span[0], seconds, clock)
    notes[:, END] = np.minimum(notes[:, END], span[1] + 1)
    notes[:, :2] = np.maximum(np.interp(notes[:, :2], seconds, clock), 0)
    return Performance(notes, clock, semitones, sung)


def _accompany(score: Score, ceremonial: bool, rng: np.random.Generator) -> np.ndarray:
    """New chords and a new bass line, on the harmony of the score as one might hear it."""
    beats, count = score.beats, len(score.beats) - 1
    doubt = rng.gumbel(0, rng.uniform(0, 0.12), (count // 4 + 1, 24)).repeat(4, axis=0)[:count]
    triads = TRIADS[harmonise(score, rng.uniform(0, 0.25 if ceremonial else 0.6), doubt)]
    sounding = pitch_classes(score.notes[score.notes[:, PART] != DRUMS], beats).sum(axis=1) > 0
    scale = pitch_classes(score.notes[score.notes[:, PART] != DRUMS], beats[[0, -1]])[0]
    sevenths = (triads[:, 0] + 10 + (scale[(triads[:, 0] + 11) % 12] > scale[(triads[:, 0] + 10) % 12])) % 12
    starts, lengths = beats[:-1], np.diff(beats)
    lowest, hold = rng.integers(48, 62), rng.uniform(0.8, 1.1) if ceremonial else rng.uniform(0.3, 1.3)
    voices = [*triads.T, triads[:, 0] + 12]
    if rng.random() < 0.2 and not ceremonial:
        voices[3] = sevenths
    if rng.random() < 0.12:
        voices[1] = triads[:, 2]  # power chords
    spread = 0.25 if rng.random() < 0.25 and not ceremonial else 0  # an arpeggio
    parts = []
    for at, voice in enumerate(voices):
        onsets = starts + at * spread * lengths
        pitches = fold(voice, lowest + (rng.choice([-10, 10]) if at == 3 else 0))
        parts.append(part_of(onsets, onsets + hold * lengths, pitches, CHORDS)[sounding])
    written = pitch_classes(score.notes[score.notes[:, PART] == BASS], beats)
    follows = (written.max(axis=1) > 0) & (rng.random() < 0.5)
    bass = np.where(follows, written.argmax(axis=1), triads[:, 0])
    strays = rng.random(count) < rng.uniform(0, 0.4)
    bass = np.where(strays, triads[np.arange(count), rng.choice(3, count, p=[0.3, 0.25, 0.45])], bass)
    parts.append(part_of(starts, starts + 0.9 * lengths, fold(bass, rng.integers(30, 42)), BASS)[sounding])
    return np.concatenate(parts)


def _phrase(lead: np.ndarray, liberty: float, sung: bool, rng: np.random.Generator) -> np.ndarray:
    """The tune in a voice's or an instrument's range: early or late, with notes changed and left out."""
    count, starts = len(lead), lead[:, START].copy()
    middle = rng.uniform(54, 70) if sung else rng.uniform(62, 78)
    lead[:, PITCH] += 12 * np.round((middle - np.median(lead[:, PITCH])) / 12)
    changed = rng.random(count) < 0.35 * liberty
    neighbours = np.clip(np.arange(count) + rng.integers(-4, 5, count), 0, count - 1)
    lead[changed, PITCH] = lead[neighbours[changed], PITCH]
    knots = np.arange(0, starts.max() + 2, 1.5)
    lead[:, :2] += np.interp(lead[:, :2], knots, rng.normal(0, 0.2 * liberty, len(knots)))
    lead[:, END] += (lead[:, END] - lead[:, START]) * rng.normal(0.05, 0.3 * liberty, count).clip(-0.6, 0.5)
    lead[:, VELOCITY] *= np.exp(rng.normal(0, 0.15, count))
    rests = rng.random(int(starts.max() / 6) + 1) < 0.12 * liberty
    lead = lead[(rng.random(count) > 0.1 * liberty) & ~rests[(starts / 6).astype(int)]]
    if rng.random() < (0.15 if sung else 0.5):
        doubled = lead.copy()
        doubled[:, PITCH] += rng.choice([-12, 12], p=[0.7, 0.3])
        doubled[:, VELOCITY] *= rng.uniform(0.6, 1)
        lead = np.concatenate([lead, doubled])
    return lead
