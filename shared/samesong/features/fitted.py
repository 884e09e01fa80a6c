"""The fitted arrays that ship in the package. docs/training.md says what makes them."""

from functools import cache
from importlib.resources import as_file, files

import numpy as np


@cache
def fitted(name: str) -> dict[str, np.ndarray]:
    with as_file(files("samesong.features") / "data" / f"{name}.npz") as path, np.load(path) as arrays:
        return dict(arrays)
