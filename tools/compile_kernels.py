"""Compiles the usual kernels at install time, so that no command waits for that. The next run loads them."""

import tempfile
from pathlib import Path

import samesong
from samesong.cli.output import announce_compilation
from samesong.research.synthesis import perform, write_wav


def main() -> None:
    announce_compilation()
    with tempfile.TemporaryDirectory(prefix="samesong-") as folder, samesong.Catalog(folder) as catalog:
        song = perform(0, form="AB")
        versions = song, song[len(song) // 20 :] / 2, perform(0, form="AB", band=1, semitones=2)
        catalog.add((write_wav(Path(folder, f"{at}.wav"), one) for at, one in enumerate(versions)), jobs=1)
        catalog.dedup()


if __name__ == "__main__":
    main()
