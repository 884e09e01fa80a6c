"""A pairwise method's scores for a whole collection, in tiles, each pair once."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from samesong.baselines.pairwise import Pairwise, Reduced
from samesong.evaluation.journal import fingerprint, resumed
from samesong.parallel import one_blas_thread

_LEAST_TILES = 8  # a side, so that a small collection fills the cores too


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
    side = min(method.tile, -(-n // _LEAST_TILES))
    spans = [range(top, min(top + side, queries)) for top in range(0, queries, side)]
    tiles = [
        (rows, range(left, min(left + side, n))) for rows in spans for left in range(rows.start, n, side)
    ]

    def wanted(rows: range, columns: range) -> np.ndarray:
        return np.tri(len(columns), len(rows), columns.start - rows.start - 1, bool).T

    def measure(number: int) -> bytes:
        rows, columns = tiles[number]
        ours, theirs = tracks[rows.start : rows.stop], tracks[columns.start : columns.stop]
        return method.measure(ours, theirs, wanted(rows, columns)).tobytes()

    journal = None
    if cache and method.journal:
        arrays = (
            part for track in tracks for array in track for part in (b"%d" % len(array), array.tobytes())
        )
        journal = cache / "scores" / f"{method.journal}-{queries}-{fingerprint(arrays)}.sqlite"
    scores = np.zeros((queries, n), np.float32)
    done, total = 0, queries * (2 * n - queries - 1) // 2
    with one_blas_thread:
        for data, (rows, columns) in zip(resumed(journal, len(tiles), measure, jobs), tiles, strict=True):
            found = np.frombuffer(data, np.float32).reshape(-1, len(rows), len(columns))
            cells, ours, theirs = (
                wanted(rows, columns),
                *(slice(one.start, one.stop) for one in (rows, columns)),
            )
            np.copyto(scores[ours, theirs], found[method.forward], where=cells)
            back = scores[theirs, ours]  # only the columns that are queries too
            np.copyto(back, found[method.backward].T[: len(back)], where=cells.T[: len(back)])
            done += int(np.count_nonzero(cells))
            if progress:
                progress(done, total)
    scores *= np.array([method.weight(track) for track in tracks], np.float32)
    return scores
