"""Exports that are interrupted, damaged or made while the catalog changes, and what erasure leaves."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from samesong import CatalogError, InputError, Track
from samesong.catalog import transfer
from samesong.catalog.transfer import export_block, import_block, unpacked


class Killed(Exception):
    pass


def killed_after(steps):
    count = itertools.count(1)

    def step(*_):
        if next(count) == steps:
            raise Killed

    return step


def contents(catalog):
    answers = [catalog.query(id=id) for id in catalog.ids()]
    return (
        list(catalog.tracks()),
        catalog.summary(),
        catalog.groups(),
        sorted(map(repr, catalog.pairs())),
        answers,
    )


@pytest.fixture
def linked(catalog, monkeypatch):
    monkeypatch.setattr(transfer, "_ROWS", 2)
    catalog.review("three", "four", "cover")
    catalog.dedup()
    return catalog


@pytest.mark.parametrize("steps", [1, 5, 11])
def test_both_ways_resume_where_they_were_killed(linked, empty, tmp_path, steps):
    file = tmp_path / "all.export"
    with pytest.raises(Killed):
        linked.export_to(file, progress=killed_after(steps))
    draft = Path(f"{file}.part")
    written = draft.read_bytes()
    draft.write_bytes(written + written[16:40])  # half of a block
    with pytest.raises(InputError, match=r"another catalog.*delete"):
        empty.export_to(file)
    assert linked.export_to(file) == 6 and file.read_bytes().startswith(written) and not draft.exists()

    with pytest.raises(Killed):
        empty.import_from(file, progress=killed_after(steps))
    assert "not finished" in empty.query(title="x").warnings[0]
    with pytest.raises(CatalogError, match="not finished"):
        empty.add(Track("early", title="Early"))
    assert empty.import_from(file) == empty.import_from(file) == 6
    assert contents(empty) == contents(linked)
    assert empty.add(Track("late", title="Late"))[0].outcome == "added"


@pytest.mark.parametrize("steps", [2, 6, 12])
def test_a_catalog_in_use_is_copied_as_it_ends(linked, empty, songs, tmp_path, steps):
    linked.add(shutil.copy(songs["one"], tmp_path / "old.wav"), jobs=1)
    with pytest.raises(Killed):
        linked.export_to(file := tmp_path / "all.export", progress=killed_after(steps))
    linked.add((tmp_path / "old.wav").rename(tmp_path / "new.wav"), Track("two", str(songs["one"])), jobs=1)
    linked.remove("one-cover")
    linked.dedup()
    linked.export_to(file)
    empty.import_from(file)
    assert list(empty.tracks()) == list(linked.tracks()) and empty.summary() == linked.summary()
    assert [one.tracks for one in empty.dedup()] == [one.tracks for one in linked.groups()]


def test_any_damage_is_found_before_anything_is_imported(linked, empty, tmp_path):
    linked.export_to(file := tmp_path / "all.export")
    whole = file.read_bytes()
    places = [0, 16, 17, 21, 30, len(whole) - 1, *np.random.default_rng(0).integers(len(whole), size=20)]
    last = whole.rindex(b'{"table"') - 12
    damaged = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for data in [*damaged, *(whole[:at] for at in (*places, last)), whole + b"\n", whole + whole[last:]]:
        file.write_bytes(data)
        with pytest.raises(InputError, match=r"damaged|not a samesong export"):
            empty.import_from(file)
    assert empty.store.counters()[1:4] == (0, (0, 0), False)


def test_an_export_replaces_no_other_file(catalog, songs, tmp_path):
    song = Path(shutil.copy(songs["one"], tmp_path))
    with pytest.raises(InputError, match="not replaced"):
        catalog.export_to(song)
    assert song.read_bytes() == songs["one"].read_bytes()


def test_erasure_leaves_no_trace_in_the_catalogs_folder(catalog, catalog_folder):
    secrets = {
        "title": "Zanzibar Quokka",
        "lyrics": "xylophone " * 2000,
        "isrc": "QZSECRET",
        "fields": {"Owner": "Ann Onymous"},
    }
    catalog.add([Track(f"filler {at}", title=f"Song {at}") for at in range(200)])
    catalog.add(Track("one", title="An Earlier Title"), patch=True)
    catalog.add(Track("one", **secrets), patch=True)
    catalog.review("one", "two", "reject")
    catalog.dedup()
    catalog.reindex()
    sets = catalog.subjects(["one"], ("tonal", "identity", "sketch"))["one"].sets
    traces = [
        b"Quokka",
        b"xylophone",
        b"QZSECRET",
        b"Onymous",
        b"Earlier",
        *(data[40:72] for data in sets.values()),
    ]

    def found():
        data = b"".join(
            file.read_bytes() for file in catalog_folder.glob("catalog.*") if file.suffix != ".db-shm"
        )
        return [trace for trace in traces if trace in data]

    assert len(found()) >= len(traces) - 1
    assert catalog.remove("one", erase=True) == ["one"] and found() == []
    assert [match.id for match in catalog.query(id="two").matches] == ["two-cover"]


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("tracks", {"key": 2**40}),
        ("tracks", {"path": None}),
        ("tracks", {"path": None, "content": None}),
        ("tracks", {"stamp": "x"}),
        ("tracks", {"id": ["a"]}),
        ("links", {"tempo_ratio": 0}),
        ("links", {"relation": "twin"}),
        ("links", {"segments": [{"query_start": 1}]}),
    ],
)
def test_a_row_that_no_catalog_could_hold_is_refused(linked, empty, table, change):
    block = export_block(linked.store, "")
    while (head := unpacked(block)[0]).get("table") != table:
        import_block(empty.store, block)
        block = export_block(linked.store, json.dumps(head["place"]))
    head["rows"][0] |= change
    text = json.dumps(head).encode()
    with pytest.raises(InputError, match="the export is not valid"):
        import_block(empty.store, len(text).to_bytes(4, "little") + text + unpacked(block)[1])
