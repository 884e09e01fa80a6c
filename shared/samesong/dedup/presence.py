"""What the disk says now of the tracks that were added from this machine's files."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from samesong._util.paths import local_path
from samesong.catalog.database import pages, reading
from samesong.catalog.schema import tracks
from samesong.catalog.store import Store
from samesong.ingest.drives import is_same_drive


class Presence(NamedTuple):
    """By key. `aliases` leads from each further name of a file to the track that stands for it.

    Files that are `away` cannot be reached, but may be on a drive that is unplugged.
    """

    gone: set[int]
    aliases: dict[int, int]
    away: set[int]


def find_presence(store: Store, keys: Collection[int]) -> Presence:
    """Only a local `add` leaves a stamp, so the services' paths and URIs are never looked at."""
    stamped = sa.select(tracks.c.key, tracks.c.path, tracks.c.stamp).where(tracks.c.stamp.is_not(None))
    with reading(store.engine) as connection:
        rows = [
            row
            for page in pages(list(keys))
            for row in connection.execute(stamped.where(tracks.c.key.in_(page)))
        ]
    found = Presence(set(), {}, set())
    files: dict[object, list[tuple[int, Path]]] = defaultdict(list)
    for key, text, stamp in rows:
        path = local_path(text)
        try:
            status = path.stat()
        except OSError as error:
            gone = isinstance(error, FileNotFoundError | NotADirectoryError) and is_same_drive(path, stamp)
            (found.gone if gone else found.away).add(key)
        else:  # some network drives number no files
            files[status.st_dev, status.st_ino or os.path.realpath(path)].append((key, path))
    for names in files.values():
        if len(names) > 1:
            *_, first = min((path.is_symlink(), path.resolve() != path, key) for key, path in names)
            found.aliases.update((key, first) for key, _ in names if key != first)
    return found
