"""Erased tracks whose traces outside the database may remain, and the database's own last ones."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from samesong.catalog.database import BUSY_SECONDS, PAGE, pages, reading, writing
from samesong.catalog.schema import tracks
from samesong.catalog.staleness import new_mark
from samesong.catalog.store import Store
from samesong.errors import CatalogError


def pending_erasures(store: Store) -> dict[str, int]:
    """The marks of some, by id."""
    with reading(store.engine) as connection:
        pending = sa.select(tracks.c.id, tracks.c.erasure).where(tracks.c.erasure > 0)
        return dict(connection.execute(pending.limit(20 * PAGE)).all())


def complete_erasures(store: Store, marks: Mapping[str, int]) -> None:
    if marks:
        update = tracks.update().filter_by(id=sa.bindparam("track"), erasure=sa.bindparam("mark"))
        with writing(store.engine) as connection:
            connection.execute(
                update.values(erasure=0), [{"track": id, "mark": m} for id, m in marks.items()]
            )


def reopen_erasures(store: Store, ids: Collection[str]) -> None:
    """Something was just published about these tracks. Any that were erased meanwhile have traces again."""
    for page in pages(sorted(store.erased(list(ids)))):
        erased = tracks.update().where(tracks.c.id.in_(page), tracks.c.erasure.is_not(None))
        with writing(store.engine) as connection:
            connection.execute(erased.values(erasure=new_mark()))


def empty_log(store: Store) -> None:
    """SQLite overwrites what it deletes, but its log holds earlier versions of the pages."""
    if store.engine.name == "sqlite":
        with reading(store.engine) as connection:
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise CatalogError(
                    f"another process has kept the log in use for {BUSY_SECONDS} s: erase again"
                )
