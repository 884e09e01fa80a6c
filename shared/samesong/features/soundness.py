"""Whether stored bytes can be a descriptor set at all. A set that cannot counts as missing."""

import struct

from samesong.features.descriptors import IDENTITY, LANDMARKS, QUALITY, SEGMENTS, SKETCH, TONAL

# In bytes: the header, and each row after it. A header starts with a mean log score.
_LAYOUTS = {TONAL: (4, 24), SKETCH: (4, 6), SEGMENTS: (0, 128), IDENTITY: (0, 3), LANDMARKS: (0, 4)}
_SCORE, _MAX_SCORE = struct.Struct("<f"), 100
QUALITY_LAYOUT, _MAX_MEASURE = struct.Struct("<8f2?"), 1e7


def is_sound(name: str, data: bytes) -> bool:
    if name == QUALITY:
        if len(data) != QUALITY_LAYOUT.size:
            return not data  # precomputed chroma has nothing to measure
        return not any(abs(one) > _MAX_MEASURE for one in QUALITY_LAYOUT.unpack(data))
    header, row = _LAYOUTS.get(name, (0, 1))
    if len(data) < header + row * (name == TONAL) or (len(data) - header) % row:
        return False
    return not header or abs(_SCORE.unpack_from(data)[0]) < _MAX_SCORE
