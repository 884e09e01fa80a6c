"""Tonal frames of real material, for fitting and for synthetic catalogs. All of it is cached."""

import csv
import io
import os
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import mido
import numpy as np
from joblib import Parallel, delayed

from benchmarks import midi
from benchmarks.common import CACHE, data, labelled
from samesong.audio.decode import Decoder
from samesong.errors import InputError
from samesong.features import cqt
from samesong.features.descriptors import TONAL, VERSIONS
from samesong.features.extract import tonal_frames
from samesong.text.titles import title_similarities
from samesong.types import Track

# Freely licensed music, from Debian.
GAME_MUSIC = (
    "wesnoth-1.16-music",
    "warzone2100-music",
    "ufoai-music",
    "nexuiz-music",
    "hyperrogue-music",
    "planetblupi-music-ogg",
    "singularity-music",
    "drascula-music",
    "asc-music",
)
POP_SONGS = 100
_SHORTEST = 100  # frames
_SMALLEST = 300 * 1024  # bytes; smaller files are jingles and effects


def lakh_works() -> dict[str, str]:
    """The work of each Lakh file: at most two files a work, and no song of covers50."""
    rows = csv.DictReader(io.StringIO(midi.read_archive(data("midi/lakh.tar.xz"))["tracks.csv"].decode()))
    planted, works = labelled("covers50/tracks.csv")[0], {}
    for row in rows:
        title = Track("", title=row["work"].partition("/")[2].replace("_", " "))
        clear = max(similarity or 0 for similarity in title_similarities(title, planted)) < 0.7
        if clear and list(works.values()).count(row["work"].casefold()) < 2:
            works[row["id"]] = row["work"].casefold()
    return works


def midi_frames(name: str) -> dict[str, np.ndarray]:
    """Synthetic performances of "lakh" or "pop909", by id."""
    files = midi.read_archive(data(f"midi/{name}.tar.xz"))
    ids = lakh_works() if name == "lakh" else [Path(file).stem for file in sorted(files)[:POP_SONGS]]
    return _cached(
        name, {id: partial(midi.render, files[f"{id}.mid"], CACHE / name / f"{id}.wav") for id in ids}
    )


def game_files(packages: Sequence[str] = GAME_MUSIC) -> dict[str, Path]:
    """Real recordings, by "package/folder/name".

    The packages are installed, or each is unpacked in a folder of its name under SAMESONG_GAMES.
    """
    files = {}
    for package in packages:
        if "SAMESONG_GAMES" in os.environ:
            paths = Path(os.environ["SAMESONG_GAMES"], package).rglob("*")
        else:
            paths = map(Path, subprocess.check_output(["dpkg", "-L", package], text=True).splitlines())
        for path in sorted({path.resolve() for path in paths if path.suffix in (".ogg", ".opus", ".mp3")}):
            if path.stat().st_size > _SMALLEST:
                files[f"{package}/{path.parent.name}/{path.name}"] = path
    return files


def game_frames() -> dict[str, np.ndarray]:
    return _cached("games", {id: path.absolute for id, path in game_files().items()})


def _cached(name: str, sources: dict[str, Callable[[], Path]]) -> dict[str, np.ndarray]:
    path = CACHE / f"{name}-{len(sources)}-{VERSIONS[TONAL]}.npz"
    if not path.exists():
        found = zip(sources, Parallel(-1)(map(delayed(_frames), sources.values())), strict=True)
        np.savez(path, **{id: frames for id, frames in found if len(frames) >= _SHORTEST})
    with np.load(path) as arrays:
        return dict(arrays)


def _frames(source: Callable[[], Path]) -> np.ndarray:
    try:
        return tonal_frames(cqt.constant_q(Decoder(source(), cqt.SAMPLE_RATE)).magnitudes)
    except (
        InputError,
        EOFError,
        OSError,
        ValueError,
        mido.KeySignatureError,
    ):  # some of the MIDI files are malformed
        return np.zeros(0)
