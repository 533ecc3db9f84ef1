"""Each participant's time zone."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("participants", sa.Column("zone", sa.String(), nullable=True))
