import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import samesong
from samesong.matching.options import QueryOptions
from samesong.matching.queries import stored_subject
from samesong.research.evaluation import own
from samesong.research.evaluation.metrics import Ranking, average_precision, first_rank, interval, summarise
from samesong.research.evaluation.scored import Scored
from samesong.research.synthesis import perform, write_wav


@given(st.lists(st.booleans(), min_size=1).filter(any))
def test_average_precision_agrees_with_scikit_learn(hits):
    expected = average_precision_score(hits, -np.arange(len(hits)))
    assert average_precision(Ranking(hits, sum(hits), len(hits))) == pytest.approx(expected)


def test_metrics_of_a_worked_example():
    deep = [False] * 100 + [True]
    metrics = summarise(
        [Ranking([True, False, True], 4, 200), Ranking(deep, 1, 200), Ranking([False], 1, 200)]
    )
    assert metrics.map == pytest.approx((5 / 12 + 1 / 101) / 3)
    assert metrics.map_at_100 == pytest.approx(5 / 36)
    assert metrics.mrr == pytest.approx((1 + 1 / 101) / 3)
    assert (metrics.median_rank, metrics.top_1, metrics.top_10, metrics.shortlist_recall) == (101, 1, 1, 0.5)


def test_a_miss_takes_the_rank_that_chance_would_give():
    rng = np.random.default_rng(0)
    simulated = np.mean([2 + rng.permutation(18)[:3].min() + 1 for _ in range(5000)])
    assert first_rank(Ranking([False, False], 3, 20)) == pytest.approx(simulated, abs=0.15)


def test_labels_decide_the_metrics_and_never_reach_the_catalog(songs, tmp_path):
    def run(label):
        rows = (f"{name},{path},{label(name)}\n" for name, path in songs.items())
        (tmp_path / "m.csv").write_text("id,path,work\n" + "".join(rows) + "bad,gone.mp3,secret-one\n")
        return samesong.evaluate(
            tmp_path / "m.csv",
            use="audio",
            catalog=tmp_path / "kept",
            jobs=1,
            settings=samesong.FeatureSettings(cache=tmp_path),
        )[0]

    right = run(lambda name: "secret-" + name.removesuffix("-cover"))
    assert (right.map, right.queries, right.skipped, right.top_1) == (1, 4, 2, 4)
    wrong = run(lambda name: "x" if name.endswith("cover") else "")
    assert (wrong.queries, wrong.top_1) == (2, 0)
    assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "kept").iterdir())


def test_the_interval_is_that_of_resampling_works():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.random(400), 5)  # the queries of a work agree, so there are only 400 observations
    low, high = interval(values, np.repeat(np.arange(400), 5))
    assert (high - low) / 2 == pytest.approx(1.96 * values.std() / 20, rel=0.1)
    assert low < values.mean() < high


