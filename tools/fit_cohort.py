"""Picks the cohort that each track's null level is measured against: 48 rendered POP909 songs.

    SAMESONG_DATA=... python -m tools.fit_cohort

Raise the versions of the tonal frames and the sketch afterwards: they hold that level.
"""

from pathlib import Path

import numpy as np
from benchmarks.material import midi_frames

from samesong.features import tonal

TARGET = Path(tonal.__file__).parent / "data"
TRACKS = 48
FRAMES = 384  # three minutes

if __name__ == "__main__":
    long_enough = [frames[:FRAMES] for frames in midi_frames("pop909").values() if len(frames) >= FRAMES]
    np.savez_compressed(TARGET / "cohort.npz", frames=np.stack(long_enough[:TRACKS]))
