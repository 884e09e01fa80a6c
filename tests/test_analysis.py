"""The cover study, on synthetic sets whose answers are known."""

import json
from collections import Counter
from itertools import combinations, groupby

import numpy as np
import pytest
import typer
from extras import needs
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from samesong import InputError
from samesong.analysis import pairs, studies
from samesong.analysis.plots import draw
from samesong.analysis.profile import Profile, profile
from samesong.analysis.run import analyze
from samesong.analysis.structure import shape_dna
from samesong.analysis.timing import MIN_BEATS, persistence, timing_curve
from samesong.cli.analyze import analyze as command
from samesong.da_tacos import computing
from samesong.da_tacos.featureset import FRAME_RATE, FeatureSet, Frames, Key
from samesong.da_tacos.layout import SINGLE, Place
from samesong.da_tacos.settings import FeatureSettings
from samesong.da_tacos.writing import write_parts

FORMS = ("ABABABAB", "AAAABBBB", "ABCDEFGH", "ABCABCDD")


def frames(form, rng, bins=12):
    """Each letter is a section of new random frames, held for as long as this performance likes."""
    sections = {letter: rng.random((8, bins)) ** 3 for letter in sorted(set(form))}
    values = np.repeat(np.vstack([sections[letter] for letter in form]), rng.integers(8, 30), axis=0)
    return (values + 0.05 * rng.random(values.shape)).astype(np.float32)


def plain_persistence(curve):
    """Raises the level a value at a time, and sees which stretches under it have met."""
    points, floors = [(min(curve), max(curve))], []
    for level in sorted(set(curve)):
        under = [value <= level for value in curve]
        runs = [list(run) for low, run in groupby(range(len(curve)), under.__getitem__) if low]
        for run in runs:
            points += [(birth, level) for birth in sorted(curve[i] for i in floors if i in run)[1:]]
        floors = [min(run, key=curve.__getitem__) for run in runs]
    return sorted(point for point in points if point[0] < point[1])


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40))
def test_persistence_is_that_of_the_plain_reference(curve):
    assert sorted(map(tuple, persistence(np.array(curve, float)))) == plain_persistence(curve)


def test_timing_curve_is_relative_beat_length():
    curve = timing_curve(np.cumsum([0.5] * 120 + [0.6] * 40 + [0.5] * 120))
    assert (curve.min(), curve.max()) == pytest.approx((1, 1.2))
    assert timing_curve(np.arange(MIN_BEATS - 1)) is None
    assert timing_curve(np.zeros(100)) is None


def test_timing_ignores_tempo_and_where_a_change_falls():
    def image(before, slowing, beat):
        lengths = [1] * before + [slowing] * 40 + [1] * (240 - before)
        return profile(FeatureSet(beats=beat * np.cumsum(lengths))).timing

    assert image(60, 1.2, 0.5) == pytest.approx(image(170, 1.2, 0.37), abs=1e-6)
    near, far = (np.linalg.norm(image(60, 1.2, 0.5) - image(60, slowing, 0.5)) for slowing in (1.22, 1.4))
    assert 0 < near < far


def test_shape_dna_is_the_spectrum_of_the_random_walk():
    weights = np.random.default_rng(0).random((50, 50))
    weights = (weights + weights.T) * (1 - np.eye(50))
    expected = np.sort(np.linalg.eigvals(np.eye(50) - weights / weights.sum(axis=1, keepdims=True)).real)
    assert shape_dna(weights) == pytest.approx(expected[1:31])


def test_structure_follows_form_and_not_content():
    rng = np.random.default_rng(0)

    def track(form):
        return profile(FeatureSet(cens=Frames(frames(form, rng), 10), mfcc=Frames(frames(form, rng, 13), 10)))

    odd = profile(FeatureSet(chroma=Frames(np.ones((3, 12), np.float32), 1)))
    assert np.isfinite(odd.shape).all()
    study = studies.structure_study([(track(form), form) for form in FORMS * 3] + [(odd, FORMS[0])])
    assert (study.tracks, study.details["features"]) == (12, ["cens", "mfcc"])
    assert np.median(study.covers) < np.median(study.non_covers) / 2


@given(st.lists(st.sampled_from("abcde"), max_size=14))
def test_a_small_set_gives_every_pair_once(works):
    for drawn, same in zip(pairs.draw_pairs(works), (True, False), strict=True):
        expected = [(i, j) for i, j in combinations(range(len(works)), 2) if (works[i] == works[j]) == same]
        assert sorted(tuple(sorted(pair)) for pair in drawn.tolist()) == expected


def test_pairs_of_a_large_set_are_bounded_and_seeded():
    works = np.array(["huge"] * 50_000 + [f"w{n % 1500}" for n in range(22_500)])
    covers, others = pairs.draw_pairs(works.tolist())
    assert len(np.unique(covers, axis=0)) == len(np.unique(others, axis=0)) == pairs.MAX_PAIRS
    assert (works[covers[:, 0]] == works[covers[:, 1]]).all()
    assert (works[others[:, 0]] != works[others[:, 1]]).all()
    assert max(Counter(works[covers[:, 0]]).values()) <= pairs.MAX_PAIRS_OF_A_WORK
    assert np.array_equal(others, pairs.draw_pairs(works.tolist())[1])


def test_keys():
    keys = {
        "a": [(11, "major", 0.9), (1, "major", 0.8)],
        "b": [(4, "major", 0.9), (4, "minor", 0.9)],
        "c": [(7, "minor", 0.9), (7, "minor", 0.9), (0, "major", 0.75)],
    }
    study = studies.key_study([(Profile(key=Key(*key)), work) for work in keys for key in keys[work]])
    assert study.tracks == 6
    assert study.details["cover_shifts"] == [2, 0, 1, 0, 0, 0, 0]
    assert (study.details["cover_changed_key"], study.details["cover_changed_mode"]) == (2 / 3, 1 / 3)


