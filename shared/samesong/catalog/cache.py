"""Keeps recently read descriptors in memory, to spare fetching them from a database server again."""

import threading
from collections.abc import Callable, Iterable

from cachetools import LRUCache

from samesong._util.forking import renew_after_fork


class DescriptorCache:
    """By content hash, which never names other audio, so nothing here goes stale. Safe to share."""

    def __init__(self, fetch: Callable[[list[str]], Iterable[tuple[str, bytes]]], limit: int) -> None:
        self._fetch, self._held = fetch, LRUCache[str, bytes](limit, getsizeof=len)
        self._lock = threading.Lock()
        renew_after_fork(self, lambda cache: DescriptorCache.__init__(cache, cache._fetch, limit))

    def get(self, contents: set[str]) -> dict[str, bytes]:
        with self._lock:
            found = {content: self._held[content] for content in contents if content in self._held}
        if missing := contents - found.keys():
            fetched = dict(self._fetch(list(missing)))
            with self._lock:
                self._held.update(
                    {key: data for key, data in fetched.items() if len(data) <= self._held.maxsize}
                )
            found |= fetched
        return found
