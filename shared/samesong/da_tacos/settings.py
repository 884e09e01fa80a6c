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
    """How features are read from precomputed files, or computed from audio.

    Args:
        frame_rate: Frames a second of precomputed chroma, where its file does not say.
        first_pitch: The pitch of its bin 0, such as "A" or "F#", where its file does not say. The default
            is C, but HPCP has none.
        beats: The beat tracker. The default is "madmom" if that is installed, and otherwise "librosa".
        tagger: An ONNX model that tags audio. Without one there are no tags.
        cache: The folder that keeps computed features. The default is in the user's cache.

    Raises:
        InputError: The frame rate is not above 0, or the pitch or the tracker is unknown.

    Examples:
        >>> np.save("chroma.npy", np.random.default_rng(0).random((600, 12)))
        >>> settings = samesong.FeatureSettings(frame_rate=10, first_pitch="A")
        >>> samesong.compare("chroma.npy", "chroma.npy", settings=settings).semitones
        0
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
