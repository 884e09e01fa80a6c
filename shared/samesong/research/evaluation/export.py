"""Writes an evaluation's score matrices and its table."""

import csv
import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from samesong._util.outputs import replacing
from samesong.research.evaluation.metrics import Metrics
from samesong.research.evaluation.scored import Scored

TABLES = ("results.csv", "results.md")


def write(folder: Path, scored: Scored, results: Sequence[Metrics]) -> None:
    """One method's scores, and the table so far."""
    _write_scores(folder, scored)
    headers, *rows = table(results)
    with replacing(folder / TABLES[0]) as part, part.open("w", newline="") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Metrics)])
        writer.writeheader()
        writer.writerows(map(asdict, results))
    with replacing(folder / TABLES[1]) as part:
        part.write_text(
            "".join(f"| {' | '.join(row)} |\n" for row in (headers, ["---"] * len(headers), *rows))
        )


def table(results: Sequence[Metrics]) -> list[list[str]]:
    """The headers, then a row for each result."""
    columns = {
        "method": "{method}",
        "features": "{features}",
        "MAP": "{map:.3f}",
        "95% interval": "{map_low:.3f}-{map_high:.3f}",
        "MAP@100": "{map_at_100:.3f}",
        "MRR": "{mrr:.3f}",
        "mean rank": "{mean_rank:.1f}",
        "median": "{median_rank:g}",
        "top 1": "{top_1}",
        "top 10": "{top_10}",
        "queries": "{queries}",
    }
    rows = [list(columns), *([cell.format(**asdict(one)) for cell in columns.values()] for one in results)]
    if any(one.cover_recall is not None for one in results):
        rows[0] += ["cover precision", "cover recall"]
        for row, one in zip(rows[1:], results, strict=True):
            row += [
                "" if value is None else f"{value:.3f}" for value in (one.cover_precision, one.cover_recall)
            ]
    return rows


def _write_scores(folder: Path, scored: Scored) -> None:
    """A whole matrix as `scores`, and shortlists in the form that `scipy.sparse.load_npz` reads."""
    arrays: dict[str, Any] = {"scores": scored.scores}
    if not isinstance(scored.scores, np.ndarray):
        columns, scores = zip(*scored.scores, strict=True)
        arrays = {
            "format": b"csr",
            "shape": (len(scored.queries), len(scored.tracks)),
            "data": np.concatenate(scores),
            "indices": np.concatenate(columns),
            "indptr": np.cumsum([0, *map(len, columns)]),
        }
    ids = {"rows": [scored.tracks[at] for at in scored.queries], "columns": list(scored.tracks)}
    stem = f"{scored.method}.{scored.features}"
    with replacing(folder / f"{stem}.npz") as part, part.open("wb") as file:
        np.savez(file, **arrays)
    with replacing(folder / f"{stem}.json") as part:
        part.write_text(json.dumps(ids))
