"""Writes an evaluation's score matrices and its table."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from samesong.errors import InputError
from samesong.evaluation.metrics import Metrics, table
from samesong.evaluation.scored import Scored


def write_scores(folder: Path, scored: Scored) -> None:
    """A whole matrix as `scores`, and shortlists in the form that `scipy.sparse.load_npz` reads."""
    arrays: dict[str, Any]
    if isinstance(scored.scores, np.ndarray):
        arrays = {"scores": scored.scores}
    else:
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
    with writing(folder):
        np.savez(folder / f"{stem}.npz", **arrays)
        (folder / f"{stem}.json").write_text(json.dumps(ids))


def write_table(folder: Path, results: Sequence[Metrics]) -> None:
    headers, *rows = table(results)
    lines = (f"| {' | '.join(row)} |\n" for row in (headers, ["---"] * len(headers), *rows))
    with writing(folder), (folder / "results.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Metrics)])
        writer.writeheader()
        writer.writerows(map(asdict, results))
        (folder / "results.md").write_text("".join(lines))


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from error
