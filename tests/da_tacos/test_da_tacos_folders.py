"""The features command, and reading back what it writes."""

import errno
import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from extras import needs
from signals import chords, write_tagger

from samesong import Track
from samesong.cli.app import run
from samesong.da_tacos.collection import is_collection, read_collection
from samesong.da_tacos.featureset import FRAME_RATE
from samesong.da_tacos.loading import load
from samesong.errors import InputError


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def features(capsys, monkeypatch, out, settings):
    """Runs the command, and gives each id's outcome."""

    def call(*arguments, status=0):
        fixed = ["--output", out, "--cache", settings.cache, "--beats", "librosa", "--jobs", 1, "--json"]
        monkeypatch.setattr(sys, "argv", ["samesong", "features", *map(str, [*fixed, *arguments])])
        with pytest.raises(SystemExit) as leaving:
            run()
        printed, call.errors = capsys.readouterr()
        assert leaving.value.code == status, call.errors
        return {result["id"]: result["outcome"] for result in map(json.loads, printed.splitlines())}

    return call


@pytest.fixture
def manifest(tmp_path, cadence):
    def write(*rows):
        path = tmp_path / "tracks.jsonl"
        path.write_text("\n".join(json.dumps({"path": cadence.name} | row) for row in rows))
        return path

    return write


def contents(path):
    """Every array and attribute of an HDF5 file, by name."""
    found = {}

    def visit(name, item):
        found.update({f"{name}@{key}": value for key, value in item.attrs.items()})
        for key in item.attrs:  # by this, deepdish gives text and not bytes
            if text := h5py.check_string_dtype(item.attrs.get_id(key).dtype):
                found[f"{name}@{key} encoding"] = text.encoding
        if isinstance(item, h5py.Dataset):
            found[name] = item[()]

    with h5py.File(path) as file:
        visit("", file)
        file.visititems(visit)
    return found


@needs("essentia")
def test_both_layouts_hold_what_was_computed(features, manifest, out, cadence, settings, tmp_path):
    settings = replace(settings, tagger=write_tagger(tmp_path / "tagger.onnx"))
    names = ["hpcp", "cens", "crema", "mfcc", "tempogram", "key", "beats", "tempi", "tags"]
    tracks = manifest({"id": "P_15", "work": "W_14", "title": "Ünï", "artist": "A", "year": 1961})
    computed = load(cadence, names, settings)
    for layout in ("per-feature", "single"):
        shutil.rmtree(out, ignore_errors=True)
        features(tracks, "--layout", layout, "--tagger", settings.tagger, "--only", ",".join(names))
        ((track, work),) = read_collection(out)
        assert (replace(track, path=None), work) == (Track("P_15", None, "Ünï", "A", year=1961), "W_14")
        files = list(out.rglob("*.h5"))
        assert len(files) == (1 if layout == "single" else 8)
        for file in files:
            read = load(file, names, settings)
            for name in names[:6]:
                np.testing.assert_equal(tuple(getattr(read, name)), tuple(getattr(computed, name)))
            np.testing.assert_allclose(read.beats, computed.beats, atol=0.5 / FRAME_RATE)
            np.testing.assert_array_equal(read.tempi, computed.tempi)
            assert read.tags == pytest.approx(computed.tags, rel=1e-5)
    raw = contents(out / "samesong_single_files/W_14/P_15.h5")
    shapes = {name: raw[name].shape for name in ("hpcp", "chroma_cens", "crema", "mfcc_htk")}
    assert shapes == {"hpcp": (517, 12), "chroma_cens": (517, 12), "crema": (12, 520), "mfcc_htk": (13, 473)}
    assert set(raw["hpcp"][:120].mean(axis=0).argsort()[-3:]) == {0, 5, 9}  # A, D and F sharp, from A
    assert (raw["@label"], raw["@track_id"], raw["key_extractor@key"]) == (b"W_14", b"P_15", b"D")


