"""The states of queued changes, and the links between tracks."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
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
        *(sa.Column(name, sa.Double) for name in ("audio", "title", "lyrics")),
        sa.Column("semitones", sa.Integer),
        sa.Column("tempo_ratio", sa.Double),
        sa.Column("segments", sa.JSON, nullable=False),
    )
