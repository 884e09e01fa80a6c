"""A synthetic cover whose alignment is known, and bends."""

import numpy as np
import pytest

from samesong.research.synthesis import RATE, perform, write_wav


@pytest.fixture(scope="session")
def bent(tmp_path_factory):
    """Song "one", a tone higher: half at 0.8 of the tempo, and half at 1.25. And its true times."""
    halves = [
        perform(1, band=1, semitones=2, tempo=tempo, form=form)[: round(24 / tempo * RATE)]
        for tempo, form in ((0.8, "ABA"), (1.25, "CDB"))
    ]
    path = write_wav(tmp_path_factory.mktemp("bent") / "bent #1 100%?é.wav", np.concatenate(halves))
    return path, lambda seconds: np.interp(seconds, (0, 24, 48), (0, 30, 49.2))
