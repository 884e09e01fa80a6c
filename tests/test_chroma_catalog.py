"""A catalog that is built and queried from precomputed chroma, with no audio."""

import h5py
import librosa
import numpy as np
import pytest

import samesong
from samesong.da_tacos.computing import compute
from samesong.ingest import chroma as describing
from samesong.research.synthesis import perform, write_wav

RATE = 11025 / 1024
FLAGS = ("--frame-rate", RATE, "--first-pitch", "A")
NOISE = 0.1


@pytest.fixture(scope="module")
def chroma(songs, tmp_path_factory):
    """Each song's CREMA, from A, in one of three kinds of file."""
    folder = tmp_path_factory.mktemp("chroma")
    for number, (name, path) in enumerate(songs.items()):
        values = np.roll(compute(path, ["crema"], samesong.FeatureSettings()).crema.values, 3, axis=1)
        if number % 3 == 0:
            np.save(folder / f"{name}.npy", values)
        elif number % 3 == 1:
            np.savez(folder / f"{name}.npz", anything=values.T)
        else:
            with h5py.File(folder / f"{name}.h5", "w") as file:
                file["chroma"] = values
    return folder


def test_chroma_is_added_queried_and_grouped(cli, chroma, songs, tmp_path):
    there = ("--catalog", tmp_path / "chroma.catalog", "--json")
    failures = cli("add", chroma, *there, "--jobs", 1, status=1)
    assert len(failures) == 6
    assert all("--frame-rate" in result["message"] for result in failures)
    assert {
        result["outcome"] for result in cli("add", chroma, *FLAGS, *there, "--features", "cens", "--jobs", 1)
    } == {"added"}
    for query, how in (
        (chroma / "one.npy", FLAGS),
        (chroma / "one.npy", (*FLAGS, "--method", "qmax", "--chroma", "cens")),
    ):
        (result,) = cli("query", query, *how, *there, "--report", tmp_path / "page.html")
        found = [(match["id"], match["semitones"]) for match in result["matches"] if match["score"] > 0.5]
        assert found == [(str(chroma / "one.npy"), 0), (str(chroma / "one-cover.npz"), 2)]
    (heard,) = cli("query", songs["two-cover"], *there)
    assert {match["id"]: match["semitones"] for match in heard["matches"]}[str(chroma / "two.h5")] == 5
    assert sorted(len(group["tracks"]) for group in cli("dedup", *there)) == [2, 2]


def test_other_settings_are_other_content(empty, chroma):
    def add(rate):
        (result,) = empty.add(chroma / "one.npy", settings=samesong.FeatureSettings(rate))
        return result.outcome, round(empty.info(result.id).duration)

    assert [add(RATE), add(RATE), add(2 * RATE)] == [("added", 49), ("unchanged", 49), ("updated", 24)]
    assert empty.reindex(features="cens") == []


def test_a_da_tacos_folder_is_a_source_and_a_labelled_set(cli, songs, tmp_path):
    rows = (f"{name},{path},{name.removesuffix('-cover')}\n" for name, path in songs.items())
    (tmp_path / "m.csv").write_text("id,path,work\n" + "".join(rows))
    folder, cache = tmp_path / "set", ("--cache", tmp_path / "cache", "--jobs", 1)
    cli(
        "features",
        tmp_path / "m.csv",
        "--output",
        folder,
        "--only",
        "crema",
        "--layout",
        "per-feature",
        *cache,
    )
    assert cli("add", folder, "--catalog", tmp_path / "c", "--jobs", 1) == "6 added\n"
    results = cli("evaluate", folder, "--method", "samesong,dmax", "--json", *cache)
    assert [(one["method"], one["map"], one["queries"]) for one in results] == [
        ("samesong", 1, 4),
        ("dmax", 1, 4),
    ]
    cli("evaluate", folder, "--method", "ssm", *cache, status=1)
    assert "holds no mfcc" in cli.errors


def test_chroma_beside_audio_is_passed_over(empty, chroma, songs, tmp_path):
    (folder := tmp_path / "music").mkdir()
    for file in (songs["one"], chroma / "one.npy"):
        (folder / file.name).write_bytes(file.read_bytes())
    assert [result.id for result in empty.add(folder)] == [str(folder / "one.wav")]


def noisy(song, seed, **how):
    """A song under white noise."""
    samples = perform(song, form="ABACDBABACDB", **how)
    return samples + np.random.default_rng(seed).normal(0, NOISE, len(samples))


@pytest.mark.parametrize("kind", ["chroma_stft", "chroma_cqt", "chroma_cens"])
def test_librosa_chroma_finds_covers_and_nothing_else(kind, tmp_path):
    def save(name, samples):
        values = getattr(librosa.feature, kind)(y=samples, sr=16000, hop_length=1600, tuning=0)
        np.savez(tmp_path / name, chroma=values, frame_rate=10)
        return tmp_path / name

    original, other = save("a.npz", noisy(1, 0)), save("b.npz", noisy(2, 1))
    samples = noisy(1, 2, band=1, semitones=2, tempo=1.1)
    for cover in (save("c.npz", samples), write_wav(tmp_path / "c.wav", samples / np.abs(samples).max())):
        assert samesong.compare(original, cover).verdict == "cover"
        assert samesong.compare(other, cover).verdict == "none"


def test_adding_chroma_again_renews_older_descriptors(empty, chroma, monkeypatch):
    def add():
        return empty.add(chroma / "one.npy", settings=samesong.FeatureSettings(RATE))[0].outcome

    with monkeypatch.context() as older:
        older.setattr(describing, "_RECIPE", 1)
        assert add() == "added"
    assert [add(), add()] == ["updated", "unchanged"]


def test_stored_chroma_lacks_nothing(empty, chroma):
    settings = samesong.FeatureSettings(frame_rate=RATE, first_pitch="A")
    (added,) = empty.add(chroma / "one.npy", settings=settings, jobs=1)
    assert empty.store.features(empty.store.record(added.id).content)
