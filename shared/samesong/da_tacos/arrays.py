"""The arrays in NumPy and HDF5 files. Each is checked by its header before it is read."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
from numpy.lib import format as npy

from samesong._util.inputs import open_file
from samesong.errors import InputError

MAX_VALUES = 64_000_000


class Stored(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    fetch: Callable[[], np.ndarray]

    def read(self) -> np.ndarray:
        if self.dtype.kind not in "fiub":
            raise InputError(f"{self.name} holds {self.dtype.name} values, not real numbers")
        _check_size(self.name, self.shape)
        return np.asarray(self.fetch())


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[IO[bytes]]:
    with open_file(path) as file:
        if not file.peek(1):
            raise InputError("the file is empty")
        try:
            yield file
        except InputError:
            raise
        except Exception as error:  # the parsers raise all kinds
            raise InputError(f"corrupt, or not {kind} file ({error})") from error


@contextmanager
def open_numpy(path: Path) -> Iterator[dict[str, Stored]]:
    """The arrays of an .npz file, or the one of an .npy file. Nothing is unpickled."""
    with _reading(path, "a NumPy") as file:
        if file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
            yield {"": _npy("the array", lambda: nullcontext(file))}
            return
        with zipfile.ZipFile(file) as archive:
            names = (name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy"))
            yield {name: _npy(repr(name), partial(archive.open, f"{name}.npy")) for name in names}


def _npy(name: str, opened: Callable[[], AbstractContextManager[IO[bytes]]]) -> Stored:
    def fetch() -> np.ndarray:
        with opened() as file:
            file.seek(0)
            return npy.read_array(file, allow_pickle=False)

    with opened() as file:
        file.seek(0)
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = header(file)
    return Stored(name, shape, dtype, fetch)


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    with _reading(path, "an HDF5") as file, h5py.File(file, "r") as root:
        yield root


def member(group: h5py.Group, name: str) -> Any:
    """Never follows a link, which could lead into any other file."""
    if name not in list(group):
        return None
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise InputError(f"{name!r} is a link, and links in HDF5 files are not followed")
    return group[name]


def dataset(item: Any) -> Stored:
    name = repr(item.name.lstrip("/"))
    if not isinstance(item, h5py.Dataset):
        raise InputError(f"{name} is a group, not an array")

    def fetch() -> np.ndarray:
        if item.external or item.is_virtual:
            raise InputError(f"{name} keeps its values in another file, which is not followed")
        _check_size(f"a chunk of {name}", item.chunks or ())
        return np.asarray(item[()])

    return Stored(name, item.shape or (), item.dtype, fetch)


def _check_size(name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VALUES:
        raise InputError(f"{name} has the shape {shape}, past the limit of {MAX_VALUES:,} values")
