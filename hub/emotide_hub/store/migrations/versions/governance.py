"""Analysts, tokens that write, second factors, consent texts, retention and digests."""

import hashlib

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import key, required

revision = "4"
down_revision = "3"


def upgrade() -> None:
    for table, name in (("tokens", "writes"), ("sessions", "proved"), ("fleet", "requires_second_factor")):
        op.add_column(table, required(name, sa.Boolean, server_default=sa.false()))
    op.add_column("fleet", required("uptime", sa.Double, server_default="0"))
    op.add_column("studies", sa.Column("retention_days", sa.Integer()))
    op.add_column("accounts", sa.Column("email", sa.String()))
    op.add_column("accounts", required("wants_digest", sa.Boolean, server_default=sa.true()))
    op.add_column("accounts", sa.Column("digest_at", sa.Double()))
    op.create_table("analyst_studies", _key("account", "accounts"), _key("study", "studies"))
    op.create_table(
        "second_factors",
        _key("account", "accounts"),
        required("secret", sa.LargeBinary),
        required("last_step", sa.BigInteger),
    )
    op.create_table("recovery_codes", _key("account", "accounts"), key("digest", sa.LargeBinary))
    op.create_table(
        "retention_warnings",
        _key("participant", "participants"),
        required("terms", sa.String),
        required("uptime", sa.Double),
    )
    op.create_table(
        "alerts_told",
        _key("participant", "participants"),
        _key("account", "accounts"),
        key("key", sa.String),
    )
    _consent_texts()


def _key(name: str, table: str) -> sa.Column[int]:
    return key(name, sa.Integer, sa.ForeignKey(f"{table}.id"))


def _consent_texts() -> None:
    texts = op.create_table(
        "consent_texts",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("study", sa.Integer(), sa.ForeignKey("studies.id"), nullable=False, index=True),
        sa.Column("language", sa.String()),
        required("version", sa.String),
        required("text", sa.String),
        sa.Column("since", sa.Double()),
    )
    # Only each study's present text was kept, and not since when.
    studies = sa.table("studies", sa.column("id"), sa.column("settings", sa.JSON()))
    for study, settings in op.get_bind().execute(sa.select(studies).order_by("id")).all():
        text = settings["consent_text"]
        version = hashlib.sha256(text.encode()).hexdigest()[:12]
        op.execute(texts.insert().values(study=study, version=version, text=text))
