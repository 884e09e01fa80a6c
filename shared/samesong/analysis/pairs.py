"""Seeded pairs of tracks, (pairs, 2), drawn without listing all that there are."""

from collections.abc import Sequence

import numpy as np

MAX_PAIRS = 100_000  # of each kind
MAX_PAIRS_OF_A_WORK = 100  # so that one much-covered work is not the whole study


def draw_pairs(works: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of one work, and rows of different works. Within the limits, these are all the pairs."""
    groups: dict[str, list[int]] = {}
    for row, work in enumerate(works):
        groups.setdefault(work, []).append(row)
    rng = np.random.default_rng(0)
    covers = np.concatenate(
        [np.empty((0, 2), np.int64)]
        + [np.array(g)[_draw(np.arange(len(g)), MAX_PAIRS_OF_A_WORK, rng)] for g in groups.values()]
    )
    if len(covers) > MAX_PAIRS:
        covers = rng.choice(covers, MAX_PAIRS, replace=False)
    sizes = np.array([len(group) for group in groups.values()], np.int64)
    rows = np.array([row for group in groups.values() for row in group], np.int64)
    return covers, rows[_draw(np.repeat(np.cumsum(sizes) - sizes, sizes), MAX_PAIRS, rng)]


def _draw(partners: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Different pairs (j, i) with j < partners[i], all as likely."""
    total, ends = int(partners.sum()), np.cumsum(partners)
    numbers = np.arange(total) if total <= most else rng.choice(total, most, replace=False)
    second = np.searchsorted(ends, numbers, "right")
    return np.column_stack([numbers - (ends - partners)[second], second])