@pytest.mark.parametrize("step", [1, -1])
def test_ties_owe_nothing_to_the_order_of_the_file(step):
    ids = [f"t{number}" for number in range(200)][::step]
    scored = Scored("flat", "", ids, range(200), np.ones((200, 200), np.float32), 199)
    metrics = summarise(scored.rankings({id: str(int(id[1:]) // 2) for id in ids}))
    lots = sorted(ids, key=lambda id: zlib.crc32(id.encode()))
    ranks = [[other for other in lots if other != id].index(f"t{int(id[1:]) ^ 1}") + 1 for id in ids]
    assert metrics.map == pytest.approx(np.mean(np.reciprocal(np.float64(ranks))))


def test_several_methods_give_one_table_and_their_matrices(cli, songs, tmp_path):
    rows = (f"{name},{path},Song {name[:3]},{name[:3]}\n" for name, path in songs.items())
    (tmp_path / "m.csv").write_text("id,path,title,work\n" + "".join(rows) + "bad,gone.mp3,,one\n")
    methods = ["late-fusion", "qmax", "simple", "title-lyrics-audio", "qmax-star", "samesong"]
    where = ("--output", tmp_path / "out", "--cache", tmp_path / "cache", "--jobs", 1)
    cli("evaluate", tmp_path / "m.csv", "--method", methods.pop(3), *where, status=1)
    assert "needs lyrics" in cli.errors
    results = cli("evaluate", tmp_path / "m.csv", "--method", ",".join(methods), *where, "--json", status=1)
    assert cli.errors.count("gone.mp3") == 1
    assert "line 8" in cli.errors
    assert [(one["method"], one["queries"], one["skipped"], one["failed"]) for one in results] == [
        (method, 4, 2, 1) for method in methods
    ]
    assert [one["map"] for one in results[1:]] == [1] * 4
    assert len((tmp_path / "out/results.csv").read_text().splitlines()) == 6
    for stem, load in (
        ("qmax.crema", lambda path: np.load(path)["scores"]),
        ("samesong.audio+title+lyrics", lambda path: scipy.sparse.load_npz(path).toarray()),
    ):
        ids = json.loads((tmp_path / f"out/{stem}.json").read_text())
        row = load(tmp_path / f"out/{stem}.npz")[ids["rows"].index("two")]
        assert ids["columns"][row.argmax()] == "two-cover"
    table = (tmp_path / "out/results.csv").read_text()
    cli("evaluate", tmp_path / "m.csv", "--method", "lyrics", *where, status=1)
    (tmp_path / "results.csv").write_text((tmp_path / "m.csv").read_text())
    cli("evaluate", tmp_path / "results.csv", "--output", tmp_path, status=1)
    assert "one of the inputs" in cli.errors
    assert (tmp_path / "out/results.csv").read_text() == table
    assert (
        len(cli("evaluate", tmp_path / "m.csv", "--method", "lyrics,qmax", *where, "--json", status=1)) == 1
    )
    few = ("--method", "dmax,qmax-star", "--sample", 3, "--json")
    assert [one["queries"] for one in cli("evaluate", tmp_path / "m.csv", *few, *where, status=1)] == [3, 3]


def test_cover_precision_and_recall_of_a_worked_example():
    rows = [([1, 3, 2], [0.9, 0.85, 0.2]), ([0, 2], [1, 0.8]), ([0, 1], [0.7, 0.1])]
    scored = Scored("", "", "abcd", range(3), [tuple(map(np.array, row)) for row in rows], 3, 0.8)
    works = {"a": "x", "b": "x", "c": "x", "d": None}
    metrics = summarise(scored.rankings(works))
    assert (metrics.cover_precision, metrics.cover_recall, metrics.false_covers) == (3 / 4, 3 / 6, 1)
    assert summarise(replace(scored, cover_score=None).rankings(works)).cover_recall is None
    assert summarise(replace(scored, cover_score=2).rankings(works)).cover_precision is None


@pytest.fixture
def labelled(songs, tmp_path):
    rows = (f"{name},{path},{name[:3]}\n" for name, path in songs.items())
    (tmp_path / "m.csv").write_text("id,path,work\n" + "".join(rows))
    return "evaluate", tmp_path / "m.csv", "--cache", tmp_path / "cache", "--jobs", 1, "--json"


def test_verdicts_at_a_size_are_those_of_queries(cli, catalog, labelled):
    recalls = []
    for size in (100, 10**12):
        (result,) = cli(*labelled, "--use", "audio", "--as-size", size)
        options = QueryOptions(("audio",), as_size=size)
        found = [
            match.id[:3] == id[:3]
            for id in ("one", "one-cover", "two", "two-cover")
            for match in catalog.searcher()
            .query(stored_subject(catalog.store, id, ["audio"]), options, id)
            .matches
            if match.verdict == "cover"
        ]
        assert (result["cover_recall"], result["false_covers"]) == (sum(found) / 4, found.count(False))
        recalls.append(result["cover_recall"])
    assert recalls[0] > recalls[1]
    cli(*labelled, "--as-size", 0, status=2)
    cli(*labelled, "--as-size", 100, "--method", "qmax,shortlist", status=2)


def test_the_shortlist_is_ranked_without_verification(cli, labelled, tmp_path, monkeypatch):
    monkeypatch.delattr("samesong.matching.search.verify")
    (result,) = cli(*labelled, "--method", "shortlist", "--output", tmp_path / "out")
    assert (result["queries"], result["shortlist_recall"], result["cover_recall"]) == (4, 1, None)
    ids = json.loads((tmp_path / "out/shortlist.audio.json").read_text())
    row = scipy.sparse.load_npz(tmp_path / "out/shortlist.audio.npz").toarray()[ids["rows"].index("one")]
    assert (ids["columns"][row.argmax()], row[ids["columns"].index("one")]) == ("one-cover", 0)


def test_audio_moves_a_namesake_back(tmp_path):
    """Qmax's distance is under 0.1 only for a passage of over a minute."""
    rows = []
    for name, song, band, title in (("a", 1, 0, "Rain"), ("b", 1, 1, "Rain Song"), ("c", 2, 0, "Rain")):
        write_wav(tmp_path / f"{name}.wav", perform(song, band=band, form="ABCD" * 4))
        rows.append(f"{name},{name}.wav,{title},la,{song}")
    (tmp_path / "m.csv").write_text("\n".join(["id,path,title,lyrics,work", *rows]))
    settings = samesong.FeatureSettings(cache=tmp_path)
    results = samesong.evaluate(
        tmp_path / "m.csv", method="title,title-lyrics-audio", settings=settings, jobs=1
    )
    assert results[0].map < results[1].map == 1


def test_processes_rank_as_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(own, "_BATCH", 3)
    words = np.random.default_rng(0).choice(["blue", "moon", "river", "road", "night", "train"], (60, 2))
    rows = (f"t{at},{' '.join(title)},{title[0]}{at % 2}\n" for at, title in enumerate(words))
    (tmp_path / "m.csv").write_text("id,title,work\n" + "".join(rows))
    alone, shared = (samesong.evaluate(tmp_path / "m.csv", jobs=jobs) for jobs in (1, 2))
    assert alone == shared
    assert 0.2 < alone[0].map < 0.9
