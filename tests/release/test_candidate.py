"""Contributions on the hub, and the model that it makes of them."""

import html
import os
import re

import msgspec
import numpy as np
import pytest

from emotide.errors import InputError
from emotide.model import Model
from emotide.population import heldout
from emotide.population.fit import population_of
from emotide.protocol import signing, wire
from emotide_cli.main import main
from emotide_hub.backup import archive
from emotide_hub.enrolment import devices, participants, studies
from emotide_hub.release import candidate, contributions, rollout
from emotide_hub.store import recovery, schema
from emotide_hub.store.hub import DATABASE, Hub
from emotide_hub.web.tables import TABLES
from tests.docs.manual import fill_in, shell
from tests.fleet import CLASSES, Device, rows
from tests.release import bundles
from tests.release.contributors import cohort, give, simulated
from tests.web.site import Site, text_of


def makings(hub):
    with hub.read() as connection:
        return candidate.makings(connection, studies.find(connection, "S"))


def built(hub):
    with hub.read() as connection:
        return candidate.build(connection, makings(hub))


def test_it_is_kept_only_while_a_device_that_could_take_it_back_is_in_a_study_that_asks(hub):
    fleet = cohort(hub, 7)
    give(hub, 20, study="default")
    for left, end in zip(
        range(6, -1, -1),
        (
            lambda: fleet[0].send(),
            lambda: participants.erase(hub, "C002"),
            lambda: participants.withdraw(hub, "C003"),
            lambda: devices.revoke(hub, fleet[3].row().id),
            lambda: fleet[4].ask(wire.Farewell()),
            lambda: participants.change_study(hub, "C006", "default"),
            lambda: studies.update(hub, makings(hub).study.id, wire.Settings()),
        ),
        strict=True,
    ):
        end()
        assert len(makings(hub).summaries) == left
        contributions.sweep(hub)
        assert len(rows(hub, schema.contributions)) == left
    for device in fleet[1:]:  # which had not heard yet
        device.give(simulated(1))
    assert not rows(hub, schema.contributions)


def test_it_is_in_no_backup_ledger_or_export(hub, tmp_path):
    cohort(hub, 1)
    (folder := tmp_path / "unpacked").mkdir()
    archive.back_up(hub, backup := tmp_path / "backups" / "hub.zip")
    archive.unpack(backup, recovery.held(hub.data), folder)
    assert simulated(1).means["anger"][1] in rows(hub, schema.contributions)[0].body
    files = [*folder.glob(f"{DATABASE}*"), *backup.parent.glob("*.ledger")]
    assert len(files) == 2 and not any(simulated(1).views.encode() in path.read_bytes() for path in files)

    def exported():
        return {name: admin.get(f"/api/v1/{name}?study=S").text for name in TABLES}

    admin = Site(hub).admin
    before = exported()
    with hub.write() as connection:
        connection.execute(schema.contributions.delete())
    assert exported() == before and "C001" in before["devices"]


@pytest.fixture
def plain(tmp_path, monkeypatch):
    monkeypatch.setattr(heldout, "TURNS", 10)
    with Hub.open(tmp_path / "hub") as hub:
        yield hub


def test_ten_people_make_a_candidate_and_one_bad_device_moves_it_little(plain):
    cohort(plain, 9)
    give(plain, 1)  # a second device
    give(plain, 30, simulated=True)
    give(plain, 31, msgspec.structs.replace(simulated(31), views="other"))
    give(plain, 32, msgspec.structs.replace(simulated(32), means=dict.fromkeys(CLASSES, (3, b"short"))))
    with pytest.raises(InputError, match="takes 10 contributors, and study S has 9"):
        built(plain)
    give(plain, 10)
    fair = built(plain)
    assert fair.manifest.scores["gain_low_0_reports"] > 10 and fair.id == built(plain).id
    wild = {name: (2**31 - 1, bytes([127 + at % 2 * 2] * 97)) for at, name in enumerate((*CLASSES, "own"))}
    give(plain, 11, wire.Contribution(simulated(1).views, wild))
    default, before, after = (
        population_of(Model(each))["centres"][:, :4]
        for each in (bundles.shipped("default"), fair, built(plain))
    )
    assert np.linalg.norm(after - before) < np.linalg.norm(before - default) / 2


def test_an_administrator_publishes_it_to_a_tenth_of_the_study_and_the_next_starts_afresh(plain):
    fleet, admin = cohort(plain), Site(plain).admin
    others = [Device(plain, f"Q{number}").enrol() for number in range(10)]
    assert "S : 10 contributors" in admin.read("/releases")
    shown = admin.get("/releases/candidates/2")
    assert re.search(r"gain [\d.]+ points", text_of(shown)) and "runs on 10 devices" in text_of(shown)
    form = {n: html.unescape(v) for n, v in re.findall(r'name="(was|to)" value="([^"]*)"', shown.text)}
    assert admin.submit("/releases/candidates/2", **form).headers["location"] == "/releases/1"
    offered = [device for device in fleet + others if device.hello() and device.desired.offer]
    assert len(offered) == 1 and offered[0] in fleet
    release = signing.verify(
        offered[0].desired.offer.release, signing.Release, fleet[0].invite.signers, plain.fleet
    )
    assert release.parts == signing.parts_of(built(plain))
    assert "This candidate is release 1" in admin.read("/releases/candidates/2")
    assert "on the same speakers" in admin.read("/releases/1")
    assert "cohort-" in rows(plain, schema.audit)[2].request

    rollout.widen(plain, 1, "study:S", force=True)
    assert built(plain).manifest.base == bundles.shipped("default").id
    fleet[0].send()
    assert "takes 10 contributors" in text_of(admin.submit("/releases/candidates/2", **form), 400)


def test_with_the_key_off_the_hub_the_pages_commands_publish_it_without_torch(plain, tmp_path):
    fleet, admin, key = cohort(plain), Site(plain).admin, tmp_path / "own.key"
    assert (
        main(["release", "key", str(key)])
        == main(["release", "rotate", "--data", str(plain.data), "--new", str(key)])
        == 0
    )
    shown = admin.get("/releases/candidates/2").text
    assert "Sign and publish" not in shown
    assert "kept off the hub" in text_of(admin.submit("/releases/candidates/2", to="all"), 400)
    for heavy in ("torch", "onnx", "sklearn", "scipy"):
        (tmp_path / f"{heavy}.py").write_text("raise ImportError")
    commands = html.unescape("\n".join(re.findall(r'<code class="secret">(.*)</code>', shown)))
    shell(
        fill_in(commands, {"DIR": plain.data, "KEY": key}),
        tmp_path,
        PYTHONPATH=f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}",
    )
    assert sum(bool(device.hello() and device.desired.offer.release) for device in fleet) == 1
