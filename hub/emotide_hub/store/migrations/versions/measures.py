"""Hourly summaries of voice measures, and their sums by day."""

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import counts, key, of_record, required

revision = "5"
down_revision = "4"

_MEASURES = "pitch_hz", "pitch_range_st", "speech_rate", "pause_share", "loudness_sd_db", "harmonicity_db"
_COUNTS = "turns", "speech_ms", "noise_db"


def upgrade() -> None:
    op.create_table(
        "measures",
        *of_record(),
        *(required(name, sa.Integer) for name in _COUNTS),
        required("method", sa.String),
        *(required(name, sa.Double) for name in _MEASURES),
    )
    op.create_table(
        "measure_days",
        *(key(name, sa.Integer) for name in ("participant", "day", "device")),
        key("method", sa.String),
        key("certain", sa.Boolean),
        *counts(sa.BigInteger, *_COUNTS, *_MEASURES),
        sqlite_with_rowid=False,
    )
