"""What is fuzzed. Given a folder, each target gives some valid inputs, and what reads one."""

import gzip
import json
import plistlib
import shutil
import sqlite3
import struct
from contextlib import closing, suppress
from random import Random
from types import SimpleNamespace

import ddex

from samesong import Catalog, InputError, Layout, Track
from samesong.catalog.changes import new_revision
from samesong.catalog.store import Store
from samesong.catalog.transfer import export_block, import_block, unpacked
from samesong.features.descriptors import VERSIONS
from samesong.ingest.ddex import read_delivery
from samesong.ingest.manifest import Row, read_manifest
from samesong.ingest.validation import validate
from samesong.remote.v1.events_pb2 import DeadLetter, TrackChange
from samesong.research.synthesis import perform, write_wav
from samesong_services.feature.preparing import Preparer
from samesong_services.feature.service import FeatureWorker
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.bookmarks import Bookmarks

ODD = [
    None,
    True,
    0,
    -1,
    2**31,
    2**63,
    10**30,
    0.5,
    1e308,
    float("nan"),
    "",
    "x",
    "\0",
    "\ud800",
    [],
    {},
    [[1]],
    {"a": 1},
]


def manifests(folder):
    table = 'id,Title,artist,year,path,action,Label\n1,"Moon, ""Paper""",Zoë,1999,a.wav,add,x\n'
    table += '2,"a\nb",,1970s,,remove,\n'
    row = {
        "id": 1,
        "title": "Moon",
        "artist": ["A", "B"],
        "year": 1999.0,
        "lyrics": "[00:01.00]la",
        "Label": "x",
        "path": "file:///a%20b",
    }
    library = {"Tracks": {"1": {"Name": "Moon", "Year": 1999, "Location": "file://localhost/a.mp3"}}}
    samples = {
        ".csv": table.encode(),
        ".txt": ("sep=;\nA report\n\n" + table.replace(",", ";")).encode("utf-16"),
        ".tsv": table.replace(",", "\t").encode("utf-8-sig"),
        ".csv.gz": gzip.compress(table.encode()),
        ".jsonl": f"{json.dumps(row)}\n{json.dumps(row)}\n".encode(),
        ".json": json.dumps(row).encode(),
        ".m3u8": b"#EXTM3U\n#EXTINF:1,A - B\nC:\\Music\\a.mp3\n../b.mp3\nfile:///c%20d.mp3\n",
        ".xml": plistlib.dumps(library),
    }

    def read(data):
        file = folder / f"list{list(samples)[sum(data[:1]) % len(samples)]}"
        file.write_bytes(data[1:])
        for one in read_manifest(file, Layout(fields=("Label",) * (sum(data[:1]) > 127))):
            with suppress(InputError):
                isinstance(one, Row) and validate(one.track)

    return [bytes([at + more]) + one for at, one in enumerate(samples.values()) for more in (0, 128)], read


def deliveries(folder):
    recordings = [("GBAAA9900001", "Moon", "a.wav"), ("GBAAA9900002", "Line", None)]

    def read(data):
        (folder / "message.xml").write_bytes(data)
        read_delivery(folder / "message.xml")

    return [one.encode() for one in (ddex.ern38(recordings), ddex.ern43(recordings), ddex.purge())], read


def _sample(folder):
    """A catalog with a copy, a cover, a title alone, links and a decision."""
    with Catalog(folder / "sample") as catalog:
        ways = {"a": {}, "copy": {}, "cover": {"band": 1, "semitones": 2}}
        files = {
            id: write_wav(folder / f"{id}.wav", perform(0, form="AB", **how)) for id, how in ways.items()
        }
        tracks = [
            Track(id, str(file), "Moon", isrc="GBAAA9900001", fields={"k": "v"}) for id, file in files.items()
        ]
        catalog.add(
            [*tracks, Track("text", title="Moon", lyrics="la la", collection="c")], jobs=1, features="key"
        )
        catalog.dedup()
        catalog.review("a", "text", "confirm", reviewer="Ann", note="yes")
    return folder / "sample"


def _fresh(template, folder):
    shutil.rmtree(folder / "used", ignore_errors=True)
    return shutil.copytree(template, folder / "used", ignore=shutil.ignore_patterns("*.index"))


def _use(location):
    with Catalog(location) as catalog:
        for call in (
            catalog.groups,
            catalog.history,
            catalog.queue,
            catalog.audit,
            catalog.pairs,
            catalog.summary,
        ):
            with suppress(InputError):
                call()
        for id in list(catalog.ids()):
            for call in (catalog.info, catalog.links, catalog.features):
                with suppress(InputError):
                    call(id)
        for id in ("a", "cover"):
            with suppress(InputError):
                catalog.query(id=id)


