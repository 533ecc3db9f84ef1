"""What crosses the broker for a release."""

import pytest

from emotide.errors import HubError
from emotide.population.refit import refit
from emotide.protocol import wire
from emotide_agent.core import updates
from emotide_agent.updates.parts import Parts
from emotide_hub.release import offers, rollout
from tests.release import bundles
from tests.release.rig import Device, own, publish
from tests.sdk.test_population import summaries


@pytest.fixture
def sent(monkeypatch):
    """Each request for a chunk, with the size of its answer."""
    log, chunk = [], offers.chunk

    def logged(connection, request):
        log.append((request, len((answer := chunk(connection, request)).data)))
        return answer

    monkeypatch.setattr(offers, "chunk", logged)
    return log


def cut_after(device, chunks):
    ask, left = device.agent.link.ask, iter(range(chunks))

    def cut(request):
        if next(left, None) is None:
            raise HubError("cut")
        return ask(request)

    device.agent.link.ask = cut


def test_a_new_head_costs_only_its_weights_and_manifest(device, sent):
    head = bundles.head()
    device.take(head)
    assert (
        sum(size for _, size in sent) == len(head.parts["weights.f32"] + head.parts["manifest.json"]) < 50_000
    )
    sent.clear()
    device.take(bundles.shipped("default"))
    assert not sent
    assert device.hear() == bundles.shipped("default").id


def test_a_refit_costs_under_100_kb(device, sent):
    bundle = refit(bundles.shipped("default"), summaries())
    device.take(bundle)
    assert 0 < sum(size for _, size in sent) < 100_000
    assert device.hear() == bundle.id


@pytest.mark.parametrize("damaged", [False, True])
def test_a_download_goes_on_after_a_restart_from_where_it_was_cut(serving, tmp_path, sent, damaged):
    device, bundle = Device(serving, tmp_path / "state"), bundles.heavy()
    with device.running():
        cut_after(device, 3)
        number = publish(serving, bundle, "all")
        device.reach(number, "downloading")
        device.agent.settle()
        assert device.agent.core.updates.summary == f"release {number}: downloading (cut)"
        assert device.hear() == own().id
    (draft,) = device.state.glob("*.draft")
    assert draft.stat().st_size == 2 * wire.MAX_CHUNK
    if damaged:  # as a power cut can leave it
        draft.write_bytes(bytes(2 * wire.MAX_CHUNK - 7))
    with device.running():
        device.reach(number, "probation", "refused")
        assert device.hear() == bundle.id
    once = len(bundle.parts["step.onnx"] + bundle.parts["manifest.json"])
    assert (sum(size for _, size in sent) == once) != damaged


def test_a_download_outlasts_its_broker(device, broker, sent, monkeypatch):
    ask, bundle = device.agent.link.ask, bundles.heavy()
    monkeypatch.setattr(updates, "LAST_PAUSE", 0.2)

    def interrupted(request):
        if request.offset == 2 * wire.MAX_CHUNK and device.agent.link.ask is not ask:
            device.agent.link.ask = ask
            broker.stop()
            broker.start()
            raise HubError("cut")
        return ask(request)

    device.agent.link.ask = interrupted
    device.take(bundle)
    assert device.hear() == bundle.id
    assert len({request for request, _ in sent}) == len(sent) > 5


def test_a_device_that_missed_three_releases_gets_the_current_one_alone(serving, tmp_path, sent):
    device = Device(serving, tmp_path / "state")
    numbers = [publish(serving, bundles.head(index), "all") for index in (1, 2, 3)]
    with device.running():
        device.reach(numbers[-1], "probation")
    assert len(sent) == 2
    assert [device.standing(number).state for number in numbers] == ["superseded", "superseded", "probation"]


def test_a_halt_stops_a_download_and_resuming_goes_on_with_it(device, sent):
    ask = device.agent.link.ask
    cut_after(device, 3)
    number = publish(device.hub, bundles.heavy(), "all")
    device.reach(number, "downloading")
    device.agent.settle()
    rollout.halt(device.hub, number)
    device.reach(number, "waiting")
    device.agent.link.ask = ask
    rollout.widen(device.hub, number, "all", force=True)
    device.reach(number, "probation")
    assert len({request for request, _ in sent}) == len(sent)


def test_a_part_that_rots_on_the_disk_is_fetched_again(device):
    number = device.take(bundles.head())
    device.agent.__exit__(None, None, None)
    for path in device.state.glob("release.part-*"):
        if path.read_bytes() == bundles.head().parts["weights.f32"]:
            path.write_bytes(b"rot")
    with device.running():
        assert device.model == own().id
        device.agent.settle()
        assert device.hear() == bundles.head().id
        assert device.standing(number).state == "probation"


def test_a_full_disk_puts_a_release_off_and_does_not_refuse_it(device, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Parts, "fetch", full)
        number = publish(device.hub, bundles.head(), "all")
        device.reach(number, "downloading")
        device.agent.settle()
        assert device.hear() == own().id
        assert "No space left" in device.standing(number).reason
    device.reach(number, "probation")
