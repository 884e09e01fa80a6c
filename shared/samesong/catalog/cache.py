"""Keeps recently read descriptors in memory, to spare fetching them from a database server again."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable

from samesong._util.forking import renew_after_fork


class DescriptorCache:
    """By content hash, which never names other audio, so nothing here goes stale. Safe to share."""

    def __init__(self, fetch: Callable[[list[str]], Iterable[tuple[str, bytes]]], limit: int) -> None:
        self._fetch, self._room = fetch, limit
        self._held: OrderedDict[str, bytes] = OrderedDict()
        self._lock = threading.Lock()
        renew_after_fork(self, lambda cache: DescriptorCache.__init__(cache, cache._fetch, limit))

    def get(self, contents: set[str]) -> dict[str, bytes]:
        with self._lock:
            found = {content: self._held[content] for content in contents if content in self._held}
        if missing := contents - found.keys():
            found.update(self._fetch(list(missing)))
        with self._lock:
            for content, data in found.items():
                self._room += len(self._held.pop(content, b"")) - len(data)
                self._held[content] = data
            while self._room < 0:
                self._room += len(self._held.popitem(last=False)[1])
        return found
