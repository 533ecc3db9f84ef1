"""A questionnaire's schedule and high score as the fields of a form."""

import math
import re
from collections.abc import Mapping
from typing import Any

from emotide.prompts import PromptSettings
from emotide.questionnaires.schedule import LAST_DAY, LONGEST_WINDOW, MAX_DAYS, Form, Schedule
from emotide_hub.validation import FieldError

REPEATS = {"1": "Daily", "7": "Weekly, from study day 1", "days": "On given study days"}
LONGEST = LONGEST_WINDOW // 60  # hours


def shown(schedule: Schedule, high_from: float | None) -> dict[str, Any]:
    return {
        "repeat": "days" if schedule.days else str(schedule.every),
        "days": ", ".join(map(str, schedule.days)),
        "opens": f"{schedule.opens // 60:02}:{schedule.opens % 60:02}",
        "hours": f"{schedule.minutes / 60:g}",
        "remind": f"{schedule.remind / 60:g}" if schedule.remind else "",
        "high_from": "" if high_from is None else f"{high_from:.15g}",
    }


def typed(fields: Mapping[str, str]) -> tuple[Schedule, float | None]:
    """The schedule, and the lowest high score."""
    repeat, days = fields.get("repeat", ""), _days(fields.get("days", ""))
    if repeat not in REPEATS:
        raise FieldError("repeat", "choose how often it is asked")
    if bool(days) != (repeat == "days"):
        raise FieldError("days", f"“{REPEATS['days']}” and a list such as 1, 14, 28 go together")
    if not (opens := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", fields.get("opens", "").strip())):
        raise FieldError("opens", "write the opening time as 18:00")
    minutes = round(60 * (_number(fields, "hours", LONGEST) or 0))
    remind = round(60 * (_number(fields, "remind", LONGEST) or 0))
    every = 1 if days else int(repeat)
    if not 0 < minutes <= (LONGEST_WINDOW if days else 1440 * every):
        raise FieldError(
            "hours", f"it stays open for more than 0, and up to {LONGEST if days else 24 * every} hours"
        )
    if not 0 <= remind < minutes:
        raise FieldError("remind", "the reminder must come while it is open")
    start = 60 * int(opens[1]) + int(opens[2])
    schedule = Schedule(every=every, days=days, opens=start, minutes=minutes, remind=remind)
    return schedule, _number(fields, "high_from", 10**6)


def is_silent(form: Form, prompts: PromptSettings) -> bool:
    """It is open in quiet hours alone, so no wearer is ever called to it."""
    opens, minutes = form.schedule.opens, form.schedule.minutes
    return all(prompts.is_quiet(hour % 24) for hour in range(opens // 60, (opens + minutes - 1) // 60 + 1))


def _days(text: str) -> tuple[int, ...]:
    words = re.findall(r"[^\s,;]+", text)
    for word in words:
        if not (re.fullmatch("[0-9]{1,4}", word) and 1 <= int(word) <= LAST_DAY):
            raise FieldError(
                "days", f"{word[:20]!r} is no study day: they run from 1, the day of enrolment, to {LAST_DAY}"
            )
    if len(words) > MAX_DAYS:
        raise FieldError("days", f"give at most {MAX_DAYS} days")
    return tuple(sorted(set(map(int, words))))


def _number(fields: Mapping[str, str], name: str, most: float) -> float | None:
    if not (text := fields.get(name, "").strip()):
        return None
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) <= most:
        raise FieldError(name, f"{text[:20]!r} is not a number up to {most:,}")
    return value
