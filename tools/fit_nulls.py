"""Fits what each published method measures between unrelated recordings: `samesong/features/data/nulls.json`.

    SAMESONG_DATA=... python -m tools.fit_nulls

The recordings are freely licensed game music and rendered MIDI, whole and as excerpts. It needs essentia.
"""

import json
import random
from itertools import permutations
from pathlib import Path

import numpy as np
from benchmarks.common import CACHE
from benchmarks.material import game_frames, midi_frames
from tools.fit import TARGET

from samesong.baselines.registry import PAIRWISE
from samesong.da_tacos.featureset import FeatureSet, Frames
from samesong.da_tacos.loading import load_many
from samesong.da_tacos.settings import FeatureSettings
from samesong.da_tacos.stored import to_sets
from samesong.features import tonal
from samesong.features.descriptors import TONAL
from samesong.methods import CHROMAS, Baseline
from samesong.ranking.baseline import length, null_name, null_terms, reduce_sets

EACH = 14  # recordings of games, and of MIDI
NAMES = ("hpcp", "cens", "mfcc", "beats")


def excerpt(frames: np.ndarray, features: FeatureSet, share: float) -> dict[str, bytes]:
    """The sets of the first part of a recording."""
    kept = frames[: int(len(frames) * share)]
    seconds = len(kept) / tonal.FRAME_RATE
    cut = {
        name: Frames(one.values[: int(seconds * one.rate)], one.rate)
        for name in NAMES
        if isinstance(one := getattr(features, name), Frames)
    }
    sets = to_sets(FeatureSet(**cut, beats=features.beats), dict.fromkeys(NAMES, ""))
    return {TONAL: tonal.Tonal(kept, 0).to_bytes()} | {name: one.data for name, one in sets.items()}


def fit(baseline: Baseline, songs: list[list[dict[str, bytes]]]) -> list[float]:
    reduced = [[reduce_sets(baseline, sets, True) for sets in song] for song in songs]
    rng, terms, logs = random.Random(0), [], []
    for a, b in permutations(range(len(songs)), 2):
        i, j = rng.randrange(len(songs[a])), rng.randrange(len(songs[b]))
        if measure := PAIRWISE[baseline.name].against(reduced[a][i], [reduced[b][j]])[0]:
            terms.append(null_terms(length(songs[a][i]), np.array([length(songs[b][j])]))[0])
            logs.append(np.log(measure))
    slopes = np.linalg.lstsq(terms, logs)[0]
    # Only the upper tail makes false matches, so the spread is what puts the 99th percentile at 2.33.
    spread = np.percentile(logs - terms @ slopes, 99) / 2.33
    return [round(float(value), 4) for value in (*slopes, spread)]


if __name__ == "__main__":
    rendered = {CACHE / "pop909" / f"{id}.wav": frames for id, frames in midi_frames("pop909").items()}
    chosen = {}
    for source in (game_frames(), rendered):
        usual = [path for path, frames in source.items() if 300 <= len(frames) <= 700]
        chosen |= {Path(path): source[path] for path in random.Random(0).sample(usual, EACH)}
    loaded = load_many(chosen, NAMES, FeatureSettings(beats="librosa"))
    songs = [
        [excerpt(frames, features, share) for share in (0.2, 0.45, 1, 1)]
        for frames, features in zip(chosen.values(), loaded, strict=True)
    ]
    baselines = {
        null_name(one): one for one in (Baseline(name, kind) for name in PAIRWISE for kind in CHROMAS)
    }
    lines = (f'  "{name}": {json.dumps(fit(baseline, songs))}' for name, baseline in baselines.items())
    (TARGET / "nulls.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
