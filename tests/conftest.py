import json
import shutil
import signal
import sys

import pytest
from hypothesis import settings

import samesong
from samesong.cli.app import run
from samesong.research.synthesis import perform, write_wav

# A run in the background ignores Ctrl-C, and so would the children that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# Synthetic. Each "-cover" is the song before it, played by another band.
SONGS = {
    "one": {"song": 1},
    "one-cover": {"song": 1, "band": 1, "semitones": 2, "tempo": 1.1},
    "two": {"song": 2},
    "two-cover": {"song": 2, "band": 2, "semitones": -5, "tempo": 0.85},
    "three": {"song": 3},
    "four": {"song": 4, "band": 1},
}


@pytest.fixture(scope="session")
def songs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("songs")
    return {name: write_wav(folder / f"{name}.wav", perform(**how)) for name, how in SONGS.items()}


@pytest.fixture(scope="session")
def filled_folder(songs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    with samesong.Catalog(folder) as catalog:
        catalog.add([samesong.Track(name, str(path)) for name, path in songs.items()], jobs=1)
    return folder


@pytest.fixture
def catalog_folder(filled_folder, tmp_path):
    """A catalog of the songs, with their names as ids and no text. A test may change it."""
    return shutil.copytree(filled_folder, tmp_path / "catalog")


@pytest.fixture
def catalog(catalog_folder):
    with samesong.Catalog(catalog_folder) as opened:
        yield opened


@pytest.fixture
def empty(tmp_path):
    with samesong.Catalog(tmp_path / "empty") as opened:
        yield opened


@pytest.fixture
def cli(capsys, monkeypatch, catalog_folder):
    monkeypatch.setenv("SAMESONG_CATALOG", str(catalog_folder))

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["samesong", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            run()
        out, call.errors = capsys.readouterr()
        assert leaving.value.code == status, call.errors
        return [json.loads(line) for line in out.splitlines()] if "--json" in arguments else out

    return call
