import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import samesong
from samesong.evaluation.metrics import Ranking, average_precision, first_rank, summarise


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
        return samesong.evaluate(tmp_path / "m.csv", use="audio", catalog=tmp_path / "kept", jobs=1)[0]

    right = run(lambda name: "secret-" + name.removesuffix("-cover"))
    assert (right.map, right.queries, right.skipped, right.top_1) == (1, 4, 2, 4)
    wrong = run(lambda name: "x" if name.endswith("cover") else "")
    assert (wrong.queries, wrong.top_1) == (2, 0)
    assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "kept").iterdir())
