"""Named, versioned descriptor sets: the form in which features are stored and sent."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

TONAL = "tonal"  # frames that alignment reads
SEGMENTS = "segments"  # embeddings that the shortlist searches
SKETCH = "sketch"  # a few bits of those frames, which a shard aligns
IDENTITY = "identity"  # spectral peaks, which tell one recording from another
LANDMARKS = "landmarks"  # hashes of those peaks, by which a clip finds its recording
QUALITY = "quality"  # what tells a good copy from a poor one
TRANSCRIPT = "transcript"  # the sung words, where they were asked for
SEARCHED = (TONAL, IDENTITY)  # audio cannot be matched without these
EXTRACTED = (*SEARCHED, QUALITY)  # only the audio itself can give these
# The Da-TACOS features, where they were asked for.
DA_TACOS = ("hpcp", "cens", "crema", "mfcc", "tempogram", "key", "beats", "tempi", "tags")


class SetKind(NamedTuple):
    """Raise `version` whenever the bytes change in meaning. Versions lie side by side, never compared.

    A set with a `source` is derived from that set alone, by `derive` in `module`.
    A catalog that lacks it fills it in, with no need of the audio.
    """

    version: int = 1
    source: str | None = None
    module: str = ""


KINDS: Mapping[str, SetKind] = {
    TONAL: SetKind(),
    SEGMENTS: SetKind(2, TONAL, "samesong.features.segments"),
    SKETCH: SetKind(1, TONAL, "samesong.alignment.rough"),
    IDENTITY: SetKind(),
    LANDMARKS: SetKind(1, IDENTITY, "samesong.features.landmarks"),
    QUALITY: SetKind(),
    TRANSCRIPT: SetKind(),
    **dict.fromkeys(DA_TACOS, SetKind()),
}
VERSIONS: Mapping[str, int] = {name: kind.version for name, kind in KINDS.items()}
DERIVED: Mapping[str, str] = {name: kind.source for name, kind in KINDS.items() if kind.source}


@dataclass(frozen=True, slots=True)
class DescriptorSet:
    name: str
    version: int
    frame_rate: float  # frames a second
    data: bytes


@dataclass(frozen=True, slots=True)
class Features:
    """All that extraction learns of a file. `warning` reports damage that it could read past."""

    duration: float
    sets: Mapping[str, DescriptorSet]
    warning: str | None = None
    codec: str | None = None
    bit_rate: int | None = None  # bits a second


def derived_set(name: str, source: bytes) -> DescriptorSet:
    module = import_module(KINDS[name].module)
    return DescriptorSet(name, VERSIONS[name], module.FRAME_RATE, module.derive(source))
