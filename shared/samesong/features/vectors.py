"""Unit vectors."""

import numpy as np


def unit(values: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis. Zeros stay zeros."""
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-9))
