"""The history, the queue and the audio that reviewers get from `Catalog` and `Client` alike."""

import csv
import io
import shutil

import numpy as np
import pytest
from test_protocol import command, filled, opened, source  # noqa: F401

from samesong import InputError, Track, TrackNotFoundError
from samesong.research.synthesis import RATE, perform, write_wav


def listed(catalog, **how):
    return [(one.need, one.pair.query, one.pair.match.id) for one in catalog.queue(**how).items]


def test_reviewers_who_disagree_are_both_heard(opened, command):
    def state():
        item = opened.claim("two", "three")
        return item.pair.decision, item.need

    known = len(opened.history())
    for reviewer, decision, then in (
        ("Ann", "confirm", ("confirm", None)),
        ("Bo", "cover", ("cover", None)),  # which says no more than that
        ("Cy", "reject", ("cover", "disputed")),
        ("Cy", "reject", ("cover", "disputed")),
        ("Bo", "forget", ("confirm", "disputed")),
        ("Ann", "reject", ("reject", None)),
        ("Bo", "duplicate", ("reject", "disputed")),
    ):
        opened.review("two", "three", decision, reviewer=reviewer, note=f"={reviewer}")
        assert state() == then
    assert listed(opened, show="disputed") == [("disputed", "three", "two")]
    assert [one.kind for one in opened.notices("two")] == ["disputed"]
    opened.review("three", "two", "duplicate", reviewer="Bo", overrule=True)
    assert state() == ("duplicate", None) and len(opened.history()) == known + 7
    last, *_ = command("history", "three", "--undo", opened.history(limit=1)[0].number, "--json")
    assert state() == ("reject", "disputed") and last["undone"] > last["at"] > "2"
    rows = list(csv.DictReader(io.StringIO(command("history", "two", "--csv"))))
    assert [(row["reviewer"], row["decision"], row["note"]) for row in rows[2:4]] == [
        ("Ann", "reject", "'=Ann"),
        ("Bo", "forget", "'=Bo"),
    ]
    opened.review("two", "three", "confirm")
    assert state() == ("confirm", None)
    with pytest.raises(TrackNotFoundError):
        opened.undo(10**9)


def test_the_queue_has_one_item_for_two_recordings_and_follows_decisions(opened, songs, tmp_path):
    copies = [
        Track(f"{id} {at}", str(shutil.copy(songs[id], tmp_path / f"{id}{at}.wav")))
        for id in ("three", "four")
        for at in "ab"
    ]
    opened.add(copies[:3], jobs=1)
    opened.add(copies[3], collection="uploads")
    opened.add(
        Track("name a", title="Røyksopp’s Straße"),
        Track("name b", title="Royksopps Strasse", isrc="QZ-AB1-27-1"),
    )
    opened.add([Track(id, isrc="SHARED") for id in ("three a", "four a")], patch=True)
    opened.add(Track("changing", str(songs["one"])))
    opened.review("changing", "two", "reject", reviewer="Ann")
    opened.add(Track("changing", str(write_wav(tmp_path / "new.wav", perform(40)))))
    opened.audit()
    waiting = [
        ("lapsed", "changing", "two"),
        ("audit", "four a", "three a"),
        ("possible", "name a", "name b"),
    ]
    assert listed(opened) == waiting and opened.queue().waiting == 3
    assert listed(opened, within="uploads") == waiting[1:2]
    item = opened.claim("three a", "four a", "Ann")
    assert sorted(item.query_copies) == ["four", "four a", "four b"]
    assert item.holder == "Ann" and "SHARED" in item.reason
    assert opened.claim("three a", "four a", "Bo").holder == opened.queue().items[1].holder == "Ann"
    opened.claim("name a", "name b", "Ann")
    assert opened.claim("three a", "four a", "Bo").holder == "Bo"

    for _, a, b in waiting:
        opened.review(a, b, "reject", reviewer="Bo")
    assert not listed(opened) and opened.claim("changing", "two").need is None
    assert [one[1:] for one in listed(opened, show="rejected")] == [one[1:] for one in waiting[::-1]]
    for review in opened.history(limit=3):
        opened.undo(review.number)
    assert listed(opened) == waiting

    for text in ("royksopp", "STRASSE røyk", "Röyksopp's", "qzab1271", "QZ-AB1-27-1"):
        assert listed(opened, search=text) == waiting[2:]
    assert not listed(opened, search=tmp_path.name) and not listed(opened, search="royksopp nothing")
    assert {(None, "one", "one-cover"), (None, "four a", "four b")} <= set(
        listed(opened, search="one") + listed(opened, search="four")
    )
    opened.remove("name a")
    assert listed(opened) == waiting[:2] and not listed(opened, search="name a")


def test_audio_is_read_by_ranges_and_only_as_it_was_added(opened, songs, tmp_path):
    whole = songs["one"].read_bytes()
    for start, length in ((0, 100), (len(whole) - 5, 100), (len(whole) + 5, 1), (7, 0)):
        assert opened.read_audio("one", start, length) == (whole[start : start + length], len(whole))
    file = write_wav(songs["one"].with_name("replaced.wav"), np.tile(perform(41, form="A"), 2)[: 12 * RATE])
    opened.add(Track("replaced", str(file)), upload=False)
    file.write_text("a secret")
    for id, start, length, cause in (
        ("replaced", 0, 9, "changed"),
        ("letters", 0, 9, "no audio"),
        (str(file), 0, 9, "no track"),
        ("one", -1, 9, "byte 0"),
        ("one", 0, 1 << 21, "at most"),
    ):
        with pytest.raises(InputError, match=cause):
            opened.read_audio(id, start, length)
    file.unlink()
