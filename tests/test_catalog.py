import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samesong
from samesong import Track
from samesong.catalog.cache import DescriptorCache
from samesong.catalog.changes import Audio, Put, Remove
from samesong.catalog.store import Store
from samesong.features import descriptors
from samesong.ingest import extraction as extract


@pytest.fixture
def extracted(monkeypatch):
    """The files that get extracted in this process."""
    paths, real = [], extract.extract
    monkeypatch.setattr(extract, "extract", lambda path, **how: paths.append(path) or real(path, **how))
    return paths


def outcomes(results):
    return [result.outcome for result in results]


def found(catalog, id):
    return [match.id for match in catalog.query(id=id).matches]


def test_known_audio_is_never_extracted_again(empty, songs, extracted, tmp_path):
    path = shutil.copy(songs["one"], tmp_path / "a.wav")
    assert outcomes(empty.add(path, songs["one"], jobs=1)) == ["added", "added"]
    assert outcomes(empty.add(path, jobs=1)) == ["unchanged"]
    path.touch()
    assert outcomes(empty.add(path, jobs=1)) == ["unchanged"]
    path = path.rename(tmp_path / "moved.wav")
    assert outcomes(empty.add(path, jobs=1)) == ["moved"]
    assert outcomes(empty.add(Track(str(path), str(path), "New title"), jobs=1)) == ["updated"]
    empty.query(songs["one"])
    assert len(extracted) == 1


def test_a_changed_file_is_noticed_even_with_its_old_size_and_time(catalog, songs, tmp_path):
    path = shutil.copy(songs["three"], tmp_path / "a.wav")
    catalog.add(Track("a", str(path)))
    before = path.stat()
    shutil.copy(songs["two"], path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert outcomes(catalog.add(Track("a", str(path)))) == ["updated"]
    assert found(catalog, "a") == ["two", "two-cover"]


def test_two_tracks_can_swap_their_audio(catalog, songs):
    assert (
        outcomes(catalog.add(Track("one", str(songs["two"])), Track("two", str(songs["one"])), jobs=1))
        == ["updated"] * 2
    )
    assert found(catalog, "one") == ["two-cover"]


def test_remove_and_add_again(catalog, songs, catalog_folder):
    assert found(catalog, "one") == ["one-cover"]
    assert catalog.remove("one-cover", "nobody", "bad\0id", "\udcff") == ["one-cover"]
    assert (found(catalog, "one"), len(catalog)) == ([], 5)
    with pytest.raises(samesong.TrackNotFoundError):
        catalog.info("one-cover")
    assert sqlite3.connect(catalog_folder / "catalog.db").execute(
        "SELECT count(*) FROM contents"
    ).fetchone() == (5,)
    assert outcomes(catalog.add(Track("one-cover", str(songs["one-cover"])))) == ["added"]
    assert found(catalog, "one") == ["one-cover"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_bad_input_fails_alone_and_harms_nothing(jobs, catalog, songs, tmp_path):
    (tmp_path / "bad.mp3").write_text("not audio")
    new = samesong.research.synthesis.write_wav(
        tmp_path / "new.wav", samesong.research.synthesis.perform(9, form="A")
    )
    results = catalog.add(
        Track("one", str(tmp_path / "bad.mp3")), Track("blank"), new, tmp_path / "gone.mp3", jobs=jobs
    )
    assert outcomes(results) == ["failed", "failed", "added", "failed"]
    assert "bad.mp3: corrupt, or not audio" in results[0].message
    assert found(catalog, "one") == ["one-cover"]


def test_a_killed_worker_costs_no_track(empty, songs):
    killed = []

    def kill(result, total):
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if "popen_loky" in " ".join(child.cmdline()):
                    child.kill()
                    killed.append(child)

    assert outcomes(empty.add(songs.values(), jobs=2, progress=kill)) == ["added"] * 6
    assert killed


def test_a_killed_add_resumes(songs, extracted, tmp_path):
    command = [sys.executable, "-m", "samesong", "add", songs["one"].parent, "--jobs=1", "--json"]
    with subprocess.Popen([*command, "--catalog", tmp_path], stdout=subprocess.PIPE) as adding:
        adding.stdout.readline()
        adding.send_signal(signal.SIGKILL)
        acknowledged = 1 + len(adding.stdout.readlines())
    with samesong.Catalog(tmp_path) as catalog:
        kept = len(catalog)
        assert acknowledged <= kept
        assert outcomes(catalog.add(songs["one"].parent, jobs=1)) == ["unchanged"] * kept + ["added"] * (
            6 - kept
        )
    assert len(extracted) == 6 - kept


def test_a_write_is_all_or_nothing(catalog):
    before = catalog.store.counters()
    with pytest.raises(samesong.CatalogError):
        catalog.store.write(
            [Remove("one"), Put(Track("new", title="x")), Put(Track("b"), audio=Audio("unknown"))]
        )
    assert catalog.store.counters() == before
    assert found(catalog, "one-cover") == ["one"]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 9)), max_size=12), st.integers(1, 5))
