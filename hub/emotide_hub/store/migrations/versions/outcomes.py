"""Attributes and dated scores from outside."""

import sqlalchemy as sa
from alembic import op

revision = "9"
down_revision = "8"


def upgrade() -> None:
    op.create_table(
        "outcomes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("participant", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=True),
        sa.Column("event", sa.String(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("text", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["participant"], ["participants.id"], name="outcomes_participant_link"),
        sa.PrimaryKeyConstraint("id", name="outcomes_key"),
    )
    op.create_index("outcomes_by_participant_name_day", "outcomes", ["participant", "name", "day"])
