"""Whether a wearer's own speech seems to be getting dropped, which would look like silence."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from emotide_hub.datasets.windows import total
from emotide_hub.store import schema
from emotide_hub.wording import lasting

_RECENT, _USUAL = 3, 56  # days before today
_LEAST_MS = 20 * 60_000  # of speech by anyone
_SET_ASIDE = 0.4  # of the speech that is not known to be somebody else's
_HARDLY = 0.02  # of all speech
_FALL = 0.4  # of the usual


class _Heard(NamedTuple):
    listened: int  # all in milliseconds
    wearer: int
    others: int
    set_aside: int

    @property
    def speech(self) -> int:
        return self.wearer + self.others + self.set_aside


def dropped(connection: Connection, participant: int, today: int) -> str:
    """The reason to think so, or nothing."""
    sums = schema.coverage_days.c
    query = select(*(total(sums[name]) for name in ("duration_ms", *schema.ATTRIBUTED)))
    query = query.where(sums.participant == participant, sums.certain, sums.state == "listening")

    def heard(first: int, last: int) -> _Heard:
        return _Heard(
            *(ms or 0 for ms in connection.execute(query.where(sums.day.between(first, last))).one())
        )

    recent = heard(today - _RECENT, today)
    if recent.speech < _LEAST_MS:
        return ""
    kept, all_heard = lasting(recent.wearer / 1000), lasting(recent.speech / 1000)
    if recent.set_aside >= _SET_ASIDE * max(recent.wearer + recent.set_aside, _LEAST_MS):
        return (
            f"Lately {lasting(recent.set_aside / 1000)} of speech was set aside, and {kept} kept as theirs."
        )
    usual = heard(today - _USUAL, today - _RECENT - 1)
    # More television lowers only the first of these, and a quiet few days only the second.
    fallen = usual.speech >= _LEAST_MS and (
        recent.wearer / recent.speech < _FALL * usual.wearer / usual.speech
        and recent.wearer / recent.listened < _FALL * usual.wearer / usual.listened
    )
    if fallen or recent.wearer < _HARDLY * recent.speech:
        before = f", against {usual.wearer / usual.speech:.0%} before" if fallen else ""
        part = recent.wearer / recent.speech
        return f"Lately {part:.0%} of {all_heard} of speech was taken as theirs{before}."
    return ""
