"""What a rights team asks of `Catalog` and `Client` alike. These run on real servers too."""

import csv
import io
import shutil
from dataclasses import replace

import ddex
import numpy as np
import pytest
from test_protocol import command, filled, opened, source, verdicts  # noqa: F401

import samesong
from samesong import InputError, Layout, Track
from samesong.research.synthesis import RATE, perform, write_wav

ISWC = "T-034.524.680-1"


def outcomes(results):
    return [result.outcome for result in results]


@pytest.fixture
def gate(opened, tmp_path):
    """A master in the reference, its cover and better copies of it among the uploads."""
    song = perform(11)
    master = write_wav(tmp_path / "master.wav", song + np.random.default_rng(0).normal(0, 0.003, len(song)))
    opened.add(Track("master", str(master), isrc="QZ-AB1-27-00001", work_id=ISWC), collection="reference")
    sounds = {f"stolen-{at}": song * (1 - at / 10) for at in range(3)} | {
        "sung": perform(11, band=1, semitones=2)
    }
    files = [Track(id, str(write_wav(tmp_path / f"{id}.wav", sound))) for id, sound in sounds.items()]
    opened.add(files, collection="uploads", jobs=1)
    return opened


def test_a_collection_is_searched_and_grouped_by_itself(gate, command):
    assert verdicts(gate.query(id="stolen-0", within="reference", top=1).matches) == [("master", "duplicate")]
    groups = gate.dedup(between="uploads:reference", prefer="reference")
    assert [(one.kind, one.keep, len(one.tracks)) for one in groups] == [
        ("recording", "master", 4),
        ("work", "master", 5),
    ]
    assert "preferred" in groups[0].reason and gate.groups("master")[0].keep != "master"
    assert {match.id for match in gate.links("stolen-1")} == {"master"}
    gate.dedup(
        between=[("reference", "uploads")], progress=lambda *_: pytest.fail("a track was checked again")
    )

    gate.dedup()  # an upload now stands in for the master, but not in its collection
    [found] = command("query", "--id", "sung", "--in", "reference", "--json")
    assert [(one["id"], one["verdict"], one["collection"], one["work_id"]) for one in found["matches"]] == [
        ("master", "cover", "reference", ISWC)
    ]
    assert "stolen-0" in {match.id for match in gate.links("stolen-1")}
    assert gate.summary().collections == {"reference": 1, "uploads": 4}
    with pytest.raises(InputError, match=r"no collection 'refrence'.*reference"):
        gate.query(id="sung", within="refrence")


def test_own_fields_are_kept_returned_and_filtered_by(opened, command, tmp_path):
    (file := tmp_path / "tracks.csv").write_text(
        "id,title,ISRC,ISWC,Album,Label,Share,Notes,work\n"
        f"a,Tin Roof,QZ-AB1-27-00001,{ISWC},Tides,Kite,007,x,secret\n"
        "b,Tin Roof (Live),,t0345246801,,=Heron,,x,secret\n"
    )
    command("add", file, "--field", "Label", "--field", "share", "--field", "Album")
    wanted = Track("a", None, "Tin Roof", isrc="QZ-AB1-27-00001", album="Tides", work_id=ISWC)
    assert opened.info("a").track == replace(wanted, fields={"Label": "Kite", "share": "007"})

    def found(**where):
        ids = [track.id for track in opened.tracks(where=where)]
        assert sorted(match.id for match in opened.query(title="tin roof", where=where).matches) == sorted(
            ids
        )
        return sorted(ids)

    assert found(isrc="qzab1 2700001") == found(LABEL="kite") == found(album="TIDES") == ["a"]
    assert found(iswc="T 0345246801") == found(label=["Kite", "=heron"]) == ["a", "b"]
    assert found(work_id=ISWC, label="=Heron") == ["b"] and found(share="7") == []
    [result] = command("query", "--title", "tin roof", "--where", "label=kite", "--json")
    assert [one["fields"] for one in result["matches"]] == [{"Label": "Kite", "share": "007"}]
    [row] = csv.DictReader(io.StringIO(command("tracks", "--where", "label==Heron", "--csv")))
    assert (row["id"], row["Label"]) == ("b", "'=Heron")
    with pytest.raises(InputError, match="no track has a field 'notes'"):
        found(notes="x")
    for layout in (Layout(fields=["Work"]), Layout(columns={"work": "Notes"}, fields=["notes"])):
        with pytest.raises(InputError, match="never reaches a catalog"):
            opened.add(file, layout=layout)


