"""Studies' translations, and each participant's language."""

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import key, required

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.add_column("participants", sa.Column("language", sa.String(), nullable=True))
    op.create_table(
        "translations",
        key("study", sa.Integer, sa.ForeignKey("studies.id")),
        key("language", sa.String),
        required("file", sa.String),
        required("catalogue", sa.JSON),
        required("uploaded_at", sa.Double),
    )
