"""The consumer's loop, one step at a time, with no broker."""

import threading
from types import SimpleNamespace

from samesong import CatalogError
from samesong_services.runtime.group import GroupConsumer


def test_records_that_come_during_a_back_off_are_not_prepared_twice():
    prepared, finished, catalog_is_back = [], [], threading.Event()

    def prepare(record):
        prepared.append(record.offset)
        if len(prepared) == 1:
            raise CatalogError("away")
        assert catalog_is_back.wait(60)
        return record.offset

    handler = SimpleNamespace(prepare=prepare, finish=finished.extend)
    consumer = GroupConsumer(SimpleNamespace(name=str), "indexed", "matching", handler, 1, threading.Event())
    records = [SimpleNamespace(partition=0, offset=offset, timestamp=0) for offset in range(20)]
    consumer._assignment.joined = True
    consumer._start(records[:1])
    while consumer._retry_at is None:
        consumer._advance()
    consumer._start(records[1:])
    while consumer._retry_at is not None:
        consumer._advance()
    catalog_is_back.set()
    while consumer._pending:
        consumer._advance()
    assert finished == list(range(20))
    assert len(prepared) <= 22  # the one that failed, and the one that was under way, go again
