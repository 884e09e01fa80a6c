"""What `speed.py` times, in a form that the release runs too. `trials.py NAME ARGUMENTS` prints JSON."""

import json
import sqlite3
import sys
import time
from contextlib import closing
from importlib import import_module
from itertools import islice

import samesong

_SET = "(SELECT data FROM descriptors WHERE content = tracks.content AND name = '{}')"
_FIELDS = ("id", "path", "title", "artist", "composer", "lyrics")


def convert(source: str, target: str) -> None:
    """Under the release: a catalog of its own, from the stored frames and peaks of one of today's."""
    from samesong.catalog.changes import Audio, Put
    from samesong.catalog.store import Store
    from samesong.features.descriptors import Features
    from samesong.features.tonal import FRAME_RATE, Tonal

    describe = import_module("samesong.features.extract").describe
    columns = ", ".join((*_FIELDS, "content", *map(_SET.format, ("tonal", "identity"))))
    with (
        closing(sqlite3.connect(f"{source}/catalog.db")) as held,
        closing(Store(target, create=True)) as store,
    ):
        rows = held.execute(f"SELECT {columns} FROM tracks WHERE content IS NOT NULL ORDER BY key")
        while page := list(islice(rows, 2000)):
            puts = []
            for *fields, content, data, peaks in page:
                frames, null = Tonal.from_bytes(data)
                features = Features(len(frames) / FRAME_RATE, describe(frames, null, peaks))
                puts.append(
                    Put(
                        samesong.Track(**dict(zip(_FIELDS, fields, strict=True))),
                        audio=Audio(content, features),
                    )
                )
            store.write(puts)


def dedup(folder: str, sample: int) -> dict:
    """From no links to the end, with the index loaded. A `sample` is of the last tracks."""
    with closing(sqlite3.connect(f"{folder}/catalog.db")) as database, database:
        for table in ("links", "checks", "memberships"):
            database.execute(f"DELETE FROM {table}")
        if sample:
            done = {
                "key": "key",
                "sequence": "sequence",
                "signals": "7",
                "version": "99",
                "pairs": "''",
                "seen": "0",
            }
            names = [row[1] for row in database.execute("PRAGMA table_info(checks)")]
            rest = f"SELECT {', '.join(done[name] for name in names)} FROM tracks WHERE NOT removed"
            database.execute(f"INSERT INTO checks {rest} ORDER BY key DESC LIMIT -1 OFFSET {sample}")
    with samesong.Catalog(folder) as catalog:
        real = [id for id in catalog.ids() if not id.startswith("background")]
        catalog.query(id=real[0])
        catalog.compare(real[0], real[-1])
        clocks = time.perf_counter(), time.process_time()
        groups = catalog.dedup()
        wall, processor = time.perf_counter() - clocks[0], time.process_time() - clocks[1]
    grouped = [[one.kind, [id for id in one.tracks if not id.startswith("background")]] for one in groups]
    return {"wall": wall, "processor": processor, "groups": [one for one in grouped if len(one[1]) > 1]}


def queries(folder: str, ids: list[str]) -> list[float]:
    seconds = []
    with samesong.Catalog(folder) as catalog:
        for id in [ids[-1], *ids]:
            start = time.perf_counter()
            catalog.query(id=id)
            seconds.append(time.perf_counter() - start)
    return seconds[1:]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
