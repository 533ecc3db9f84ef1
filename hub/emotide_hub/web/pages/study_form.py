"""A study's settings as the fields of one form."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from emotide.bundle.manifest import SLOTS
from emotide.protocol import wire
from emotide_hub import validation
from emotide_hub.validation import FieldError
from emotide_hub.web import edits

# Each number's label, least and most value, and whether it is whole.
NUMBERS = {
    "per_day": ("Most prompts a day", 0, 10_000, True),
    "gap_minutes": ("Minutes between", 0, 1440, False),
    "expiry_minutes": ("Minutes to answer", 0, 1440, False),
    "random_share": ("Random share, 0 to 1", 0, 1, False),
    "quiet_from": ("No prompts from hour", 0, 23, True),
    "quiet_until": ("Until hour", 0, 23, True),
    "sync_seconds": ("Seconds between uploads", 0.1, 86_400, False),
}
_TICKS = ("hide_timeline", "allow_unverified", "voice_measures", "cohort")
Classes = dict[str, str]  # what wearers see each one called; empty for its own name


def shown(settings: wire.Settings) -> dict[str, Any]:
    flat = msgspec.to_builtins(settings)
    flat |= flat["prompts"]
    return {
        # As it comes back from a browser: unchanged text must not ask every wearer for consent again.
        "consent_text": validation.tidy(settings.consent_text),
        "crisis_contact": validation.tidy(settings.crisis_contact),
        "classes": {name: settings.class_names.get(name, "") for name in settings.classes},
        **{name: float(flat[name]) for name in NUMBERS},
        **{name: flat[name] for name in _TICKS},
    }


def edited(
    settings: wire.Settings, fields: Mapping[str, str], ticked: Sequence[str], known: list[str]
) -> wire.Settings:
    """`known` are the classes of the study's models."""
    current = shown(settings)
    changes = edits.changes(fields, _typed(fields, ticked), current, _spoken)
    if classes := changes.get("classes"):
        _check_new(fields, classes, settings.classes, known)
        changes["classes"] = list(classes)
        changes["class_names"] = {name: label for name, label in classes.items() if label}
    stored = msgspec.to_builtins(settings)
    prompts = {name: changes.pop(name) for name in stored["prompts"] if name in changes}
    return msgspec.convert(
        stored | changes | {"prompts": stored["prompts"] | prompts}, wire.Settings, strict=False
    )


def _typed(fields: Mapping[str, str], ticked: Sequence[str]) -> dict[str, Any]:
    with validation.field("consent_text"):
        consent = validation.text(fields.get("consent_text", ""), "consent text", 20_000, lines=True)
    with validation.field("crisis_contact"):
        contact = fields.get("crisis_contact", "").strip()
        contact = contact and validation.text(contact, "crisis contact", 500, lines=True)
    return {
        "consent_text": consent,
        "crisis_contact": contact,
        "classes": _classes(fields, ticked),
        **{name: _number(name, fields.get(name, "")) for name in NUMBERS},
        **{name: name in fields for name in _TICKS},
    }


def _number(name: str, text: str) -> float:
    label, least, most, whole = NUMBERS[name]
    try:
        value = float(text)
    except ValueError:
        value = float("nan")
    if not (least <= value <= most and (value.is_integer() or not whole)):
        raise FieldError(name, f"“{label}” must be a {'whole ' * whole}number from {least:,} to {most:,}")
    return value


def _classes(fields: Mapping[str, str], ticked: Sequence[str]) -> Classes:
    added = [name.lower() for name in re.split("[,;]", fields.get("new_classes", "")) if name.strip()]
    with validation.field("new_classes"):
        added = [validation.text(name, "class", 64) for name in added]
    with validation.field("classes"):
        classes = {}
        for name in [*(validation.text(name, "class", 64) for name in ticked), *added]:
            label = fields.get(f"name:{name}", "").strip()
            classes[name] = label and validation.text(label, f"display name of {name}", 64)
    if not 2 <= len(classes) <= SLOTS:
        raise FieldError("classes", f"a study has 2 to {SLOTS} classes")
    if len({(label or name).casefold() for name, label in classes.items()}) < len(classes):
        raise FieldError("classes", "two classes would have the same name on the wearer's page")
    return classes


def _check_new(fields: Mapping[str, str], classes: Classes, before: Sequence[str], known: list[str]) -> None:
    if len({*classes, *known}) > SLOTS:
        room = max(0, SLOTS - len(known))
        raise FieldError("new_classes", f"devices have room for {room} classes beside the model's own")
    if new := [name for name in classes if name not in (*known, *before)]:
        text = (
            f"the model does not know {', '.join(f'“{name}”' for name in new)}, and never estimates a new "
            "class until a wearer has taught it with self-reports. If you mean one of its own "
            f"({', '.join(known)}), tick that one and give it a display name instead"
        )
        edits.ask(fields, "new_classes", text, "Add as new, to be taught by each wearer")


def _spoken(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} ({label})" if label else name for name, label in value.items())
    return f"{value:g}" if isinstance(value, float) else value
