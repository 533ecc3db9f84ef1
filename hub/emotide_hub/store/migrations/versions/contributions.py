"""What wearers give toward a better model."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.create_table(
        "contributions",
        sa.Column("device", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("participant", sa.Integer(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("device", name="contributions_key"),
    )
