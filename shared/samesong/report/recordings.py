"""Fetches what plots and pages show of tracks."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from samesong._util.paths import local_path
from samesong.errors import InputError
from samesong.features.descriptors import TONAL
from samesong.features.tonal import FRAME_RATE, Tonal
from samesong.matching.protocol import CatalogLike
from samesong.types import Track


class Recording(NamedTuple):
    track: Track
    seconds: float | None = None
    frames: np.ndarray | None = None

    @classmethod
    def of(cls, track: Track, tonal: bytes | None) -> Self:
        frames = Tonal.from_bytes(tonal).frames if tonal else None
        return cls(track) if frames is None else cls(track, len(frames) / FRAME_RATE, frames)

    def file(self) -> Path | None:
        """None where it has no audio, or has it on another machine."""
        with suppress(InputError):
            return local_path(self.track.path).absolute() if self.track.path else None
        return None


def fetch(catalog: CatalogLike, ids: Collection[str]) -> dict[str, Recording]:
    """Those of the ids that the catalog has."""
    found = catalog.subjects(ids, (TONAL,))
    return {id: Recording.of(one.track, one.sets.get(TONAL)) for id, one in found.items()}
