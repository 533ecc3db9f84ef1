"""A device's first and last steps with a wearer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from emotide.errors import HubError
from emotide.protocol import wire
from emotide.protocol.invite import Invite
from emotide.protocol.refusals import explain_refusals
from emotide_agent import identity
from emotide_agent.clock import Clock, SystemClock
from emotide_agent.folder import Folder, claim
from emotide_agent.link import Link
from emotide_agent.outbox import NAME, Outbox
from emotide_agent.wearer import Wearer


def enrol(code: str, state: Path, *, simulated: bool = False) -> wire.Settings:
    """Join the hub, and give the study's settings. Safe to repeat."""
    Invite.parse(code)  # before any folder is made
    with claim(state):
        identity.enrol(code, state, simulated=simulated)
        return identity.load_desired(state).settings


def accept_consent(state: Path, clock: Clock | None = None) -> None:
    with _opened(state, clock) as (wearer, outbox):
        wearer.consent(identity.load_desired(state).settings.consent_version, outbox, elsewhere=True)


def reset(state: Path, *, force: bool = False, timeout: float = 30) -> str | None:
    """Upload what is left, then wipe the device, and say what the hub lacks, if anything.

    Without `force`, nothing is wiped that could still reach the hub.
    """
    identity.Identity.load(state)
    with _opened(state, None) as (wearer, outbox), Link(state, outbox, wearer, wire.Health) as link:
        left = -1
        while not (drained := link.drain(timeout)) and left != (left := outbox.unsent):
            if link.last_contact is None:
                break
        unsent, refused, revoked = outbox.unsent, outbox.refused(), link.desired.order == "erase"
        if not drained and not force:
            raise HubError(
                f"nothing was wiped, as the hub cannot be reached ({link.problem}) and {unsent} "
                "records are unsent. Try again, or lose them with --force"
            )
        if refused and not (force or revoked):
            raise HubError(
                f"nothing was wiped, as the hub refuses records: {explain_refusals(refused)}. "
                "If that is a mistake, have staff correct it and try again; or lose them with --force"
            )
        losses = []
        if unsent:
            why = "the study has revoked this device" if revoked else "the hub is out of reach"
            losses.append(f"{unsent} unsent records were lost, as {why}")
        if refused:
            losses.append(f"records that the hub refused were lost: {explain_refusals(refused)}")
        if any(name.startswith(NAME) for name in Folder(state).damaged()):
            losses.append("the outbox was damaged earlier, and may have lost records then")
        Folder(state).wipe()
        link.farewell(timeout if drained else 0)
        identity.forget(state)
        return "; ".join(losses) or None


@contextmanager
def _opened(state: Path, clock: Clock | None) -> Iterator[tuple[Wearer, Outbox]]:
    with claim(state):
        wearer = Wearer(Folder(state), clock or SystemClock())
        with Outbox(state, wearer) as outbox:
            yield wearer, outbox