@pytest.mark.skipif("SAMESONG_DATA" not in os.environ, reason="needs SAMESONG_DATA")
def test_the_real_track_is_written_as_it_was_published(features, out):
    source = Path(os.environ["SAMESONG_DATA"], "da-tacos-one-track")
    features(source, "--layout", "per-feature", "--subset", "da-tacos_coveranalysis_subset")
    files = list(source.rglob("*.h5"))
    assert len(files) == 7
    for file in files:
        ours = contents(out / file.relative_to(source))
        for name, value in contents(file).items():
            if re.search("TITLE|CLASS|VERSION|FLAVOR|novfn", name):
                continue
            if name == "crema":
                np.testing.assert_array_equal(ours[name][:, : value.shape[1]], value, strict=True)
            elif name == "mfcc_htk":
                np.testing.assert_array_equal(ours[name][np.isfinite(value)], value[np.isfinite(value)])
            elif name.endswith("@i1"):
                assert float(ours[name]) == float(value)
            elif name == "chroma_cens":
                np.testing.assert_allclose(ours[name], value, atol=1e-7, strict=True)
            else:
                np.testing.assert_array_equal(ours[name], value, strict=True)


def test_any_id_or_work_is_a_safe_name_and_comes_back(features, manifest, out, tmp_path):
    ids = ["007", "a", "A", "../../up", "/abs/x.mp3", ".", "NUL", "歌", "x" * 900, "x" * 901, "P_1_crema"]
    rows = [{"id": id, "work": work} for id, work in zip(ids, [None, None, *ids[1:-1]], strict=True)]
    assert set(features(manifest(*rows), "--only", "crema").values()) == {"added"}
    assert {track.id: work for track, work in read_collection(out)} == {r["id"]: r["work"] for r in rows}
    files = list(tmp_path.rglob("*.h5"))
    assert {file.parent.parent for file in files} == {out / "samesong_single_files"}
    assert len({file.name.lower() for file in files}) == len({str(f.parent).lower() for f in files}) == 11
    assert set(features(manifest(*rows[::-1]), "--only", "crema").values()) == {"unchanged"}


@pytest.mark.parametrize("layout", ["single", "per-feature"])
def test_a_second_run_does_only_what_is_left(layout, features, manifest, out, wav, settings):
    def again(only="crema"):
        return list(features(tracks, "--only", only, "--layout", layout).values())

    other = wav(chords([(0, 4)], 5), "other.wav")
    tracks = manifest({"id": "a"}, {"id": "b"}, {"id": "c", "path": other.name})
    assert again() == ["added"] * 3
    next(out.rglob("b*.h5")).write_bytes(b"")
    wav(chords([(1, 4)], 5), other.name)
    assert again() == ["unchanged", "added", "updated"]
    again("tempi")
    assert again("crema,beats") == ["unchanged"] * 3
    read = load(next(out.rglob("c*.h5")), ["crema", "beats"], settings)
    assert set(read.crema.values.mean(axis=0).argsort()[-3:]) == {1, 5, 8}
    assert read.beats is not None


def test_the_output_may_be_the_music_folder(features, cadence, out):
    out.mkdir()
    for name, expected in (("a.wav", ["added"]), ("b.wav", ["unchanged", "added"])):
        shutil.copy(cadence, out / name)
        assert list(features(out, "--only", "crema").values()) == expected


def test_workers_write_too_and_bad_tracks_are_left_out(features, manifest, out, tmp_path):
    np.save(tmp_path / "bare.npy", np.ones((20, 12)))
    np.savez(tmp_path / "slow.npz", crema=np.ones((20, 12)), frame_rate=1)
    rows = [{"id": "a"}, {"id": "gone", "path": "gone.mp3"}, {"id": "text", "path": "", "title": "T"}]
    rows += [{"id": name, "path": name} for name in ("bare.npy", "slow.npz")]
    outcomes = features(manifest(*rows), "--only", "crema", "--jobs", 2, "--frame-rate", 1, status=1)
    assert outcomes == dict.fromkeys(("gone", "text", "bare.npy", "slow.npz"), "failed") | {"a": "added"}
    assert "a Da-TACOS file needs 10.7666" in features.errors
    assert [track.id for track, _ in read_collection(next(out.rglob("*.json")))] == ["a"]


