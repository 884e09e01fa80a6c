"""Da-TACOS features as a catalog's descriptor sets, each under its own name.

A set is its recipe, a line feed, and an .npz file: pooled in time, at half precision. A feature that could
not be had has no bytes. Raise the sets' versions when these bytes change in meaning.
"""

import io
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from samesong.da_tacos.featureset import CREMA_REPEATS, FRAME_RATE, FeatureSet, Frames, Key, Name
from samesong.errors import InputError
from samesong.features.descriptors import VERSIONS, DescriptorSet
from samesong.features.spans import even_edges, span_means

_SECONDS = CREMA_REPEATS / FRAME_RATE  # of a stored frame
_TEMPOGRAM_SECONDS = 384 / FRAME_RATE  # its own window


def to_sets(features: FeatureSet, recipes: Mapping[Name, str]) -> dict[str, DescriptorSet]:
    sets: dict[str, DescriptorSet] = {}
    for name, recipe in recipes.items():
        value, data = features.get(name), io.BytesIO()
        if isinstance(value, Frames):
            value = _pooled(value, _TEMPOGRAM_SECONDS if name == "tempogram" else _SECONDS)
        if value is not None:
            np.savez_compressed(data, allow_pickle=False, **as_arrays(value))
        whole = b"" if value is None else f"{recipe}\n".encode() + data.getvalue()
        sets[name] = DescriptorSet(name, VERSIONS[name], getattr(value, "rate", 0), whole)
    return sets


def made_by(data: bytes, recipe: str) -> bool:
    return data.startswith(f"{recipe}\n".encode())


def from_sets(sets: Mapping[str, bytes], names: Collection[str]) -> FeatureSet:
    found: dict[str, Any] = {}
    for name in names:
        if sets.get(name):
            try:
                with np.load(io.BytesIO(sets[name].partition(b"\n")[2])) as stored:
                    found[name] = from_arrays(stored)
            except Exception as error:  # which one depends on the byte that was hit
                raise InputError(
                    f"the stored {name} is damaged: remove the track, and add it again"
                ) from error
    return FeatureSet(**found)


def as_arrays(value: Any) -> dict[str, Any]:
    if isinstance(value, Frames | Key):
        return {"kind": type(value).__name__, **value._asdict()}
    if isinstance(value, dict):
        return {"kind": "tags", "names": list(value), "values": list(value.values())}
    return {"kind": "array", "values": value}


def from_arrays(stored: Any) -> Any:
    kind = str(stored["kind"])
    if kind == "Frames":
        return Frames(stored["values"].astype(np.float32, copy=False), stored["rate"].item())
    if kind == "Key":
        return Key(*(stored[field].item() for field in Key._fields))
    if kind == "tags":
        return dict(zip(stored["names"].tolist(), stored["values"].tolist(), strict=True))
    return stored["values"]


def _pooled(frames: Frames, seconds: float) -> Frames:
    values, rate = frames
    if rate * seconds > 1.5:
        values, rate = span_means(values, even_edges(len(values), rate, seconds)), 1 / seconds
    return Frames((values / max(1, np.abs(values).max(initial=0) / 60_000)).astype(np.float16), rate)
