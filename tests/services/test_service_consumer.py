"""A consumer's backlog, against a model of what may be finished when. It needs no broker."""

from collections import Counter, defaultdict
from random import Random
from types import SimpleNamespace

import pytest

from samesong import CatalogError
from samesong.errors import RefusedError
from samesong_services.runtime import backlog
from samesong_services.runtime.retries import NotYet


def records(count, keys):
    return [
        SimpleNamespace(topic="t", partition=at % 2, offset=at, timestamp=0, key=at % keys)
        for at in range(count)
    ]


def work_off(waiting, until=lambda: False):
    for _ in range(20_000):
        if waiting.wait(0.01):
            waiting.finish()
        if not len(waiting) or until():
            return
    pytest.fail("the backlog does not move")


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr(backlog, "back_off", lambda *_: 0)


@pytest.mark.parametrize("seed", range(20))
def test_through_any_faults_each_record_is_finished_once_and_in_its_keys_order(seed):
    random, finished, sent = Random(seed), [], records(60, 14)

    def prepare(record):
        if random.random() < 0.3:
            raise random.choice([CatalogError, NotYet])("away")
        return record

    def finish(prepared):
        if random.random() < 0.3:
            raise CatalogError("away")
        if any(one.offset == 7 for one in prepared):
            raise RefusedError("too long")
        finished.extend(prepared)

    def commits_nothing_unfinished():
        left = [one for one in sent if one not in finished and one.offset != 7]
        assert all(waiting.first_offsets()[one.partition] <= one.offset for one in left)

    waiting = backlog.Backlog("test", SimpleNamespace(prepare=prepare, finish=finish), 3)
    waiting.add(sent)
    work_off(waiting, commits_nothing_unfinished)
    by_key = defaultdict(list)
    for one in finished:
        by_key[one.key].append(one.offset)
    assert by_key == {key: [at for at in range(key, 60, 14) if at != 7] for key in range(14)}


def test_an_outage_is_probed_with_one_record_at_a_time():
    tries, away = Counter(), [True]

    def prepare(record):
        tries[record.offset] += 1
        if away:
            raise CatalogError("away")

    waiting = backlog.Backlog("test", SimpleNamespace(prepare=prepare, finish=len), 3)
    waiting.add(records(100, 100))
    rounds = iter(range(30))
    work_off(waiting, lambda: next(rounds, None) is None)
    assert waiting.held_up and tries.total() <= 131
    away.clear()
    work_off(waiting)
    assert not waiting.held_up
