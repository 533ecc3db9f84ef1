"""What `emotide agent status` reads from a state folder, whether or not an agent runs in it."""

from pathlib import Path
from typing import Any

import msgspec

from emotide_agent.core.outbox import count_refused, count_unsent
from emotide_agent.sync.database import NAME, peek
from emotide_agent.sync.identity import Identity
from emotide_agent.system import pairing
from emotide_agent.system.folder import STATUS, Folder
from emotide_agent.system.lock import in_use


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
        "unsent": peek(state / NAME, 1, count_unsent) or 0,
        "refused": peek(state / NAME, 2, count_refused) or {},
        **facts,
        "page": pairing.local_link(Folder(state)) if running else None,
    }
