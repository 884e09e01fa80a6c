"""Keeps group ids steady: a group takes the id that most of its tracks had."""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from samesong.catalog.database import pages, reading, writing
from samesong.catalog.schema import counters, memberships
from samesong.catalog.store import Store
from samesong.errors import CatalogError
from samesong.types import GroupKind

_log = logging.getLogger(__name__)


def former_fellows(store: Store, keys: Sequence[int]) -> set[int]:
    """The tracks that were last seen in a group with any of these."""
    groups = sa.select(memberships.c.group_id).where(memberships.c.key.in_(keys))
    with reading(store.engine) as connection:
        return set(connection.scalars(sa.select(memberships.c.key).where(memberships.c.group_id.in_(groups))))


def name_groups(
    store: Store, kind: GroupKind, groups: Sequence[Sequence[int]], scope: Collection[int] | None
) -> list[str]:
    """An id for each group of track keys. They are all the groups among `scope`, or in the catalog."""
    with reading(store.engine) as connection:
        ids, before, after = _name(connection, kind, groups, scope)
    if after == before:
        return ids
    try:
        with writing(store.engine) as connection:
            connection.execute(sa.select(counters).with_for_update())  # so that two callers agree
            ids, before, after = _name(connection, kind, groups, scope)
            for page in pages([key for key, id in before.items() if after.get(key) != id]):
                connection.execute(
                    memberships.delete().filter_by(kind=kind).where(memberships.c.key.in_(page))
                )
            if moved := [
                {"key": key, "kind": kind, "group_id": id}
                for key, id in after.items()
                if before.get(key) != id
            ]:
                connection.execute(memberships.insert(), moved)
    except CatalogError as error:  # the groups are right without it
        _log.warning("the ids of new %s groups may not last: %s", kind, error)
    return ids


def _name(
    connection: sa.Connection, kind: GroupKind, groups: Sequence[Sequence[int]], scope: Collection[int] | None
) -> tuple[list[str], dict[int, str], dict[int, str]]:
    """The groups' ids, and by key the id of each track's group: as it is stored, and as it should be."""
    held = sa.select(memberships.c.key, memberships.c.group_id).filter_by(kind=kind)
    queries = (
        [held] if scope is None else [held.where(memberships.c.key.in_(page)) for page in pages(list(scope))]
    )
    before = {key: id for query in queries for key, id in connection.execute(query)}
    moment = connection.execute(sa.select(counters.c.identity, counters.c.sequence)).one()

    def fresh(group: Sequence[int]) -> str:
        """The same for every reader, also where it cannot be stored."""
        seed = repr((*moment, [(key, before.get(key)) for key in sorted(group)]))
        return f"{kind[0]}-{hashlib.sha256(seed.encode()).hexdigest()[:12]}"

    ids = [id or fresh(group) for id, group in zip(_inherit(groups, before), groups, strict=True)]
    return ids, before, {key: id for id, group in zip(ids, groups, strict=True) for key in group}


def _inherit(groups: Sequence[Sequence[int]], before: dict[int, str]) -> list[str]:
    """The largest overlaps win, and then the oldest tracks. An empty id: the group is new."""
    claims = []
    for at, group in enumerate(groups):
        oldest = {before[key]: key for key in sorted(group, reverse=True) if key in before}
        overlaps = Counter(before[key] for key in group if key in before)
        claims += [(-overlap, oldest[id], id, at) for id, overlap in overlaps.items()]
    ids, taken = [""] * len(groups), set()
    for _, _, id, at in sorted(claims):
        if not ids[at] and id not in taken:
            ids[at] = id
            taken.add(id)
    return ids
