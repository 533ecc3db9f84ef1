"""Publishing shows a bundle's measured accuracy, and takes none or a plainly worse one only by force."""

import pytest

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_cli.main import main
from emotide_hub.release import rollout
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import Device, rows
from tests.release import bundles
from tests.release.rig import publish
from tests.release.test_command import saved


@pytest.fixture
def hub(tmp_path):
    with Hub.open(tmp_path) as opened:
        yield opened


def scoring(name="new", **facts):
    return bundles.changed(name=name, tested=False, **{"measured_on": ""} | facts)


def running(hub, bundle, code="P001"):
    device = Device(hub, code).enrol()
    rollout.publish(hub, bundle, rollout.sign(hub, bundle), code, force=True)
    device.send(health=wire.Health(model=bundle.id))


REFIT = {"uar_0_reports": 80.0, "uar_low_0_reports": 75.0, "chance": 25.0}
OLD = {"scores": {"uar_0_reports": 70.0}, "measured_on": "actors"}


@pytest.mark.parametrize(
    ("facts", "objection"),
    [
        ({"scores": {}}, "no measured accuracy"),
        ({"scores": {"uar_high_0_reports": 90.0}}, "no measured accuracy"),
        ({"scores": {"uar_unseen_speakers": 30.0}}, "30.0, where chance is 25.0"),
        ({"scores": {"uar_unseen_speakers": 50.0}}, "50.0, against 70.0 for old-"),
        ({"scores": {"uar_unseen_speakers": 60.0}}, None),
        ({"scores": {"uar_0_reports": 60.0}, "measured_on": "actors"}, "60.0, against 70.0 for old-"),
        ({"scores": {"uar_0_reports": 68.0}, "measured_on": "actors"}, None),
        ({"scores": REFIT | {"gain_0_reports": -2.0}}, "2.0 points of UAR worse"),
        ({"scores": REFIT | {"gain_0_reports": 2.0}}, None),
    ],
)
def test_what_needs_force(hub, facts, objection):
    running(hub, scoring("old", **OLD))
    bundle = scoring(**facts)
    if objection:
        with pytest.raises(InputError, match=objection):
            publish(hub, bundle, "all")
        assert len(rows(hub, schema.releases)) == 1
    assert rollout.publish(hub, bundle, rollout.sign(hub, bundle), "all", force=bool(objection)) == 2


def test_a_refit_and_its_base_are_compared_on_the_same_speakers_in_both_directions(hub):
    running(hub, base := scoring("old", **OLD))
    refitted = scoring(scores={"uar_0_reports": 50.0, "base_uar_0_reports": 35.0})
    refitted = bundles.based_on(refitted, base)
    publish(hub, refitted, "all")  # though its speakers are harder
    running(hub, refitted, "P002")
    with pytest.raises(InputError, match=r"35\.0, against 50\.0"):
        publish(hub, base, "P002")
    publish(hub, base, "P002", rollback=True)


def test_widening_to_devices_with_a_plainly_better_model_needs_force(hub):
    running(hub, scoring("better", scores={"uar": 90.0}), "P002")
    running(hub, scoring(**OLD))
    outcome = wire.ReleaseStatus(2, 2, wire.Outcome(2, "running"))
    with hub.write() as connection:
        rollout.offers.observe(connection, rows(hub, schema.devices, schema.devices.c.id)[1], outcome)
    assert rollout.widen(hub, 2, "P001") == 1
    with pytest.raises(InputError, match=r"70\.0, against 90\.0"):
        rollout.widen(hub, 2, "all")


def test_the_command_shows_both_and_only_force_overrides(tmp_path, capsys):
    line = [
        "release",
        "publish",
        saved(tmp_path, scoring(scores={})),
        "--data",
        tmp_path / "hub",
        "--to",
        "all",
    ]
    default = bundles.shipped("default")
    for option, status, said in (
        ("--dry-run", 0, "but only with --force: it carries no measured accuracy"),
        ("--yes", 1, "published only with --force"),
        ("--force", 0, "Release 1"),
    ):
        assert main([*map(str, line), option]) == status
        printed = "".join(capsys.readouterr())
        assert said in printed and "this one: not measured" in printed
        assert (
            f"{default.id}, comes with the agent: {next(iter(default.manifest.scores.values()))}" in printed
        )
