"""Every version opens the sample catalog of every format so far. `formats/make_catalog.py` made them."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import samesong
from samesong import Group, Track
from samesong.catalog.changes import Put
from samesong.catalog.database import FORMAT_VERSION

SAMPLES = Path(__file__).parent / "formats"
WORDS = "a paper moon is rising over the copper river and every lantern in the harbour town is burning low"
GROUPS = [
    Group("recording", "r-8a99b03498e8", ("007", "copy"), "007", "fuller metadata"),
    Group("work", "w-3f7c0cfd61a7", ("007", "copy", "cover", "words"), "007", "the earliest"),
    Group("work", "w-c936641f1cb7", ("other", "月"), "other", "added first"),
]


@pytest.fixture
def first(tmp_path):
    with samesong.Catalog(shutil.copytree(SAMPLES / "1", tmp_path / "1"), create=False) as catalog:
        yield catalog


def test_every_format_has_a_sample():
    assert {path.parent.name for path in SAMPLES.glob("*/catalog.db")} == {
        str(version + 1) for version in range(FORMAT_VERSION)
    }


def test_format_1_keeps_its_tracks(first):
    assert list(first.ids()) == ["007", "copy", "cover", "other", "rejected", "words", "月"]
    info = first.info("007")
    assert info.track == Track(
        "007", "/music/007.wav", "Señor Moon", "Zoë", "Ann Lee", None, "QZ0000000001", 1999
    )
    assert (info.duration, first.info("cover").transcript, first.info("words").track.lyrics) == (
        48.5,
        WORDS,
        WORDS,
    )
    assert first.store.write([Put(Track("gone", title="Late"), info.revision)]) == ["stale"]


def test_format_1_keeps_its_links_decisions_and_groups(first):
    assert [(link.id, link.verdict, link.semitones, link.tempo_ratio) for link in first.links("007")] == [
        ("copy", "duplicate", 0, 1.0),
        ("cover", "cover", 2, 1.102),
    ]
    assert [one.same_recording for link in first.links("007") for one in link.segments] == [True, False]
    assert first.groups() == GROUPS
    assert first.dedup() == GROUPS  # which scores the links again
    first.dedup(progress=lambda *_: pytest.fail("a track was checked again"))
    assert [notice.kind for notice in first.notices()] == ["unheard"]
    first.review("other", "rejected", "forget")
    assert first.groups("other")[0].tracks == ("other", "rejected", "月")


def test_format_1_is_searched_and_added_to(first, songs):
    assert {match.id: match.verdict for match in first.query(songs["one"]).matches} == {
        "007": "duplicate",
        "copy": "duplicate",
        "cover": "cover",
    }
    assert {match.id for match in first.query(lyrics=WORDS).matches} == {"words", "cover"}
    first.add(Track("gone", title="月の川"))
    assert {match.id for match in first.query(title="月の川").matches} == {"gone", "月"}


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
