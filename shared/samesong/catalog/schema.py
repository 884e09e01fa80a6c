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