def test_no_update_drops_audio_and_a_patch_changes_only_what_it_gives(opened, command, songs, tmp_path):
    first = Track(
        "x", str(songs["three"]), "Tin Roof", "Zoë", isrc="WRONG", fields={"Label": "Kite", "Side": "A"}
    )
    opened.add(first, collection="reference")
    opened.dedup()
    stored = opened.info("x")
    (file := tmp_path / "fixes.csv").write_text("id,isrc,label,artist\nx,QZAB12700001,Heron,\nnobody,QZ,,\n")
    results = command("add", file, "--patch", "--field", "label", "--json", status=1)
    assert [one["outcome"] for one in results] == ["updated", "failed"] and "nothing to patch" in results[1][
        "message"
    ]
    assert opened.info("x").track == replace(
        stored.track, isrc="QZAB12700001", fields={"Side": "A", "label": "Heron"}
    )
    assert verdicts(opened.links("x")) == [("three", "duplicate")]
    assert not list(opened.tracks(where={"isrc": "WRONG"}))

    assert outcomes(opened.add(Track("x", title="Slate Roof"))) == ["updated"]
    assert opened.info("x").track == Track("x", stored.track.path, "Slate Roof", collection="reference")
    assert opened.query(id="x", use="audio").matches[0].id == "three"


def test_a_row_takes_a_track_down_and_an_erased_one_stays_away(opened, command, tmp_path):
    (old := tmp_path / "old.csv").write_text("id,title\ngone,Tin Roof\nerased,Glass Harbour\nlate,October\n")
    (new := tmp_path / "new.csv").write_text(
        "id,action\ngone,Takedown\nerased,erase\nnever,remove\nlate,keep\n"
    )
    opened.add(old)
    assert outcomes(opened.add(new)) == ["removed", "removed", "unchanged", "failed"]
    assert outcomes(opened.add(old)) == ["added", "skipped", "unchanged"]
    opened.remove("late")
    assert "complete" in command("remove", "--erase", "late")
    assert [one["outcome"] for one in command("add", old, "--json")] == ["unchanged", "skipped", "skipped"]
    assert not opened.query(title="Glass Harbour").matches
    assert outcomes(opened.add(old, restore=True)) == ["unchanged", "added", "added"]


def test_deliveries_add_update_and_purge_a_release(opened, songs, tmp_path):
    def deliver(*messages):
        files = [tmp_path / f"{at}.xml" for at in range(len(messages))]
        for file, message in zip(files, messages, strict=True):
            file.write_text(message, "utf-8")
        return [(result.id.rpartition("/")[2], result.outcome) for result in opened.add(files, jobs=1)]

    (tmp_path / "resources").mkdir()
    shutil.copy(songs["three"], tmp_path / "resources/1.wav")
    grid, id = "<GRid>A1-2425G-ABC1234002-M</GRid>", "PADPIDA1/A12425GABC1234002M/QZ1"
    first = [("QZ1", "Salt & Smoke", "1.wav"), ("QZ2", "Tin Roof", None)]
    rival = ddex.ern43([("QZ1", "Salt", None)], grid, sender="PADPIDA2")
    assert deliver(ddex.ern38(first, grid), rival) == [("QZ1", "added"), ("QZ2", "added"), ("QZ1", "added")]
    track = opened.info(id).track
    assert replace(track, path=None, fields={}) == Track(
        id, None, "Salt & Smoke", "Zoë", "Ann Lee", None, "QZ1", 1999, "Tides", "T0345246801"
    )
    # The update names the release in another way too, drops a track, and delivers no file.
    update = ddex.ern43([("QZ1", "Salt and Smoke", "gone.wav")], grid + "<ICPN>012345678905</ICPN>", day=2)
    assert deliver(update) == [("QZ1", "updated"), ("QZ2", "removed")]
    assert (opened.info(id).track.path, opened.info(id).track.title) == (track.path, "Salt and Smoke")
    assert deliver(ddex.purge(), update) == [("QZ1", "unchanged"), ("QZ1", "removed")]  # by their times
    assert [one.fields["sender"] for one in opened.tracks(where={"isrc": "QZ1"})] == ["PADPIDA2"]


