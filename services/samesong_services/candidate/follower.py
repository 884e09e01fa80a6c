"""Keeps a shard current. Kafka says when to look, and the catalog says what changed.

No announcement is ever applied, so neither a replay nor a lost one can make the shard wrong.
"""

import threading
import time
from contextlib import closing

import grpc

from samesong.catalog.history import DivergedError, require_passed
from samesong.catalog.store import Store
from samesong.errors import SamesongError
from samesong.index.index import CandidateIndex, index_name
from samesong.index.snapshot import SnapshotManager
from samesong.remote.status import ServerError
from samesong.remote.v1.candidate_pb2 import Scope
from samesong_services.runtime.broker import Broker, assign_all
from samesong_services.runtime.logs import log
from samesong_services.runtime.metrics import INDEX_LAG
from samesong_services.runtime.retries import TRANSIENT_ERRORS, retrying
from samesong_services.runtime.settings import Settings

_POLL_SECONDS = 1  # for changes that are written straight into the catalog
_RETRAIN_SECONDS = 10
_DEBOUNCE_SECONDS = 0.2  # lets changes gather; a query that needs them sooner fetches them itself


class Follower:
    def __init__(self, store: Store, settings: Settings, stopping: threading.Event) -> None:
        self._store, self._settings, self._stopping = store, settings, stopping
        self._shard = (settings.shard, settings.shards)
        self._announced = threading.Event()
        self._index = CandidateIndex(*self._shard)
        self.identity = retrying("catalog", TRANSIENT_ERRORS, stopping)(store.counters).identity
        self._latest = 0
        self._built = self.caught_up = False
        INDEX_LAG.set_function(lambda: max(0, self._latest - self._index.sequence))

    def index_for(self, scope: Scope) -> CandidateIndex:
        """The index, once it holds every change that the caller knows of."""
        if not self._built:
            raise ServerError(grpc.StatusCode.UNAVAILABLE, "the shard is still building its index")
        if (scope.shard, scope.shards) != self._shard:
            message = "this is shard {} of {}, and not shard {} of {}".format(
                *self._shard, scope.shard, scope.shards
            )
            raise ServerError(grpc.StatusCode.FAILED_PRECONDITION, message)
        if scope.catalog != index_name(self.identity):
            raise ServerError(
                grpc.StatusCode.FAILED_PRECONDITION,
                "the shard serves another catalog, or is of another release",
            )
        index = self._index
        if index.sequence < scope.sequence:
            index.catch_up(self._store)
        elif index.moment != (scope.sequence, scope.mark):  # it is ahead, or a restore has undone its changes
            require_passed(self._store.engine, index.moment)
        if index.sequence < scope.sequence:
            raise ServerError(grpc.StatusCode.UNAVAILABLE, "the shard's database is behind the caller's")
        return index

    def follow(self) -> None:
        retry = retrying("catalog", TRANSIENT_ERRORS, self._stopping)
        snapshots = retry(self._load)
        save_at = 0.0
        while not self._stopping.wait(_DEBOUNCE_SECONDS * self._built):
            self._announced.clear()
            retry(self._catch_up, snapshots)
            if time.monotonic() > save_at or snapshots.holds_erased():
                self._save(snapshots)
                save_at = time.monotonic() + self._settings.snapshot_seconds
            self._announced.wait(_POLL_SECONDS)
        self._save(snapshots)

    def retrain(self) -> None:
        retry = retrying("catalog", TRANSIENT_ERRORS, self._stopping)
        while not self._stopping.wait(_RETRAIN_SECONDS):
            if self._built and retry(self._index.retrain, self._store):
                log.info("index retrained")

    def listen(self) -> None:
        retrying("announcements", TRANSIENT_ERRORS, self._stopping)(self._listen)

    def _listen(self) -> None:
        broker = Broker(self._settings)
        broker.create_topics()
        with closing(broker.consumer(None)) as consumer:
            assign_all(consumer, broker.name("indexed"))
            while not self._stopping.wait(_DEBOUNCE_SECONDS):
                if consumer.poll(500, 100_000):
                    self._announced.set()
        self._announced.set()

    def _load(self) -> SnapshotManager:
        folder, name = self._settings.snapshots, "shard-{}-of-{}.npz".format(*self._shard)
        snapshots = SnapshotManager(self._store, folder / name if folder else None, *self._shard)
        self._index = snapshots.load()
        log.info("index opened", snapshot_sequence=self._index.sequence)
        return snapshots

    def _catch_up(self, snapshots: SnapshotManager) -> None:
        try:
            identity, self._latest, *_ = self._store.counters()
            if identity != self.identity:
                raise SamesongError("the catalog was replaced, so the shard must start again")
            self._index.catch_up(self._store)
        except SamesongError as error:
            self.caught_up = False
            if isinstance(error, DivergedError):
                self._built, self._index = False, snapshots.restart()
            raise
        self._built = self.caught_up = True

    def _save(self, snapshots: SnapshotManager) -> None:
        if snapshots.save():
            log.info("snapshot saved", sequence=self._index.sequence)
