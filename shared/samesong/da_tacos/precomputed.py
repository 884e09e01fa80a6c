"""Reads features from Da-TACOS files, and chroma from any NumPy or HDF5 file."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from samesong.audio.decode import MAX_HOURS
from samesong.da_tacos.arrays import Stored, dataset, member, open_hdf5, open_numpy
from samesong.da_tacos.featureset import (
    ANY_CHROMA,
    CREMA_REPEATS,
    FRAME_RATE,
    MFCC_MARGIN,
    FeatureSet,
    Frames,
    Key,
    Name,
)
from samesong.da_tacos.layout import MEMBERS, SINGLE, part_of, place_of
from samesong.da_tacos.settings import FeatureSettings, pitch_class
from samesong.errors import InputError

_KINDS: dict[str, Name] = {"hpcp": "hpcp", "cens": "cens", "chroma_cens": "cens", "crema": "crema"}


def read_precomputed(path: Path, names: Collection[Name], settings: FeatureSettings) -> FeatureSet:
    if path.suffix.lower() in (".npy", ".npz"):
        with open_numpy(path) as arrays:
            return _own_chroma(arrays, names, settings)
    with open_hdf5(path) as root:
        if not _is_da_tacos(root, settings):
            items = {name: member(root, name) for name in root}
            arrays = {name: dataset(item) for name, item in items.items() if isinstance(item, h5py.Dataset)}
            if _has_da_tacos_names(root) and settings.frame_rate is None:
                settings = replace(settings, frame_rate=FRAME_RATE)
            return _own_chroma(arrays, names, settings)
        found = _features(root, names)
    for sibling in sibling_files(path, [name for name in names if name not in found]):
        try:
            with open_hdf5(sibling) as root:
                found |= _features(root, [name for name in names if name not in found])
        except InputError as error:
            raise InputError(f"{error}, in {sibling}") from error
    return FeatureSet(**found)


def sibling_files(path: Path, names: Collection[Name]) -> list[Path]:
    """The track's other files, in either layout, that may hold these features."""
    place = place_of(path.absolute()) or place_of(path.resolve())
    parts = [part for part in MEMBERS if part in map(part_of, names)]
    files = [place.file(part) for part in (*parts, SINGLE)] if place and parts else []
    return [file for file in files if file.name != path.name and file.is_file()]


def _is_da_tacos(root: h5py.File, settings: FeatureSettings) -> bool:
    """Its names say so. But a file with no track id may only borrow them, and what is said of it holds."""
    described = settings.frame_rate or settings.first_pitch or any(map(_may_give_rate, root))
    return _has_da_tacos_names(root) and ("track_id" in root.attrs or not described)


def _has_da_tacos_names(root: h5py.File) -> bool:
    return not set(MEMBERS.values()).isdisjoint(root)


def _may_give_rate(name: str) -> bool:
    return name == "frame_rate" or "time" in name.lower()


def _features(root: h5py.File, names: Collection[Name]) -> dict[str, Any]:
    items = {name: member(root, MEMBERS[part_of(name)]) for name in names if name in _READERS}
    found: dict[str, Any] = {name: _READERS[name](item) for name, item in items.items() if item is not None}
    return {name: value for name, value in found.items() if value is not None}


def _chroma(stored: Stored, rate: float, first_pitch: str) -> Frames:
    values = _finite(stored, _frames(stored, 12, rate))
    if not values.any():
        raise InputError(f"{stored.name} is all zeros")
    return Frames(np.roll(values, pitch_class(first_pitch), axis=1), rate)


def _crema(item: Any) -> Frames:
    values, rate = _chroma(dataset(item), FRAME_RATE, "C")
    return Frames(values[::CREMA_REPEATS].copy(), rate / CREMA_REPEATS)


def _mfcc(item: Any) -> Frames:
    """In the published files, digital silence is NaN. Such a frame takes the values of the one before."""
    values = _frames(dataset(item), 13, FRAME_RATE)
    sound = np.flatnonzero(np.isfinite(values).all(axis=1))
    if not len(sound):
        raise InputError("every frame of the MFCC holds NaN or infinity")
    latest = np.searchsorted(sound, np.arange(-MFCC_MARGIN, len(values) + MFCC_MARGIN), "right") - 1
    return Frames(values[sound[np.maximum(latest, 0)]], FRAME_RATE)


def _tempogram(item: Any) -> Frames:
    stored = dataset(item)
    return Frames(_finite(stored, _frames(stored, 384, FRAME_RATE)), FRAME_RATE)


def _key(group: Any) -> Key:
    tonic, scale, strength = (_attribute(group, name) for name in ("key", "scale", "strength"))
    if scale not in ("major", "minor") or not np.isfinite(float(strength)):
        raise InputError("the key needs a scale, major or minor, and a strength")
    return Key(pitch_class(tonic), scale, float(strength))


def _beats(group: Any) -> np.ndarray | None:
    if (item := member(group, "onsets")) is None:
        return None
    beats: np.ndarray = _rhythm(item).ravel() / FRAME_RATE
    if not ((beats >= 0) & (beats <= MAX_HOURS * 3600)).all() or (np.diff(beats) < 0).any():
        raise InputError("the beats are not rising frame numbers")
    return beats


