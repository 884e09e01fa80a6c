"""What deduplication keeps: shared audio in links, checks, decisions and group ids."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("query_share", "match_share"):
        op.add_column("links", sa.Column(name, sa.Double))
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
