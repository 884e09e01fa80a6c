"""Tracks, their descriptors and the change sequence."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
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
