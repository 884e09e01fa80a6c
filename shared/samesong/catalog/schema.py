"""The catalog's tables. The scripts in `migrations` create them."""

import sqlalchemy as sa

metadata = sa.MetaData()

# SQLite numbers rows by itself only for a plain INTEGER key, which is 64 bits wide there.
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# One row. Every writer locks it until commit, so sequence numbers become visible in order.
counters = sa.Table(
    "counters",
    metadata,
    sa.Column("identity", sa.Text, primary_key=True),  # tells this catalog's snapshots from another's
    sa.Column("sequence", sa.BigInteger, nullable=False),
    sa.Column("tracks", sa.BigInteger, nullable=False),
)

# One row for each distinct file content, shared by the tracks that have it.
contents = sa.Table(
    "contents",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("duration", sa.Double, nullable=False),
    sa.Column("warning", sa.Text),
    sa.Column("codec", sa.Text),
    sa.Column("bit_rate", sa.Integer),
)

descriptors = sa.Table(
    "descriptors",
    metadata,
    sa.Column("content", sa.Text, sa.ForeignKey("contents.hash", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("frame_rate", sa.Double, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# A removed track stays as a tombstone: its id, key and revision, and nothing else.
tracks = sa.Table(
    "tracks",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("sequence", sa.BigInteger, nullable=False, unique=True),
    sa.Column("removed", sa.Boolean, nullable=False),
    sa.Column("content", sa.Text, sa.ForeignKey("contents.hash"), index=True),
    sa.Column("stamp", sa.Text),
    sa.Column("path", sa.Text),
    sa.Column("title", sa.Text),
    sa.Column("artist", sa.Text),
    sa.Column("composer", sa.Text),
    sa.Column("isrc", sa.Text),
    sa.Column("year", sa.Integer),
    sa.Column("lyrics", sa.Text),
)

# The version of each track whose links have been looked for, and by which signals (a bit each).
checks = sa.Table(
    "checks",
    metadata,
    sa.Column("key", Key, primary_key=True, autoincrement=False),
    sa.Column("sequence", sa.BigInteger, nullable=False),
    sa.Column("signals", sa.Integer, nullable=False),
)

# `first` is the lesser id.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("first", sa.Text, primary_key=True),
    sa.Column("second", sa.Text, primary_key=True, index=True),
    sa.Column("decision", sa.Text, nullable=False),
)

# The group that each track was last seen in. Groups are derived from links: this only keeps their ids.
memberships = sa.Table(
    "memberships",
    metadata,
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("group_id", sa.Text, nullable=False, index=True),
)
