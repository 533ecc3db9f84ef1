"""Analysts, tokens that write, second factors, consent texts, retention and digests."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    for table, name in (("tokens", "writes"), ("sessions", "proved"), ("fleet", "requires_second_factor")):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("fleet", sa.Column("uptime", sa.Double(), nullable=False, server_default="0"))
    op.add_column("studies", sa.Column("retention_days", sa.Integer()))
    op.add_column("accounts", sa.Column("email", sa.String()))
    op.add_column(
        "accounts", sa.Column("wants_digest", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.add_column("accounts", sa.Column("digest_at", sa.Double()))
    op.create_table("analyst_studies", _key("account", "accounts"), _key("study", "studies"))
    op.create_table(
        "second_factors",
        _key("account", "accounts"),
        sa.Column("secret", sa.LargeBinary(), nullable=False),
        sa.Column("last_step", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "recovery_codes", _key("account", "accounts"), sa.Column("digest", sa.LargeBinary(), primary_key=True)
    )
    op.create_table(
        "retention_warnings",
        _key("participant", "participants"),
        sa.Column("terms", sa.String(), nullable=False),
        sa.Column("uptime", sa.Double(), nullable=False),
    )
    op.create_table(
        "alerts_told",
        _key("participant", "participants"),
        _key("account", "accounts"),
        sa.Column("key", sa.String(), primary_key=True),
    )
    _consent_texts()


def _key(name: str, table: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), sa.ForeignKey(f"{table}.id"), primary_key=True, autoincrement=False)


def _consent_texts() -> None:
    texts = op.create_table(
        "consent_texts",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("study", sa.Integer(), sa.ForeignKey("studies.id"), nullable=False, index=True),
        sa.Column("language", sa.String()),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("since", sa.Double()),
    )
    # Only each study's present text was kept, and not since when.
    studies = sa.table("studies", sa.column("id"), sa.column("settings", sa.JSON()))
    for study, settings in op.get_bind().execute(sa.select(studies).order_by("id")).all():
        text = settings["consent_text"]
        version = hashlib.sha256(text.encode()).hexdigest()[:12]
        op.execute(texts.insert().values(study=study, version=version, text=text))
