"""Synthetic background tracks, recombined from real material. Track n is the same in every run.

A track's sections are strings of snippets, 3 to 7 s long, from many unrelated pieces brought to one key.
They repeat in a song's form, with noise and a drifting tempo. Titles are real. Lyrics are runs of three
words from ballads, with a refrain. There are no spectral peaks, so none is a duplicate of anything.
"""

from functools import cache

import numpy as np

from benchmarks.common import labelled
from benchmarks.material import game_frames, midi_frames
from samesong.catalog.changes import Audio, Put
from samesong.features import tonal
from samesong.features.descriptors import Features
from samesong.ingest.extraction import describe, null_level
from samesong.types import Track

EXACT_NULLS = 100_000  # later tracks share a typical null, to be built sooner

_FORMS = ("DABABCBB", "DAABABCABD", "AABAABCAB", "DABCABCBC", "ABABABDAB", "DAABACA", "ABCDBCDD")
_MAJOR = np.array([5, 0, 3, 0, 4, 3, 0, 5, 0, 3, 0, 2]) - 25 / 12


@cache
def _material() -> np.ndarray:
    """The frames of every piece, end to end, each moved to the key signature of C."""
    pieces = []
    for frames in (*game_frames().values(), *midi_frames("lakh").values(), *midi_frames("pop909").values()):
        values = tonal.unpack(frames)
        values = values[values.any(axis=(1, 2))]
        profile = values[:, :2].sum(axis=(0, 1))
        pieces.append(np.roll(values, np.argmax([np.roll(profile, k) @ _MAJOR for k in range(12)]), axis=2))
    return np.concatenate(pieces).reshape(-1, tonal.VALUES)


@cache
def _noise() -> np.ndarray:
    noise = np.random.default_rng(0).normal(0, 1.2, (50_000, tonal.BANDS, 12)).astype(np.float32)
    return (noise - noise.mean(axis=2, keepdims=True)).reshape(-1, tonal.VALUES)


@cache
def _text() -> tuple[list[Track], list[str]]:
    words = " ".join(track.lyrics for track in labelled("text/ballads.csv")[0]).split()
    return labelled("text/other-titles.csv.gz")[0], words


def frames(number: int) -> np.ndarray:
    rng = np.random.default_rng([number, 0])
    material, sections = _material(), {}
    for letter in "ABCD":
        snippets = int(rng.integers(2, 5))
        starts, lengths = rng.integers(len(material) - 16, size=snippets), rng.integers(7, 16, size=snippets)
        phrase = np.concatenate(
            [np.arange(at, at + length) for at, length in zip(starts, lengths, strict=True)]
        )
        sections[letter] = np.tile(phrase, rng.integers(1, 3))
    order = np.concatenate([sections[letter] for letter in _FORMS[rng.integers(len(_FORMS))]])
    steps = np.exp(rng.normal(-0.1, 0.1) + rng.normal(0, 0.02, 2 * len(order)))
    times = np.cumsum(steps)
    times = times[times < len(order) - 1]
    whole = times.astype(int)
    part = (times - whole).astype(np.float32)[:, None]
    noise = _noise()[rng.integers(40_000) :][: len(times)]
    values = material[order[whole]] * (1 - part) + material[order[whole + 1]] * part + noise
    return tonal.pack(np.roll(values.reshape(-1, tonal.BANDS, 12), rng.integers(12), axis=2))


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
    if numbers.start < EXACT_NULLS:
        nulls = map(null_level, songs)
    else:
        nulls = [np.mean([null_level(song) for song in songs[:8]])] * len(songs)
    features = (
        Features(len(song) / tonal.FRAME_RATE, describe(song, null, b""))
        for song, null in zip(songs, nulls, strict=True)
    )
    return [
        Put(track(n), audio=Audio(f"synthetic-{n}", one)) for n, one in zip(numbers, features, strict=True)
    ]
