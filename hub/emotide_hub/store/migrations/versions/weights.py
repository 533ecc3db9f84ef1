"""Estimates' weights, attributed speech, whom each audit entry showed, and ids that are never reused."""

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import counts, key, required

revision = "3"
down_revision = "2"


def upgrade() -> None:
    _weights()
    _taken_back()
    _audit()
    for table in ("notes", "tokens") if op.get_bind().dialect.name == "sqlite" else ():
        with op.batch_alter_table(table, recreate="always", table_kwargs={"sqlite_autoincrement": True}):
            pass
    op.add_column("devices", sa.Column("stop_version", sa.BigInteger()))
    op.add_column("releases", sa.Column("repeats", sa.Integer()))
    op.execute(
        """UPDATE releases SET repeats = (SELECT max(earlier.number) FROM releases earlier
            WHERE earlier.model = releases.model AND earlier.rolls_back IS NULL
            AND earlier.number < releases.rolls_back)
        WHERE rolls_back IS NOT NULL"""
    )
    op.drop_table("standings")  # a cache
    op.create_table(
        "overviews",
        key("participant", sa.Integer, sa.ForeignKey("participants.id")),
        required("format", sa.Integer),
        required("revision", sa.BigInteger),
        required("day", sa.Integer),
        required("computed_at", sa.Double),
        required("overview", sa.LargeBinary),
    )


def _add_counts(table: str, kind: type[sa.Integer], *names: str) -> None:
    for column in counts(kind, *names):
        op.add_column(table, column)


def _weights() -> None:
    op.add_column("estimates", sa.Column("weights", sa.String()))
    _add_counts("estimates", sa.Integer, "error")
    for table in ("speech_hours", "speech_days"):
        _add_counts(table, sa.BigInteger, "weighed", "error_ms", "weight_ms")
        # An earlier estimate weighs 1 for its label, so every share stays as it was.
        op.execute(f"UPDATE {table} SET weighed = estimates, weight_ms = speech_ms WHERE label != ''")
    for table in ("coverage", "coverage_hours", "coverage_days"):
        _add_counts(table, sa.BigInteger, "wearer_ms", "others_ms", "set_aside_ms")


def _taken_back() -> None:
    """Exports hid an undone answer, but it stayed here, as did the guess about another person."""
    op.execute(
        """UPDATE prompts SET answer = NULL WHERE report IS NOT NULL AND NOT EXISTS
            (SELECT 1 FROM reports WHERE device = prompts.device AND id = prompts.report)"""
    )
    op.execute(
        """UPDATE prompts SET guess = NULL
        WHERE outcome = 'not_me' OR (device, estimate) IN (SELECT device, target FROM tombstones)"""
    )


def _audit() -> None:
    op.add_column("audit", sa.Column("people", sa.String()))
    op.create_table("audit_groups", key("code", sa.String), key("key", sa.String), sqlite_with_rowid=False)
    op.execute(
        "UPDATE audit SET people = subject WHERE status < 400 AND subject IN (SELECT code FROM participants)"
    )
    op.execute(
        """UPDATE audit SET people = '#' || CAST(id AS TEXT)
        WHERE people IS NULL AND status < 400 AND action = 'export data' AND request NOT LIKE '%cursor=%'"""
    )
    op.execute(
        """INSERT INTO audit_groups (code, key) SELECT p.code, a.people FROM audit a
        JOIN studies s ON s.name = a.subject
        JOIN participants p ON p.study = s.id AND p.created_at <= a.at
            AND (p.erased_at IS NULL OR p.erased_at > a.at)
        WHERE a.people LIKE '#%'"""
    )
    op.create_index("audit_by_people", "audit", ["people"])
