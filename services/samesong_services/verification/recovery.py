"""Keeps a restored catalog from answering until it has caught up: it would still hold removed tracks."""

import threading
from contextlib import closing

from grpc import StatusCode
from kafka.errors import KafkaError

from samesong.catalog.offsets import read_offsets
from samesong.catalog.store import Store
from samesong.remote.status import ServerError
from samesong_services.runtime.bookmarks import IN_CATALOG
from samesong_services.runtime.broker import Broker
from samesong_services.runtime.metrics import RESTORE_LAG
from samesong_services.runtime.retries import back_off

_POLL_SECONDS = 0.5


class Recovery:
    """While Kafka is away, it goes by what it last heard."""

    def __init__(self, store: Store, broker: Broker, stopping: threading.Event) -> None:
        self._store, self._broker, self._stopping = store, broker, stopping
        self._reached: dict[int, int] = {}
        self.asked = threading.Event()

    def check(self) -> None:
        reached = self._reached  # read first, since the catalog's offsets are written first
        applied = read_offsets(self._store) if reached else {}
        RESTORE_LAG.set(behind := sum(max(0, end - applied.get(one, 0)) for one, end in reached.items()))
        if behind:
            message = f"the catalog was restored from a backup, and has {behind:,} changes to catch up on"
            raise ServerError(StatusCode.UNAVAILABLE, message)

    def follow(self) -> None:
        faults = 0
        while not self._stopping.is_set():
            try:
                with closing(self._broker.admin()) as admin:
                    while not self._stopping.wait(_POLL_SECONDS * self.asked.is_set()):
                        marks = self._broker.applied(admin).items()
                        self._reached, faults = (
                            {one: at.offset for one, at in marks if at.metadata == IN_CATALOG},
                            0,
                        )
                        self.asked.set()
            except KafkaError as error:
                self.asked.set()
                self._stopping.wait(back_off("offsets", faults := faults + 1, error))
