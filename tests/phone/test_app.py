"""One wearer's journey in Chromium, with a recording as the microphone and the embedded broker.

A start of the app is costly, so the tests share one, and run in order.
"""

import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from emotide.prompts import PromptSettings
from emotide.protocol import wire
from emotide.protocol.sealing import Seal
from emotide_hub.enrolment import participants, studies
from emotide_hub.release import rollout
from emotide_hub.staff import sessions
from emotide_hub.store import schema
from tests import fleet
from tests.needs import eventually
from tests.phone import eavesdrop
from tests.phone.handset import START, Handset, Study, write_wav
from tests.release import bundles
from tests.release.rig import publish
from tests.voices import sentences

pytestmark = pytest.mark.timeout(600)
ASKING = PromptSettings(per_day=9_000, gap_minutes=0, quiet_from=0, quiet_until=0, lull_seconds=1)
SETTINGS = wire.Settings(sync_seconds=1, prompts=ASKING)
FILES = {"identity.json", "desired.json", "wearer.json", "tracker.bin", "phone.json", "release.json"}
COMPILED = {"standard.zip", "own.zip"}
MUTE = """(value) => {
  Object.defineProperty(track, "muted", { value, configurable: true });
  track.dispatchEvent(new Event(value ? "mute" : "unmute"));
}"""
KEPT = """async () => ({
  databases: (await indexedDB.databases()).map(({ name }) => name),
  files: await Array.fromAsync((await navigator.storage.getDirectory()).keys()),
  local: [...Object.keys(localStorage), ...Object.keys(sessionStorage)],
  cached: (await Promise.all((await caches.keys()).map(async (name) => (await caches.open(name)).keys())))
    .flat().map(({ url }) => url),
})"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with Study(tmp_path_factory.mktemp("hub")) as study, eavesdrop.relayed() as study.streams:
        study.start()
        studies.create(study.hub, "phones", SETTINGS)
        study.link = participants.invite(study.hub, "P001", study="phones").link
        yield study


@pytest.fixture(scope="module")
def phone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phone")
    talk = np.concatenate([*sentences()[:5], np.zeros(3 * 16_000)])
    with (
        sync_playwright() as playwright,
        Handset(playwright, folder / "profile", write_wav(folder / "talk.wav", talk)) as handset,
    ):
        handset.scripts.append(eavesdrop.LISTENER)
        yield handset


def recording(phone):
    return phone.page.evaluate("window.track?.readyState === 'live'")


def test_a_browser_that_cannot_run_it_is_told_so_and_the_invite_is_kept(study, phone):
    page = phone.open("about:blank")
    page.add_init_script("delete window.AudioWorkletNode")
    page.goto(study.link)
    expect(page.locator("#starting")).to_contain_text("This browser cannot run emotide")
    assert fleet.rows(study.hub, schema.devices)[0].public_key is None
    page.close()
    phone.errors.clear()


def test_the_link_leads_to_consent_and_nothing_is_heard_before_set_up(study, phone):
    page = phone.join(study.link)
    assert [row.version for row in eventually(lambda: study.rows("consents"))] == [SETTINGS.consent_version]
    assert page.url == f"{study.url}/app/" and not recording(phone)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_after_set_up_the_wearers_speech_reaches_the_hub(study, phone):
    began = time.time()
    phone.tap("Start talking")
    phone.shows("Learning your voice")
    settings = phone.page.evaluate("track.getSettings()")
    assert [settings[name] for name in ("echoCancellation", "noiseSuppression", "autoGainControl")] == [
        False
    ] * 3
    eventually(lambda: phone.state()["task"]["enough"], 120)
    phone.tap("Done")
    phone.shows("Listening")
    phone.tap("Not now")
    first = eventually(lambda: study.rows("estimates"))[0]
    assert first.verified and first.certain and began < first.start < time.time()
    assert study.health().has_voice and "may delete its storage" in study.health().problem
    expect(phone.page.locator("#storage-text")).to_contain_text("has not promised")


def test_the_background_check_passes_while_sound_comes_and_a_question_is_announced(study, phone):
    page = phone.page
    phone.context.grant_permissions(["microphone", "notifications"])
    assert "not checked yet" in study.health().problem
    phone.tap("20-second check")
    expect(page.locator("#check-text")).to_contain_text("Now lock your phone")
    page.evaluate("hide(true); hide(false)")
    expect(page.locator("#check-text")).to_contain_text("under 20 seconds")
    page.evaluate(
        "ServiceWorkerRegistration.prototype.showNotification = () => { window.notified = true }; 0"
    )
    page.evaluate("window.notified = false; hide(true)")
    if question := phone.state()["question"]:
        page.evaluate("(question) => hosted('act', { action: 'skip', question })", question)
    eventually(lambda: page.evaluate("notified"))

    def passes():
        """A machine too busy to play the recording fails it rightly, and a wearer would try again."""
        page.evaluate("hosted('check').then(() => hide(true))")
        page.wait_for_timeout(21_000)
        page.evaluate("hide(false)")
        eventually(lambda: not phone.state()["phone"]["check"])
        return phone.state()["phone"]["background"]

    eventually(passes, 150)
    expect(page.locator("#check-text")).to_contain_text("listens while it is locked")
    eventually(lambda: "background" not in (study.health().problem or ""))


def test_an_answer_starts_a_round_and_can_be_undone(study, phone):
    def answers():
        return [(row.label, row.source) for row in study.rows("reports") if row.source != "setup"]

    expect(phone.page.locator("#question")).to_have_text("How did you feel when you spoke?")
    taught = study.health().taught["sadness"]
    phone.tap(re.compile("^sadness$", re.I))
    assert eventually(answers) == [("sadness", "prompt")]
    eventually(lambda: study.health().taught["sadness"] == taught + 1)
    phone.tap("Undo")
    eventually(lambda: not answers())
    assert phone.page.evaluate("hosted('today')")[-1]["coverage"]["listening"] > 0


def test_a_pause_closes_the_microphone(study, phone):
    phone.tap("Until I resume")
    eventually(lambda: not recording(phone))
    study.hears_of("paused", None)
    phone.tap("Resume listening")
    eventually(lambda: recording(phone) and phone.state()["fault"] is None)


def test_lost_sound_is_a_gap_with_its_reason_and_listening_resumes(study, phone):
    page = phone.page
    page.evaluate("audio.resume = async () => {}; audio.suspend()")
    expect(page.locator("#unheard")).to_contain_text("wants a tap")
    page.evaluate("delete audio.resume")
    study.hears_of("microphone", "suspended")
    phone.shows("Listening")

    page.evaluate(MUTE, True)  # as a call does
    expect(page.locator("#unheard")).to_contain_text("A call or another app")
    page.evaluate(MUTE, False)
    study.hears_of("microphone", "interrupted")
    eventually(lambda: phone.state()["fault"] is None)

    page.evaluate("hide(true); track.enabled = false")  # a locked phone that gives zeros
    eventually(lambda: phone.state()["fault"] == "stopped in the background")
    page.evaluate("hide(false); track.enabled = true")
    study.hears_of("microphone", "stopped in the background")

    phone.context.clear_permissions()
    phone.context.grant_permissions([])
    page.evaluate("track.stop()")  # as a browser does when the wearer revokes it
    expect(page.locator("#unheard")).to_contain_text("does not allow the microphone")
    phone.context.grant_permissions(["microphone"])
    study.hears_of("microphone", "not allowed")
    eventually(lambda: phone.state()["fault"] is None)


def test_a_stalled_microphone_is_opened_again(study, phone):
    phone.page.evaluate("window.stalled = track; source.disconnect()")  # no sound, and no word of why
    eventually(lambda: phone.page.evaluate("stalled.readyState === 'ended' && track !== stalled"))
    study.hears_of("microphone", "stalled")
    eventually(lambda: phone.state()["fault"] is None)


def test_a_phone_that_fails_the_check_offers_a_diary_and_a_dim_screen(study, phone):
    page = phone.page
    phone.tap("Repeat the pocket check")
    expect(page.locator("#check-text")).to_contain_text("Now lock your phone")
    # The tab left sight 25 s ago, and no sound has come since.
    page.evaluate("hide(true, 25); hide(false)")
    eventually(lambda: "does not listen in the background" in study.health().problem)
    phone.tap("Talk for two minutes")
    expect(page.locator("#diary-text")).to_contain_text("Talk about your day")
    # In one step, as a question would end it.
    steps = """(ids) => !document.body.classList.contains("settling")
      && ids.map((id) => (document.getElementById(id).click(), document.getElementById("dim").open))"""
    assert eventually(lambda: page.evaluate(steps, ["stay-awake", "wake"])) == [True, False]


def test_a_second_tab_does_not_become_an_agent(study, phone):
    first = phone.page
    second = phone.open(study.link)
    expect(second.locator("#starting")).to_contain_text("open in another tab")
    assert not second.workers and not recording(phone)
    second.close()
    phone.page = first


def test_the_app_cannot_use_a_staff_sign_in_in_the_same_browser(study, phone):
    staff = phone.context.new_page()
    staff.goto(study.url + sessions.link(study.hub, next="/participants/P001"))
    staff.wait_for_url("**/participants/P001")
    api = "fetch('/api/v1/estimates?participant=P001').then((reply) => reply.status, () => 'blocked')"
    assert staff.evaluate(api) == 200
    staff.close()
    assert phone.errors == []
    for place in (phone.page, *phone.page.workers):
        assert place.evaluate(api) == "blocked"
    with phone.context.expect_page() as opened:
        phone.page.evaluate("window.other = open('/participants/P001'); 0")
    opened.value.wait_for_load_state()
    assert "P001" in opened.value.inner_text("body")
    assert (
        phone.page.evaluate("() => { try { return other.document.body.innerText } catch { return '' } }")
        == ""
    )
    opened.value.close()
    assert phone.page.evaluate("document.cookie") == "emotide_joined=1"


def test_no_sound_is_stored_or_sent(study, phone):
    marks = phone.page.evaluate("marks")
    find = eavesdrop.finder(marks)
    assert len(marks) > 20 and find(b"before" + np.array(marks[-1], "<f4").tobytes())

    stored = phone.stored()
    assert {name for name in stored if not name.startswith("outbox.db")} <= FILES
    assert not any(map(find, stored.values()))
    # Sound in any other form would need room: two kilobytes a second, as a poor telephone's.
    assert all(len(data) < 20_000 for name, data in stored.items() if name.endswith(".json"))
    assert len(stored["tracker.bin"]) < 100_000 and max(map(len, phone.outbox().values())) < 500
    kept = phone.page.evaluate(KEPT)
    assert kept["databases"] == ["emotide"] and kept["files"] == []
    assert set(kept["local"]) <= {"catalogue", "diary", "left"}
    app = {url.rpartition("/")[2].partition("?")[0] for url in kept["cached"]}
    assert all(phone.context.request.get(f"{study.url}/app/{name}").ok for name in app - COMPILED)

    seal = Seal(study.hub.key, fleet.rows(study.hub, schema.devices)[0].public_key)
    packets = [packet for stream in list(study.streams.values()) for packet in eavesdrop.packets(stream)]
    assert all(len(body) < 200 for kind, body in packets if kind != eavesdrop.PUBLISH)
    sent = [eavesdrop.opened(seal, body) for kind, body in packets if kind == eavesdrop.PUBLISH]
    assert {type(request) for request, _ in sent} == {wire.Enrol, wire.Hello, wire.Batch}
    assert not any(find(plain) for _, plain in sent)
    for request, plain in sent:
        records = sum(len(series.records) for series in getattr(request, "series", ()))
        assert len(plain) < 1_000 + 500 * records
    assert {(r.method, "?" in r.url) for r in phone.requests if "/app/" in r.url} == {("GET", False)}
    assert all(r.url.startswith((study.url, f"blob:{study.url}")) for r in phone.requests)


def outcome(study, number, *states):
    def reached():
        status = study.health().release
        known = filter(None, (status.offered, status.installed))
        return next((each for each in known if each.number == number and each.state in states), None)

    return eventually(reached)


def test_a_release_that_fails_its_test_or_takes_too_much_memory_is_refused(study, phone):
    own = bundles.shipped("default")
    wrong = bundles.reweighted(lambda weights: weights * np.nan, base=own, name="wrong", tested=False)
    for bundle, reason in ((wrong, "fails its test vector"), (bundles.greedy(), "over 256 MB of memory")):
        number = publish(study.hub, bundle, "P001")
        outcome(study, number, "checking", "refused")
        assert reason in outcome(study, number, "refused").reason
    assert study.health().model == own.id


def test_a_good_release_runs_and_can_be_rolled_back(study, phone):
    own = bundles.shipped("default")
    good = bundles.reweighted(lambda weights: weights + 0.001, base=own, name="next")
    number = publish(study.hub, good, "P001", probation=1)
    outcome(study, number, "checking", "probation", "running")
    outcome(study, number, "probation", "running")
    outcome(study, number, "running")
    eventually(lambda: study.rows("estimates")[-1].model == good.id)
    rollout.roll_back(study.hub, number)
    eventually(lambda: study.health().model == own.id)
    eventually(lambda: study.rows("estimates")[-1].model == own.id)
    study.model = good.id
    outcome(study, publish(study.hub, good, "P001", probation=1), "probation", "running")


def test_offline_and_after_a_kill_it_listens_and_loses_no_record(study, phone):
    study.close()
    phone.page.evaluate("hosted('act', { action: 'answer', label: 'happiness' })")
    before = phone.outbox()
    phone.kill_tab()
    phone.open(f"{study.url}/app/")
    phone.shows("Listening", START)
    assert [answer["label"] for answer in phone.state()["answers"]] == ["happiness"]
    assert phone.state()["now"] < time.time() + 60  # with no hub to set its clock by
    study.start()
    (closed,) = study.hears_of("off", "the tab was closed")
    assert before.keys() < phone.outbox().keys()
    assert study.health().model == study.model
    assert [row.label for row in study.rows("reports") if row.source != "setup"] == ["happiness"]
    spans = study.rows("coverage")
    assert abs(spans[spans.index(closed) - 1].end - closed.start) < 1


def test_withdrawal_stops_it_and_erasure_wipes_it(study, phone):
    phone.page.evaluate("leaving.open = erase.checked = true")
    phone.tap(re.compile("^Withdraw$"))
    assert eventually(lambda: study.rows("withdrawals"))[0].erase
    assert not recording(phone) and not phone.stored("tracker")
    participants.erase(study.hub, "P001")
    eventually(lambda: fleet.rows(study.hub, schema.devices)[0].wiped_at)
    eventually(lambda: not phone.stored())
