"""Run by Alembic, with the connection that `alembic_config` was given."""

from alembic import context

from emotide_hub.store import schema

context.configure(connection=context.config.attributes["connection"], target_metadata=schema.metadata)
context.run_migrations()
