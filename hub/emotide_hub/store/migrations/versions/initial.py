"""The first schema."""

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import key, of_record, required

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("id", sa.Integer, primary_key=True),
        required("name", sa.String, unique=True),
        required("role", sa.String),
        sa.Column("password_hash", sa.String),
        required("disabled", sa.Boolean),
        required("created_at", sa.Double),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        required("at", sa.Double),
        required("actor", sa.String, index=True),
        required("address", sa.String),
        required("action", sa.String),
        required("subject", sa.String, index=True),
        required("request", sa.String),
        required("status", sa.Integer),
    )
    op.create_table(
        "bridges",
        *of_record(),
        required("from_model", sa.String),
        required("from_round", sa.Integer),
        required("model", sa.String),
        required("round", sa.Integer),
        required("before", sa.JSON),
        required("after", sa.JSON),
    )
    op.create_table("consents", *of_record(), required("version", sa.String))
    op.create_table(
        "coverage",
        *of_record(),
        required("end", sa.Double),
        required("state", sa.String),
        sa.Column("reason", sa.String),
    )
    op.create_table(
        "estimates",
        *of_record(),
        required("end", sa.Double),
        required("speech_ms", sa.Integer),
        required("probabilities", sa.String),
        sa.Column("label", sa.String),
        sa.Column("doubt", sa.String),
        required("noise_db", sa.Integer),
        required("verified", sa.Boolean),
        required("model", sa.String),
        required("round", sa.Integer),
    )
    op.create_table(
        "fleet",
        key("id", sa.String),
        required("epoch", sa.Integer),
        required("public_key", sa.LargeBinary),
        required("signers", sa.JSON),
    )
    op.create_table(
        "prompts",
        *of_record(),
        required("random", sa.Boolean),
        required("outcome", sa.String),
        sa.Column("estimate", sa.String),
        sa.Column("guess", sa.String),
        sa.Column("answer", sa.String),
        sa.Column("report", sa.String),
    )
    op.create_table(
        "refusals",
        key("device", sa.Integer),
        key("reason", sa.String),
        required("count", sa.BigInteger),
        required("last_at", sa.Double),
    )
    op.create_table(
        "release_chunks",
        key("digest", sa.LargeBinary),
        key("position", sa.Integer),
        required("data", sa.LargeBinary),
    )
    op.create_table(
        "release_rotations", sa.Column("id", sa.Integer, primary_key=True), required("signed", sa.LargeBinary)
    )
    op.create_table(
        "releases",
        key("number", sa.Integer),
        required("signed", sa.LargeBinary),
        sa.Column("model", sa.String),
        sa.Column("spaces", sa.String),
        required("published_at", sa.Double),
        required("everyone", sa.Boolean),
        required("patience", sa.Double),
        sa.Column("halted", sa.String),
        sa.Column("rolls_back", sa.Integer),
    )
    op.create_table(
        "reports",
        *of_record(),
        required("label", sa.String),
        required("source", sa.String),
        sa.Column("estimate", sa.String),
    )
    op.create_table(
        "sign_in_attempts",
        sa.Column("id", sa.Integer, primary_key=True),
        required("name", sa.String),
        required("address", sa.String),
        required("at", sa.Double, index=True),
    )
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer, primary_key=True),
        required("name", sa.String, unique=True),
        required("settings", sa.JSON),
        required("created_at", sa.Double),
    )
    op.create_table("tombstones", *of_record(), required("target", sa.String))
    op.create_table("withdrawals", *of_record(), required("erase", sa.Boolean))
    op.create_table(
        "participants",
        sa.Column("id", sa.Integer, primary_key=True),
        required("code", sa.String, unique=True),
        required("study", sa.Integer, sa.ForeignKey("studies.id"), index=True),
        required("simulated", sa.Boolean),
        required("created_at", sa.Double),
        sa.Column("ends_at", sa.Double),
        sa.Column("withdrawn_at", sa.Double),
        sa.Column("erasure_requested_at", sa.Double),
        sa.Column("erased_at", sa.Double),
        sa.Column("utc_offset", sa.Integer),
        required("revision", sa.BigInteger),
    )
    op.create_table(
        "release_studies",
        key("release", sa.Integer, sa.ForeignKey("releases.number")),
        key("study", sa.Integer, sa.ForeignKey("studies.id")),
    )
    op.create_table(
        "release_targets",
        key("device", sa.Integer),
        key("release", sa.Integer, sa.ForeignKey("releases.number")),
        required("participant", sa.Integer),
        required("state", sa.String, index=True),
        sa.Column("reason", sa.String),
        required("reports", sa.Integer),
        required("old_right", sa.Integer),
        required("new_right", sa.Integer),
        required("excused", sa.Boolean),
    )
    op.create_table(
        "sessions",
        key("digest", sa.LargeBinary),
        sa.Column("account", sa.Integer, sa.ForeignKey("accounts.id"), index=True),
        sa.Column("leads_to", sa.String),
        required("expires_at", sa.Double),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Integer, primary_key=True),
        required("digest", sa.LargeBinary, unique=True),
        sa.Column("account", sa.Integer, sa.ForeignKey("accounts.id"), index=True),
        required("name", sa.String),
        required("created_at", sa.Double),
    )
    op.create_table(
        "acknowledgements",
        key("participant", sa.Integer, sa.ForeignKey("participants.id")),
        key("kind", sa.String),
        key("raised", sa.Integer),
        required("author", sa.String),
        required("at", sa.Double),
    )
    op.create_table(
        "assignments",
        key("account", sa.Integer, sa.ForeignKey("accounts.id")),
        sa.Column("participant", sa.Integer, sa.ForeignKey("participants.id"), primary_key=True, index=True),
    )
    op.create_table(
        "devices",
        sa.Column("id", sa.Integer, primary_key=True),
        required("name", sa.String, unique=True),
        required("participant", sa.Integer, sa.ForeignKey("participants.id"), index=True),
        required("invited_at", sa.Double),
        required("invite_expires_at", sa.Double),
        required("invite_hash", sa.LargeBinary),
        sa.Column("replaces", sa.Integer),
        sa.Column("public_key", sa.LargeBinary),
        sa.Column("enrolled_at", sa.Double),
        required("order", sa.String),
        sa.Column("stopped_at", sa.Double),
        sa.Column("revoked_at", sa.Double),
        sa.Column("wiped_at", sa.Double),
        sa.Column("twin_at", sa.Double),
        required("version", sa.BigInteger),
        required("seen_version", sa.BigInteger),
        required("turn", sa.BigInteger),
        sa.Column("run", sa.String),
        sa.Column("previous_run", sa.String),
        sa.Column("last_contact", sa.Double),
        sa.Column("unsent", sa.Integer),
        sa.Column("health", sa.LargeBinary),
        sa.Column("due_at", sa.Double, index=True),
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.Integer, primary_key=True),
        required("participant", sa.Integer, sa.ForeignKey("participants.id"), index=True),
        required("day", sa.Integer),
        required("text", sa.String),
        required("author", sa.String),
        required("written_at", sa.Double),
    )
    op.create_table(
        "standings",
        key("participant", sa.Integer, sa.ForeignKey("participants.id")),
        required("format", sa.Integer),
        required("revision", sa.BigInteger),
        required("day", sa.Integer),
        required("computed_at", sa.Double),
        required("standing", sa.LargeBinary),
    )
    _sums("days", "participant", "day")
    _sums("hours", "participant", "day", "hour")


def _sums(span: str, *keys: str) -> None:
    op.create_table(
        f"coverage_{span}",
        *(key(name, sa.Integer) for name in keys),
        key("utc_offset", sa.Integer),
        key("state", sa.String),
        key("certain", sa.Boolean),
        required("duration_ms", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_table(
        f"speech_{span}",
        *(key(name, sa.Integer) for name in keys),
        key("utc_offset", sa.Integer),
        key("device", sa.Integer),
        key("model", sa.String),
        key("round", sa.Integer),
        key("label", sa.String),
        key("verified", sa.Boolean),
        key("certain", sa.Boolean),
        required("estimates", sa.Integer),
        required("speech_ms", sa.BigInteger),
        required("noise_db", sa.BigInteger),
        sqlite_with_rowid=False,
    )
