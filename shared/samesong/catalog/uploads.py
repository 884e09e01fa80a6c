"""Notes which uploaded files are of no more use, in the transaction that makes them so.

An upload is named by the hash of its bytes and a random suffix, so no two callers share one. Only files of
such a name, or of the hash alone as format 1 had it, are ever deleted.
"""

import re
import secrets
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import sqlalchemy as sa

from samesong.catalog.database import PAGE, reading, writing
from samesong.catalog.schema import discards, tracks
from samesong.catalog.upsert import upsert

if TYPE_CHECKING:
    from samesong.catalog.store import Store

_NAME = re.compile(r"/([0-9a-f]{64})(-[0-9a-f]{32})?$")
_MAX_PATH = 600  # characters: PostgreSQL limits an index entry


def upload_name(content: str) -> str:
    return f"{content}-{secrets.token_hex(16)}"


def uploaded_content(path: str | None) -> str | None:
    """The hash of the bytes at this path, if it is an upload's."""
    return found[1] if (found := _NAME.search(path or "")) else None


def is_unguessable(path: str) -> bool:
    return bool((found := _NAME.search(path)) and found[2])


def discard(connection: sa.Connection, files: Iterable[tuple[str | None, str, int]]) -> None:
    """Each (path, id, revision) may go once the track has a later revision. Till then, a replay needs it."""
    rows = {
        path: {"path": path, "id": id, "revision": revision}
        for path, id, revision in files
        if path and uploaded_content(path) and len(path) <= _MAX_PATH
    }
    upsert(connection, discards, list(rows.values()), lambda new: new.revision >= discards.c.revision)


def sweep(store: "Store", delete: Callable[[str], None]) -> None:
    """Delete the uploads whose time has come, unless another track has them by now."""
    due = sa.select(discards.c.path, discards.c.revision).join(tracks, tracks.c.id == discards.c.id)
    done = discards.delete().filter_by(path=sa.bindparam("file"), revision=sa.bindparam("seen"))
    while True:
        with reading(store.engine) as connection:
            rows = connection.execute(due.where(tracks.c.revision > discards.c.revision).limit(PAGE)).all()
        if not rows:
            return
        held = {
            one.track.path for one in store.by_content({uploaded_content(row.path) or "" for row in rows})
        }
        for path in {row.path for row in rows} - held:
            delete(path)
        with writing(store.engine) as connection:
            connection.execute(done, [{"file": path, "seen": revision} for path, revision in rows])
