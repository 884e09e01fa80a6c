"""Fetches what plots and pages show of tracks."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from samesong._util.paths import local_path
from samesong.errors import InputError
from samesong.features.descriptors import QUALITY, TONAL
from samesong.features.quality import Quality
from samesong.features.tonal import FRAME_RATE, Tonal
from samesong.matching.protocol import CatalogLike
from samesong.types import AudioFacts, Track


class Recording(NamedTuple):
    track: Track
    seconds: float | None = None
    frames: np.ndarray | None = None
    sound: str | None = None  # its format and quality, in words

    @classmethod
    def of(cls, track: Track, tonal: bytes | None) -> Self:
        frames = Tonal.from_bytes(tonal).frames if tonal else None
        return cls(track) if frames is None else cls(track, len(frames) / FRAME_RATE, frames)

    def file(self) -> Path | None:
        """None where it has no audio, or has it on another machine."""
        with suppress(InputError):
            return local_path(self.track.path).absolute() if self.track.path else None
        return None


def fetch(catalog: CatalogLike, ids: Collection[str], *, frames: bool = True) -> dict[str, Recording]:
    """Those of the ids that the catalog has."""
    found = catalog.subjects(ids, (TONAL, QUALITY) if frames else (QUALITY,))
    recordings = {id: Recording.of(one.track, one.sets.get(TONAL)) for id, one in found.items()}
    return {
        id: one._replace(
            seconds=one.seconds or facts.duration, sound=_sound(facts, found[id].sets.get(QUALITY))
        )
        if (facts := found[id].facts)
        else one
        for id, one in recordings.items()
    }


def _sound(facts: AudioFacts, measured: bytes | None) -> str:
    parts = [(facts.codec or "").partition("_")[0].removesuffix("float").upper()]
    parts += [f"{facts.bit_rate / 1000:,.0f} kbit/s"] if facts.bit_rate else []
    if measured:
        quality = Quality.from_bytes(measured)
        parts += [f"up to {quality.high / 1000:.1f} kHz", "stereo" if quality.channels > 1 else "mono"]
        parts += ["damaged"] * quality.lost
    return " · ".join(filter(None, parts))
