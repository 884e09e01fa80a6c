"""The raw Qmax and Dmax scores of two chromagrams, for callers with their own features."""

import numpy as np
from numpy.typing import ArrayLike

from samesong.errors import InputError
from samesong.research.baselines.stacks import chroma_recurrence
from samesong.research.baselines.traces import DMAX, MAX_FRAMES, QMAX, trace_score


def qmax(a: ArrayLike, b: ArrayLike) -> float:
    """The raw Qmax score of two chromagrams, after transposing `b` to the key of `a` (OTI).

    Each is (frames, 12), already pooled in time: about two frames a second is usual. Frames of zeros are
    silence, and match nothing. The score is about the length, in frames, of the longest shared passage.

    >>> chroma = np.random.default_rng(0).random((100, 12))
    >>> qmax(chroma, np.roll(chroma, 3, axis=1))
    92.0
    """
    return float(trace_score(chroma_recurrence(_checked(a), _checked(b)), QMAX))


def dmax(a: ArrayLike, b: ArrayLike) -> float:
    """As `qmax`, by the rule of Chen et al. (2018), which allows tempo ratios of up to three."""
    return float(trace_score(chroma_recurrence(_checked(a), _checked(b)), DMAX))


def _checked(chroma: ArrayLike) -> np.ndarray:
    frames = np.require(chroma, np.float32, ["C", "W"])
    if frames.ndim != 2 or frames.shape[1] != 12:
        raise InputError(f"chroma must have the shape (frames, 12), not {frames.shape}")
    if len(frames) > MAX_FRAMES:
        raise InputError(
            f"chroma of {len(frames):,} frames is past the limit of {MAX_FRAMES:,}: pool it in time"
        )
    if not np.isfinite(frames).all():
        raise InputError("chroma holds NaN or infinite values")
    return frames
