"""DDEX messages as they arrive, good and bad."""

import os
import shutil
from pathlib import Path

import ddex
import pytest

from samesong import Track
from samesong.ingest.ddex import MAX_BYTES
from samesong.ingest.sources import read_sources

ONE = [("QZ1", "Tin Roof", "1.wav")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("write", [ddex.ern38, ddex.ern43])
def test_both_versions_give_the_same_track(write, encoding, songs, tmp_path):
    (tmp_path / "resources").mkdir()
    file = shutil.copy(songs["one"], tmp_path / "resources/1.wav")
    (tmp_path / "m.xml").write_text(write(ONE), encoding)
    text = ("Tin Roof", "Zoë", "Ann Lee", None, "QZ1", 1999, "Tides", "T0345246801", None)
    fields = {"icpn": "0012345678905", "sender": "PADPIDA1"}
    assert list(read_sources([tmp_path / "m.xml"])) == [
        Track("PADPIDA1/0012345678905/QZ1", str(file), *text, fields)
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("?>", '?><!DOCTYPE m [<!ENTITY e SYSTEM "secret.txt">]>'), "DOCTYPE"),
        (("?>", '?><!DOCTYPE m SYSTEM "secret.txt">'), "DOCTYPE"),
        (("Tin Roof", "&e;"), "cannot be read"),
        (("</ResourceList>", ""), "cannot be read"),
        (("PADPIDA1", ""), "must name its sender"),
        (("2027-01-01", "soon"), "MessageCreatedDateTime"),
        (("SoundRecording>", "Video>"), "no sound recording"),
        (("Tides", " " * MAX_BYTES), "larger than 32 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_fails_by_itself(empty, tmp_path, change, cause):
    (tmp_path / "m.xml").write_text(ddex.ern38(ONE).replace(*change), "utf-8")
    bad, good = empty.add(tmp_path / "m.xml", Track("next", title="Next"))
    assert (bad.outcome, good.outcome) == ("failed", "added") and cause in bad.message


@pytest.mark.parametrize("name", ["../outside.wav", "link.wav", "file://{}/outside.wav", "{}/outside.wav"])
def test_no_file_outside_the_messages_folder_is_read(empty, songs, tmp_path, name):
    (folder := tmp_path / "delivery").mkdir()
    (folder / "link.wav").symlink_to(shutil.copy(songs["one"], tmp_path / "outside.wav"))
    (folder / "m.xml").write_text(ddex.ern43([("QZ1", "Tin Roof", name.format(tmp_path))]), "utf-8")
    [result] = empty.add(folder / "m.xml")
    assert "only its text" in result.message and empty.summary().with_audio == 0


def test_a_takedown_of_every_deal_removes_the_release(empty, tmp_path):
    for day, downs in enumerate((["false"], ["true", "false"], ["true", "true"]), 1):
        deals = "".join(f"<Deal><DealTerms><TakeDown>{one}</TakeDown></DealTerms></Deal>" for one in downs)
        message = ddex.ern38(ONE, day=day, deals=f"<DealList><ReleaseDeal>{deals}</ReleaseDeal></DealList>")
        (tmp_path / "m.xml").write_text(message, "utf-8")
        empty.add(tmp_path / "m.xml")
        assert len(empty) == ("false" in downs)


@pytest.mark.skipif("SAMESONG_DATA" not in os.environ, reason="needs the evaluation data")
def test_published_samples(empty):
    results = empty.add(sorted(Path(os.environ["SAMESONG_DATA"], "ddex").glob("*.xml")))
    assert [result.outcome for result in results].count("added") == len(empty) == 6 + 21 + 12
    found = [
        next(empty.tracks(where={"isrc": isrc})) for isrc in ("CASE00000001", "JPTO09404900", "BAA052029415")
    ]
    assert [(one.title, one.artist, one.composer, one.year, one.work_id) for one in found] == [
        ("Can you feel ...the Monkey Claw!", "Monkey Claw, Second Artist", "Bob Black", 2010, "T1234567890"),
        ("Yume no Lullaby", "Saeko Shu", None, 1994, None),
        ("Sanela kolo", "Mirko Kordić", "M.Kordić", 2020, None),
    ]
