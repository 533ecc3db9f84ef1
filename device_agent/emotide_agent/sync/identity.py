"""Who a device is to its hub, and how it became that.

A browser has neither PyNaCl nor paho, so they are imported where a computer uses them.
"""

import secrets
import time
from pathlib import Path
from typing import Literal

import msgspec

from emotide.errors import HubError, InputError
from emotide.io.files import set_aside, write_private
from emotide.protocol import wire
from emotide.protocol.broker import Broker
from emotide.protocol.envelope import KEY_SIZE, Sealer
from emotide.protocol.invite import Invite
from emotide_agent.core.storage import DESIRED
from emotide_agent.core.sync import save_desired
from emotide_agent.system.folder import Folder

IDENTITY, DRAFT_KEY = "identity.json", "enrolment.key"


class Identity(msgspec.Struct, frozen=True):
    fleet: str
    device: str
    private_key: wire.Key
    hub_key: wire.Key
    signers: list[bytes]
    broker: Broker
    format: Literal[1] = 1

    @classmethod
    def load(cls, state: Path) -> "Identity":
        try:
            return msgspec.json.decode((state / IDENTITY).read_bytes(), type=cls)
        except FileNotFoundError:
            raise InputError(
                f"{state} is not enrolled: run 'emotide agent enrol CODE --state {state}'"
            ) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            kept = set_aside(state / IDENTITY)
            raise InputError(
                f"the device's identity is damaged ({error}) and now lies in {kept}: enrol again"
            ) from None

    def seal(self) -> Sealer:
        from nacl.public import PrivateKey

        from emotide.protocol.sealing import Seal

        return Seal(PrivateKey(self.private_key), self.hub_key)


def enrol(code: str, state: Path, *, simulated: bool = False, timeout: float = 20) -> Identity:
    invite = Invite.parse(code)
    if (state / IDENTITY).exists():
        identity = Identity.load(state)
        if identity.device != invite.device:
            raise InputError(
                f"{state} is enrolled already: 'emotide agent reset' frees it for another wearer"
            )
        return identity

    identity = draft(invite, state)
    return accept(identity, _introduce(identity, wire.Enrol(invite.secret, simulated), timeout), state)


def draft(invite: Invite, state: Path) -> Identity:
    """The key is kept before it is shown, so that a lost answer does not spend the invite."""
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = state / DRAFT_KEY
    if not key.exists() or key.stat().st_size != KEY_SIZE:
        write_private(key, secrets.token_bytes(KEY_SIZE))
    return Identity(
        invite.fleet, invite.device, key.read_bytes(), invite.hub_key, invite.signers, invite.broker
    )


def accept(identity: Identity, welcome: wire.Answer, state: Path) -> Identity:
    """What the hub has answered to a draft."""
    if not isinstance(welcome, wire.Welcome):
        raise HubError(f"the hub refused: {getattr(welcome, 'reason', welcome)}")
    if welcome.password:
        broker = msgspec.structs.replace(identity.broker, username=identity.device, password=welcome.password)
        identity = msgspec.structs.replace(identity, broker=broker)
    if not save_desired(Folder(state), welcome.desired):
        raise InputError(f"{state} cannot be written")
    write_private(state / IDENTITY, msgspec.json.encode(identity))
    (state / DRAFT_KEY).unlink()
    return identity


def _introduce(identity: Identity, request: wire.Enrol, timeout: float) -> wire.Answer:
    from emotide.protocol.channel import Channel

    deadline = time.monotonic() + timeout
    with Channel(identity.broker, identity.device, identity.seal()) as channel:
        while True:
            channel.connection.ready.wait(deadline - time.monotonic())
            try:
                return channel.ask(request, patience=2)
            except HubError as error:
                if time.monotonic() > deadline:
                    raise HubError(f"could not enrol: {error}") from None


def forget(state: Path) -> None:
    for name in (IDENTITY, DESIRED, DRAFT_KEY):
        for path in state.glob(f"*{name}*"):  # with drafts and damaged copies
            path.unlink()
