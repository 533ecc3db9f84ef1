"""A device's first and last steps with a wearer."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from emotide.errors import HubError
from emotide.protocol import wire
from emotide.protocol.invite import Invite
from emotide.protocol.refusals import explain_refusals
from emotide_agent.core.device import Device
from emotide_agent.core.sync import load_desired
from emotide_agent.sync import identity
from emotide_agent.sync.database import NAME, DatabaseFile
from emotide_agent.sync.link import Link
from emotide_agent.system.clock import Clock, SystemClock, read
from emotide_agent.system.folder import Folder
from emotide_agent.system.lock import claim


def enrol(code: str, state: Path, *, simulated: bool = False) -> wire.Settings:
    """Join the hub, and give the study's settings. Safe to repeat."""
    Invite.parse(code)  # before any folder is made
    with claim(state):
        identity.enrol(code, state, simulated=simulated)
        return load_desired(Folder(state)).settings


def accept_consent(state: Path, clock: Clock | None = None) -> None:
    with opened(Folder(state), clock or SystemClock()) as device:
        device.permission.consent(device.sync.desired.settings.consent_version, elsewhere=True)


def reset(state: Path, *, force: bool = False, timeout: float = 30) -> str | None:
    """Upload what is left, then wipe the device, and say what the hub lacks, if anything.

    Without `force`, nothing is wiped that could still reach the hub.
    """
    identity.Identity.load(state)
    clock = SystemClock()
    with opened(Folder(state), clock) as device, Link(state, device, clock) as link:
        left, outbox = -1, device.outbox
        while not (drained := link.drain(timeout)) and left != (left := outbox.unsent):
            if device.time.contact is None:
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
        link.farewell(timeout if drained else 2)
        identity.forget(state)
        return "; ".join(losses) or None


@contextmanager
def opened(folder: Folder, clock: Clock) -> Iterator[Device]:
    """The device that a state folder holds, for this process alone."""
    with claim(folder.path), closing(DatabaseFile(folder.path / NAME, folder.durable)) as database:
        device = Device(folder, database, read(clock))
        yield device
        device.time.note()