def _tempi(group: Any) -> np.ndarray | None:
    if (item := member(group, "tempos")) is None:
        return None
    tempi = _rhythm(item).reshape(-1, 2)
    tempi = tempi[np.isfinite(tempi).all(axis=1) & (tempi[:, 0] > 0)]  # madmom gives NaN for no tempo
    return np.asarray(tempi[np.argsort(-tempi[:, 1], kind="stable")])


def _rhythm(item: Any) -> np.ndarray:
    """deepdish, which wrote the published files, stores an empty array as its shape."""
    return np.zeros(0) if item.attrs.get("zeroarray_dtype") else dataset(item).read().astype(float)


def _tags(group: Any) -> dict[str, float]:
    pairs = (member(group, f"i{number}") for number in range(len(group)))
    tags = {_attribute(pair, "i0"): float(_attribute(pair, "i1")) for pair in pairs}
    if not np.isfinite(list(tags.values())).all():
        raise InputError("a tag's confidence is NaN or infinite")
    return tags


def _attribute(item: Any, name: str) -> Any:
    value = item.attrs[name]
    return value.decode() if isinstance(value, bytes) else value


_READERS: dict[Name, Callable[[Any], Any]] = {
    "hpcp": lambda item: _chroma(dataset(item), FRAME_RATE, "A"),
    "cens": lambda item: _chroma(dataset(item), FRAME_RATE, "C"),
    "crema": _crema,
    "mfcc": _mfcc,
    "tempogram": _tempogram,
    "key": _key,
    "beats": _beats,
    "tempi": _tempi,
    "tags": _tags,
}


def _own_chroma(
    arrays: Mapping[str, Stored], names: Collection[Name], settings: FeatureSettings
) -> FeatureSet:
    """An array's name may give its kind. Otherwise there must be just one that could be chroma."""
    chosen = {_KINDS[name.lower()]: stored for name, stored in arrays.items() if name.lower() in _KINDS}
    if "chroma" in arrays:
        chosen["chroma"] = arrays["chroma"]
    if not chosen:
        fitting = [stored for stored in arrays.values() if len(stored.shape) == 2 and 12 in stored.shape]
        if len(fitting) != 1:
            held = ", ".join(f"{stored.name} {stored.shape}" for stored in list(arrays.values())[:8])
            raise InputError(
                "chroma is the one array of (frames, 12) or (12, frames), or the one named 'chroma', "
                f"but the file holds {held or 'no array'}"
            )
        chosen["chroma"] = fitting[0]
    found: dict[str, Any] = {}
    for kind, stored in chosen.items():
        if kind in names or (kind == "chroma" and any(name in ANY_CHROMA for name in names)):
            if kind == "hpcp" and settings.first_pitch is None:
                raise InputError("HPCP starts at A or at C, depending on its maker: give --first-pitch")
            rate = _stated_rate(arrays, _length(stored, 12)) or settings.frame_rate
            if rate is None:
                raise InputError("the file does not give its frames a second: give --frame-rate")
            its_own = kind == "hpcp" or "hpcp" not in chosen  # beside HPCP, the others start at C as ever
            found[kind] = _chroma(stored, rate, (its_own and settings.first_pitch) or "C")
    return FeatureSet(**found)


def _stated_rate(arrays: Mapping[str, Stored], frames: int) -> float | None:
    """From a number named `frame_rate`, or from an axis of seconds with `time` in its name."""
    if "frame_rate" in arrays:
        rate = arrays["frame_rate"].read()
        if rate.size != 1 or not 0 < rate.item() < np.inf:
            raise InputError("'frame_rate' is not one number above 0")
        return float(rate.item())
    for name, stored in arrays.items():
        if _may_give_rate(name) and stored.shape in ((frames,), (1, frames), (frames, 1)) and frames > 1:
            times = stored.read().ravel().astype(float)
            step = (times[-1] - times[0]) / (frames - 1)
            if not (
                0 < step < np.inf and np.abs(times - times[0] - step * np.arange(frames)).max() < step / 2
            ):
                raise InputError(f"the times in {stored.name} do not rise in even steps")
            return float(1 / step)
    return None


def _length(stored: Stored, bins: int) -> int:
    if len(stored.shape) != 2 or bins not in stored.shape:
        raise InputError(f"{stored.name} is {stored.shape}, not (frames, {bins}) or ({bins}, frames)")
    frames = sum(stored.shape) - bins
    if not frames:
        raise InputError(f"{stored.name} has no frames")
    if frames == bins:
        raise InputError(f"{stored.name} is {stored.shape}, so either axis could be time")
    return frames


def _frames(stored: Stored, bins: int, rate: float) -> np.ndarray:
    """(time, bins), whichever way round they are stored."""
    frames = _length(stored, bins)
    if frames / rate > MAX_HOURS * 3600:
        raise InputError(f"{frames:,} frames at {rate:g} a second are past the limit of {MAX_HOURS} hours")
    values = stored.read()
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values if values.shape[1] == bins else values.T, np.float32)


def _finite(stored: Stored, values: np.ndarray) -> np.ndarray:
    sound = np.isfinite(values).all(axis=1)
    if not sound.all():
        raise InputError(f"{stored.name} holds NaN or infinity, first in frame {sound.argmin():,}")
    return values