def test_an_audit_finds_each_kind_of_conflict(opened, command, songs):
    def findings(**tracks):
        opened.add([Track(id.replace("_", "-"), **fields) for id, fields in tracks.items()], patch=True)
        return [(one.kind, one.tracks) for one in opened.audit()]

    try:
        copy = {"path": str(songs["three"]), "isrc": "qz 3"}
        works = {id: {"work_id": work} for id, work in (("one", "T-1"), ("one_cover", "t1"), ("two", "T-2"))}
        assert findings(**works, two_cover={"work_id": "T2"}, three={"isrc": "QZ-3"}, copy=copy) == []
        assert findings(copy={"isrc": "QZ-9"}, four={"isrc": "qz3"}, two_cover={"work_id": "T-7"}) == [
            ("isrc-conflict", tuple(id for id in opened.ids() if id in ("three", "four"))),
            ("isrc-duplicate", ("three", "copy")),
            ("work-conflict", ("two", "two-cover")),
        ]
        *_, suggestion, conflict = findings(two_cover={"work_id": "T-1"}, three={"work_id": "T-3"})
        assert (suggestion, conflict) == (
            ("work-suggestion", ("copy", "three")),
            ("work-conflict", ("two-cover", "two")),
        )
        last = command("audit", "--json")[-1]
        assert (
            "no track of its own work" in last["message"]
            and last["evidence"][0]["match"]["verdict"] == "cover"
        )
        rows = list(csv.DictReader(io.StringIO(command("audit", "--csv"))))
        assert [(row["track"], row["other"]) for row in rows[-2:]] == [
            ("two-cover", "two"),
            ("two", "two-cover"),
        ]
        assert command("audit").count("isrc-") == 2
        opened.review("two", "two-cover", "reject")
        opened.review("three", "four", "duplicate")
        assert [kind for kind, _ in findings()] == ["isrc-duplicate", "work-suggestion", "work-suggestion"]
    finally:
        opened.add([Track(name, str(path)) for name, path in songs.items()], jobs=1, upload=False)


def test_a_timeline_names_masters_performances_and_unknown_stretches(opened, command, tmp_path):
    faster = np.interp(np.arange(5 * RATE, 45 * RATE, 1.05), np.arange(len(perform(2))), perform(2))
    parts = [
        perform(1)[: 40 * RATE],
        faster,
        perform(30),
        perform(3, band=2, semitones=3, tempo=0.95),
        perform(1),
    ]
    mix, edges, ramp = parts[0], [0], np.linspace(0, 1, 3 * RATE)
    for part in parts[1:]:
        edges.append(len(mix) / RATE - 1.5)
        mix = np.r_[
            mix[: -len(ramp)], mix[-len(ramp) :] * (1 - ramp) + part[: len(ramp)] * ramp, part[len(ramp) :]
        ]
    file = write_wav(tmp_path / "set.wav", mix)
    cues = command("timeline", file, "--json", "--cue", tmp_path / "set.cue", "--plot", tmp_path / "set.svg")
    assert [(cue["id"], cue["verdict"]) for cue in cues] == [
        ("one", "duplicate"),
        ("two", "duplicate"),
        (None, "none"),
        ("three", "cover"),
        ("one", "duplicate"),
    ]
    assert [cue["start"] for cue in cues] == pytest.approx(edges, abs=4)
    assert [cue["end"] for cue in cues] == pytest.approx(
        [*(cue["start"] for cue in cues[1:]), len(mix) / RATE], abs=0.01
    )
    assert (cues[1]["match_start"], cues[1]["tempo_ratio"]) == (
        pytest.approx(6.6, abs=1.5),
        pytest.approx(1 / 1.05, abs=0.005),
    )
    sheet = (tmp_path / "set.cue").read_text()
    assert sheet.startswith('FILE "set.wav" WAVE') and sheet.count("INDEX 01 0") == 5
    assert "another performance" in (tmp_path / "set.svg").read_text()
    first, *_ = csv.DictReader(io.StringIO(command("timeline", file, "--totals", "--csv")))
    assert (first["id"], first["plays"], float(first["seconds"])) == ("one", "2", pytest.approx(85.5, abs=4))
    assert "not known" in command("timeline", file)
    assert {cue.id for cue in opened.timeline(file, where={"title": "none has it"}).cues} == {None}


def test_an_export_holds_the_whole_catalog(gate, command, tmp_path):
    gate.review("one", "one-cover", "reject")
    groups = gate.dedup()
    assert command("export", tmp_path / "all.export", "--json") == [{"exported": len(gate)}]
    with samesong.Catalog(tmp_path / "copy") as copy:
        assert copy.import_from(tmp_path / "all.export") == len(gate)
        assert copy.dedup(progress=lambda *_: pytest.fail("a track was checked again")) == groups
        assert copy.summary() == gate.summary() and list(copy.tracks()) == list(gate.tracks())
        assert sorted(map(repr, copy.pairs())) == sorted(map(repr, gate.pairs()))
        assert copy.query(id="sung", within="reference") == gate.query(id="sung", within="reference")
        assert [track.id for track in copy.tracks(where={"work_id": ISWC})] == ["master"]
    with pytest.raises(InputError, match="not empty"):
        gate.import_from(tmp_path / "all.export")
