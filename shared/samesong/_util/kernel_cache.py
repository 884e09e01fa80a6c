"""Importing this makes numba's cache safe for any number of processes, and for a read-only install.

numba has two races, and each leaves files that crash every later process:

- It numbers a function's data files, and lists one in the index before writing it. Two processes that
  compile different signatures take the same number. Here a file is named by its key, and written first.
- It stores a gufunc's kernel and its wrapper apart, and finds the wrapper by the kernel's symbol, which
  differs from process to process. With one's kernel and another's wrapper, it calls a null pointer. Here
  the symbol is part of the wrapper's key.

No process waits for another. An index entry that is lost in a race is compiled again.
"""

import hashlib
import logging
import os
from contextlib import suppress
from functools import cache
from typing import Any

from numba.core.caching import Cache, CacheImpl, IndexDataCacheFile, UserWideCacheLocator
from numba.core.compiler_lock import global_compiler_lock
from numba.np.ufunc.wrappers import _GufuncWrapper

from samesong._util.cache_folder import cache_folder

_numba_load_index = IndexDataCacheFile._load_index
_numba_load_data = IndexDataCacheFile._load_data
_numba_compile_wrapper = _GufuncWrapper._compile_wrapper


class _FallbackLocator(UserWideCacheLocator):  # type: ignore[misc]
    """For when numba can write none of its own places. It never refuses, since a kernel runs uncached too."""

    def get_cache_path(self) -> str:
        return str(cache_folder() / "kernels" / self.get_suitable_cache_subpath(self._py_file))

    def ensure_cache_path(self) -> None:
        with suppress(OSError):
            super().ensure_cache_path()


def _save(self: Any, key: object, data: object) -> None:
    _announce()
    digest = hashlib.sha256(self._dump(key)).hexdigest()[:16]
    name = f"{self._index_name.removesuffix('.nbi')}.{digest}.nbc"
    with suppress(OSError):  # such as a full disk
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


@cache
def _announce() -> None:
    logging.getLogger("samesong.kernels").info("Compiling for this processor, once. That takes some seconds.")


def _load_index(self: Any) -> Any:
    with suppress(Exception):  # a power cut can leave a file short, and unpickling raises many things
        return _numba_load_index(self)
    return {}


def _load_data(self: Any, name: str) -> Any:
    with suppress(Exception):
        return _numba_load_data(self, name)
    return None


def _compile_wrapper(self: Any, symbol: str) -> Any:
    self.cache._index_key = lambda *arguments: (*Cache._index_key(self.cache, *arguments), symbol)
    return _numba_compile_wrapper(self, symbol)


IndexDataCacheFile.save = _save
IndexDataCacheFile._load_index = _load_index
IndexDataCacheFile._load_data = _load_data
_GufuncWrapper._compile_wrapper = _compile_wrapper
CacheImpl._locator_classes.append(_FallbackLocator)

if hasattr(os, "register_at_fork"):  # a child would wait for ever on another thread's compilation
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