def test_tempo_ratios_and_their_ks_statistic():
    study = studies.tempo_study(
        [(Profile(tempo=t), w) for t, w in zip((100, 110, 60, 120), "aabb", strict=True)]
    )
    assert sorted(study.covers) == pytest.approx([1.1, 2])
    assert sorted(study.non_covers) == pytest.approx([12 / 11, 1.2, 10 / 6, 11 / 6])
    assert study.ks == 0.5


def test_tags_over_the_collections_percentile():
    def tagged(names):
        return Profile(tags={name: 0.9 if name in names else 0.01 for name in "abcdefghijklmnopqrst"})

    sets = (("abc", "x"), ("ab", "x"), ("", "y"), ("", "y"), ("c", "z"), ("de", "z"))
    study = studies.tags_study([(tagged(names), work) for names, work in sets])
    assert sorted(study.covers) == [0, 0.8]
    assert sorted(study.non_covers) == [0] * 11 + [0.5]


@pytest.fixture(scope="module")
def performed(songs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("performed")
    rows = (f"{name},{songs[name]},{name[:3]}" for name in ("one", "one-cover", "two", "two-cover"))
    (folder / "set.csv").write_text("\n".join(["id,path,work", *rows, "unlabelled,missing.wav,"]))
    settings = FeatureSettings(beats="librosa", cache=folder / "cache")
    return lambda: analyze(folder / "set.csv", settings=settings, jobs=1)


def test_audio_without_essentia(performed, monkeypatch):
    monkeypatch.setitem(computing._LIBRARIES, "key", "not-installed")
    found = performed()
    assert sorted(found["tempo"].covers) == pytest.approx([1.1, 1 / 0.85], rel=0.02)
    assert found["structure"].details["features"] == ["cens", "crema"]
    assert len(found["timing"].non_covers) == 4
    assert "make not-installed" in found["key"].not_run
    assert "--tagger" in found["tags"].not_run


@needs("essentia")
def test_audio_with_essentia(performed):
    found = performed()
    assert found["key"].summary()["cover_pairs"] == 2
    assert found["structure"].details["features"] == ["cens", "crema", "mfcc"]


def test_a_da_tacos_folder_runs_every_study(tmp_path):
    rng = np.random.default_rng(0)
    for work, form in enumerate(FORMS):
        lengths = np.repeat(rng.uniform(0.4, 0.6, 6), 30)
        for version in range(2):
            features = FeatureSet(
                hpcp=Frames(frames(form, rng), FRAME_RATE),
                key=Key(work + 3 * version, "major", 0.9),
                beats=np.cumsum(lengths) / (1 + version / 4),
                tempi=np.array([[(90 + work) * (1 + version / 4), 0.7], [50, 0.3]]),
                tags={f"tag {n}": float(n == work) for n in range(20)},
            )
            place = Place(tmp_path, "set", f"W_{work}", f"P_{work}{version}")
            write_parts(
                place.file(SINGLE), place, features, dict.fromkeys(("hpcp", "key", "madmom", "tags"), "")
            )
    found = analyze(tmp_path, jobs=1)
    assert (list(found["key"].covers), list(found["tempo"].covers)) == ([3] * 4, [1.25] * 4)
    assert (found["timing"].ks, found["tags"].ks) == (1, 1)
    assert found["structure"].details["features"] == ["hpcp"]
    assert len(draw(found.values()).axes) == 5


@pytest.fixture
def chroma_set(tmp_path):
    rng, rows = np.random.default_rng(0), ["id,path,work"]
    for number, form in enumerate(FORMS[:3] * 2):
        np.save(tmp_path / f"{number}.npy", frames(form, rng))
        rows.append(f"{number},{number}.npy,{form}")
    (tmp_path / "set.csv").write_text("\n".join([*rows, "lost,lost.npy,AB"]))
    return tmp_path / "set.csv"


def test_command_on_chroma_files(chroma_set, tmp_path):
    app = typer.Typer()
    app.command()(command)
    arguments = [str(chroma_set), "--frame-rate", "10"]
    result = CliRunner().invoke(app, [*arguments, "--json", "--output", str(tmp_path / "out")])
    assert result.exit_code == 1 and "failed: lost" in result.stderr
    records = {record["study"]: record for record in map(json.loads, result.stdout.splitlines())}
    structure = records.pop("structure")
    assert (structure["cover_pairs"], structure["non_cover_pairs"], structure["failed"]) == (3, 12, 1)
    assert list(records) == ["key", "tempo", "timing", "tags"]
    assert all("give audio" in record["not_run"] for record in records.values())
    assert (tmp_path / "out/analysis.jsonl").read_text() == result.stdout
    assert (tmp_path / "out/analysis.png").read_bytes().startswith(b"\x89PNG")
    table = CliRunner().invoke(app, arguments).stdout
    assert f"{structure['ks']:.3f}" in table and "tempo: not run" in table


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0.npy,,a\n1.npy,,b", "no covers"),
        ("0.npy,,a\n1.npy,,a", "no non-covers"),
        ("0.npy,,a\nlost.npy,,a\n1.npy,,b", "no covers"),
        (",One,a\n,Uno,a", "--tracks"),
    ],
)
def test_sets_with_nothing_to_compare(chroma_set, rows, message):
    chroma_set.write_text("path,title,work\n" + rows)
    with pytest.raises(InputError, match=message):
        analyze(chroma_set, settings=FeatureSettings(frame_rate=10))
