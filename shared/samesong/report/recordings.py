"""Fetches what plots and pages show of tracks. A server gives all of it but the tonal frames."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

import numpy as np

from samesong._util.paths import local_path
from samesong.api import Catalog
from samesong.catalog.store import storable
from samesong.errors import InputError, TrackNotFoundError
from samesong.features.descriptors import TONAL
from samesong.features.tonal import FRAME_RATE, Tonal
from samesong.types import Track

if TYPE_CHECKING:
    from samesong.remote import Client

T = TypeVar("T")

_CALLS = 4  # to a server, at once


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


def fetch(catalog: "Catalog | Client", ids: Collection[str]) -> dict[str, Recording]:
    """Those of the ids that the catalog has."""
    if isinstance(catalog, Catalog):
        records = catalog.store.by_id(list(filter(storable, ids)), (TONAL,))
        return {one.track.id: Recording.of(one.track, one.sets.get(TONAL)) for one in records}
    return {id: Recording(info.track, info.duration) for id, info in ask_each(catalog.info, ids).items()}


def ask_each(call: Callable[[str], T], ids: Iterable[str]) -> dict[str, T]:
    """A server's answer for each id that it knows."""
    answers = {}

    def ask(id: str) -> None:
        with suppress(TrackNotFoundError):
            answers[id] = call(id)

    with ThreadPoolExecutor(_CALLS) as pool:
        list(pool.map(ask, ids))
    return answers
