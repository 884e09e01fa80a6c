"""How a performance speeds up and slows down, whatever its tempo and wherever in the track it does so."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

AVERAGED_BEATS = 20
PIXELS = 32

_OFFSETS = np.arange(-4, 5)  # beats: a Gaussian with a deviation of one
_DERIVATIVE = _OFFSETS * np.exp(-(_OFFSETS**2) / 2)
MIN_BEATS = len(_OFFSETS) + AVERAGED_BEATS

_BIRTHS, _LIVES, _BLUR = np.linspace(0.5, 1.5, PIXELS), np.linspace(0, 1, PIXELS), 0.04


def timing_curve(beats: np.ndarray) -> np.ndarray | None:
    """The local length of a beat over the track's median. None where the beats are too few."""
    if len(beats) < MIN_BEATS:
        return None
    slopes = np.correlate(np.asarray(beats, np.float64), _DERIVATIVE, "valid")
    curve = sliding_window_view(slopes, AVERAGED_BEATS).mean(axis=1)
    median = np.median(curve)
    return curve / median if median > 0 else None


def persistence(curve: np.ndarray) -> np.ndarray:
    """The lower-star diagram, (points, 2): the level at which each valley appears, and joins a deeper one.

    The deepest valley ends at the highest point. Points that end where they begin are left out.
    """
    values = curve.tolist()
    stretches: dict[int, tuple[int, float]] = {}  # under the level, by either end: the other end, the floor
    points = [(min(values), max(values))]
    for at in np.argsort(curve).tolist():
        level = values[at]
        left, left_floor = stretches.get(at - 1, (at, level))
        right, right_floor = stretches.get(at + 1, (at, level))
        points.append((max(left_floor, right_floor), level))
        floor = min(left_floor, right_floor)
        stretches[left], stretches[right] = (right, floor), (left, floor)
    return np.array([point for point in points if point[1] > point[0]]).reshape(-1, 2)


def persistence_image(diagram: np.ndarray) -> np.ndarray:
    """(PIXELS, PIXELS) over birth and life. Each point is a Gaussian, weighted by its life."""

    def blurred(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(-0.5 * ((values.clip(grid[0], grid[-1]) - grid[:, None]) / _BLUR) ** 2))

    lives = diagram[:, 1] - diagram[:, 0]
    return np.asarray((blurred(diagram[:, 0], _BIRTHS) * lives) @ blurred(lives, _LIVES).T, np.float32)
