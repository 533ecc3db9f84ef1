"""Lives a small simulated study, and notes what was stored.

Only the released code runs this, so every name here is the release's, whatever has been renamed since.
"""

import shutil
import sys
import time
from pathlib import Path

import msgspec
from emotide_agent.outbox import count_unsent
from sqlalchemy import select

from emotide import wire
from emotide_hub import backup, participants, schema, server
from emotide_hub.release import rollout
from emotide_hub.staff import accounts, tokens
from tests import fleet
from tests.agent.rig import EAGER, Device, sentences
from tests.release.bundles import head, shipped

PASSWORD = "a long test password"


def wear(hub, state):
    """Voice set-up, answers and a release; then a boot offline, which ends in a pause."""
    device = Device(hub, state, prompts=EAGER, ends_at=time.time() + 90 * 86_400)
    with device.running():
        device.controls.set_zone("Asia/Kolkata")
        device.controls.start_voice()
        while device.agent.take:
            device.say()
        for label in ("anger", "sadness", "neutral"):
            device.ask()
            device.controls.answer(label)
        device.controls.undo()
        device.sync()
    device.reboot(time.time())
    with device.running(online=False):
        device.say()
        device.controls.answer("happiness")
        device.controls.pause(None)
        tracker = device.agent.tracker
        estimate = tracker.classify(sentences()[0], 16_000)
    with device.running(online=False):
        kept = [each.id for each in device.agent.outbox.since(0) if isinstance(each.body, wire.Estimate)]
    return {
        "participant": device.invitation.participant,
        "estimates": kept,
        "unsent": count_unsent(state),
        "model": tracker.model.id,
        "reports": [(each.id, each.label, each.packed) for each in tracker.reports],
        "round": tracker.round,
        "voice_seconds": tracker.voice_seconds,
        "clip": sentences()[0].astype("<f4").tobytes(),
        "probabilities": estimate.probabilities,
    }


def update(hub, state):
    device = Device(hub, state)
    with device.running():
        rollout.publish(hub, head(), rollout.sign(hub, head()), device.name)
        device.sync()
        device.agent.updates.settle()
        device.sync()
        return {"release": device.agent.updates.status.running, "model": device.agent.tracker.model.id}


def main(folder, database=None):
    with server.running(folder / "hub", database=database, pages=False) as served:
        hub = served.hub
        facts = {"worn": wear(hub, folder / "worn"), "updated": update(hub, folder / "updated")}
        for code in ("Withdrawn", "Erased"):
            fleet.store(hub, code, [(time.time() - 60, fleet.estimate())], utc_offset=-300)
        participants.withdraw(hub, "Withdrawn")
        participants.erase(hub, "Erased")
        accounts.create(hub, "nurse", "clinician", PASSWORD)
        accounts.assign(hub, facts["worn"]["participant"], ["nurse"])
        facts |= {"password": PASSWORD, "token": tokens.create(hub, "script")}
    with server.Hub.open(folder / "hub") as hub:
        backup.back_up(hub, folder / "backups" / "hub.zip")
        with hub.read() as connection:
            facts["tables"] = {
                str(name): [{str(key): value for key, value in row.items()} for row in rows]
                for name, table in schema.metadata.tables.items()
                for rows in [connection.execute(select(table)).mappings()]
            }
    for name in ("default", "is09"):
        (folder / f"{name}.emotide").write_bytes(shipped(name).to_bytes())
    shutil.copy(folder / "worn" / "tracker.bin", folder)
    (folder / "facts").write_bytes(msgspec.msgpack.encode(facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
