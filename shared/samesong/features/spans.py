"""Pools frames over spans whose edges need not be whole. Frame t covers t to t + 1."""

import numpy as np


def span_sums(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The sums between each edge and the next along the last axis of `edges`, from the running sum."""
    whole = np.minimum(edges.astype(int), len(values) - 1)
    past = (whole + 1 - edges).astype(np.float32).reshape(*edges.shape, *[1] * (values.ndim - 1))
    return np.asarray(np.diff(np.cumsum(values, axis=0)[whole] - past * values[whole], axis=edges.ndim - 1))


def span_means(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The same as means, of (time, bins) values. The sums are kept in double precision."""
    return np.asarray(span_sums(values.astype(np.float64), edges) / np.diff(edges)[..., None], np.float32)


def span_medians(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The medians of the (time, bins) frames whose middles are in each span, or else its own middle frame."""
    bounds = np.clip(np.rint(edges).astype(int), 0, len(values))
    middles = np.minimum((edges[:-1] + edges[1:]) // 2, len(values) - 1).astype(int)
    medians, counts = values[middles].astype(np.float32), np.diff(bounds)
    for count in np.unique(counts[counts > 0]):
        spans = np.flatnonzero(counts == count)
        ordered = np.sort(values[bounds[spans, None] + np.arange(count)].transpose(0, 2, 1).copy())
        medians[spans] = (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2
    return np.asarray(medians)


def even_edges(frames: int, rate: float, seconds: float) -> np.ndarray:
    """The edges of as many whole spans of `seconds` as there are in `frames` at `rate` a second."""
    return np.arange(int(frames / (rate * seconds) + 1e-6) + 1) * (rate * seconds)
