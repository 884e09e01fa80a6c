"""The training package. These tests need its dependency group, and skip without it."""

import sys
from pathlib import Path

import numpy as np
import pytest

from samesong.features.network import open_network
from samesong.features.vectors import unit

torch = pytest.importorskip("torch")
pytest.importorskip("symusic")
sys.path.append(str(Path(__file__).parents[1]))

from training import corpus, exporting, fitting, pairs, scores  # noqa: E402
from training.batches import Sampler  # noqa: E402
from training.model import Encoder  # noqa: E402


def test_scores_correspond_across_key_and_tempo():
    score = scores.hymn(np.random.default_rng(0))
    other = scores.Score(score.notes * [1.2, 1.2, 1, 1, 1] + [3, 3, 5, 0, 0], score.beats * 1.2 + 3)
    path, semitones = pairs.corresponding(score, other, (0, 50))
    assert semitones == 5 and len(path) > 50
    np.testing.assert_allclose(path[:, 1], path[:, 0] * 1.2 + 3, atol=1.5)


@pytest.fixture(scope="module")
def sampler():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "_works", dict)
        patch.setattr(corpus, "_HYMNS", 9)
        hymns = corpus._render_shard(0)
    moments, works = hymns.moments.copy(), np.where(hymns.works < -3, -hymns.works, hymns.works)
    moments[:, 6] = moments[:, 0] >= 12  # so that there are pairs of every kind
    return Sampler(hymns._replace(works=works, moments=moments))


def test_the_windows_of_a_pair_match_at_its_key_shift(sampler):
    batch = sampler.draw(64, np.random.default_rng(0))
    first, second = batch.windows.reshape(2, 64, -1, 4, 12)
    fits = [(unit(np.roll(first.mean(1), key, 2)) * unit(second.mean(1))).sum((1, 2)) for key in range(12)]
    assert np.mean(np.argmax(fits, axis=0) == batch.semitones) > 0.7


def test_training_lowers_the_loss(sampler, monkeypatch):
    monkeypatch.setattr("training.model._WIDTH", 32)  # bfloat16 is slow on processors without it
    monkeypatch.setattr("training.model._FEATURES", 64)
    torch.manual_seed(0)
    model, batch = Encoder(), sampler.draw(32, np.random.default_rng(1))
    before = fitting.contrastive_loss(model, batch).item()
    ticks = iter(range(1000))
    monkeypatch.setattr(fitting, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    monkeypatch.setattr(fitting, "PAIRS", 32)
    assert len(list(fitting.train(model, sampler, 80))) == 1
    assert fitting.contrastive_loss(model, batch).item() < before / 2


def test_the_export_gives_the_vectors_of_the_model(sampler, tmp_path):
    torch.manual_seed(0)
    model, windows = Encoder(), sampler.draw(32, np.random.default_rng(0)).windows
    for weights in model.parameters():
        weights.data += 0.01 * torch.randn_like(weights)  # the exporter merges those that are equal
    for _ in range(30):
        model(torch.from_numpy(windows))  # sets the statistics of the batch norm
    exporting.export(model, windows, tmp_path / "encoder.onnx")
    (vectors,) = open_network((tmp_path / "encoder.onnx").read_bytes()).run(None, {"windows": windows})
    assert np.vecdot(vectors[:, :-1], model(torch.from_numpy(windows)).detach().numpy()[:, :-1]).min() > 0.97