def test_nothing_of_anothers_is_overwritten(features, manifest, out):
    features(manifest({"id": "a", "work": "W"}), "--only", "crema")
    features(manifest({"id": "a", "work": "V"}), "--only", "crema", status=1)
    assert "with the work 'W'" in features.errors
    with h5py.File(out / "samesong_single_files/W/b.h5", "w") as file:
        file["mine"] = 1
    features(manifest({"id": "b", "work": "W"}), "--only", "crema", status=1)
    assert contents(out / "samesong_single_files/W/b.h5") == {"mine": 1}
    (metadata := next(out.rglob("*.json"))).write_text(theirs := '{"W": {"P": {}}}')
    features(manifest({"id": "c"}), "--only", "crema", status=1)
    assert metadata.read_text() == theirs


def test_a_full_disk_ends_the_run_and_leaves_no_part_of_a_file(features, cadence, out, monkeypatch):
    def fill(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill)
        features(cadence, "--only", "crema", status=1)
    assert "No space left" in features.errors
    assert [path.suffix for path in out.rglob("*") if path.is_file()] == [".json"]
    assert features(cadence, "--only", "crema") == {str(cadence): "added"}


@pytest.mark.parametrize(
    "arguments",
    [
        ("--only", "hpcp,mel"),
        ("--only", "tags"),
        ("--subset", "../up"),
        ("--beats", "tap"),
        ("--first-pitch", "H"),
        ("--frame-rate", "nan"),
    ],
)
def test_wrong_usage(arguments, features, cadence, out):
    features(cadence, *arguments, status=2)
    assert not out.exists()


def test_a_download_is_read_from_any_of_its_levels(tmp_path):
    def fields(number):
        return {"perf_title": f"T{number}", "work_title": "label", "release_year": "1961", "perf_artist": "A"}

    listed = {"W_1": {"P_1": fields(1), "P_2": fields(2)}}
    (tmp_path / "da-tacos_metadata").mkdir()
    metadata = tmp_path / "da-tacos_metadata/da-tacos_benchmark_subset_metadata.json"
    metadata.write_text(json.dumps(listed, indent=4), "utf-8-sig")
    metadata.with_name("da-tacos_coveranalysis_subset_metadata.json").write_text('{"W_2": {"P_3": {}}}')
    assert [track.id for track, _ in read_collection(tmp_path)] == ["P_1", "P_2", "P_3"]

    file = tmp_path / "da-tacos_benchmark_subset_hpcp/W_1_hpcp/P_1_hpcp.h5"
    file.parent.mkdir(parents=True)
    file.touch()
    file.with_name("._P_1_hpcp.h5").touch()
    first = (Track("P_1", str(file), "T1", "A", year=1961), "W_1")
    for folder in (tmp_path, file.parent.parent):
        assert is_collection(folder)
        assert list(read_collection(folder)) == [first]
    assert is_collection(metadata)
    assert list(read_collection(metadata)) == [first, (Track("P_2", None, "T2", "A", year=1961), "W_1")]

    metadata.write_text(json.dumps(listed)[:-5])
    with pytest.raises(InputError, match="not valid JSON"):
        list(read_collection(tmp_path))


def test_manifests_and_music_folders_are_no_collections(tmp_path, cadence):
    (tmp_path / "in_the_wrong_key/album").mkdir(parents=True)
    (tmp_path / "my_metadata.json").write_text('{"id": "a", "title": "T"}\n')
    assert not any(map(is_collection, [tmp_path, *tmp_path.iterdir(), tmp_path / "gone.json"]))
