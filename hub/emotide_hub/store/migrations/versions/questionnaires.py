"""Questionnaires, their schedules and their answers."""

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import key, of_record, required

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.create_table("instruments", key("version", sa.String), required("definition", sa.JSON))
    op.create_table(
        "schedules",
        sa.Column("id", sa.Integer, primary_key=True),
        required("study", sa.Integer, sa.ForeignKey("studies.id"), index=True),
        required("name", sa.String),
        required("instrument", sa.String, sa.ForeignKey("instruments.version")),
        required("schedule", sa.JSON),
        sa.Column("high_from", sa.Double),
        required("since", sa.Double),
        sa.Column("until", sa.Double),
    )
    op.create_table(
        "answers",
        *of_record(),
        required("name", sa.String),
        required("instrument", sa.String),
        required("day", sa.Integer),
        required("study_day", sa.Integer),
        required("choices", sa.String),
        sa.Column("high_from", sa.Double),
        sa.Column("score", sa.Double),
        required("high", sa.Boolean),
    )
