import os
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from samesong.da_tacos.collection import read_collection
from samesong.da_tacos.featureset import FRAME_RATE
from samesong.da_tacos.loading import load
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError

DATA = Path(os.environ.get("SAMESONG_DATA", ""))
real = pytest.mark.skipif("SAMESONG_DATA" not in os.environ, reason="needs SAMESONG_DATA")
CHROMA = np.random.default_rng(0).random((40, 12), np.float32)
PITCHES = "C Db D D# E F F# G Ab a Bb B".split()  # noqa: SIM905


def save(path, **arrays):
    if path.suffix == ".npy":
        np.save(path, *arrays.values())
    elif path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


@given(
    st.sampled_from([".npy", ".npz", ".h5"]),
    st.booleans(),
    st.integers(0, 11),
    st.sampled_from(["f4", ">f8"]),
)
def test_any_way_of_saving_reads_the_same(tmp_path_factory, suffix, turned, first, dtype):
    stored = CHROMA[:, (first + np.arange(12)) % 12].astype(dtype)
    path = save(tmp_path_factory.mktemp("saved") / f"a{suffix}", mine=stored.T if turned else stored)
    features = load(path, ["crema", "mfcc"], FeatureSettings(10, PITCHES[first]))
    np.testing.assert_array_equal(features.chroma.values, CHROMA, strict=True)
    assert (features.chroma.rate, features.crema, features.mfcc) == (10, None, None)


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
@pytest.mark.parametrize("said", [{"frame_rate": 4}, {"ax_time": 7 + np.arange(40) / 4}])
@pytest.mark.parametrize("flag", [None, 99])
def test_a_file_may_give_its_own_rate(suffix, said, flag, tmp_path):
    path = save(tmp_path / f"a{suffix}", mine=CHROMA, **said)
    assert load(path, ["hpcp"], FeatureSettings(flag)).chroma.rate == 4


def test_names_give_kinds(tmp_path):
    path = save(tmp_path / "a.npz", chroma_cens=CHROMA, hpcp=CHROMA, frame_rate=2)
    features = load(path, ["cens", "crema"], FeatureSettings())
    assert (features.cens.rate, features.crema, features.chroma) == (2, None, None)
    with pytest.raises(InputError, match="give --first-pitch"):
        load(path, ["hpcp"], FeatureSettings())


def test_flags_describe_a_file_that_only_borrows_a_da_tacos_name(tmp_path):
    path, flags = save(tmp_path / "a.h5", hpcp=CHROMA), FeatureSettings(10, "C")
    from_a = (CHROMA[:, (3 + np.arange(12)) % 12], FRAME_RATE)
    np.testing.assert_equal(tuple(load(path, ["hpcp"], FeatureSettings()).hpcp), from_a)
    np.testing.assert_equal(tuple(load(path, ["hpcp"], flags).hpcp), (CHROMA, 10))
    pitch_only = load(path, ["hpcp"], FeatureSettings(first_pitch="C")).hpcp
    np.testing.assert_equal(tuple(pitch_only), (CHROMA, FRAME_RATE))
    with h5py.File(path, "a") as file:
        file.attrs["track_id"] = "P_1"
    np.testing.assert_equal(tuple(load(path, ["hpcp"], flags).hpcp), from_a)


def test_a_da_tacos_name_does_not_overrule_a_stated_rate(tmp_path):
    path = save(tmp_path / "a.h5", crema=CHROMA, times=np.arange(40) / 5)
    np.testing.assert_equal(tuple(load(path, ["crema"], FeatureSettings()).crema), (CHROMA, 5))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": CHROMA}, "give --frame-rate"),
        ({"a": CHROMA[:12]}, "either axis"),
        ({"a": CHROMA[:0]}, "no frames"),
        ({"a": CHROMA[:, :11]}, r"holds 'a' \(40, 11\)"),
        ({"a": CHROMA, "b": CHROMA}, "the one named 'chroma'"),
        ({"a": CHROMA, "time": np.arange(40) ** 2}, "even steps"),
        ({"a": CHROMA, "frame_rate": -1}, "above 0"),
        ({"a": CHROMA, "frame_rate": 0.001}, "limit of 4 hours"),
        ({"a": CHROMA * 0, "frame_rate": 1}, "all zeros"),
        ({"a": CHROMA * 1j, "frame_rate": 1}, "not real numbers"),
        ({"a": np.insert(CHROMA, 7, np.nan, axis=0), "frame_rate": 1}, "NaN or infinity, first in frame 7"),
    ],
)
@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_bad_chroma_is_explained(arrays, message, suffix, tmp_path):
    with pytest.raises(InputError, match=message):
        load(save(tmp_path / f"a{suffix}", **arrays), ["cens"], FeatureSettings())


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5"])
@pytest.mark.parametrize(("kept", "message"), [(0, "empty"), (5, "corrupt"), (-200, "corrupt")])
def test_a_cut_file_is_explained(suffix, kept, message, tmp_path):
    path = save(tmp_path / f"a{suffix}", a=CHROMA)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=message):
        load(path, ["cens"], FeatureSettings(1))