def test_the_newest_revision_wins_in_any_order(tmp_path_factory, messages, batch):
    store = Store(tmp_path_factory.mktemp("store"), create=True)
    changes = [Put(Track(id, title=str(n)), n) if n % 3 else Remove(id, n) for id, n in messages]
    for start in range(0, len(changes), batch):
        store.write(changes[start : start + batch])
    expected = {id: str(n) for id, n in dict(sorted(messages)).items() if n % 3}
    assert {record.track.id: record.track.title for record in store.by_id("ab")} == expected
    assert store.counters().size.tracks == len(expected)
    store.close()


def test_writers_at_once_lose_nothing(tmp_path):
    def add(writer):
        with samesong.Catalog(tmp_path) as catalog:
            for number in range(15):
                catalog.add(Track(f"{writer}-{number}", title="Copper River"))

    samesong.Catalog(tmp_path).close()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(4)))
    with samesong.Catalog(tmp_path) as catalog:
        assert len(catalog.query(title="Copper River", top=100).matches) == len(catalog) == 60


def test_other_versions_are_not_compared_until_reindex(catalog_folder, songs, monkeypatch):
    with samesong.Catalog(catalog_folder) as catalog:
        catalog.add(Track("copy", str(songs["one"])))
    for name, version in descriptors.VERSIONS.items():
        monkeypatch.setitem(descriptors.VERSIONS, name, version + 1)
    with samesong.Catalog(catalog_folder) as catalog:
        with pytest.raises(samesong.InputError, match="reindex"):
            catalog.query(id="one")
        result = catalog.query(songs["one"])
        assert (result.matches, catalog.summary().outdated) == ((), 7)
        assert "7 tracks" in result.warnings[0]
        catalog.add(Track("one", str(songs["one"])))
        assert found(catalog, "one") == ["copy"]
        assert outcomes(catalog.reindex(jobs=1)) == ["updated"] * 5
        assert (found(catalog, "one"), catalog.query(id="one").warnings) == (["copy", "one-cover"], ())


def test_the_migrations_make_the_schema(empty):
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    from samesong.catalog import links, schema, submissions  # noqa: F401  (they add their tables)

    with empty.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_the_descriptor_cache_keeps_the_latest_within_its_limit():
    asked = []
    cache = DescriptorCache(
        lambda names: [asked.append(name) or (name, name.encode() * 4) for name in names], 8
    )
    for name in "abacab":
        assert cache.get({name}) == {name: name.encode() * 4}
    assert asked == ["a", "b", "c", "b"]


@pytest.mark.parametrize("name", ["tonal", "segments", "sketch", "identity", "landmarks", "quality"])
def test_a_stored_set_of_an_impossible_shape_counts_as_missing(catalog, songs, name):
    expected = found(catalog, "one")
    with closing(sqlite3.connect(catalog.store.engine.url.database)) as database, database:
        its = "content = (SELECT content FROM tracks WHERE id = 'one-cover')"
        database.execute(f"UPDATE descriptors SET data = substr(data, 2) WHERE name = ? AND {its}", [name])
    assert name not in catalog.store.record("one-cover", (name,)).sets
    with samesong.Catalog(Path(catalog.store.engine.url.database).parent) as again:
        again.dedup()
        assert found(again, "one") == ([] if name == "tonal" else expected) and expected
