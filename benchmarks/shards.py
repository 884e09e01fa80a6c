"""Shards against one index of the same tracks, and reads of a million links. By `make bench-shards`."""

import multiprocessing
import random
import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

import samesong
from benchmarks import background, review
from benchmarks.common import COVERS, labelled, report, run_parts, timed
from benchmarks.scale import LARGE, planted
from samesong.catalog.checks import Check
from samesong.catalog.store import Store
from samesong.catalog.units import note_units, tracks_left
from samesong.dedup.linking import plan
from samesong.index.index import CandidateIndex
from samesong.matching.options import QueryOptions
from samesong.matching.queries import stored_subject
from samesong.matching.search import Searcher
from samesong.matching.shortlist import LocalShard
from samesong.types import SIGNALS

SHARDS = 8


@dataclass
class Together:
    """Several shards in this process, so the cost of gRPC is left out."""

    shards: list[LocalShard]

    def __getattr__(self, name: str):
        return lambda *arguments: [answer for one in self.shards for answer in getattr(one, name)(*arguments)]


def _built(store: Store, shard: int, shards: int, seconds: list[float]) -> LocalShard:
    index = CandidateIndex(shard, shards)
    with timed(seconds):
        index.catch_up(store)
    return LocalShard(index, store)


def eight() -> None:
    with planted(LARGE) as catalog:
        store, builds, busy, found = catalog.store, [], [], []
        layouts = [
            Together([_built(store, at, shards, builds) for at in range(shards)]) for shards in (1, SHARDS)
        ]
        ids = [
            *list(labelled(COVERS)[1])[::2],
            *(background.track(n).id for n in random.Random(0).sample(range(LARGE), 50)),
        ]
        for layout in (layouts[0], *layouts):  # the first warms the caches
            with timed(busy, time.process_time):
                results = [
                    Searcher(store, layout).query(stored_subject(store, id, SIGNALS), QueryOptions(), id)
                    for id in ids
                ]
            found.append(
                {
                    (one.query, match.id)
                    for one in results[:50]
                    for match in one.matches
                    if match.verdict == "cover"
                }
            )
    one, each = builds[0], np.mean(builds[1:])
    report(
        f"Building one shard of {SHARDS}, of {LARGE:,} tracks",
        f"{each:.1f} s: 1/{one / each:.1f} of the whole",
        f"{one:.1f} s",
    )
    whole, split = (seconds / len(ids) * 1000 for seconds in busy[1:])
    report(
        f"Processor time of a query over {SHARDS} shards",
        f"{split:.0f} ms: {split / whole:.2f} x",
        f"{whole:.0f} ms",
    )
    report("Its `cover` matches for covers50", str(len(found[2])), str(len(found[1])))


def links() -> None:
    """Each read is timed alone, and then writes are while all the reads go on."""
    with samesong.Catalog(review.linked_catalog()) as catalog:
        note_units(catalog.store, Check(), plan(catalog.store, Check(), again=False)[1])
        ids, groups, rng = list(catalog.ids()), [one.id for one in catalog.groups()], random.Random(0)
        reads = {
            "`groups ID`": lambda: catalog.groups(rng.choice(ids)),
            "A page of 100 groups": lambda: catalog.groups(limit=100, after=rng.choice(groups)),
            "A progress poll": partial(tracks_left, catalog.store, Check()),
        }
        for name, read in reads.items():
            report(name, _p95(read))
        numbers = count()
        with closing(multiprocessing.get_context("spawn").Pool(1)) as other:
            other.apply(_read_on, (ids[:1],))
            reading = other.apply_async(_read_on, (ids[:2000],))
            report(
                "A write meanwhile",
                _p95(lambda: catalog.add(samesong.Track("new", title=f"Song {next(numbers)}"))),
            )
            assert not reading.ready()
            other.terminate()
        catalog.remove("new")


def _read_on(ids: list[str]) -> None:
    with samesong.Catalog(review.linked_catalog()) as catalog:
        for id in ids:
            catalog.groups(limit=100, after=max(one.id for one in catalog.groups(id)))


def _p95(action) -> str:
    seconds = []
    for _ in range(101):
        with timed(seconds):
            action()
    return "p95 {:.1f} ms, median {:.1f} ms".format(*np.percentile(seconds[1:], [95, 50]) * 1000)


if __name__ == "__main__":
    run_parts({"eight": eight, "links": links}, ("Measure", "samesong", "One shard"))
