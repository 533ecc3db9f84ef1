"""Hourly summaries of voice measures, and their sums by day."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

_MEASURES = "pitch_hz", "pitch_range_st", "speech_rate", "pause_share", "loudness_sd_db", "harmonicity_db"
_COUNTS = "turns", "speech_ms", "noise_db"


def upgrade() -> None:
    op.create_table(
        "measures",
        sa.Column("device", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("participant", sa.Integer(), nullable=False),
        sa.Column("start", sa.Double(), nullable=False),
        sa.Column("utc_offset", sa.Integer(), nullable=False),
        sa.Column("certain", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in _COUNTS),
        sa.Column("method", sa.String(), nullable=False),
        *(sa.Column(name, sa.Double(), nullable=False) for name in _MEASURES),
        sa.PrimaryKeyConstraint("device", "id", name="measures_key"),
    )
    op.create_index("measures_by_participant_start_id", "measures", ["participant", "start", "id"])
    keys = "participant", "day", "device"
    op.create_table(
        "measure_days",
        *(sa.Column(name, sa.Integer(), autoincrement=False, nullable=False) for name in keys),
        sa.Column("method", sa.String(), nullable=False),
        sa.Column("certain", sa.Boolean(), nullable=False),
        *(
            sa.Column(name, sa.BigInteger(), server_default="0", nullable=False)
            for name in _COUNTS + _MEASURES
        ),
        sa.PrimaryKeyConstraint(*keys, "method", "certain", name="measure_days_key"),
        sqlite_with_rowid=False,
    )
