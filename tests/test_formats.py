"""Every version opens the sample catalog of every format so far. `formats/make_catalog.py` made them."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import samesong
from samesong import Group, Track
from samesong.catalog.changes import Put
from samesong.catalog.database import FORMAT_VERSION

SAMPLES = Path(__file__).parent / "formats"
WORDS = "a paper moon is rising over the copper river and every lantern in the harbour town is burning low"
IDS = {
    1: ("r-8a99b03498e8", "w-3f7c0cfd61a7", "w-c936641f1cb7"),
    2: ("r-332abf3a7d60", "w-7c37027d3a09", "w-b00f39c90f4e"),
}
GROUPS = [
    Group("recording", "", ("007", "copy"), "007", "fuller metadata"),
    Group("work", "", ("007", "copy", "cover", "words"), "007", "the earliest"),
    Group("work", "", ("other", "月"), "other", "added first"),
]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def version(request):
    return request.param


@pytest.fixture
def sample(version, tmp_path):
    with samesong.Catalog(
        shutil.copytree(SAMPLES / str(version), tmp_path / "sample"), create=False
    ) as catalog:
        yield catalog


def test_every_format_has_a_sample():
    assert {path.parent.name for path in SAMPLES.glob("*/catalog.db")} == {
        str(version + 1) for version in range(FORMAT_VERSION)
    }


def test_a_sample_keeps_its_tracks(sample):
    assert list(sample.ids()) == ["007", "copy", "cover", "other", "rejected", "words", "月"]
    info = sample.info("007")
    assert info.track == Track(
        "007", "/music/007.wav", "Señor Moon", "Zoë", "Ann Lee", None, "QZ0000000001", 1999
    )
    assert (info.duration, sample.info("cover").transcript, sample.info("words").track.lyrics) == (
        48.5,
        WORDS,
        WORDS,
    )
    assert sample.store.write([Put(Track("gone", title="Late"), info.revision)]) == ["stale"]


def test_a_sample_keeps_its_links_decisions_and_groups(sample, version):
    groups = [replace(group, id=id) for group, id in zip(GROUPS, IDS[version], strict=True)]
    assert [(link.id, link.verdict, link.semitones, link.tempo_ratio) for link in sample.links("007")] == [
        ("copy", "duplicate", 0, 1.0),
        ("cover", "cover", 2, 1.102),
    ]
    assert [one.same_recording for link in sample.links("007") for one in link.segments] == [True, False]
    assert sample.groups() == groups
    assert sample.dedup() == groups  # which scores any earlier links again
    sample.dedup(progress=lambda *_: pytest.fail("a track was checked again"))
    assert [notice.kind for notice in sample.notices()] == ["unheard"]
    sample.review("other", "rejected", "forget")
    assert sample.groups("other")[0].tracks == ("other", "rejected", "月")


def test_a_sample_is_searched_and_added_to(sample, songs):
    assert {match.id: match.verdict for match in sample.query(songs["one"]).matches} == {
        "007": "duplicate",
        "copy": "duplicate",
        "cover": "cover",
    }
    assert {match.id for match in sample.query(lyrics=WORDS).matches} == {"words", "cover"}
    sample.add(Track("gone", title="月の川"))
    assert {match.id for match in sample.query(title="月の川").matches} == {"gone", "月"}


@pytest.mark.parametrize("create", [True, False])
@pytest.mark.parametrize(
    ("version", "reason"), [(FORMAT_VERSION + 1, "format .*newer.*upgrade"), ("a1b2", "another program")]
)
def test_a_newer_format_is_refused_untouched(version, reason, create, tmp_path):
    file = Path(shutil.copy(SAMPLES / "1" / "catalog.db", tmp_path))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=DELETE")
        database.execute("UPDATE alembic_version SET version_num = ?", [version])
    before = file.read_bytes()
    with pytest.raises(samesong.CatalogError, match=reason):
        samesong.Catalog(tmp_path, create=create)
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (before, [file])
