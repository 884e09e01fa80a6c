"""Format 2: links, checks and descriptors by version, stored groups, decisions that know their audio,
collections, own fields, the history and queue of reviews, and what the services need after a restore.

On PostgreSQL, services of format 1 go on answering queries meanwhile and afterwards, but can no longer write.
"""

import secrets

import sqlalchemy as sa
from alembic import op

from samesong.catalog.selection import facet

revision = "2"
down_revision = "1"

_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    # An altered table is locked until the commit. So the slow steps come before any that queries read.
    _on_postgresql(
        "LOCK TABLE counters IN EXCLUSIVE MODE",
        "CREATE UNIQUE INDEX descriptors_by_version ON descriptors (content, name, version)",
    )
    with_audio = op.get_bind().scalar(sa.text("SELECT count(content) FROM tracks"))
    _facets()
    _links()
    _groups()
    _decisions()
    _reviews()
    _ownership()
    _descriptors()
    op.add_column("checks", sa.Column("version", sa.Integer, nullable=False, server_default="1"))
    op.add_column("counters", sa.Column("with_audio", sa.BigInteger, nullable=False, server_default="0"))
    op.execute(sa.text("UPDATE counters SET with_audio = :count").bindparams(count=with_audio))
    _recovery()
    _units()
    # What format 1 writes would leave the new columns and tables behind, so it fails, and is retried later.
    _on_postgresql(
        "ALTER TABLE counters ADD FOREIGN KEY (sequence) REFERENCES history",
        "ALTER TABLE memberships ALTER sequence DROP DEFAULT",
        *(f"ALTER TABLE {table} ALTER version DROP DEFAULT" for table in ("links", "checks")),
    )


def _on_postgresql(*statements: str) -> None:
    for statement in statements if op.get_bind().dialect.name == "postgresql" else ():
        op.execute(statement)


def _descriptors() -> None:
    _on_postgresql(
        "ALTER TABLE descriptors DROP CONSTRAINT descriptors_pkey, "
        "ADD CONSTRAINT descriptors_pkey PRIMARY KEY USING INDEX descriptors_by_version"
    )
    if op.get_bind().dialect.name == "sqlite":
        with op.batch_alter_table("descriptors", naming_convention={"pk": "%(table_name)s_pkey"}) as table:
            table.drop_constraint("descriptors_pkey", type_="primary")
            table.create_primary_key("descriptors_pkey", ["content", "name", "version"])


def _links() -> None:
    op.add_column("links", sa.Column("version", sa.Integer, nullable=False, server_default="1"))
    for name in ("heard", "composer"):
        op.add_column("links", sa.Column(name, sa.Double))
    op.execute(
        "UPDATE links SET heard = lyrics WHERE EXISTS (SELECT 1 FROM tracks JOIN descriptors USING (content) "
        """WHERE name = 'transcript' AND "key" IN (links."first", links."second"))"""
    )
    op.add_column("links", sa.Column("relation", sa.Text))
    op.add_column("links", sa.Column("cover_until", sa.BigInteger, index=True))
    op.execute(
        "UPDATE links SET relation = CASE WHEN query_share >= 0.55 AND match_share >= 0.55 THEN 'copy' "
        "ELSE 'excerpt' END WHERE query_share >= 0.55 OR match_share >= 0.55"
    )
    text = "replace(CAST(segments AS TEXT), '}', ', \"same_recording\": true}')"
    json = f"CAST({text} AS JSON)" if op.get_bind().dialect.name == "postgresql" else text
    op.execute(f"UPDATE links SET segments = {json} WHERE relation IS NOT NULL")
    # Until a link is scored again, its shares stand in. Those of a whole copy fall up to 3% short.
    for side, key in (("query", "first"), ("match", "second")):
        op.add_column("links", sa.Column(f"{side}_own", sa.Double))
        op.execute(
            f"UPDATE links SET {side}_own = CASE WHEN {side}_share >= 0.97 THEN 0 ELSE (1 - {side}_share) * "
            f'(SELECT duration FROM tracks JOIN contents ON hash = content WHERE "key" = links."{key}") END'
        )


def _decisions() -> None:
    for side in ("first", "second"):
        op.add_column("decisions", sa.Column(f"{side}_content", sa.Text, index=True))
        op.execute(f'UPDATE decisions SET {side}_content = (SELECT content FROM tracks WHERE id = "{side}")')
    _on_postgresql(
        "ALTER TABLE decisions DROP CONSTRAINT decisions_pkey, REPLICA IDENTITY FULL",
        'CREATE UNIQUE INDEX decisions_pair ON decisions ("first", md5("second"))',
    )


