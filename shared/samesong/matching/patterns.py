"""Bounds the strength of pairs that share only a pattern: a blues, a chord loop, a click or a drone."""

import numpy as np

from samesong.alignment.content import Variety
from samesong.alignment.fine import Fine

_COVER_MARGIN = 0.65  # of strength: from a bare pattern's to a cover's in the smallest catalog
_RELEASE = 10.0  # how much faster the bound rises once it admits a cover


def beyond_pattern(fine: Fine) -> float:
    """How much stronger than a bare pattern the pair may be, however long and well it aligns."""
    least, mean = (Variety(*how(fine.varieties, axis=0)) for how in (np.min, np.mean))
    admitted = min(max(_own_changes(fine, least, mean), _own_tune(fine, least)), _melodic(fine, least, mean))
    return _COVER_MARGIN * (max(admitted, 0) + _RELEASE * max(admitted - 1, 0))


def _own_changes(fine: Fine, least: Variety, mean: Variety) -> float:
    """Stock changes are a few chords, or a cycle that is exact, or one that aligns but faintly."""
    few = np.interp(fine.agreement.harmony, (0.84, 0.86), (1.75, 2.03))  # clear chords align on less
    distinct = max(_scaled(fine.score / max(fine.frames, 1), 0.40, 0.46), _scaled(least.cycle, 0.55, 0.45))
    rich = _scaled(mean.chords, 3.4, 3.8)  # too many chords to be stock, however they repeat
    return max(min(_scaled(least.chords - few, 0, 0.1), _scaled(mean.cycle, 0.9, 0.88), distinct), rich)


def _own_tune(fine: Fine, least: Variety) -> float:
    """The clearer an accompaniment is, and the more exactly it repeats, the more of it passes for melody."""
    leak = max(
        np.interp(fine.agreement.harmony, (0.86, 0.9), (0.13, 0.2)),
        np.interp(least.cycle, (0.5, 0.8, 0.95), (0.13, 0.17, 0.25)),
    )
    return _scaled(fine.agreement.lead - leak, 0, 0.06)


def _melodic(fine: Fine, least: Variety, mean: Variety) -> float:
    """A sweep is no melody. Nor is a figure of a few seconds, but for a riff of several notes on chords."""
    riff = min(_scaled(fine.agreement.harmony, 0.55, 0.65), _scaled(least.pitches, 2.5, 3.2))
    held = 0 if least.has_bass else 0.25  # chroma's guess at a melody has held chords in it
    return min(max(_scaled(mean.figure - held, 0.32, 0.28), riff), _scaled(mean.glide, 0.6, 0.5))


def _scaled(value: float, bare: float, cover: float) -> float:
    """0 at the value of a bare pattern, and 1 at the value that admits a cover. It goes on past both."""
    return float((value - bare) / (cover - bare))
