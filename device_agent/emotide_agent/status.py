"""What `emotide agent status` reads from a state folder, whether or not an agent runs in it."""

from pathlib import Path
from typing import Any

import msgspec

from emotide_agent import pairing
from emotide_agent.folder import STATUS, Folder, in_use
from emotide_agent.identity import Identity
from emotide_agent.outbox import count_refused, count_unsent


class Snapshot(msgspec.Struct):
    """As of the agent's last change."""

    format: int = 1
    activity: str = "off"
    model: str | None = None
    release: int = 0  # 0: the model that came with the agent
    update: str | None = None
    has_voice: bool = False
    reports: int = 0
    round: int = 0
    battery: int | None = None
    last_contact: int | None = None  # Unix seconds
    problems: list[str] = []


def read(state: Path) -> dict[str, Any]:
    identity, running = Identity.load(state), in_use(state)
    snapshot = Folder(state).load(STATUS, msgspec.json.Decoder(Snapshot).decode) or Snapshot()
    facts = msgspec.structs.asdict(snapshot) | ({} if running else {"activity": "off"})
    return {
        "device": identity.device,
        "running": running,
        "unsent": count_unsent(state),
        "refused": count_refused(state),
        **facts,
        "page": pairing.local_link(Folder(state)) if running else None,
    }
