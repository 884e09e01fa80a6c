"""Writes features as the published files have them, down to the attributes that deepdish reads."""

import json
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import h5py
import numpy as np

from samesong._util.atomic import replacing
from samesong.da_tacos.arrays import member, open_hdf5
from samesong.da_tacos.featureset import CREMA_REPEATS, FRAME_RATE, MFCC_MARGIN, FeatureSet, Frames
from samesong.da_tacos.layout import FEATURES, MEMBERS, Place
from samesong.da_tacos.settings import pitch_class
from samesong.errors import InputError

_PITCHES = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")  # as essentia spells them
_ORIGINS = "samesong"  # an attribute: for each part, a hash of all that it was made from


def holds(features: FeatureSet, part: str) -> bool:
    return getattr(features, FEATURES[part][0]) is not None


def read_origins(path: Path) -> dict[str, str]:
    """Empty where the file is missing or damaged. Raises `InputError` where it is another program's."""
    try:
        with open_hdf5(path) as root:
            origins = json.loads(root.attrs.get(_ORIGINS, "null"))
    except InputError:
        return {}
    if not isinstance(origins, dict):
        raise InputError(f"{path} is in the way, and samesong did not write it")
    return origins


def write_parts(path: Path, place: Place, features: FeatureSet, origins: Mapping[str, str]) -> None:
    """Write the parts that `origins` names, and keep the file's others. Raises `OSError`."""
    kept = {part: origin for part, origin in read_origins(path).items() if part not in origins}
    image = BytesIO()  # HDF5 does not recover from a full disk
    with h5py.File(image, "w") as root:
        root.attrs["DEEPDISH_IO_VERSION"] = 12
        _set_text(root, label=place.work, track_id=place.performance)
        _set_text(root, **{_ORIGINS: json.dumps(kept | dict(origins))})
        for part in origins:
            _write_part(root, part, features)
        if kept:
            with open_hdf5(path) as old:
                for part in kept:
                    old.copy(member(old, MEMBERS[part]), root)
    with replacing(path) as draft:
        draft.write_bytes(image.getvalue())


def _write_part(root: h5py.File, part: str, features: FeatureSet) -> None:
    name = MEMBERS[part]
    if part == "key" and features.key is not None:
        group = root.create_group(name)
        _set_text(group, TITLE="dict:3", key=_PITCHES[features.key.tonic], scale=features.key.scale)
        group.attrs["strength"] = features.key.strength
    elif part == "madmom" and features.beats is not None:
        group = root.create_group(name)
        group["onsets"] = np.rint(features.beats * FRAME_RATE).astype(np.int64)
        group["tempos"] = np.zeros((0, 2)) if features.tempi is None else features.tempi
        _set_text(group, TITLE="dict:2")
    elif part == "tags" and features.tags is not None:
        group = root.create_group(name)
        _set_text(group, TITLE=f"list:{len(features.tags)}")
        for number, (tag, confidence) in enumerate(features.tags.items()):
            _set_text(group.create_group(f"i{number}"), TITLE="tuple:2", i0=tag, i1=f"{confidence:.6g}")
    else:
        values = _as_published(part, getattr(features, part))
        root.create_dataset(name, data=values, compression="gzip", compression_opts=1, shuffle=True)


def _as_published(part: str, frames: Frames) -> np.ndarray:
    values, rate = frames
    needed = FRAME_RATE / CREMA_REPEATS if part == "crema" else FRAME_RATE
    if not np.isclose(rate, needed, rtol=1e-4):
        raise InputError(f"the {part} has {rate:g} frames a second, and a Da-TACOS file needs {needed:g}")
    if part == "hpcp":
        return np.roll(values, -pitch_class("A"), axis=1)
    if part == "crema":  # each takes the nearest frame
        nearest = (np.arange(CREMA_REPEATS * len(values)) + CREMA_REPEATS // 2 - 1) // CREMA_REPEATS
        return values.take(nearest, axis=0, mode="clip").T
    if part == "mfcc":
        return values[MFCC_MARGIN:-MFCC_MARGIN].T
    return values.astype(np.float64) if part == "cens" else values


def _set_text(item: h5py.Group, **texts: str) -> None:
    for name, text in texts.items():
        data = text.encode()
        item.attrs[name] = np.array(data, h5py.string_dtype("utf-8", max(1, len(data))))
