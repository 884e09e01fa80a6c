"""Makes the sample catalog of the present format, from synthetic songs.

Run it once for each new format. The samples of earlier formats stay as they are.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from samesong import Catalog, Track
from samesong._util.inputs import content_hash
from samesong.catalog.changes import Audio, Put
from samesong.catalog.database import FORMAT_VERSION
from samesong.features.descriptors import TRANSCRIPT, VERSIONS, DescriptorSet
from samesong.ingest.extraction import extract
from samesong.research.synthesis import perform, write_wav

WORDS = "a paper moon is rising over the copper river and every lantern in the harbour town is burning low"


def main() -> None:
    target = Path(__file__).parent / str(FORMAT_VERSION)
    target.mkdir()
    audio = {
        Track("007", title="Señor Moon", artist="Zoë", composer="Ann Lee", isrc="QZ0000000001", year=1999): (
            perform(1)
        ),
        Track("copy"): 0.5 * perform(1),
        Track("cover", year=2005): perform(1, band=1, semitones=2, tempo=1.1),
        Track("other"): perform(2),
        Track("rejected"): perform(2, band=2, semitones=-5, tempo=0.85),
    }
    with tempfile.TemporaryDirectory() as folder:
        with Catalog(folder) as catalog:
            for track, samples in audio.items():
                file = write_wav(Path(folder, "song.wav"), samples)
                features = extract(file)
                if track.id == "cover":  # the songs have no voice, so the transcript is made up
                    heard = DescriptorSet(TRANSCRIPT, VERSIONS[TRANSCRIPT], 0, f"made-up\n{WORDS}".encode())
                    features = replace(features, sets={**features.sets, TRANSCRIPT: heard})
                placed = replace(track, path=f"/music/{track.id}.wav")
                catalog.store.write([Put(placed, audio=Audio(content_hash(file), features))])
            catalog.add(
                Track("words", lyrics=WORDS), Track("月", title="月の川"), Track("gone", title="Gone")
            )
            catalog.remove("gone")
            catalog.review("other", "rejected", "reject")
            catalog.review("other", "月", "cover")
            catalog.dedup()
        with closing(sqlite3.connect(Path(folder, "catalog.db"))) as database:
            database.execute("VACUUM")
        shutil.copy(Path(folder, "catalog.db"), target)


if __name__ == "__main__":
    main()
