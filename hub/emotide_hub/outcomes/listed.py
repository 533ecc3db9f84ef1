"""Outcomes as a program sends them: a JSON list like the rows of the `outcomes` table."""

import msgspec

from emotide.errors import InputError
from emotide_hub import days, validation
from emotide_hub.outcomes import values
from emotide_hub.outcomes.values import Value


class _Item(msgspec.Struct, forbid_unknown_fields=True):  # or a misspelt date would make an attribute
    participant: str
    name: str
    value: float | str | None
    date: str | None = None
    redcap_event: str | None = None
    # So that the table's own rows can be sent back.
    start: object = None
    utc_offset: object = None
    simulated: object = None


def read(data: bytes) -> list[Value]:
    try:
        items = msgspec.json.decode(data, type=list[_Item])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"the body is not a list of participant, name, value and date: {error}") from None
    return [_value(f"item {number}", item) for number, item in enumerate(items, 1)]


def _value(place: str, item: _Item) -> Value:
    with validation.at(place):
        name, value = values.name_of(item.name), item.value
        if item.date is None:
            if value is not None:
                text = value if isinstance(value, str) else str(values.shown(value))
                value = validation.text(text, "attribute", values.MAX_TEXT)
            return Value(place, item.participant, name, None, "", value)
        if value is not None:
            value = values.number(value, commas=False) if isinstance(value, str) else values.bounded(value)
        event = validation.text(item.redcap_event, "event", values.MAX_TEXT) if item.redcap_event else ""
        return Value(place, item.participant, name, days.parse_day(item.date, "date"), event, value)
