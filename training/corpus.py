"""Synthetic performances of many works, and the moments at which those of one work correspond.

The works are dealt into shards, which are rendered once and cached. Shard 0 is held out.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from benchmarks.common import CACHE, data
from benchmarks.midi import read_archive
from rapidfuzz import fuzz, utils

from samesong._util.atomic import replacing
from samesong.errors import InputError
from samesong.features.tonal import FRAME_RATE
from training import scores
from training.arranging import Performance, perform
from training.pairs import corresponding
from training.rendering import render

FOLDER = CACHE / "training"
SHARDS = 16  # that hold every work once; later ones hold new performances of the same works
CALIBRATION = range(16, 20)  # the shards that no network is trained on, for the scorer and its null
VARIED = range(28, 52)  # the shards in which each work is made into another
TRAINING = [number for number in range(1, VARIED.stop) if number not in CALIBRATION]
_HYMNS = 280  # in a shard
_LIKE_NAME = 70  # of 100
_MARGIN = 7  # seconds between a moment and the end of what corresponds
_REACH = 10  # seconds on each side over which a tempo is measured


class Corpus(NamedTuple):
    """Performance p is `frames[edges[p] : edges[p + 1]]`, of `works[p]`. Hymns have negative works.

    A row of `moments` holds two performances, a frame of each, how many frames of the second pass in one of
    the first, the semitones from the first to the second, and 1 if they are played from different scores,
    0 if from one, or -1 if they are made from one recording.
    """

    frames: np.ndarray
    edges: np.ndarray
    works: np.ndarray
    moments: np.ndarray

    def performances(self) -> list[np.ndarray]:
        return np.split(self.frames, self.edges[1:-1])


def load(numbers: Iterable[int]) -> Corpus:
    """The shards as one corpus. Those that are not cached are rendered."""
    return joined([cached(f"shard-{number}", partial(_render_shard, number)) for number in numbers])


def cached(name: str, make: Callable[[], Corpus]) -> Corpus:
    if not (path := FOLDER / f"{name}.npz").exists():
        print(f"Rendering {path.name}", flush=True)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, **make()._asdict())
    return Corpus(**np.load(path))


def joined(shards: Sequence[Corpus]) -> Corpus:
    count = 0
    for shard in shards:
        shard.moments[:, :2] += count
        count += len(shard.works)
    frames, _, works, moments = map(np.concatenate, zip(*shards, strict=True))
    return Corpus(
        frames, np.cumsum(np.concatenate([[0], *(np.diff(one.edges) for one in shards)])), works, moments
    )


def may_be_related(first: int, second: int) -> bool:
    """Whether two works have a like title or artist. The files hold some songs under two names."""
    names = list(_works())
    if min(first, second) < 0 or max(first, second) >= len(names) or "/" not in names[first] + names[second]:
        return False
    parts = zip(names[first].split("/", 1), names[second].split("/", 1), strict=False)
    return any(fuzz.token_set_ratio(a, b, processor=utils.default_process) >= _LIKE_NAME for a, b in parts)


@cache
def _works() -> dict[str, list[bytes]]:
    """The files of each work, by "artist/title" or by its file's name."""
    works = defaultdict(list)
    for name in ("lakh-versions", "lakh-singles"):
        files = read_archive(data(f"midi/{name}.tar.xz"))
        for row in csv.DictReader(io.StringIO(files["tracks.csv"].decode())):
            works[row["work"]].append(files[row["path"]])
    pop = read_archive(data("midi/pop909.tar.xz"))
    return works | {name.replace("/", " "): [pop[name]] for name in sorted(pop) if name.endswith(".mid")}


def _render_shard(number: int) -> Corpus:
    rng = np.random.default_rng(number)
    place = number and 1 + (number - 1) % (SHARDS - 1)
    songs = {
        work: [score for file in files if (score := scores.read(file))]
        for work, files in list(enumerate(_works().values()))[place::SHARDS]
    }
    for work, versions in songs.items() if number in VARIED else ():
        steps, backwards = rng.choice([0, 2, 5, 1, 4]), rng.random() < 0.5
        varied = (scores.vary(one, steps, backwards or not steps) for one in versions)
        songs[work] = [one for one in varied if len(one.beats) >= 32 and len(one.notes) >= 100]
    songs |= {-1 - number * _HYMNS - at: [scores.hymn(rng)] for at in range(_HYMNS)}
    frames, works, moments = [], [], []
    for work, versions in songs.items():
        start = 0 if work < 0 else rng.uniform(5, 25)
        span = start, start + (125 if len(versions) > 1 else 95)
        played = []
        for version in [*range(len(versions))] * 2:
            try:
                performance = perform(versions[version], span, work < 0 or rng.random() < 0.15, rng)
                frames.append(render(performance, rng))
            except InputError:  # nothing sounds in the span
                continue
            played.append((len(works), version, performance))
            works.append(work)
        paths = {}
        for (a, first, ours), (b, second, theirs) in combinations(sorted(played, key=lambda one: one[1]), 2):
            if first == second:
                seconds = np.arange(span[0], min(span[1], versions[first].beats[-1]))
                paths[first, second] = np.c_[seconds, seconds], 0
            elif (first, second) not in paths:
                paths[first, second] = corresponding(versions[first], versions[second], span)
            moments += [
                (a, b, *row, first != second) for row in _moments(ours, theirs, *paths[first, second])
            ]
    edges = np.cumsum([0, *map(len, frames)])
    return Corpus(np.concatenate(frames), edges, np.array(works), np.array(moments, np.float32))


def _moments(first: Performance, second: Performance, path: np.ndarray, semitones: int) -> np.ndarray:
    if not len(path):
        return path
    a, b = (
        np.interp(path[:, side], np.arange(len(one.clock)), one.clock)
        for side, one in enumerate((first, second))
    )
    at = np.arange(a[0] + _MARGIN, a[-1] - _MARGIN, 3)
    before, after = np.maximum(at - _REACH, a[0]), np.minimum(at + _REACH, a[-1])
    pace = (np.interp(after, a, b) - np.interp(before, a, b)) / (after - before)
    shift = np.full(len(at), (semitones + second.semitones - first.semitones) % 12)
    return np.c_[at * FRAME_RATE, np.interp(at, a, b) * FRAME_RATE, pace, shift]
