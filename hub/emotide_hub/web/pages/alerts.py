"""What is wrong with the hub or about to be erased, said at the top of every page. It reads no database."""

from collections.abc import Iterator

from fastapi import Request

from emotide_hub import days
from emotide_hub.store import recovery
from emotide_hub.wording import counted


def of(request: Request) -> Iterator[tuple[str, str]]:
    """A headline and its explanation, for each."""
    hub, viewer = request.app.state.hub, getattr(request.state, "viewer", None)
    if hub.config.copy:
        yield "This is a restored copy.", "Nothing done here reaches the live hub or its devices."
    if viewer is None:
        return
    if problem := request.app.state.broker_problem():
        cause = f"The cause: {problem}." if viewer.administrator else "Tell an administrator."
        yield "The hub cannot hear its devices.", f"They keep their records until it can. {cause}"
    if expiries := getattr(request.state, "expiries", None):
        first = days.local_day(min(expiry.earliest(hub.now()) for expiry in expiries), 0)
        yield (
            f"{counted(len(expiries), 'participant')} will be erased, from {days.spoken(first, year=True)}.",
            "Their study's retention period is ending. Alerts lists them.",
        )
    if viewer.administrator and (problem := request.app.state.mail_problem()):
        yield "Digests are not getting out.", f"The hub will try again. The cause: {problem}."
    if viewer.administrator and recovery.is_unsaved(hub.data):
        yield (
            "The recovery key has not been saved.",
            "If this server is lost, no backup can be opened. Run “emotide hub recovery-key” on it.",
        )
