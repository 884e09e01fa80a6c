"""A rip that has lost a channel is a copy of the stereo file, and of nothing else."""

import numpy as np
import pytest
from encoding import encode

import samesong
from samesong.research.synthesis import perform

RATE = 11025


def stereo(band):
    """Each note is heard on both sides, at levels that differ, as in a room."""
    centre = 0.3 * perform(5, band=band, form="ABC", rate=RATE)
    side = 0.45 * np.roll(centre, 137)
    return np.stack([centre + side, centre - side], axis=1)


def sung(mix):
    time = np.arange(len(mix)) / RATE
    notes = np.random.default_rng(1).uniform(0, 14, 100)[(time / 0.4).astype(int)]
    phase = 2 * np.pi * np.cumsum(220 * 2 ** (notes / 12)) / RATE
    voice = sum(np.sin(k * phase) / k for k in range(1, 6)) * np.sin(np.pi * time / 0.4) ** 2
    return mix + (0.7 * mix.std() / voice.std() * voice)[:, None]


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, -1)])
def test_only_the_same_recording_is_grouped_and_both_channels_are_kept(gains, tmp_path):
    mix = stereo(0)
    files = {"whole": mix, "rip": mix * gains, "sung": sung(mix) * gains, "replayed": stereo(1) * gains}
    with samesong.Catalog(tmp_path / "catalog") as catalog:
        for name, samples in files.items():
            catalog.add(samesong.Track(name, str(encode(tmp_path / name, samples, RATE, "flac", "stereo"))))
        groups = [(group.keep, set(group.tracks)) for group in catalog.dedup() if group.kind == "recording"]
    assert groups == [("whole", {"whole", "rip"})]
