"""Named, versioned descriptor sets: the form in which features are stored and sent."""

from collections.abc import Mapping
from dataclasses import dataclass

TONAL = "tonal"  # frames that alignment reads
SEGMENTS = "segments"  # embeddings that the shortlist searches
IDENTITY = "identity"  # spectral peaks, which tell one recording from another
QUALITY = "quality"  # how faithful a copy the file is; empty where there is no audio to measure
TRANSCRIPT = "transcript"  # the sung words, where they were asked for
SEARCHED = (TONAL, SEGMENTS, IDENTITY)  # audio cannot be matched without these
EXTRACTED = (*SEARCHED, QUALITY)  # extraction gives all of these
# The Da-TACOS features, where they were asked for.
DA_TACOS = ("hpcp", "cens", "crema", "mfcc", "tempogram", "key", "beats", "tempi", "tags")

# Raise a version whenever its bytes change in meaning. Sets of another version are never compared.
VERSIONS: Mapping[str, int] = {TONAL: 1, SEGMENTS: 1, IDENTITY: 1, QUALITY: 1, TRANSCRIPT: 1} | dict.fromkeys(
    DA_TACOS, 1
)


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
