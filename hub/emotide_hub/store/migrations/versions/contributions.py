"""What wearers give toward a better model."""

import sqlalchemy as sa
from alembic import op

from emotide_hub.store.columns import key, required

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.create_table(
        "contributions",
        key("device", sa.Integer),
        required("participant", sa.Integer),
        required("body", sa.LargeBinary),
        required("received_at", sa.Double),
    )
