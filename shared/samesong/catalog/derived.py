"""Fills in the descriptor sets that derive from others, where a catalog lacks their present version."""

import logging
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from samesong._util.parallel import in_threads, one_blas_thread
from samesong.catalog.changes import descriptor_rows
from samesong.catalog.database import reading, writing
from samesong.catalog.schema import contents, counters, descriptors
from samesong.catalog.store import Record, Store
from samesong.catalog.upsert import upsert
from samesong.errors import CatalogError
from samesong.features.descriptors import DERIVED, VERSIONS, DescriptorSet, derived_set

_WORTH_A_NOTE = 1000  # recordings
_log = logging.getLogger(__name__)


def fill_in(store: Store, records: Sequence[Record], names: Collection[str] = DERIVED.keys()) -> None:
    """Complete the records' derived sets, and store them. Other versions stay, for their readers."""
    lacking = [one for one in records if one.content and not one.sets.keys() >= set(names)]
    wanted = {one.content or "": set(names) - one.sets.keys() for one in lacking}
    if not wanted:
        return
    if len(wanted) >= _WORTH_A_NOTE:
        _log.warning("bringing the descriptors of %s recordings up to date, once", f"{len(wanted):,}")

    def derive(content: str) -> list[DescriptorSet]:
        sources = {name: store.descriptor(content, DERIVED[name]) for name in wanted[content]}
        return [derived_set(name, data) for name, data in sources.items() if data is not None]

    with one_blas_thread:
        made = dict(zip(wanted, in_threads(derive, wanted), strict=True))
    for record in lacking:
        record.sets.update((one.name, one.data) for one in made[record.content or ""])
    try:
        with writing(store.engine) as connection:
            connection.execute(sa.select(counters).with_for_update())  # so that no content leaves meanwhile
            held = connection.scalars(sa.select(contents.c.hash).where(contents.c.hash.in_(made))).all()
            upsert(
                connection, descriptors, [row for hash in held for row in descriptor_rows(hash, made[hash])]
            )
    except CatalogError as error:  # such as a read-only catalog: the answers are right without it
        _log.info("derived descriptors are not stored: %s", error)


def drop_superseded(store: Store) -> None:
    """Drop the earlier versions of each set, where the present one is stored."""
    newer = descriptors.alias("newer")
    for name, version in VERSIONS.items():
        if version == 1:
            continue
        present = sa.exists().where(
            newer.c.content == descriptors.c.content, newer.c.name == name, newer.c.version == version
        )
        earlier = sa.and_(descriptors.c.name == name, descriptors.c.version < version, present)
        with reading(store.engine) as connection:  # first, since a full disk refuses even an empty write
            found = connection.scalar(sa.select(descriptors.c.name).where(earlier).limit(1))
        if found:
            with writing(store.engine) as connection:
                connection.execute(descriptors.delete().where(earlier))
