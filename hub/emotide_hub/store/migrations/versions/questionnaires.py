"""Questionnaires, their schedules and their answers."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.create_table(
        "instruments",
        sa.Column("version", sa.String(), primary_key=True),
        sa.Column("definition", sa.JSON(), nullable=False),
    )
    op.create_table(
        "schedules",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("study", sa.Integer(), sa.ForeignKey("studies.id"), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("instrument", sa.String(), sa.ForeignKey("instruments.version"), nullable=False),
        sa.Column("schedule", sa.JSON(), nullable=False),
        sa.Column("high_from", sa.Double()),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("until", sa.Double()),
    )
    op.create_index("schedules_by_study", "schedules", ["study"])
    op.create_table(
        "answers",
        sa.Column("device", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("participant", sa.Integer(), nullable=False),
        sa.Column("start", sa.Double(), nullable=False),
        sa.Column("utc_offset", sa.Integer(), nullable=False),
        sa.Column("certain", sa.Boolean(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("instrument", sa.String(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("study_day", sa.Integer(), nullable=False),
        sa.Column("choices", sa.String(), nullable=False),
        sa.Column("high_from", sa.Double()),
        sa.Column("score", sa.Double()),
        sa.Column("high", sa.Boolean(), nullable=False),
    )
    op.create_index("answers_by_participant_start_id", "answers", ["participant", "start", "id"])
