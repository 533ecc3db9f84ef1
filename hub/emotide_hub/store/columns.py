"""Kinds of column, for the schema and its migrations. Those have run somewhere, so never change a kind."""

from typing import Any

from sqlalchemy import Boolean, Column, Double, Index, Integer, String


def required(name: str, *kind: Any, **options: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False, **options)


def key(name: str, *kind: Any) -> Column[Any]:
    return Column(name, *kind, primary_key=True, autoincrement=False)


def counts(kind: Any, *names: str) -> list[Column[Any]]:
    return [required(name, kind, server_default="0") for name in names]


def of_record() -> list[Column[Any] | Index]:
    # No foreign keys: checking them would halve the speed of ingest, which holds the device's lock anyway.
    return [
        key("device", Integer),
        key("id", String),
        required("participant", Integer),
        required("start", Double),
        required("utc_offset", Integer),  # minutes
        required("certain", Boolean),  # of the time
        Index(None, "participant", "start", "id"),
    ]
