"""Voice measures, questionnaires, wearers' contributions, translations and outside outcomes."""

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import counts, key, of_record, required

revision = "9"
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
    op.create_table(
        "contributions",
        key("device", sa.Integer),
        required("participant", sa.Integer),
        required("body", sa.LargeBinary),
        required("received_at", sa.Double),
    )
    op.add_column("participants", sa.Column("language", sa.String(), nullable=True))
    op.create_table(
        "translations",
        key("study", sa.Integer, sa.ForeignKey("studies.id")),
        key("language", sa.String),
        required("file", sa.String),
        required("catalogue", sa.JSON),
        required("uploaded_at", sa.Double),
    )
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
