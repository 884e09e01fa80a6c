"""Synthetic background tracks, made from whole songs. Track n is the same in every run.

The songs are the rendered performances of `training.corpus`, and the first tracks are one of each work.
Each later one takes its verse, chorus and bridge from three works, brought to one key, so that its phrases
and cadences are real ones. Parts repeat with noise and a drifting tempo. Titles are real. Lyrics are runs of
three words from ballads, with a refrain. There are no spectral peaks, so none is a duplicate of anything.
"""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from training import corpus

from benchmarks.common import labelled
from samesong._util.parallel import in_threads
from samesong.catalog.changes import Audio, Put
from samesong.catalog.database import pages, writing
from samesong.catalog.schema import descriptors
from samesong.catalog.store import Store
from samesong.features import tonal
from samesong.features.descriptors import TONAL, Features
from samesong.features.vectors import unit
from samesong.ingest.extraction import describe, null_level
from samesong.types import Track

_EXACT_NULLS = 100_000  # tracks. Later ones hold _NO_NULL until `measure_nulls`, to be built sooner.
_NO_NULL = 2.25
_FORMS = ("AABABCBB", "ABABCBB", "AABAABCAB", "AABABCB", "AABAABA", "ABABABCB", "ABACABAB", "AACAACA")
_MAJOR = np.array([5, 0, 3, 0, 4, 3, 0, 5, 0, 3, 0, 2]) - 25 / 12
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
    values = unit(played[whole] * (1 - part) + played[whole + 1] * part + noise) * tonal.BAND_NORMS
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
    made = []
    for number in numbers:
        song = frames(number)
        sets = describe(song, null_level(song) if number < _EXACT_NULLS else _NO_NULL, b"")
        audio = Audio(f"synthetic-{number}", Features(len(song) / tonal.FRAME_RATE, sets))
        made.append(Put(track(number), audio=audio))
    return made


def measure_nulls(store: Store, keys: Collection[int]) -> None:
    """Give these tracks their true null levels. No index reads them, so only those shortlisted need one."""
    update = descriptors.update().filter_by(content=sa.bindparam("hash"), name=TONAL)
    for page in pages(sorted(keys)):
        held = {one.content: tonal.Tonal.from_bytes(one.sets[TONAL]) for one in store.by_key(page, (TONAL,))}
        songs = {content: one.frames for content, one in held.items() if one.null == _NO_NULL}
        rows = [
            {"hash": content, "data": tonal.Tonal(song, null).to_bytes()}
            for (content, song), null in zip(
                songs.items(), in_threads(null_level, songs.values()), strict=True
            )
        ]
        if rows:
            with writing(store.engine) as connection:
                connection.execute(update, rows)
