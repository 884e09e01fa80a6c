"""A track's Da-TACOS features. Frames are (time, bins), chroma bin 0 is C, and times are seconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

# "chroma" is that of a file which does not say what kind it holds.
Name = Literal["hpcp", "cens", "crema", "chroma", "mfcc", "tempogram", "key", "beats", "tempi", "tags"]

ANY_CHROMA: tuple[Name, ...] = ("hpcp", "cens", "crema", "chroma")
SAMPLE_RATE = 44100
HOP = 512
FRAME_RATE = SAMPLE_RATE / HOP
CREMA_REPEATS = 8  # its hop is this many times the others'
# MFCC's windows lie wholly within the audio. Its first and last frames are repeated this many times, so
# that in every feature frame t is centred on time t / rate.
MFCC_MARGIN = 22


class Frames(NamedTuple):
    values: np.ndarray  # (time, bins), float32
    rate: float  # frames a second


class Key(NamedTuple):
    tonic: int  # 0 is C
    scale: Literal["major", "minor"]
    strength: float


@dataclass(frozen=True, slots=True)
class FeatureSet:
    """None is a feature that was not asked for, or that a file does not hold."""

    hpcp: Frames | None = None
    cens: Frames | None = None
    crema: Frames | None = None
    chroma: Frames | None = None
    mfcc: Frames | None = None
    tempogram: Frames | None = None
    key: Key | None = None
    beats: np.ndarray | None = None
    tempi: np.ndarray | None = None  # (count, 2): beats a minute and strength, strongest first
    tags: Mapping[str, float] | None = None
    warning: str | None = None  # about the audio: that it was cut short, say

    def get(self, name: Name) -> Any:
        """Chroma of no stated kind serves for any kind."""
        value = getattr(self, name)
        return self.chroma if value is None and name in ANY_CHROMA else value