def _altered(value, random):
    """One leaf or branch of some JSON is replaced or dropped."""
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if isinstance(value, dict) and random.random() < 0.7:
            key = random.choice(
                [name for name in ("rows", "audio", "segments", "sets") if value.get(name)] or [key]
            )
        if random.random() < 0.03:
            del value[key]
        else:
            value[key] = _altered(value[key], random)
        return value
    return random.choice(ODD)


def exports(folder):
    """Checksums find any plain damage. So an input is a file, or else the seed of a change behind them."""
    with closing(Store(sample := _sample(folder))) as store:
        blocks = [export_block(store, "")]
        while "end" not in (head := unpacked(blocks[-1])[0]):
            blocks.append(export_block(store, json.dumps(head["place"])))
    with Catalog(sample) as catalog:
        catalog.export_to(folder / "sample.export")
    Store(folder / "empty", create=True).close()
    filled = [at for at, block in enumerate(blocks) if not at or unpacked(block)[0]["rows"]]

    def read(data):
        location = _fresh(folder / "empty", folder)
        if data.startswith(b"samesong"):
            (folder / "file").write_bytes(data)
            with Catalog(location) as catalog:
                return catalog.import_from(folder / "file")
        random, changed = Random(data), list(blocks)
        head, rest = unpacked(blocks[at := random.choice(filled)])
        text = json.dumps(_altered(head, random)).encode()
        changed[at] = struct.pack("<I", len(text)) + text + rest
        with closing(Store(location)) as store:
            for block in changed:
                import_block(store, block)
        return _use(location)

    return [(folder / "sample.export").read_bytes(), *(bytes([at]) for at in range(30))], read


def descriptors(folder):
    """No coverage is seen within the kernels. So an input is the seed of some damage to a stored set."""
    with closing(sqlite3.connect((sample := _sample(folder)) / "catalog.db")) as database:
        content = database.execute("SELECT content FROM tracks WHERE id = 'a'").fetchone()
        sets = dict(database.execute("SELECT name, data FROM descriptors WHERE content = ?", content))
    sets["transcript"] = b"model\nla la"

    def read(data):
        random, location = Random(data), _fresh(sample, folder)
        damaged = bytearray(sets[name := random.choice(list(sets))])
        for _ in range(random.choice([1, 2, 20])):
            at, lengths = (
                random.randrange(min(len(damaged), random.choice([8, 10**6])) + 1),
                [0, 1, 3, 24, 384, 9600],
            )
            gone, new = random.choice(lengths), random.choice([random.randbytes, bytes, b"\xff".__mul__])
            damaged[at : at + gone] = new(random.choice([len(damaged[at : at + gone])] * 6 + lengths))
        with closing(sqlite3.connect(location / "catalog.db")) as database, database:
            row = (*content, name, VERSIONS[name], damaged)
            database.execute(
                "REPLACE INTO descriptors (content, name, version, frame_rate, data) VALUES (?, ?, ?, 0, ?)",
                row,
            )
        with Catalog(location) as catalog:
            catalog.dedup(again=True)
        _use(location)

    return [bytes(8)], read


def records(folder):
    """A worker takes each record into its catalog, or makes it a dead letter that blames no crash."""
    store, now = Store(folder / "catalog", create=True), new_revision()
    files = AudioFiles(SimpleNamespace(max_upload_bytes=1, audio_roots=[], audio_store=None))

    def publish(topic, messages):
        for _, message in messages:
            message.SerializeToString()
            assert not (isinstance(message, DeadLetter) and "internal error" in message.reason)

    worker = FeatureWorker(
        store, SimpleNamespace(publish=publish), Preparer(store, files, None, Bookmarks(), 1)
    )
    track = {
        "id": "a",
        "title": "Moon",
        "year": 1999,
        "isrc": "GBAAA9900001",
        "collection": "c",
        "fields": {"k": "v"},
    }
    review = {
        "first": "a",
        "second": "b",
        "decision": "cover",
        "at": now,
        "note": "yes",
        "first_content": "ab",
    }
    seeds = [
        TrackChange(revision=now, put=track, within=["c"]),
        TrackChange(
            revision=now + 1, put={"id": "b", "lyrics": "la", "path": "/a.wav"}, patch=True, restore=True
        ),
        TrackChange(revision=now + 2, put={"id": "b", "lyrics": "la", "work_id": "T0345246801"}),
        TrackChange(revision=now + 3, remove="c", erase=True),
        TrackChange(renew="a"),
        TrackChange(review=review),
        TrackChange(review=review | {"undone": now}),
    ]

    def read(data):
        worker.finish([worker.prepare(SimpleNamespace(partition=0, offset=0, key=data[:9], value=data))])

    return [one.SerializeToString() for one in seeds], read


TARGETS = {one.__name__: one for one in (manifests, deliveries, exports, descriptors, records)}
