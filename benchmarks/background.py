"""Synthetic background tracks, made from whole songs. Track n is the same in every run.

The songs are the rendered performances of `training.corpus`, and the first tracks are one of each work.
Each later one takes its verse, chorus and bridge from three works, brought to one key, so that its phrases
and cadences are real ones. Parts repeat with noise and a drifting tempo. Titles are real. Lyrics are runs of
three words from ballads, with a refrain. There are no spectral peaks, so none is a duplicate of anything.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from training import corpus

from benchmarks.common import labelled
from samesong.catalog.changes import Audio, Put
from samesong.features import sketch, tonal
from samesong.features.descriptors import SKETCH, TONAL, Features
from samesong.features.vectors import unit
from samesong.ingest.extraction import describe, null_level
from samesong.types import Track

EXACT_NULLS = (
    10_000  # tracks. Later ones get theirs from their sketches', by a line that is fitted on a sample.
)

_SAMPLE = 40  # tracks of a page
_FORMS = ("AABAB", "ABABCB", "ABABCBB", "AABABCB", "AABAAB", "ABABAB", "ABACAB", "AACA")
_MAJOR = np.array([5, 0, 3, 0, 4, 3, 0, 5, 0, 3, 0, 2]) - 25 / 12
_BAND_NORMS = np.array([11, 11, 11, 7.7], np.float32)[:, None]  # of stored frames
_PART = (36, 80)  # frames: 17 to 37 s


class _Material(NamedTuple):
    songs: list[np.ndarray]  # (frames, 4, 12) int8, each in the key signature of C
    hymns: np.ndarray
    distinct: np.ndarray  # one song of each work, shuffled


@cache
def _material() -> _Material:
    rendered, songs, works = corpus.load(range(corpus.SHARDS)), [], []
    for frames, work in zip(rendered.performances(), rendered.works, strict=True):
        values = tonal.unpack(frames).astype(np.int8)
        if len(values := values[values.any(axis=(1, 2))]) > _PART[1]:
            profile = values[:, :2].sum(axis=(0, 1))
            songs.append(
                np.roll(values, np.argmax([np.roll(profile, k) @ _MAJOR for k in range(12)]), axis=2)
            )
            works.append(work)
    distinct = np.random.default_rng(0).permutation(np.unique(works, return_index=True)[1])
    return _Material(songs, np.array(works) < 0, distinct)


@cache
def _noise() -> np.ndarray:
    noise = np.random.default_rng(0).normal(0, 1, (50_000, tonal.BANDS, 12)).astype(np.float32)
    return np.asarray(noise - noise.mean(axis=2, keepdims=True))


@cache
def _text() -> tuple[list[Track], list[str]]:
    words = " ".join(track.lyrics for track in labelled("text/ballads.csv")[0]).split()
    return labelled("text/other-titles.csv.gz")[0], words


def frames(number: int) -> np.ndarray:
    rng, (songs, hymns, distinct) = np.random.default_rng([number, 0]), _material()
    if number < len(distinct):
        song = songs[first := distinct[number]]
        parts = [song] if hymns[first] else [song, song[rng.integers(len(song) // 2) :]]
    else:
        sections, (first, *others) = {}, rng.integers(len(songs), size=24)
        alike = [one for one in others if hymns[one] == hymns[first]] + others
        for letter, song in zip("ABC", (songs[one] for one in (first, *alike[:2])), strict=True):
            length = rng.integers(*_PART)
            sections[letter] = song[rng.integers(len(song) - length) :][:length]
        parts = [sections[letter] for letter in _FORMS[rng.integers(len(_FORMS))]][
            : 3 if hymns[first] else None
        ]
    played = np.concatenate(parts)
    times = np.cumsum(np.exp(rng.normal(-0.05, 0.1) + rng.normal(0, 0.02, 2 * len(played))))
    part, whole = np.modf(times[times < len(played) - 1])
    part, whole = part.astype(np.float32)[:, None, None], whole.astype(int)
    noise = _noise()[rng.integers(40_000) :][: len(whole)] * np.float32(rng.uniform(0.2, 0.8))
    values = unit(played[whole] * (1 - part) + played[whole + 1] * part + noise) * _BAND_NORMS
    return tonal.pack(np.roll(values, rng.integers(12), axis=2))


def track(number: int) -> Track:
    """A quarter have lyrics. Once the titles run out, each joins the halves of two."""
    rng = np.random.default_rng([number, 1])
    titles, words = _text()
    source = titles[number * 7919 % len(titles)]
    title = source.title
    if number >= len(titles):
        first, second = title.split(), titles[rng.integers(len(titles))].title.split()
        title = " ".join(first[: (len(first) + 1) // 2] + second[len(second) // 2 :])
    lyrics = None
    if number % 4 == 0:
        lines = [
            " ".join(words[a : a + 3] + words[b : b + 3])
            for a, b in rng.integers(len(words), size=(28, 2)).tolist()
        ]
        lyrics = "\n".join(lines[4:12] + lines[:4] + lines[12:20] + lines[:4] + lines[20:] + lines[:4])
    return Track(f"background-{number}", title=title, artist=source.artist, lyrics=lyrics)


def puts(numbers: range) -> list[Put]:
    songs = [frames(number) for number in numbers]
    described = [describe(song, 0, b"") for song in songs]
    nulls = [null_level(song) for song in songs[: None if numbers.start < EXACT_NULLS else _SAMPLE]]
    terms = np.array(
        [
            (1, np.log(len(song)), sketch.from_bytes(sets[SKETCH].data)[1])
            for song, sets in zip(songs, described, strict=True)
        ]
    )
    nulls += list(terms[len(nulls) :] @ np.linalg.lstsq(terms[: len(nulls)], nulls)[0])
    made = []
    for number, song, sets, null in zip(numbers, songs, described, nulls, strict=True):
        sets[TONAL] = replace(sets[TONAL], data=tonal.Tonal(song, null).to_bytes())
        made.append(
            Put(
                track(number),
                audio=Audio(f"synthetic-{number}", Features(len(song) / tonal.FRAME_RATE, sets)),
            )
        )
    return made
