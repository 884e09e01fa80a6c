"""Da-TACOS features as descriptor sets, each under its own name: pooled in time, at half precision."""

import io
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from samesong.da_tacos.cache import as_arrays, from_arrays
from samesong.da_tacos.featureset import CREMA_REPEATS, FRAME_RATE, FeatureSet, Frames
from samesong.features.descriptors import VERSIONS, DescriptorSet
from samesong.features.spans import even_edges, span_means

_SECONDS = CREMA_REPEATS / FRAME_RATE  # of a stored frame
_TEMPOGRAM_SECONDS = 384 / FRAME_RATE  # its own window


def to_sets(features: FeatureSet, names: Collection[str]) -> dict[str, DescriptorSet]:
    """A feature that a precomputed file lacks gives a set with no bytes."""
    sets = {}
    for name in names:
        value, data = getattr(features, name), io.BytesIO()
        if isinstance(value, Frames):
            value = _pooled(value, _TEMPOGRAM_SECONDS if name == "tempogram" else _SECONDS)
        if value is not None:
            np.savez_compressed(data, allow_pickle=False, **as_arrays(value))
        sets[name] = DescriptorSet(name, VERSIONS[name], getattr(value, "rate", 0), data.getvalue())
    return sets


def from_sets(sets: Mapping[str, bytes], names: Collection[str]) -> FeatureSet:
    found: dict[str, Any] = {}
    for name in names:
        if sets.get(name):
            with np.load(io.BytesIO(sets[name])) as stored:
                value = from_arrays(str(stored["kind"]), stored)
            found[name] = (
                Frames(value.values.astype(np.float32), value.rate) if isinstance(value, Frames) else value
            )
    return FeatureSet(**found)


def _pooled(frames: Frames, seconds: float) -> Frames:
    values, rate = frames
    if rate * seconds > 1.5:
        values, rate = span_means(values, even_edges(len(values), rate, seconds)), 1 / seconds
    return Frames(values.astype(np.float16), rate)
