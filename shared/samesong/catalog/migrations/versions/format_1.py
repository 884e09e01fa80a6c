"""Format 1. A later format gets a script of its own, and this one stays as it is."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    counters = op.create_table(
        "counters",
        sa.Column("identity", sa.Text, primary_key=True),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("tracks", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(counters, [{"identity": uuid.uuid4().hex, "sequence": 0, "tracks": 0}])
    op.create_table(
        "contents",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("duration", sa.Double, nullable=False),
        sa.Column("warning", sa.Text),
        sa.Column("codec", sa.Text),
        sa.Column("bit_rate", sa.Integer),
    )
    op.create_table(
        "descriptors",
        sa.Column("content", sa.Text, sa.ForeignKey("contents.hash", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("frame_rate", sa.Double, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "tracks",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False, unique=True),
        sa.Column("removed", sa.Boolean, nullable=False),
        sa.Column("content", sa.Text, sa.ForeignKey("contents.hash"), index=True),
        *(sa.Column(name, sa.Text) for name in ("stamp", "path", "title", "artist", "composer", "isrc")),
        sa.Column("year", sa.Integer),
        sa.Column("lyrics", sa.Text),
    )
    op.create_table(
        "submissions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("result", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
    )
    op.create_table(
        "links",
        sa.Column("first", sa.BigInteger, primary_key=True),
        sa.Column("second", sa.BigInteger, primary_key=True, index=True),
        sa.Column("first_sequence", sa.BigInteger, nullable=False),
        sa.Column("second_sequence", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("audio", "title", "lyrics", "query_share", "match_share")),
        sa.Column("semitones", sa.Integer),
        sa.Column("tempo_ratio", sa.Double),
        sa.Column("segments", sa.JSON, nullable=False),
    )
    op.create_table(
        "checks",
        sa.Column(
            "key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False
        ),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("signals", sa.Integer, nullable=False),
    )
    op.create_table(
        "decisions",
        sa.Column("first", sa.Text, primary_key=True),
        sa.Column("second", sa.Text, primary_key=True, index=True),
        sa.Column("decision", sa.Text, nullable=False),
    )
    op.create_table(
        "memberships",
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("group_id", sa.Text, nullable=False, index=True),
    )