def _groups() -> None:
    for name in ("sequence", "position"):
        op.add_column("memberships", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("memberships", sa.Column("reason", sa.Text))
    op.add_column("memberships", sa.Column("stand_in", sa.BigInteger, index=True))
    state = op.create_table(
        "group_state",
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("tracks", sa.BigInteger, nullable=False),
        sa.Column("with_audio", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(state, [{"generation": 0, "tracks": 0, "with_audio": 0}])
    op.create_table(
        "ungrouped",
        sa.Column("key", _KEY, primary_key=True, autoincrement=False),
        sa.Column("mark", sa.BigInteger, nullable=False),
    )
    op.execute(
        'INSERT INTO ungrouped SELECT "key", 0 FROM memberships UNION SELECT "first", 0 FROM links '
        'UNION SELECT "key", 0 FROM tracks JOIN decisions ON id = "first"'
    )


def _ownership() -> None:
    texts = {"tracks": "album work_id collection", "counters": "source", "submissions": "collection"}
    for table, names in texts.items():
        for name in names.split():
            op.add_column(table, sa.Column(name, sa.Text))
    op.add_column("tracks", sa.Column("fields", sa.JSON))
    op.add_column("tracks", sa.Column("erasure", sa.BigInteger))
    op.add_column("counters", sa.Column("awaited", sa.BigInteger))
    op.add_column("checks", sa.Column("pairs", sa.Text, nullable=False, server_default=""))
    for name, *rest in (("collection", "sequence"), ("erasure",)):
        filled = sa.text(f"{name} IS NOT NULL")
        op.create_index(
            f"ix_tracks_{name}", "tracks", [name, *rest], sqlite_where=filled, postgresql_where=filled
        )
    op.create_table(
        "collections",
        sa.Column("name", sa.Text, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("tracks", "with_audio")),
    )
    op.create_table(
        "discards",
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )


def _facets() -> None:
    facets = op.create_table(
        "facets",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("hash", sa.BigInteger, primary_key=True),
        sa.Column("key", sa.BigInteger, primary_key=True, index=True),
    )
    page = sa.text(
        'SELECT "key", isrc FROM tracks WHERE isrc IS NOT NULL AND "key" > :last ORDER BY 1 LIMIT 5000'
    )
    last = 0
    while rows := op.get_bind().execute(page, {"last": last}).all():
        op.bulk_insert(
            facets, [{"name": "isrc", "hash": facet("isrc", isrc), "key": key} for key, isrc in rows]
        )
        last = rows[-1].key


def _reviews() -> None:
    op.add_column("decisions", sa.Column("disputed", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "reviews",
        sa.Column("number", _KEY, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False, index=True) for name in ("first", "second")),
        *(sa.Column(name, sa.Text) for name in ("decision", "reviewer")),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("note", sa.Text),
        sa.Column("overrules", sa.Boolean, nullable=False),
        sa.Column("undone", sa.BigInteger),
        *(sa.Column(name, sa.Text) for name in ("first_content", "second_content")),
    )
    kept = '"first", "second", decision, first_content, second_content'
    op.execute(f'INSERT INTO reviews ({kept}, "at", overrules) SELECT {kept}, 0, true FROM decisions')
    op.create_table(
        "claims",
        sa.Column("reviewer", sa.Text, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("first", "second", "until")),
    )
    op.create_table(
        "tasks",
        sa.Column("first", sa.BigInteger, primary_key=True),
        sa.Column("second", sa.BigInteger, primary_key=True, index=True),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("need", "collection")),
        sa.Column("priority", sa.Double, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Index("ix_tasks_priority", "collection", "priority", "first", "second"),
        sa.Index("ix_tasks_need", "need", "collection", "priority", "first", "second"),
    )
    op.create_table(
        "names",
        sa.Column("word", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Index("ix_names_key", "key", "word"),
    )


def _recovery() -> None:
    op.add_column("checks", sa.Column("seen", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "history",
        sa.Column("sequence", _KEY, primary_key=True, autoincrement=False),
        sa.Column("mark", sa.BigInteger, nullable=False),
    )
    op.execute(f"INSERT INTO history SELECT sequence, {secrets.randbits(62)} FROM counters")
    op.create_table(
        "outbox",
        sa.Column("key", _KEY, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("mark", "until")),
    )
    state = op.create_table(
        "outbox_state",
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("tracks", "with_audio")),
        sa.Column("after", sa.BigInteger),
        sa.Column("everything", sa.Boolean, nullable=False),
    )
    op.bulk_insert(state, [{"tracks": 0, "with_audio": 0, "after": None, "everything": False}])
    op.create_table(
        "offsets",
        sa.Column("partition", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("applied", sa.BigInteger, nullable=False),
    )


def _units() -> None:
    op.create_table(
        "units",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("first", sa.BigInteger, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("unchecked", "mark")),
    )
