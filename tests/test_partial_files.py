"""A file that holds the start of another is its copy if it was cut off, but not if it is one song of two."""

import numpy as np
from encoding import encode

import samesong
from samesong.research.synthesis import perform

RATE = 11025


def recordings(folder, *paths):
    with samesong.Catalog(folder / "catalog") as catalog:
        for path in paths:
            catalog.add(samesong.Track(path.name, str(path)))
        return [group.tracks for group in catalog.dedup() if group.kind == "recording"]


def test_a_truncated_file_is_a_copy_though_the_rest_repeats_none_of_it(tmp_path):
    song = np.concatenate([0.5 * perform(tune, form="AB", rate=RATE) for tune in (1, 2)])
    whole = encode(tmp_path / "whole", song, RATE, "flac")
    (tmp_path / "cut").write_bytes(whole.read_bytes()[: whole.stat().st_size // 3])
    assert recordings(tmp_path, whole, tmp_path / "cut") == [("whole", "cut")]


def test_a_short_song_after_a_gap_makes_an_image(tmp_path):
    first = 0.5 * perform(1, form="ABCD" * 4, rate=RATE)[: 90 * RATE]
    second = 0.5 * perform(2, form="ABC", rate=RATE)[: 16 * RATE]
    image = encode(tmp_path / "image", np.r_[first, np.zeros(3 * RATE), second], RATE, "flac")
    assert recordings(tmp_path, image, encode(tmp_path / "first", first, RATE, "flac")) == []
