"""Gives tracks new ids. They keep their rows, and so their links, decisions and groups."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from samesong.catalog.changes import Remove, apply, new_revision
from samesong.catalog.database import pages, writing
from samesong.catalog.decisions import carry_decisions
from samesong.catalog.history import advance
from samesong.catalog.schema import checks, counters, memberships, tracks
from samesong.catalog.staleness import carry_links, outdate_groups
from samesong.catalog.store import Store

_UPDATE = tracks.update().where(tracks.c.key == sa.bindparam("stored"))


class Move(NamedTuple):
    """A track whose id is its path, and where its `content` is now. No two moves share a start or an end."""

    old: str
    new: str
    content: str
    stamp: str


def rename(store: Store, moves: Sequence[Move]) -> set[str]:
    """All at once, so that two tracks can swap. Returns the new ids of the moves that were still due.

    A track that has one of the new ids, and does not move itself, is removed. Each old id gets a tombstone.
    """
    with writing(store.engine) as connection:
        sequence = connection.scalars(sa.select(counters.c.sequence).with_for_update()).one()
        held = sa.select(*tracks.c["id", "key", "content", "revision", "sequence"])
        rows = {
            row.id: row
            for page in pages([id for move in moves for id in (move.old, move.new)])
            for row in connection.execute(held.where(tracks.c.id.in_(page)))
        }
        moves = [move for move in moves if move.old in rows and rows[move.old].content == move.content]
        new_ids = {move.old: move.new for move in moves}
        if not moves:
            return set()
        revision = new_revision(max(row.revision for row in rows.values()))
        vacated = sorted(new_ids.keys() - new_ids.values())
        # A row in the way becomes one of the tombstones, for the indexes must hear of its end.
        in_the_way = [id for id in new_ids.values() if id in rows and id not in new_ids]
        ids = {rows[old].key: new for old, new in (*new_ids.items(), *zip(in_the_way, vacated, strict=False))}
        aside = secrets.token_hex()  # ids must be unique after every statement
        connection.execute(_UPDATE, [{"stored": key, "id": f"{aside}{key}"} for key in ids])
        connection.execute(_UPDATE, [{"stored": key, "id": id} for key, id in ids.items()])
        renewed = [(rows[move.old].key, rows[move.old].sequence, sequence := sequence + 1) for move in moves]
        connection.execute(
            _UPDATE,
            [
                {"stored": key, "path": move.new, "stamp": move.stamp, "revision": revision, "sequence": new}
                for move, (key, _, new) in zip(moves, renewed, strict=True)
            ],
        )
        advance(connection, sequence)
        carry_links(connection, renewed)
        for table in (checks, memberships):  # nothing that they were made from has changed
            update = table.update().filter_by(key=sa.bindparam("stored"), sequence=sa.bindparam("old"))
            carried = [{"stored": key, "old": old, "new": new} for key, old, new in renewed]
            connection.execute(update.values(sequence=sa.bindparam("new")), carried)
        for ended in pages(vacated):
            apply(connection, [Remove(id, revision) for id in ended])
        outdate_groups(connection, ids)
        carry_decisions(connection, new_ids)
    return set(new_ids.values())
