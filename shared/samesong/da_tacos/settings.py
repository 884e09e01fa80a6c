"""The choices that a user makes about features."""

import math
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args

from samesong._util.cache_folder import cache_folder
from samesong.errors import InputError

Tracker = Literal["madmom", "librosa"]

_NATURALS = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}


@dataclass(frozen=True, slots=True)
class FeatureSettings:
    """`frame_rate` and `first_pitch` describe precomputed chroma, where its file does not.

    `beats` is madmom if that is installed, or else librosa. `tagger` is an ONNX model. `cache` is a
    folder, by default in the user's cache.
    """

    frame_rate: float | None = None
    first_pitch: str | None = None
    beats: Tracker | None = None
    tagger: Path | str | None = None
    cache: Path | str | None = None

    def __post_init__(self) -> None:
        if self.frame_rate is not None and not 0 < self.frame_rate < math.inf:
            raise InputError(f"the frame rate must be above 0, not {self.frame_rate}")
        if self.first_pitch is not None:
            pitch_class(self.first_pitch)
        if self.beats not in (None, *get_args(Tracker)):
            raise InputError(f"beats come from madmom or librosa, not from {self.beats!r}")

    @property
    def tracker(self) -> Tracker:
        return self.beats or ("madmom" if find_spec("madmom") else "librosa")

    @property
    def cache_folder(self) -> Path:
        return cache_folder() / "features" if self.cache is None else Path(self.cache)


def pitch_class(name: str) -> int:
    """Semitones above C, of a name such as A, F# or Bb."""
    found = re.fullmatch("([A-Ga-g])([#♯]?)([b♭]?)", name.strip())
    if not found:
        raise InputError(f"{name[:20]!r} is not a pitch such as C, F# or Bb")
    return (_NATURALS[found[1].upper()] + len(found[2]) - len(found[3])) % 12
