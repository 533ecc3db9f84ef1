"""Attributes and dated scores from outside."""

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import required

revision = "9"
down_revision = "8"


def upgrade() -> None:
    op.create_table(
        "outcomes",
        sa.Column("id", sa.Integer, primary_key=True),
        required("participant", sa.Integer, sa.ForeignKey("participants.id")),
        required("name", sa.String),
        sa.Column("day", sa.Integer),
        required("event", sa.String),
        sa.Column("score", sa.Double),
        sa.Column("text", sa.String),
        sa.Index(None, "participant", "name", "day"),
    )
