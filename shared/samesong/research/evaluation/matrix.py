"""A pairwise method's scores for a whole collection, in tiles, each pair once."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from samesong._util.parallel import cores, one_blas_thread
from samesong.alignment.simd import transposed
from samesong.research.baselines.pairwise import Pairwise, Reduced
from samesong.research.evaluation.journal import fingerprint, resumed


def score_matrix(
    method: Pairwise,
    tracks: Sequence[Reduced],
    queries: int,
    *,
    cache: Path | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> np.ndarray:
    """(queries, tracks): the first so many tracks against all. A track scores 0 against itself.

    `progress` is called with the number of pairs done, and the number to do.
    """
    n = len(tracks)
    side = min(method.tile, math.ceil(n / math.sqrt(8 * cores())))  # a few tiles for each core, at least
    spans = [range(top, min(top + side, queries)) for top in range(0, queries, side)]
    tiles = [
        (rows, range(left, min(left + side, n))) for rows in spans for left in range(rows.start, n, side)
    ]

    def wanted(rows: range, columns: range) -> np.ndarray:
        if columns.start >= rows.stop:
            return np.broadcast_to(True, (len(rows), len(columns)))
        return ~np.tri(len(rows), len(columns), dtype=bool)

    def measure(number: int) -> memoryview:
        rows, columns = tiles[number]
        ours, theirs = tracks[rows.start : rows.stop], tracks[columns.start : columns.stop]
        return method.measure(ours, theirs, wanted(rows, columns)).data

    journal = None
    if cache and method.journal:
        arrays = (
            part for track in tracks for array in track for part in (b"%d" % len(array), array.tobytes())
        )
        journal = cache / "scores" / f"{method.journal}-{queries}-{side}-{fingerprint(arrays)}.sqlite"
    scores = np.zeros((queries, n), np.float32)
    done, total = 0, queries * (2 * n - queries - 1) // 2
    with one_blas_thread:
        for data, (rows, columns) in zip(resumed(journal, len(tiles), measure, jobs), tiles, strict=True):
            found = np.frombuffer(data, np.float32).reshape(-1, len(rows), len(columns))
            forward, backward = found[method.forward], transposed(found[method.backward])
            ours, theirs = (slice(one.start, one.stop) for one in (rows, columns))
            back = scores[theirs, ours]  # only the columns that are queries too
            if columns.start >= rows.stop:
                scores[ours, theirs], back[:] = forward, backward[: len(back)]
                done += forward.size
            else:
                scores[ours, theirs] = np.triu(forward, 1)
                back += np.tril(backward[: len(back)], -1)
                done += forward.size - len(rows) * (len(rows) + 1) // 2
            if progress:
                progress(done, total)
    weights = np.array([method.weight(track) for track in tracks], np.float32)
    if (weights != 1).any():
        scores *= weights
    return scores
