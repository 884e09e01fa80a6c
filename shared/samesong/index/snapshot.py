"""Keeps a candidate index in a file, so that a later process need only take in the changes since."""

import logging
import threading
import time
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from samesong._util.atomic import replacing
from samesong._util.cache_folder import cache_folder
from samesong._util.forking import renew_after_fork
from samesong.catalog.history import DivergedError, Moment, has_passed
from samesong.catalog.store import Store
from samesong.index.index import CandidateIndex, index_name

_VERSION = 4
_MIN_LAG = 50  # changes that are worth a new snapshot, or a hundredth of the catalog if that is more
_ABANDONED_SECONDS = 600  # since a draft was last written to
_log = logging.getLogger(__name__)


def default_path(store: Store) -> Path:
    """Beside a SQLite database, and otherwise in the user's cache."""
    if store.engine.name == "sqlite":
        return Path(str(store.engine.url.database)).with_suffix(".index")
    return cache_folder() / f"{store.counters().identity}.index"


class SnapshotManager:
    """One shard's index, and its snapshot at `path`, if there is one. Safe to share between threads.

    The catalog is whole without the file, so one that cannot be read is ignored, and a failed save is logged.
    """

    def __init__(self, store: Store, path: Path | None, shard: int = 0, shards: int = 1) -> None:
        self._store, self._path, self._shard = store, path, (shard, shards)
        self._label = f"{index_name('')} {shard}/{shards} {_VERSION}"  # its mark tells the catalog
        self._index: CandidateIndex | None = None
        self._saved = 0  # the last change that this object read from the file, or wrote to it
        self._lock = threading.RLock()
        renew_after_fork(self, SnapshotManager._forget)  # another thread may have been changing the index

    def load(self) -> CandidateIndex:
        """The index as it stands. The first call reads the file, or starts an empty index."""
        with self._lock:
            if self._index is None:
                self._index = self._read_index()
                self._saved = self._index.sequence
            return self._index

    def current(self) -> CandidateIndex:
        """The index, with every committed change. The first call renews a file that lags or is of no use."""
        with self._lock:
            first, index = self._index is None, self.load()
            try:
                index.catch_up(self._store)
            except DivergedError:
                first, index = True, self.restart()
                index.catch_up(self._store)
            unusable = not self._saved and self._path and self._path.exists()
            if self.holds_erased() or (first and (self._lags(self._saved) or unusable)):
                self.save()
            return index

    def restart(self) -> CandidateIndex:
        """Give up the index for the file's, or an empty one."""
        with self._lock:
            self._index = None
            return self.load()

    def holds_erased(self) -> bool:
        """Whether the file is from before an erasure."""
        return bool(self._index and self._index.erased > self._saved and self._path and self._path.exists())

    def erase(self) -> None:
        """Leave no file that is from before the latest erasure."""
        if self._path and self._path.exists() and self.current() and self.holds_erased():
            self._path.unlink(missing_ok=True)  # it could not be saved

    def after_batch(self, changes: int) -> None:
        """Let a large batch of changes pay for its own indexing, so that the next query does not."""
        if changes >= _MIN_LAG and self._lags(self._file_sequence()):
            self.current().retrain(self._store)
            self.save()

    def rebuild(self) -> None:
        """Index the whole catalog afresh, and save that."""
        index = CandidateIndex(*self._shard)
        index.catch_up(self._store)
        with self._lock:
            self._index, self._saved = index, -1
        self.save()

    def save(self) -> bool:
        """Replace the file in one step, if the index has moved on. Returns whether it did."""
        index, path = self._index, self._path
        if index is None or path is None or (sequence := index.sequence) <= self._saved:
            return False
        try:
            _remove_abandoned_drafts(path.parent)
            with replacing(path) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, label=self._label, **index.to_arrays())
        except OSError as error:
            _log.warning("cannot save the index at %s: %s", path, error.strerror)
            return False
        self._saved = sequence
        return True

    def _forget(self) -> None:
        self._index, self._lock = None, threading.RLock()

    def _lags(self, saved: int) -> bool:
        _, sequence, size, *_ = self._store.counters()
        return sequence - saved >= max(_MIN_LAG, size.tracks // 100)

    def _file_sequence(self) -> int:
        """The last change that the file holds. 0: it is missing, damaged, or not of this catalog's past."""
        try:
            head = _read(self._path, ("label.npy", "counts.npy")) if self._path else None
        except Exception:
            return 0
        if not head or str(head["label"]) != self._label:
            return 0
        sequence, _, _, *moment = head["counts"].tolist()
        return int(sequence) if has_passed(self._store.engine, Moment(*moment)) else 0

    def _read_index(self) -> CandidateIndex:
        if self._path and self._file_sequence():
            try:
                return CandidateIndex.from_arrays(_read(self._path), *self._shard)
            except Exception as error:
                _log.warning("rebuilding the damaged index %s: %s", self._path, error)
        return CandidateIndex(*self._shard)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A process that is killed while it saves leaves its draft."""
    for draft in folder.glob(f".{'[0-9a-f]' * 16}.part"):
        with suppress(OSError):
            if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                draft.unlink()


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
