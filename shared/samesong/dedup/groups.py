"""Keeps the stored groups in step with the links and decisions, and reads them.

Only the connected parts that have changed are grouped again. A reader does that in memory for whatever
is not stored yet, so it is always right and never writes.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from itertools import islice
from operator import add

import sqlalchemy as sa

from samesong.catalog import groups as stored
from samesong.catalog.changes import AUDIO_FACTS
from samesong.catalog.database import pages, reading
from samesong.catalog.evidence import Size
from samesong.catalog.groups import Membership, StoredGroup
from samesong.catalog.names import index_names
from samesong.catalog.schema import contents, descriptors, tracks
from samesong.catalog.store import Store, current_set
from samesong.catalog.tasks import Task, tasks_of
from samesong.dedup.doubts import Recordings, find_tasks
from samesong.dedup.fidelity import Member
from samesong.dedup.presence import Presence, find_presence
from samesong.dedup.recordings import find_recordings
from samesong.dedup.works import find_works
from samesong.features.descriptors import QUALITY
from samesong.matching.links import JudgedLink, judged_links
from samesong.matching.options import Grouping, Page
from samesong.types import Group, GroupKind, Signal

_METADATA = ("title", "artist", "composer", "isrc", "year", "lyrics")
_BATCH = 2000  # tracks, whose connected parts are stored in one transaction
_ATTEMPTS = 5  # at storing while others do. What is left stays marked, for them or for the next change.


def find_groups(
    store: Store, how: Grouping, id: str | None = None, *, local: bool = False, page: Page | None = None
) -> list[Group]:
    """The recording groups and then the work groups: all of them, a page, or those that hold one track.

    `local` looks at the disk: a file is listed under one of its names, and one that is gone is not kept.
    """
    store.check(how.named())
    size, asked = store.counters().size, None if id is None else {store.record(id).key}
    as_stored = how == Grouping() and not store.scope
    if not as_stored:
        seeds = asked or {key for link in judged_links(store) for key in link[:2]}
    elif asked:
        seeds = asked if stored.outdated_keys(store, size, limit=1) else set()
    else:
        seeds = stored.outdated_keys(store, size)
    scope, groups, _ = _regroup(store, seeds, how, size)

    def shown(keys: Collection[int] | None) -> list[Group]:
        held = stored.stored_groups(store, keys) if as_stored else []
        current = groups + [one for one in held if one.members[0].key not in scope]
        return _shown(store, current, how, size, asked, local=local)

    if not page:
        return shown(asked)
    for count in (page.limit << more for more in range(32)):  # since some may have dissolved
        leaders = stored.leaders_after(store, page.after, count) if as_stored and not asked else {}
        last = max(leaders) if len(leaders) == count else "x"
        found = [one for one in shown(asked or leaders.values()) if page.after < one.id <= last]
        if len(found) >= page.limit or len(leaders) < count:
            break
    return sorted(found, key=lambda one: one.id)[: page.limit]


def _shown(
    store: Store, groups: list[StoredGroup], how: Grouping, size: Size, asked: set[int] | None, *, local: bool
) -> list[Group]:
    presence = find_presence(store, {one.key for group in groups for one in group.members} if local else ())
    if moved := presence.gone | presence.aliases.keys():
        scope, again, _ = _regroup(store, moved, how, size, presence)
        groups = [one for one in groups if one.members[0].key not in scope] + again
    groups.sort(key=lambda group: (group.kind, min(one.key for one in group.members)))
    found = []
    for kind, group_id, reason, members in groups:
        keys = {one.key for one in members}
        ids = tuple(one.id for one in members if presence.aliases.get(one.key) not in keys)
        if len(ids) > 1 and (asked is None or asked <= keys):
            found.append(Group(kind, group_id, ids, ids[0], reason))
    return found


def store_groups(store: Store) -> None:
    """Store the groups and the tasks of every part that has changed."""
    marks, conflicts = stored.begin_regrouping(store), 0
    while marks and conflicts < _ATTEMPTS:
        state = stored.read_state(store)
        scope, groups, links = _regroup(store, set(islice(marks, _BATCH)), Grouping(), state.size)
        linked = {key for link in links for key in link[:2]}
        tasks = find_tasks(
            store, scope, links, Recordings(stored.stored_groups(store, linked - scope) + groups)
        )
        index_names(store, linked | {key for task in tasks for key in task[:2]})
        if stored.save_groups(store, state, scope, groups, tasks, marks):
            for key in scope:
                marks.pop(key, None)
        else:
            marks, conflicts = stored.begin_regrouping(store), conflicts + 1


def survey(store: Store, keys: Collection[int]) -> tuple[Recordings, list[Task]]:
    """The groups and the tasks of some tracks. Within a scope, the stored ones do not hold."""
    if not store.scope:
        return Recordings(stored.stored_groups(store, keys)), tasks_of(store, keys)
    near = {*keys, *(key for link in judged_links(store, keys) for key in link[:2])}
    scope, groups, links = _regroup(store, near, Grouping(), store.counters().size)
    return Recordings(groups), find_tasks(store, scope, links, Recordings(groups))


def _regroup(
    store: Store,
    seeds: Collection[int],
    how: Grouping,
    size: Size,
    presence: Presence | None = None,
) -> tuple[set[int], list[StoredGroup], list[JudgedLink]]:
    """All the tracks that are or were connected to the seeds, their groups, and their links."""
    if not seeds:
        return set(), [], []
    scope, touching, earlier = _connected(store, seeds, how.use, size)
    links = list(filter(_is_shaping, touching))
    members, sequences = _members(store, {key for link in links for key in link[:2]})
    links = [link for link in links if link.first in members and link.second in members]
    if how.between:
        links = [
            one
            for one in links
            if one.decision or how.between.joins(*(members[key].collection for key in one[:2]))
        ]
    members |= {
        key: one._replace(preferred=True)
        for key, one in members.items()
        if how.prefer and one.collection == how.prefer
    }
    for key in members.keys() & (presence.gone | presence.aliases.keys()) if presence else ():
        members[key] = members[key]._replace(gone=True)
    recordings = find_recordings(links, members)
    works = find_works(links, recordings, members)

    def group(kind: GroupKind, keys: list[int], reason: str, stand_ins: Mapping[int, int]) -> StoredGroup:
        held = [Membership(key, members[key].id, sequences[key], stand_ins.get(key)) for key in keys]
        return StoredGroup(kind, "", reason, held)

    groups = [group("recording", *one) for one in recordings] + [group("work", *one, {}) for one in works]
    return scope, _named(store, groups, earlier), touching


def _connected(
    store: Store, seeds: Collection[int], use: Collection[Signal], size: Size
) -> tuple[set[int], list[JudgedLink], list[StoredGroup]]:
    """With their links, and the stored groups: one that has split is seen whole."""
    scope, frontier = set(seeds), set(seeds)
    links: dict[tuple[int, int], JudgedLink] = {}
    earlier: dict[str, StoredGroup] = {}
    while frontier:
        found = judged_links(store, frontier, use, size)
        shaping = [link[:2] for link in found if _is_shaping(link)]
        groups = stored.stored_groups(store, frontier)
        links |= {link[:2]: link for link in found if link.decision or link.verdict != "none"}
        earlier |= {group.id: group for group in groups}
        frontier = set().union(*shaping, (one.key for group in groups for one in group.members)) - scope
        scope |= frontier
    return scope, list(links.values()), list(earlier.values())


def _is_shaping(link: JudgedLink) -> bool:
    return bool(link.decision) or link.verdict in ("duplicate", "cover")


def _named(store: Store, groups: Sequence[StoredGroup], earlier: Iterable[StoredGroup]) -> list[StoredGroup]:
    """A group takes the id that most of its tracks had: the largest overlap wins, then the oldest track."""
    before = {(group.kind, one.key): group.id for group in earlier for one in group.members}
    claims = []
    for at, group in enumerate(groups):
        held = [
            (before[group.kind, one.key], one.key) for one in group.members if (group.kind, one.key) in before
        ]
        oldest = dict(sorted(held, reverse=True))
        claims += [(-overlap, oldest[id], id, at) for id, overlap in Counter(id for id, _ in held).items()]
    ids: dict[int, str] = {}
    taken = set()
    for _, _, id, at in sorted(claims):
        if at not in ids and id not in taken:
            ids[at] = id
            taken.add(id)
    # A new id is the same for every reader, also before it is stored.
    identity = store.counters().identity
    fresh = {
        at: _new_id(group.kind, (identity, sorted((one.key, one.sequence) for one in group.members)))
        for at, group in enumerate(groups)
        if at not in ids
    }
    while used := stored.used_ids(store, fresh.values()):
        fresh = {at: _new_id(groups[at].kind, id) if id in used else id for at, id in fresh.items()}
    ids |= fresh
    return [group._replace(id=ids[at]) for at, group in enumerate(groups)]


def _new_id(kind: GroupKind, seed: object) -> str:
    return f"{kind[0]}-{hashlib.sha256(repr(seed).encode()).hexdigest()[:12]}"


def _members(store: Store, keys: Collection[int]) -> tuple[dict[int, Member], dict[int, int]]:
    """The live tracks among `keys`, and their sequence numbers."""
    filled = reduce(add, (sa.case((tracks.c[name].is_(None), 0), else_=1) for name in _METADATA))
    facts = (contents.c[name] for name in AUDIO_FACTS)
    query = sa.select(
        tracks.c.sequence,
        *tracks.c["key", "id", "path", "year"],
        filled,
        *facts,
        descriptors.c.data,
        tracks.c.collection,
    ).select_from(tracks.outerjoin(contents).outerjoin(descriptors, current_set(descriptors, QUALITY)))
    with reading(store.engine) as connection:
        rows = [
            row
            for page in pages(list(keys))
            for row in connection.execute(query.where(tracks.c.key.in_(page), ~tracks.c.removed))
        ]
    return {row.key: Member(*row[1:]) for row in rows}, {row.key: row.sequence for row in rows}
