"""Fits what each published method measures between unrelated recordings: `samesong/features/data/nulls.json`.

    SAMESONG_DATA=... python -m tools.fit_nulls

The recordings are freely licensed game music and rendered MIDI, whole and as excerpts. It needs essentia.
"""

import json
import random
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
from benchmarks.common import CACHE
from benchmarks.material import game_frames, lakh_works, midi_frames
from tools.fit_cohort import TARGET

from samesong._util.parallel import in_threads, one_blas_thread
from samesong.da_tacos.featureset import FeatureSet, Frames
from samesong.da_tacos.loading import load_many
from samesong.da_tacos.settings import FeatureSettings
from samesong.da_tacos.stored import to_sets
from samesong.errors import InputError
from samesong.features import tonal
from samesong.features.descriptors import TONAL
from samesong.matching.methods import CHROMAS, METHODS, Method
from samesong.research.baselines.pairwise import pairwise_methods, pairwise_of
from samesong.research.baselines.verifier import length, null_name, null_terms, on_beats, reduce_sets

EACH = 60  # recordings of each source
WITH_FEATURES = 16  # of those, which also get the features that not every track has
NAMES = ("hpcp", "cens", "mfcc", "beats")
SHARES = (0.2, 0.45, 1, 1)

Song = list[dict[str, bytes]]  # the sets of its excerpts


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


def songs(source: dict[Path, np.ndarray]) -> list[Song]:
    usual = [path for path, frames in source.items() if 300 <= len(frames) <= 700]
    paths = random.Random(0).sample(usual, min(EACH, len(usual)))
    loaded = load_many(paths[:WITH_FEATURES], NAMES, FeatureSettings(beats="librosa"))
    pairs = zip_longest(paths, loaded, fillvalue=FeatureSet())
    return [[excerpt(source[path], features, share) for share in SHARES] for path, features in pairs]


def fit(method: Method, sources: list[list[Song]]) -> list[float]:
    """Pairs are drawn within a source, since music of one kind is the most alike."""
    rng, terms, logs = random.Random(0), [], []
    for source in sources:
        usable = [song for song in source if method.can_judge(song[0])]
        for _ in range(700 if "mfcc" in method.features else 2000):
            a, b = (rng.choice(song) for song in rng.sample(usable, 2))
            with suppress(InputError):
                ours, theirs = (reduce_sets(method, one, on_beats(a, b)) for one in (a, b))
                if measure := pairwise_of(method).against(ours, [theirs])[0]:
                    terms.append(null_terms(length(a), np.array([length(b)]))[0])
                    logs.append(np.log(measure))
    slopes = np.linalg.lstsq(terms, logs)[0]
    tenth, hundredth = np.percentile(logs - terms @ slopes, (90, 99))
    slopes[0] += hundredth - (hundredth - tenth) * np.log10(pairwise_of(method).tries)  # that of one try
    return [round(float(value), 4) for value in (*slopes, hundredth - tenth)]


if __name__ == "__main__":
    one_a_work = {work: id for id, work in lakh_works().items()}.values()
    sources = [
        songs({Path(path): frames for path, frames in game_frames().items()}),
        songs({CACHE / f"pop909/{id}.wav": frames for id, frames in midi_frames("pop909").items()}),
        songs({CACHE / f"lakh/{id}.wav": one for id, one in midi_frames("lakh").items() if id in one_a_work}),
    ]
    methods = {
        null_name(one): one
        for one in (replace(METHODS[name], chroma=kind) for name in pairwise_methods() for kind in CHROMAS)
    }
    with one_blas_thread:
        fits = in_threads(lambda method: json.dumps(fit(method, sources)), methods.values())
        lines = [f'  "{name}": {fitted}' for name, fitted in zip(methods, fits, strict=True)]
    (TARGET / "nulls.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
