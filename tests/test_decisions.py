"""A decision is about two recordings: it holds while they do, and lapses in plain sight when they change."""

import shutil

import pytest
from encoding import encode

from samesong import Track
from samesong.research.synthesis import RATE, perform


@pytest.fixture
def copy(songs, tmp_path):
    return str(shutil.copy(songs["one"], tmp_path))


def shapes(groups):
    return [(group.kind, set(group.tracks)) for group in groups]


def kinds(catalog):
    return [(notice.kind, set(notice.tracks)) for notice in catalog.notices()]


def test_a_rejection_lapses_when_one_side_becomes_the_others_master(catalog, songs, copy):
    catalog.review("one", "three", "reject")
    catalog.add(Track("three", copy), jobs=1)
    result = catalog.query(id="one")
    assert (result.matches[0].id, result.matches[0].verdict) == ("three", "duplicate")
    assert result.warnings == (
        "the decision `reject` on one and three has lapsed: the audio of three has changed",
    )
    assert shapes(catalog.dedup())[0] == ("recording", {"one", "three"})
    assert kinds(catalog) == [("lapsed", {"one", "three"})]
    catalog.add(Track("three", str(songs["three"])), jobs=1)
    assert kinds(catalog) == []


def test_a_duplicate_decision_does_not_keep_another_song(catalog, songs, cli):
    catalog.review("one", "one-cover", "duplicate")
    assert shapes(catalog.groups()) == [("recording", {"one", "one-cover"})]
    catalog.add(Track("one-cover", str(songs["four"])), jobs=1)
    assert cli("groups", "one") == ""
    assert "warning: the decision `duplicate` on one and one-cover has lapsed" in cli.errors


def test_a_decision_holds_through_new_tags_and_another_encoding(catalog, tmp_path):
    catalog.review("one", "one-cover", "reject")
    catalog.remove("one")
    catalog.add(Track("one", str(encode(tmp_path / "one.mp3", perform(1), RATE, "mp3")), "Retitled"), jobs=1)
    assert (catalog.query(id="one").matches, kinds(catalog)) == ((), [])


def test_audio_is_kept_for_a_decision_and_no_longer(catalog, songs):
    content = catalog.store.record("three").content
    catalog.review("three", "four", "confirm")
    catalog.add(Track("three", str(songs["two"])), jobs=1)
    assert catalog.store.features(content)
    catalog.review("three", "four", "forget")
    assert not catalog.store.features(content)


@pytest.mark.parametrize(("apart", "together"), [("reject", "confirm"), ("cover", "duplicate")])
def test_decisions_that_disagree_across_copies_are_reported(catalog, copy, apart, together):
    catalog.add(Track("copy", copy), jobs=1)
    catalog.dedup()
    catalog.review("one", "three", apart)
    assert kinds(catalog) == []
    catalog.review("copy", "three", together)
    assert kinds(catalog) == [("contradiction", {"one", "copy", "three"})]
    assert shapes(catalog.groups())[0] == ("recording", {"one", "copy"})


def test_rows_that_disagree_in_one_file_are_refused(catalog, cli, tmp_path):
    rows = ["one,three,reject", "two,four,duplicate", "three,one,confirm", "four,two,confirm"]
    (file := tmp_path / "decisions.csv").write_text("\n".join(["a,b,decision", *rows]))
    assert cli("review", file, "--json", status=1) == [{"recorded": 2, "failed": 2}]
    assert "line 2: it contradicts line 4, which says `confirm`" in cli.errors
    assert shapes(catalog.groups()) == [("recording", {"two", "four"})]
