"""Gives a file's features: read from it if it is precomputed, or else computed from its audio and cached."""

import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from samesong._util.inputs import FilePath, content_hash, file_stamp, is_precomputed, reading_unchanged
from samesong._util.parallel import cores, one_blas_thread
from samesong._util.workers import run_in_order
from samesong.da_tacos.cache import entry_key, entry_path, read_entry, write_entry
from samesong.da_tacos.computing import compute, recipes
from samesong.da_tacos.featureset import FeatureSet, Name
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError

_HDF5 = (".h5", ".hdf5")
_MANY = 100  # HDF5 files; fewer are read sooner than workers start
_log = logging.getLogger(__name__)


def require(names: Collection[Name], settings: FeatureSettings) -> None:
    """Raises `SamesongError`, with the remedy, unless these features can be computed from audio."""
    if "beats" in recipes(names, settings) and settings.beats is None:
        _state_tracker(settings.tracker)


@cache
def _state_tracker(tracker: str) -> None:
    if tracker == "madmom":
        _log.warning("beats and tempo are madmom's, as in Da-TACOS; --beats librosa is far quicker")
    else:
        _log.warning("beats and tempo are librosa's, because madmom is not installed")


def load(path: FilePath, names: Collection[Name], settings: FeatureSettings) -> FeatureSet:
    """One file's features, as `load_many` gives them.

    Raises:
        InputError: The file cannot be used.

    Examples:
        >>> load("Music/original.wav", ["crema"], FeatureSettings()).crema.values.shape[1]
        12
    """
    (features,) = load_many([path], names, settings)
    if isinstance(features, InputError):
        raise features
    return features


def load_many(
    paths: Iterable[FilePath], names: Collection[Name], settings: FeatureSettings, jobs: int | None = None
) -> Iterator[FeatureSet | InputError]:
    """Read the features of precomputed files, and compute and cache those of audio.

    Args:
        paths: Audio, Da-TACOS, NumPy or HDF5 files.
        names: Any of "hpcp", "cens", "crema", "mfcc", "tempogram", "key", "beats", "tempi" and "tags".
        settings: Describes precomputed chroma, and chooses the beat tracker, the tagger and the cache.
        jobs: The number of cores to use. The default is all.

    Returns:
        For each path in order, its features or the `InputError` that it gave. Only a few are held at a time.
        Frames are (time, bins), chroma bin 0 is C, and times are seconds. What a precomputed file lacks is
        None. Chroma of no stated kind is given as `chroma`, whichever kind is asked for.

    Raises:
        SamesongError: A feature needs an extra that is not installed, or the tagger is unusable.

    Examples:
        >>> good, bad = load_many(["Music/original.wav", "missing.wav"], ["crema"], FeatureSettings(), jobs=1)
        >>> round(good.crema.rate, 1), type(bad).__name__
        (10.8, 'InputError')
    """
    files = [Path(path) for path in paths]
    if not all(map(is_precomputed, files)):
        require(names, settings)
    many = sum(file.suffix.lower() in _HDF5 for file in files) >= _MANY
    planned = (Loading.plan(file, names, settings) for file in files)
    weighed = ((job, job.computes() or (many and job.path.suffix.lower() in _HDF5)) for job in planned)
    return map(_warned, files, run_in_order(weighed, min(jobs or cores(), len(files))))


def _warned(path: Path, features: FeatureSet | InputError) -> FeatureSet | InputError:
    if isinstance(features, FeatureSet) and features.warning:
        _log.warning("%s: %s", path, features.warning)
    return features


@dataclass(frozen=True, slots=True)
class Loading:
    """One file's job. For audio, `keys` name the cache's entries, and `stamp` is the file's when hashed."""

    path: Path
    names: frozenset[Name]
    settings: FeatureSettings
    keys: dict[Name, str]
    stamp: str | None = None
    fault: str | None = None

    @classmethod
    def plan(cls, path: Path, names: Collection[Name], settings: FeatureSettings) -> "Loading":
        if is_precomputed(path):
            return cls(path, frozenset(names), settings, {})
        try:
            stamp, content = file_stamp(path), content_hash(path)
        except InputError as error:
            return cls(path, frozenset(names), settings, {}, fault=str(error))
        keys = {name: entry_key(content, recipe) for name, recipe in recipes(names, settings).items()}
        return cls(path, frozenset(names), settings, keys, stamp)

    def narrowed(self, names: Collection[Name]) -> "Loading":
        keys = {name: key for name, key in self.keys.items() if name in names}
        return replace(self, names=frozenset(names), keys=keys)

    def computes(self) -> bool:
        return not all(self._entry(name).exists() for name in self.keys)

    def run(self) -> FeatureSet:
        if self.fault:
            raise InputError(self.fault)
        if is_precomputed(self.path):
            from samesong.da_tacos.precomputed import read_precomputed

            return read_precomputed(self.path, self.names, self.settings)
        entries = {name: entry for name in self.keys if (entry := read_entry(self._entry(name)))}
        found: dict[str, Any] = {name: value for name, (value, _) in entries.items()}
        warning = next((warning for _, warning in entries.values()), None)
        if missing := [name for name in self.keys if name not in found]:
            computed = self._compute(missing)
            found |= {name: getattr(computed, name) for name in missing}
            warning = computed.warning
        return FeatureSet(**{name: found[name] for name in found if name in self.names}, warning=warning)

    def _compute(self, names: list[Name]) -> FeatureSet:
        with reading_unchanged(self.path, self.stamp), one_blas_thread:
            features = compute(self.path, names, self.settings)
        try:
            for name in names:
                write_entry(self._entry(name), getattr(features, name), features.warning)
        except OSError as error:
            _state_uncached(self.settings.cache_folder, error.strerror)
        return features

    def _entry(self, name: Name) -> Path:
        return entry_path(self.settings.cache_folder, name, self.keys[name])


@cache
def _state_uncached(folder: Path, reason: str | None) -> None:
    _log.warning("features cannot be cached in %s: %s", folder, reason)
