"""Computed features on disk: a file for each feature, audio content and recipe."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from samesong._util.atomic import replacing
from samesong.da_tacos.featureset import Name
from samesong.da_tacos.stored import as_arrays, from_arrays


def entry_key(content: str, recipe: str) -> str:
    return hashlib.sha256(f"{content} {recipe}".encode()).hexdigest()[:32]


def entry_path(folder: Path, name: Name, key: str) -> Path:
    return folder / name / f"{key}.npz"


def read_entry(path: Path) -> tuple[Any, str | None] | None:
    """The feature and the audio's warning. None where the file is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return from_arrays(stored), str(stored["warning"]) or None
    except Exception:  # damage has many forms, and the checksums catch those that parse
        return None


def write_entry(path: Path, value: Any, warning: str | None) -> None:
    """Raises `OSError`."""
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, warning=warning or "", **as_arrays(value))
