import os
import shutil
import sys
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError

import numpy as np
import pytest
from signals import RATE, chords

from samesong._util import workers
from samesong.audio import decode
from samesong.da_tacos import computing, loading, with_madmom
from samesong.da_tacos.loading import load, load_many
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError, SamesongError


@pytest.fixture
def decoded(monkeypatch):
    """The files that have been decoded in this process."""
    paths, decoder = [], decode.Decoder
    monkeypatch.setattr(decode, "Decoder", lambda path, rate: paths.append(path) or decoder(path, rate))
    return paths


@pytest.fixture
def versions(monkeypatch):
    """Stands in for the installed libraries."""
    installed = {"onnxruntime": "1", "librosa": "1"}

    def version(library):
        if library not in installed:
            raise PackageNotFoundError(library)
        return installed[library]

    monkeypatch.setattr(computing, "version", version)
    monkeypatch.setattr(computing, "_release", computing._release.__wrapped__)
    return installed


def test_only_what_is_missing_is_computed_with_one_decoding(cadence, settings, decoded):
    first = load(cadence, ["crema", "beats"], settings)
    assert (first.tempi, first.cens, len(decoded)) == (None, None, 1)
    assert sorted(path.name for path in settings.cache.iterdir()) == ["beats", "crema", "tempi"]
    copy = load(shutil.copy(cadence, cadence.with_name("copy")), ["crema", "tempi"], settings)
    assert len(decoded) == 1
    np.testing.assert_equal(tuple(copy.crema), tuple(first.crema))
    assert copy.tempi.shape[1] == 2


def test_new_audio_or_a_new_library_is_computed_again(wav, settings, decoded, versions):
    for root in (0, 5):
        path = wav(chords([(root, 4)], 5))
        assert load(path, ["crema"], settings).crema.values[:, root].mean() > 0.5
    versions["onnxruntime"] = "2"
    load(path, ["crema"], settings)
    assert len(decoded) == 3


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-99], lambda b: b[:1500] + b"!!" + b[1502:]])
def test_a_damaged_entry_is_mended(damage, cadence, settings, decoded):
    right = load(cadence, ["crema"], settings).crema.values
    (entry,) = settings.cache.glob("crema/*")
    entry.write_bytes(damage(entry.read_bytes()))
    for _ in range(2):
        np.testing.assert_array_equal(load(cadence, ["crema"], settings).crema.values, right)
    assert len(decoded) == 2


def test_an_unwritable_cache_only_warns(cadence, caplog):
    assert load(cadence, ["crema"], FeatureSettings(cache=cadence / "cache")).crema
    assert "cannot be cached" in caplog.text


def test_a_cut_file_warns_also_from_the_cache(cadence, settings, caplog):
    cadence.write_bytes(cadence.read_bytes()[:-RATE])
    assert all("truncated" in load(cadence, ["crema"], settings).warning for _ in range(2))
    assert caplog.text.count("cadence.wav: truncated") == 2


def test_a_batch_keeps_its_order_and_goes_on_past_bad_files(wav, settings, tmp_path, monkeypatch):
    (tmp_path / "text.mp3").write_text("no audio")
    good = [wav(chords([(root, 4)], 5), f"{root}.wav") for root in (1, 4)]
    bad = {
        "corrupt": tmp_path / "text.mp3",
        "No such file": tmp_path / "gone.mp3",
        "too short": wav(chords([(0, 4)]), "short.wav"),
        "silent": wav(np.zeros(6 * RATE), "silent.wav"),
    }
    first, *failed, last = load_many([good[0], *bad.values(), good[1]], ["crema"], settings, jobs=2)
    assert all(reason in str(error) for reason, error in zip(bad, failed, strict=True))
    monkeypatch.setattr(workers, "_pool", None)  # what is cached needs none
    for batch in ([first, last], load_many(good, ["crema"], settings, jobs=2)):
        heard = [set(features.crema.values.mean(axis=0).argsort()[-3:]) for features in batch]
        assert heard == [{1, 5, 8}, {4, 8, 11}]


def test_long_audio_is_refused(wav, settings, monkeypatch):
    monkeypatch.setattr(computing, "MAX_MINUTES", 1)
    with pytest.raises(InputError, match="longer than 1 minutes"):
        load(wav(np.sin(np.arange(61 * 8000)), rate=8000), ["crema"], settings)


@pytest.mark.parametrize(("name", "extra"), [("hpcp", "essentia"), ("beats", "madmom")])
def test_a_missing_extra_fails_at_once_unless_there_is_no_audio(name, extra, settings, versions):
    settings = replace(settings, beats="madmom")
    with pytest.raises(SamesongError, match=f"make {extra}"):
        load_many(["a.npy", "b.mp3"], [name], settings)
    assert "No such file" in str(*load_many(["a.npy"], [name], settings))


def test_the_default_tracker_is_stated_once(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "madmom", None)
    loading._state_tracker.cache_clear()
    for _ in range(2):
        loading.require(["tempi"], FeatureSettings())
    assert caplog.messages == ["beats and tempo are librosa's, because madmom is not installed"]


def test_the_fault_of_madmoms_process_is_passed_on(monkeypatch):
    monkeypatch.setattr(with_madmom, "__name__", "no_such_module")
    with pytest.raises(InputError, match=r"madmom failed: .*No module named"):
        with_madmom.rhythm(np.zeros(RATE, np.float32))


@dataclass
class Square:
    number: int

    def run(self):
        if self.number < 0:
            os._exit(1)
        return self.number**2


def test_a_crashing_worker_fails_only_its_own_job():
    results = list(workers.run_in_order([(Square(2), True), (Square(-1), True), (Square(3), False)], 2))
    assert results[::2] == [4, 9]
    assert "crashed" in str(results[1])


@pytest.mark.parametrize("heavy", [lambda n: True, lambda n: False, lambda n: n % 500 == 0])
def test_few_jobs_are_taken_before_their_turn(heavy):
    numbers = iter(range(2000))
    results = workers.run_in_order(((Square(n), heavy(n)) for n in numbers), 1)
    assert [next(results) for _ in range(10)] == [n * n for n in range(10)]
    assert sum(map(heavy, range(10, taken := next(numbers)))) <= 3
    assert taken < 300
