"""Studies' translations, and each participant's language."""

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.add_column("participants", sa.Column("language", sa.String(), nullable=True))
    op.create_table(
        "translations",
        sa.Column("study", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("language", sa.String(), autoincrement=False, nullable=False),
        sa.Column("file", sa.String(), nullable=False),
        sa.Column("catalogue", sa.JSON(), nullable=False),
        sa.Column("uploaded_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["study"], ["studies.id"], name=op.f("translations_study_link")),
        sa.PrimaryKeyConstraint("study", "language", name=op.f("translations_key")),
    )
