"""Saves a candidate index, so that a later process need only take in the changes since."""

import logging
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from samesong.candidates.index import CandidateIndex
from samesong.catalog.store import Store
from samesong.features.descriptors import SEGMENTS, TRANSCRIPT, VERSIONS
from samesong.text.index import VERSION as TEXT_VERSION

_VERSION = 1
_log = logging.getLogger(__name__)


def save(index: CandidateIndex, store: Store, path: Path) -> None:
    """Replace the file in one step. Raises `OSError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder, "draft.npz")
        np.savez(
            draft, allow_pickle=False, label=_label(store, index.shard, index.shards), **index.to_arrays()
        )
        draft.replace(path)


def load(store: Store, path: Path, shard: int = 0, shards: int = 1) -> CandidateIndex:
    """The saved index, or an empty one if the file is missing, damaged or not this catalog's. Catch it up."""
    sequence = saved_sequence(store, path, shard, shards)
    if sequence:
        try:
            with np.load(path) as arrays:
                return CandidateIndex.from_arrays(arrays, shard, shards)
        except _DAMAGE as error:
            _log.warning("rebuilding the damaged index %s: %s", path, error)
    return CandidateIndex(shard, shards)


def saved_sequence(store: Store, path: Path, shard: int = 0, shards: int = 1) -> int:
    """The last change that the file holds, or 0 if it is of no use."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            label, sequence = str(arrays["label"]), int(arrays["counts"][0])
    except _DAMAGE:
        return 0
    # A snapshot that is ahead of its catalog has outlived a restore from backup.
    return sequence if label == _label(store, shard, shards) and sequence <= store.counters().sequence else 0


# The archive's checksums find damage. What is raised then depends on the byte that was hit.
_DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)


def _label(store: Store, shard: int, shards: int) -> str:
    versions = _VERSION, VERSIONS[SEGMENTS], VERSIONS[TRANSCRIPT], TEXT_VERSION
    return f"{store.counters().identity} {shard}/{shards} {versions}"
