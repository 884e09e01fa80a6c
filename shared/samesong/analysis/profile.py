"""Brings each track's features down to the few numbers that the studies compare."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samesong._util.inputs import is_precomputed
from samesong._util.parallel import one_blas_thread
from samesong.analysis.structure import self_similarity, shape_dna
from samesong.analysis.timing import persistence, persistence_image, timing_curve
from samesong.da_tacos.computing import recipes
from samesong.da_tacos.featureset import FeatureSet, Key, Name
from samesong.da_tacos.loading import load_many
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError, SamesongError

_ALWAYS: tuple[Name, ...] = ("cens", "crema", "beats", "tempi", "tags")
_OF_ESSENTIA: tuple[Name, ...] = ("mfcc", "key")


class Profile(NamedTuple):
    """None where the features are missing. `views` names those that `shape` comes from."""

    key: Key | None = None
    tempo: float | None = None
    views: tuple[str, ...] = ()
    shape: np.ndarray | None = None
    timing: np.ndarray | None = None
    tags: Mapping[str, float] | None = None


def profile(features: FeatureSet) -> Profile:
    chroma = next((name for name in ("cens", "hpcp", "chroma") if getattr(features, name)), "cens")
    views = {name: found.values for name in (chroma, "crema", "mfcc") if (found := getattr(features, name))}
    curve = None if features.beats is None else timing_curve(features.beats)
    with one_blas_thread:
        shape = shape_dna(self_similarity(views)) if views else None
    return Profile(
        key=features.key,
        tempo=None if features.tempi is None or not len(features.tempi) else float(features.tempi[0, 0]),
        views=tuple(views),
        shape=shape,
        timing=None if curve is None else persistence_image(persistence(curve)).ravel(),
        tags=features.tags or None,
    )


def profiles(
    paths: Mapping[str, Path], settings: FeatureSettings, jobs: int | None
) -> Iterator[tuple[str, Profile | InputError]]:
    """By id. Precomputed files give all that they hold, and audio what is installed to compute."""
    from_audio = _ALWAYS if essentia_fault() else (*_ALWAYS, *_OF_ESSENTIA)
    from_files: Sequence[Name] = (*_ALWAYS, *_OF_ESSENTIA, "hpcp")
    for precomputed, names in ((True, from_files), (False, from_audio)):
        if chosen := {id: path for id, path in paths.items() if is_precomputed(path) == precomputed}:
            for id, features in zip(chosen, load_many(chosen.values(), names, settings, jobs), strict=True):
                yield id, features if isinstance(features, InputError) else profile(features)


def essentia_fault() -> str | None:
    """Why keys cannot be computed from audio, with the remedy."""
    try:
        recipes(_OF_ESSENTIA, FeatureSettings())
    except SamesongError as error:
        return str(error)
    return None
