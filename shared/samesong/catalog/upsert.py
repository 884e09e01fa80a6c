"""INSERT ... ON CONFLICT DO UPDATE, which SQLAlchemy builds separately for each database."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite


def insert_into(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def upsert(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[dict[str, Any]],
    wins: Callable[[Any], sa.ColumnElement[bool]] = lambda _: sa.true(),
    merged: Callable[[Any], dict[str, Any]] = lambda _: {},
) -> None:
    """Insert rows. One whose key is taken replaces the stored row where `wins(its columns)` holds.

    `merged(its columns)` gives the values that are then made from both rows.
    """
    if not rows:
        return
    key = table.primary_key.columns.keys()
    insert = insert_into(connection, table)
    values = {name: value for name, value in insert.excluded.items() if name not in key}
    values |= merged(insert.excluded)
    statement = (
        insert.on_conflict_do_update(index_elements=key, set_=values, where=wins(insert.excluded))
        if values
        else insert.on_conflict_do_nothing()
    )
    connection.execute(statement, sorted(rows, key=itemgetter(*key)))  # one order of locks: no deadlock
