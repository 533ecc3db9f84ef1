"""Who a release is for, from what an operator types."""

import hashlib
import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from sqlalchemy import Connection, Row, select

from emotide.errors import InputError
from emotide_hub.release import progress
from emotide_hub.store import schema
from emotide_hub.store.schema import release_targets

FORMS = (
    "all, a share such as 10%, study:NAME, 10% of study:NAME, release:NUMBER, "
    "or participants or devices such as P001,P002"
)
_FLEET = (
    select(*schema.devices.c["id", "name", "participant", "health"], *schema.participants.c["code", "study"])
    .join(schema.participants)
    .where(progress.ACTIVE)
)


@dataclass(frozen=True)
class Audience:
    devices: list[Row[Any]]
    everyone: bool = False  # devices that enrol later too
    study: int | None = None  # likewise, within this study


def choose(connection: Connection, text: str, number: int) -> Audience:
    """A share counts the devices that release `number` has already, so widening never drops one."""
    text = text.strip()
    fleet: list[Any] = list(connection.execute(_FLEET))
    if text.lower() == "all":
        return Audience(fleet, everyone=True)
    study = None
    if within := re.fullmatch(r"(?s)(?:([^:]*%)\s*of\s+)?study:(.*)", text):
        text, name = within[1] or "100%", within[2].strip()
        studies = {row.name: row.id for row in connection.execute(select(*schema.studies.c["name", "id"]))}
        if name not in studies:
            raise InputError(f"there is no study {name[:64]!r}")
        study = studies[name]
        fleet = [row for row in fleet if row.study == study]
    if text.endswith("%"):
        if not re.fullmatch(r"[0-9]{1,3}([.,][0-9]{1,6})?\s*%", text) or not 0 < (share := _share(text)) <= 1:
            raise InputError(f"a share is above 0% and at most 100%, not {text[:64]!r}")
        if share == 1:
            return Audience(fleet, everyone=study is None, study=study)
        taken = _members(connection, number)
        # Another order for each release, so that the same wearers are not always first.
        fleet.sort(
            key=lambda row: (row.id not in taken, hashlib.sha256(f"{number} {row.name}".encode()).digest())
        )
        chosen = Audience(fleet[: math.ceil(share * len(fleet))])
    elif like := re.fullmatch(r"release:([0-9]{1,9})", text):
        taken = _members(connection, int(like[1]))
        chosen = Audience([row for row in fleet if row.id in taken])
    else:
        chosen = Audience(_named(fleet, text))
    if not chosen.devices:
        raise InputError(f"{text[:64]!r} names no active device: give {FORMS}")
    return chosen


def _share(text: str) -> Fraction:
    return Fraction(text.rstrip("%").strip().replace(",", ".")) / 100


def _members(connection: Connection, number: int) -> set[int]:
    return set(connection.scalars(select(release_targets.c.device).filter_by(release=number)))


def _named(fleet: list[Row[Any]], text: str) -> list[Row[Any]]:
    known = defaultdict(list)
    for row in fleet:
        known[row.name].append(row)
        known[row.code].append(row)
    names = [
        name.strip() for name in re.split(r"[,;\r\n]", unicodedata.normalize("NFC", text)) if name.strip()
    ]
    if unknown := [name[:64] for name in names if name not in known]:
        raise InputError(f"no active device goes by {', '.join(map(repr, unknown[:5]))}: give {FORMS}")
    return list({row.id: row for name in names for row in known[name]}.values())
