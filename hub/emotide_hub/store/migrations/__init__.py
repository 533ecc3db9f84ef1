"""Bring a database to the current schema."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from emotide.errors import HubError
from emotide_hub.store.database import serialise_migrations


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "emotide_hub.store:migrations")
    return config


def upgrade(connection: Connection) -> None:
    serialise_migrations(connection)
    try:
        command.upgrade(alembic_config(connection), "head")
    except CommandError as error:
        raise HubError(f"the database was made by a newer version of emotide: {error}") from None
