"""The raw Qmax and Dmax scores of two chromagrams, for callers with their own features."""

import numpy as np
from numpy.typing import ArrayLike

from samesong.errors import InputError
from samesong.research.baselines.stacks import chroma_recurrence
from samesong.research.baselines.traces import DMAX, MAX_FRAMES, QMAX, trace_score


def qmax(a: ArrayLike, b: ArrayLike) -> float:
    """The raw Qmax score (Serrà et al., 2009) of two chromagrams, after transposing `b` to the key of `a`.

    Args:
        a: (frames, 12) chroma, already pooled in time: about two frames a second is usual. Frames of zeros
            are silence, and match nothing.
        b: The same, at the same frame rate.

    Returns:
        About the length, in frames, of the longest shared passage. Tempi may differ by a factor of two.

    Raises:
        InputError: The shape is wrong, a value is not finite, or there are over 10,000 frames.

    Examples:
        >>> chroma = np.random.default_rng(0).random((100, 12))
        >>> samesong.qmax(chroma, np.roll(chroma, 3, axis=1))
        92.0
    """
    return float(trace_score(chroma_recurrence(_checked(a), _checked(b)), QMAX))


def dmax(a: ArrayLike, b: ArrayLike) -> float:
    """The raw Dmax score (Chen et al., 2018): as `qmax`, but tempi may differ by a factor of three.

    Args:
        a: (frames, 12) chroma, as for `qmax`.
        b: The same, at the same frame rate.

    Returns:
        About the length, in frames, of the longest shared passage.

    Raises:
        InputError: The shape is wrong, a value is not finite, or there are over 10,000 frames.

    Examples:
        >>> chroma, other = np.random.default_rng(0).random((2, 100, 12))
        >>> samesong.dmax(chroma, np.roll(chroma, 3, axis=1)) > samesong.dmax(chroma, other)
        True
    """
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
