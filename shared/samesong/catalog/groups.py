"""The stored groups, and the record of which of them are out of date."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from samesong.catalog.database import pages, reading, writing
from samesong.catalog.evidence import Size
from samesong.catalog.schema import counters, group_state, links, memberships, tracks, ungrouped
from samesong.catalog.staleness import mark_ungrouped
from samesong.catalog.store import Store
from samesong.catalog.tasks import Task, replace_tasks
from samesong.types import GroupKind


class Membership(NamedTuple):
    """`stand_in` is the key of the best copy that holds all of the track's audio, in a recording group."""

    key: int
    id: str
    sequence: int
    stand_in: int | None = None


class StoredGroup(NamedTuple):
    """The first member leads the group, for `reason`."""

    kind: GroupKind
    id: str
    reason: str
    members: list[Membership]


class GroupState(NamedTuple):
    """The stored groups are those of a catalog of `size`. Each write makes a new `generation`."""

    generation: int
    size: Size


_KEYS = sa.bindparam("keys", type_=sa.BigInteger, expanding=True)
_ITS_GROUPS = memberships.c.group_id.in_(
    sa.select(memberships.c.group_id).where(memberships.c.key.in_(_KEYS))
)
_MEMBERS = (
    sa.select(
        *(memberships.c[name] for name in ("kind", "group_id", "reason", "key")),
        *(tracks.c.id, memberships.c.sequence, memberships.c.stand_in),
    )
    .join(tracks, tracks.c.key == memberships.c.key)
    .order_by(memberships.c.position)
)
_COPIES = (
    sa.select(memberships.c.stand_in, memberships.c.key)
    .join(tracks, (tracks.c.key == memberships.c.key) & (tracks.c.sequence == memberships.c.sequence))
    .where(memberships.c.stand_in.in_(sa.select(memberships.c.stand_in).where(memberships.c.key.in_(_KEYS))))
    .order_by(memberships.c.key != memberships.c.stand_in, memberships.c.position)
)


def stored_groups(store: Store, keys: Collection[int] | None = None) -> list[StoredGroup]:
    """All the groups as they were last stored, or those that held any of `keys`."""
    found: dict[str, StoredGroup] = {}
    with reading(store.engine) as connection:
        for page in [()] if keys is None else pages(list(keys)):
            listed: dict[str, StoredGroup] = {}
            query = _MEMBERS if keys is None else _MEMBERS.where(_ITS_GROUPS)
            for kind, id, reason, *member in connection.execute(query, {"keys": page}):
                listed.setdefault(id, StoredGroup(kind, id, reason, [])).members.append(Membership(*member))
            found |= listed
    return list(found.values())


def leaders_after(store: Store, id: str, count: int) -> dict[str, int]:
    """The first member's key of each of the next stored groups, in the order of their ids."""
    following = (
        sa.select(memberships.c.group_id, memberships.c.key)
        .filter_by(position=0)
        .where(memberships.c.group_id > id)
    )
    with reading(store.engine) as connection:
        return dict(connection.execute(following.order_by(memberships.c.group_id).limit(count)).all())


def known_copies(store: Store, keys: Collection[int]) -> dict[int, list[int]]:
    """By key, all the copies of each recording that any of `keys` is known to be. The best copy is first."""
    found: dict[int, list[int]] = {}
    query = _COPIES.where(store.visible()) if store.scope else _COPIES
    with reading(store.engine) as connection:
        for page in pages(list(keys)):
            recordings = defaultdict(list)
            for stand_in, key in connection.execute(query, {"keys": page}):
                recordings[stand_in].append(key)
            # A best copy that has changed since, or is out of scope, no longer stands in for the others.
            found |= {
                key: copies for best, copies in recordings.items() if copies[0] == best for key in copies
            }
    return found


def used_ids(store: Store, ids: Collection[str]) -> set[str]:
    held = sa.select(memberships.c.group_id)
    with reading(store.engine) as connection:
        return {
            id
            for page in pages(list(ids))
            for id in connection.scalars(held.where(memberships.c.group_id.in_(page)))
        }


def outdated_keys(store: Store, size: Size, limit: int | None = None) -> set[int]:
    """The tracks whose stored groups may be wrong for a catalog of `size`, or about `limit` of them."""
    with reading(store.engine) as connection:
        marked = set(connection.scalars(sa.select(ungrouped.c.key).limit(limit)))
        return marked | _reversed_verdicts(connection, _state(connection).size, size, limit)


def begin_regrouping(store: Store) -> dict[int, int]:
    """Bring the state to the catalog's size, and give the mark of each track that awaits regrouping."""
    with reading(store.engine) as connection:
        resized = _state(connection).size != store.counters().size
    if resized:
        with writing(store.engine) as connection:
            connection.execute(group_state.update().values(generation=group_state.c.generation + 1))
            size = Size(*connection.execute(sa.select(*counters.c[Size._fields])).one())
            mark_ungrouped(connection, _reversed_verdicts(connection, _state(connection).size, size))
            connection.execute(group_state.update().values(size._asdict()))
    with reading(store.engine) as connection:
        return dict(connection.execute(sa.select(ungrouped).order_by(ungrouped.c.key)).all())


def read_state(store: Store) -> GroupState:
    with reading(store.engine) as connection:
        return _state(connection)


def save_groups(
    store: Store,
    state: GroupState,
    scope: Collection[int],
    groups: Iterable[StoredGroup],
    tasks: Iterable[Task],
    marks: Mapping[int, int],
) -> bool:
    """Replace the groups and tasks of `scope`, unless others were stored since `state` was read."""
    rows = [
        {
            "key": member.key,
            "kind": group.kind,
            "group_id": group.id,
            "sequence": member.sequence,
            "position": position,
            "reason": None if position else group.reason,
            "stand_in": member.stand_in,
        }
        for group in groups
        for position, member in enumerate(group.members)
    ]
    advance = (
        group_state.update().filter_by(generation=state.generation).values(generation=state.generation + 1)
    )
    with writing(store.engine) as connection:
        if not connection.execute(advance).rowcount:
            return False
        for page in pages(list(scope)):
            connection.execute(memberships.delete().where(memberships.c.key.in_(page)))
        if rows:
            connection.execute(memberships.insert(), rows)
        replace_tasks(connection, scope, tasks)
        if done := [{"done": key, "seen": marks[key]} for key in sorted(scope) if key in marks]:
            unchanged = ungrouped.delete().filter_by(key=sa.bindparam("done"), mark=sa.bindparam("seen"))
            connection.execute(unchanged, done)
    return True


def _state(connection: sa.Connection) -> GroupState:
    generation, *size = connection.execute(sa.select(group_state)).one()
    return GroupState(generation, Size(*size))


def _reversed_verdicts(
    connection: sa.Connection, one: Size, other: Size, limit: int | None = None
) -> set[int]:
    """The ends of the links that are a `cover` at only one of two catalog sizes, or are not known to be."""
    if one == other:
        return set()
    between = (links.c.cover_until.between(min(both) + 1, max(both)) for both in zip(one, other, strict=True))
    query = sa.select(links.c.first, links.c.second).where(sa.or_(*between, links.c.cover_until.is_(None)))
    return {key for pair in connection.execute(query.limit(limit)) for key in pair}
