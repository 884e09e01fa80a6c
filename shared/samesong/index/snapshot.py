"""Saves a candidate index, so that a later process need only take in the changes since."""

import logging
import time
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from samesong._util.atomic import replacing
from samesong.catalog.store import Store
from samesong.features.descriptors import SEGMENTS, TRANSCRIPT, VERSIONS
from samesong.features.landmarks import VERSION as LANDMARKS_VERSION
from samesong.index.index import CandidateIndex
from samesong.text.index import VERSION as TEXT_VERSION

_VERSION = 1
_ABANDONED_SECONDS = 600  # since a draft was last written to
_log = logging.getLogger(__name__)


def save(index: CandidateIndex, store: Store, path: Path) -> None:
    """Replace the file in one step. Raises `OSError`."""
    for left in path.parent.glob(f".{'[0-9a-f]' * 16}.part"):  # a killed process leaves its draft
        with suppress(OSError):
            if left.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                left.unlink()
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(
            file, allow_pickle=False, label=_label(store, index.shard, index.shards), **index.to_arrays()
        )


def load(store: Store, path: Path, shard: int = 0, shards: int = 1) -> CandidateIndex:
    """The saved index, or an empty one if the file is missing, damaged or not this catalog's. Catch it up."""
    if saved_sequence(store, path, shard, shards):
        try:
            return CandidateIndex.from_arrays(_read(path), shard, shards)
        except Exception as error:
            _log.warning("rebuilding the damaged index %s: %s", path, error)
    return CandidateIndex(shard, shards)


def saved_sequence(store: Store, path: Path, shard: int = 0, shards: int = 1) -> int:
    """The last change that the file holds, or 0 if it is of no use."""
    sequence = _sequence(store, path, shard, shards)
    return sequence if sequence and sequence <= store.counters().sequence else 0


def drop_if_ahead(store: Store, path: Path) -> None:
    """A snapshot that has outlived a restore from backup would look right once new changes had passed it."""
    if (sequence := _sequence(store, path, 0, 1)) and sequence > store.counters().sequence:
        with suppress(OSError):
            path.unlink()


def _sequence(store: Store, path: Path, shard: int, shards: int) -> int:
    try:
        head = _read(path, ("label.npy", "counts.npy"))
    except Exception:
        return 0
    return int(head["counts"][0]) if str(head["label"]) == _label(store, shard, shards) else 0


def _read(path: Path, members: Collection[str] = ()) -> dict[str, np.ndarray]:
    """The archive's checksums find damage. Which error that raises depends on the byte that was hit."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for name in members or archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member)
                if member.read(1):  # a checksum is only compared at the end
                    raise ValueError(f"{name} is longer than its header says")
    return arrays


def _label(store: Store, shard: int, shards: int) -> str:
    versions = _VERSION, VERSIONS[SEGMENTS], VERSIONS[TRANSCRIPT], TEXT_VERSION, LANDMARKS_VERSION
    return f"{store.counters().identity} {shard}/{shards} {versions}"