def test_nothing_is_unpickled(tmp_path):
    with pytest.raises(InputError, match="object values"):
        load(save(tmp_path / "a.npy", a=CHROMA.astype(object)), ["cens"], FeatureSettings(1))


def test_huge_arrays_are_refused_by_their_headers(tmp_path):
    shape = (10**11, 12)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("a.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", shape, "f8", chunks=(99, 12))
    for name in ("a.npz", "a.h5"):
        with pytest.raises(InputError, match="limit of 64,000,000 values"):
            load(tmp_path / name, ["cens"], FeatureSettings(1e9))


@pytest.mark.parametrize("way", ["link", "soft link", "storage", "virtual"])
def test_hdf5_leads_to_no_other_file(way, tmp_path):
    other = str(save(tmp_path / "other.h5", a=CHROMA))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if way == "link":
            file["hpcp"] = h5py.ExternalLink(other, "a")
        elif way == "soft link":
            file["out"], file["hpcp"] = h5py.ExternalLink(other, "/"), h5py.SoftLink("/out/a")
        elif way == "storage":
            file.create_dataset("hpcp", (40, 12), "u1", external=other)
        else:
            layout = h5py.VirtualLayout((40, 12), "f4")
            layout[:] = h5py.VirtualSource(other, "a", (40, 12))
            file.create_virtual_dataset("hpcp", layout)
    with pytest.raises(InputError, match="not followed"):
        load(tmp_path / "a.h5", ["hpcp"], FeatureSettings())


def test_silent_mfcc_frames_repeat_their_neighbours(tmp_path):
    stored = np.tile([np.nan, 1, 2, -np.inf, 4, np.nan], (13, 1))
    values = load(save(tmp_path / "a.h5", mfcc_htk=stored), ["mfcc"], FeatureSettings()).mfcc.values
    assert values[:, 5].tolist() == [1] * 24 + [2, 2] + [4] * 24


@real
def test_the_real_track_is_the_right_way_round():
    ((track, work),) = read_collection(DATA / "da-tacos-one-track")
    assert (track.id, work) == ("P_547131", "W_163992")
    names = ["hpcp", "cens", "crema", "mfcc", "key", "beats", "tempi", "tags"]
    found = load(track.path, names, FeatureSettings())
    assert [getattr(found, name).values.shape for name in names[:4]] == [
        (15227, 12),
        (15227, 12),
        (1904, 12),
        (15227, 13),
    ]
    assert found.key[:2] == (0, "major")

    def agreement(a, b):
        return np.corrcoef(a.ravel(), b.ravel())[0, 1]

    hpcp, cens, crema = found.hpcp.values[::8], found.cens.values[::8], found.crema.values
    for a, b in ((hpcp, crema), (cens, crema), (hpcp, cens)):
        assert np.argmax([agreement(a, np.roll(b, shift, axis=1)) for shift in range(12)]) == 0
        assert abs(np.argmax([agreement(a, np.roll(b, lag, axis=0)) for lag in range(-20, 21)]) - 20) <= 1
    triad = np.isin(np.arange(12), [0, 4, 7])
    for chroma in (hpcp, cens, crema):
        assert np.argmax([chroma.mean(axis=0) @ np.roll(triad, shift) for shift in range(12)]) == 0
    assert 60 / np.median(np.diff(found.beats)) == pytest.approx(found.tempi[0, 0], rel=0.03)
    assert np.isfinite(found.mfcc.values).all()
    assert (len(found.tags), found.tags["rock"]) == (50, 0.127)


@real
def test_classical330_needs_no_flags():
    path = DATA / "classical330/cens/Beethoven_Op055-01_Abbado.npz"
    values, rate = load(path, ["cens"], FeatureSettings()).chroma
    assert (values.shape, rate) == ((1017, 12), 1)
    assert set(values.mean(axis=0).argsort()[-7:]) == {3, 5, 7, 8, 10, 0, 2}  # the Eroica is in E flat
