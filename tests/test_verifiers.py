"""Published methods in queries and comparisons, and the features that a catalog stores for them."""

import subprocess
import sys
from pkgutil import resolve_name

import numpy as np
import pytest
from extras import needs

import samesong
from samesong.da_tacos import computing
from samesong.matching.methods import METHODS, Method
from samesong.research.synthesis import perform, write_wav

LIBROSA = samesong.FeatureSettings(beats="librosa")


@pytest.mark.parametrize("method", ["qmax", "dmax", "simple"])
def test_a_method_on_chroma_ranks_any_catalog(catalog, songs, method):
    best, *rest = catalog.query(id="one", method=method, min_score=0).matches
    assert (best.id, best.semitones) == ("one-cover", 2)
    assert best.tempo_ratio == pytest.approx(1.1, abs=0.03)
    assert {match.verdict for match in rest} == {"none"}
    assert catalog.query(songs["two"], method=method).matches[0].verdict == "duplicate"
    pair = catalog.compare("one", "one-cover", method=method)
    assert pair.evidence.audio == pytest.approx(best.evidence.audio, rel=1e-4)
    assert pair.evidence.audio != catalog.compare("one", "one-cover").evidence.audio


class SameLength:
    """A toy verifier, to which tracks of one length are covers."""

    def __init__(self, method, query, candidates):
        self.strength = np.array([4.0 * (len(one["tonal"]) == len(query["tonal"])) for one in candidates])

    def glance(self, chosen):
        return np.zeros(len(self.strength), bool)

    def refine(self, chosen):
        pass

    def lookalikes(self):
        return []

    def alignment(self, at):
        return None


def test_a_new_verifier_takes_one_entry(cli, catalog, songs, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "length", Method("length", f"{__name__}:SameLength"))
    matches = catalog.query(id="one", method="length", use="audio").matches
    assert {"two", "three"} <= {one.id for one in matches if one.verdict == "cover"}
    assert "one-cover" not in {one.id for one in matches}
    assert cli("compare", songs["one"], songs["two"], "--method", "length", "--json")[0]["verdict"] == "cover"
    rows = (f"{songs[name]},{work}\n" for name, work in (("one", 1), ("two", 1), ("one-cover", 2)))
    (tmp_path / "m.csv").write_text("path,work\n" + "".join(rows))
    (result,) = samesong.evaluate(tmp_path / "m.csv", method="length", jobs=1)
    assert (result.method, result.map, result.cover_recall) == ("length", 1, 1)


def test_the_table_names_code_without_importing_it():
    code = "import sys, samesong.matching.methods; print({'numba', 'faiss', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    for method in METHODS.values():
        assert all(map(resolve_name, filter(None, (method.verifier, method.evaluator, method.measure))))


def test_ftm2d_finds_a_cover_at_the_same_tempo_and_is_explained(catalog, tmp_path):
    cover = write_wav(tmp_path / "cover.wav", perform(3, band=2, semitones=4))
    best = catalog.query(cover, method="ftm2d", min_score=0).matches[0]
    assert (best.id, best.semitones) == ("three", -4)


def test_qmax_reports_its_own_trace(cli, songs, tmp_path):
    plot = tmp_path / "match.svg"
    (match,) = cli("compare", songs["two"], songs["two-cover"], "--method", "qmax", "--plot", plot, "--json")
    (segment,) = match["segments"]
    assert (match["verdict"] != "none", match["semitones"]) == (True, -5)
    assert list(segment.values())[:4] == pytest.approx([0, 48, 0, 48 / 0.85], abs=1.5)
    assert "by qmax" in plot.read_text()


def test_what_a_method_lacks_is_named(cli, catalog):
    cli("query", "--id", "one", "--method", "ssm", status=1)
    assert "--features mfcc,beats" in cli.errors
    for wrong in (["--method", "late-fusion"], ["--method", "nonsense"], ["--chroma", "hpcp"]):
        cli("query", "--id", "one", *wrong, status=2)
        cli("compare", "a", "b", *wrong, status=2)
    cli("query", "--id", "one", "--method", "qmax", "--use", "title", status=2)
    with pytest.raises(samesong.InputError, match="needs audio"):
        catalog.query(title="one", method="qmax")


@needs("essentia")
def test_stored_features_serve_the_other_methods(catalog, songs):
    tracks = [samesong.Track(name, str(songs[name])) for name in ("one", "one-cover", "three")]
    results = catalog.add(tracks, features="hpcp,mfcc,beats,key", settings=LIBROSA, jobs=1)
    assert [result.outcome for result in results] == ["updated"] * 3
    assert np.median(np.diff(catalog.features("one").beats)) == pytest.approx(0.5, abs=0.02)
    assert catalog.features("one").key == computing.compute(songs["one"], ["key"], LIBROSA).key
    for method in ("dmax", "early-fusion", "early-fusion-snf"):
        result = catalog.query(id="one", method=method, chroma="hpcp", min_score=0)
        assert (result.matches[0].id, result.matches[0].semitones) == ("one-cover", 2)
        assert "--features hpcp" in result.warnings[0]
        assert all(match.evidence.audio is None for match in result.matches if match.id == "two")
    timbre = samesong.compare(songs["one"], songs["one-cover"], method="ssm", settings=LIBROSA)
    assert (timbre.semitones, timbre.score) == (None, catalog.compare("one", "one-cover", method="ssm").score)
    assert len(catalog.reindex(features="key", jobs=1)) == 3
    assert catalog.reindex(features="key") == []


def test_a_track_too_long_for_its_features_is_kept(empty, songs, monkeypatch):
    monkeypatch.setattr(computing, "MAX_MINUTES", 0.5)
    (result,) = empty.add(songs["one"], features="crema", jobs=1)
    assert (result.outcome, empty.features(result.id).crema) == ("added", None)
    assert "it has no crema, since it is longer" in result.message


def test_ftm2d_follows_the_beats_where_both_sides_have_them(tmp_path):
    slow, fast, other = (
        write_wav(tmp_path / f"{song}-{band}.wav", perform(song, band=band, tempo=tempo, form="ABCD" * 2))
        for song, band, tempo in ((1, 0, 1), (1, 1, 1.3), (2, 0, 1))
    )
    true, false = (samesong.compare(slow, one, method="ftm2d", settings=LIBROSA) for one in (fast, other))
    assert true.score > 10 * false.score


def test_a_clip_too_short_for_a_method_is_refused(songs, tmp_path):
    clip = write_wav(tmp_path / "clip.wav", perform(1, form="A"))
    for pair in ((clip, songs["one"]), (songs["one"], clip)):
        with pytest.raises(samesong.InputError, match="at least 10 frames"):
            samesong.compare(*pair, method="simple")


def test_a_feature_is_made_again_when_its_recipe_changes(empty, songs, monkeypatch):
    def add():
        return empty.add(songs["one"], features="crema", jobs=1)[0].outcome

    assert (add(), add()) == ("added", "unchanged")
    monkeypatch.setitem(computing._REVISIONS, "crema", 0)
    assert add() == "updated"
    assert empty.store.record(str(songs["one"]), ("crema",)).sets["crema"].startswith(b"crema 0")


def test_crema_is_zero_in_silence(tmp_path):
    padded = write_wav(tmp_path / "padded.wav", np.pad(perform(1, form="AB"), (0, 20 * 16000)))
    values, rate = computing.compute(padded, ["crema"], LIBROSA).crema
    assert values[: int(16 * rate)].any(axis=1).all()
    assert not values[int(18 * rate) :].any()
