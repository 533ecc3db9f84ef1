"""The wearer's page in Chromium, at a phone's size."""

import hashlib
import json
import re
import socket
import ssl
from contextlib import suppress

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from emotide import shares
from emotide.errors import InputError
from emotide.protocol import wire
from emotide_agent.core import voice
from emotide_agent.system import pairing
from emotide_agent.ui.page import Page
from tests.agent.rig import EAGER, command
from tests.agent.screen import serving, tap
from tests.needs import eventually, free_port


def test_a_wearer_consents_sets_up_answers_pauses_and_withdraws(enrolled, phone):
    text, contact = "Line one.\n<img src=x onerror=alert(1)>", "Crisis line: <b>0800 000</b>"
    device = enrolled(
        consent=False, allow_unverified=False, prompts=EAGER, consent_text=text, crisis_contact=contact
    )
    with serving(device, online=False) as link:
        phone.goto(link)
        expect(phone.locator("#consent-text")).to_have_text(text)
        expect(phone.get_by_text(contact)).to_be_visible()
        expect(phone.get_by_text("Nobody watches this live")).to_be_visible()
        expect(phone.get_by_role("button", name="sadness")).to_be_hidden()
        tap(phone, "I agree")
        tap(phone, "Start talking")
        while device.agent.core.guide.task and device.agent.core.guide.task.start + 45 > device.clock.seconds:
            device.say()
        tap(phone, "Done")
        expect(phone.get_by_role("status")).to_have_text("Listening")
        expect(phone.locator("#voice-heard")).to_contain_text("That is enough")
        expect(phone.locator("#voice-step")).to_contain_text("Next: anger")
        tap(phone, "Start talking")
        expect(phone.locator("#voice-cue")).to_have_text(voice.CUES["anger"])
        tap(phone, "Done")
        expect(phone.locator("#voice-heard")).to_contain_text("too little")
        tap(phone, "Not now")
        expect(phone.locator("#voice")).not_to_have_class("urgent")

        device.ask()
        expect(phone.get_by_text("How did you feel when you spoke?")).to_be_visible()
        assert "probab" not in httpx.get(link + "state", trust_env=False).text
        tap(phone, "sadness")
        assert [prompt.answer for prompt in device.kept(wire.Prompt)] == ["sadness"]
        tap(phone, "Undo")
        assert device.kept(wire.SelfReport) == [wire.SelfReport("neutral", "setup")]
        for name in ("Skip", "That wasn\N{RIGHT SINGLE QUOTATION MARK}t me"):
            device.ask()
            phone.reload()
            tap(phone, name)
        assert [prompt.outcome for prompt in device.kept(wire.Prompt)] == ["answered", "skipped", "not_me"]
        assert device.agent.core.time.utc_offset(device.agent.core.time.now()) == 330

        tap(phone, "For an hour")
        expect(phone.get_by_role("status")).to_have_text("Paused for 60 min")
        tap(phone, "Resume listening")
        tap(phone, "Until I resume")
        expect(phone.get_by_role("status")).to_have_text("Paused")

        phone.get_by_text("Exactly what is shared").click()
        expect(phone.get_by_text("Sound and words are never stored or sent.")).to_be_visible()
        phone.get_by_text("Withdraw from the study").click()
        phone.get_by_label("Also erase").check()
        tap(phone, "Withdraw")
        expect(phone.get_by_text("You have withdrawn")).to_be_visible()
        assert device.kept(wire.Withdrawal) == [wire.Withdrawal(erase=True)]


def test_today_shows_gaps_as_gaps_and_hides_what_may_be_asked_about(enrolled, phone):
    device = enrolled()
    device.reboot(device.clock.wall() // 86_400 * 86_400 + 86_400 + 3.5 * 3600)  # 09:00 in Kolkata
    with serving(device, online=False) as link:
        device.controls.set_zone("Asia/Kolkata")
        device.say()
        assert httpx.get(link + "today", trust_env=False).json()[0]["speech"] == {}
        device.wait(3600 - device.clock.seconds)
        device.wait(1200, "unplugged")
        device.clock.seconds += 2400
        device.wait(4000)
        phone.goto(link)
        rows = ["09:00", "10:00microphone fault 20 min · off 40 min", "11:00no speech heard"]
        expect(phone.locator("#hours li")).to_contain_text(rows)
        expect(phone.locator("#hours li").first).to_contain_text("s of speech")
        percents = re.findall(r"(\d+)%", phone.locator(".bar").first.get_attribute("aria-label"))
        assert abs(sum(map(int, percents)) - 100) <= len(percents) / 2  # each is rounded


def test_a_study_can_hide_the_timeline(enrolled, phone):
    device = enrolled(hide_timeline=True)
    with serving(device) as link:
        device.say()
        device.wait(600)
        phone.goto(link)
        expect(phone.get_by_role("status")).to_have_text("Listening")
        expect(phone.locator("#today")).to_be_hidden()
        assert httpx.get(link + "today", trust_env=False).json() == []


def test_another_site_cannot_drive_or_read_the_page_even_with_its_link(enrolled, phone):
    device = enrolled()
    with serving(device) as link:
        elsewhere = f"http://localhost:{free_port()}/"
        phone.route(
            elsewhere, lambda route: route.fulfill(body=f"<iframe src={link}>", content_type="text/html")
        )
        phone.goto(elsewhere)
        attempts = """async link => {
            const body = '{"action": "pause"}', json = {"Content-Type": "application/json"};
            await fetch(link + "act", {method: "POST", body, mode: "no-cors"}).catch(() => {});
            const tries = [fetch(link + "act", {method: "POST", body, headers: json}), fetch(link + "state")];
            return (await Promise.allSettled(tries)).map(result => result.status);
        }"""
        assert phone.evaluate(attempts, link) == ["rejected", "rejected"]
        assert phone.frames[1].locator("#status").count() == 0
        posted = httpx.post(
            link + "act", json={"action": "pause"}, headers={"Origin": elsewhere}, trust_env=False
        )
        assert posted.status_code == 403
        assert device.agent.view.hold is None


def test_the_link_is_needed_lasts_across_restarts_and_bad_requests_are_named(enrolled):
    device = enrolled()
    with serving(device) as link, httpx.Client(trust_env=False) as client:
        root = link.rsplit("/", 2)[0]
        for path in ("/", "/state", "/wrong/state", "/é/", link.removeprefix(root) + "%2e%2e/page.py"):
            assert client.get(root + path).status_code == 404
        assert client.post(root + "/wrong/act", json={"action": "pause"}).status_code == 404
        for body, cause in [
            (b"[", "malformed"),
            (b'{"action": "\xff"}', "malformed"),
            (b'{"action": "fly"}', "'fly' is not"),
            (b'{"action": "pause", "seconds": -1}', "a pause lasts"),
            (b'{"action": "answer", "label": "anger", "question": "old"}', "expired"),
            (b" " * 2_001, "up to 2000 bytes"),
        ]:
            response = client.post(link + "act", content=body, headers={"Content-Type": "application/json"})
            assert response.is_client_error
            assert cause in response.json()["error"]
    with serving(device) as again:
        assert again == link


def test_no_request_does_worse_than_a_named_refusal(enrolled):
    names = ["consent", "answer", "skip", "not_me", "undo", "pause", "resume", "start_voice", "zone", "x"]
    text = st.sampled_from(["anger", "UTC", "Europe", "zone.tab", "/etc/passwd", "a\0"]) | st.text()
    fields = dict.fromkeys(("label", "question", "record", "version", "zone"), text)
    requests = st.fixed_dictionaries(
        {"action": st.sampled_from(names)}, optional=fields | {"seconds": st.floats()}
    )

    @settings(max_examples=300, deadline=None, derandomize=True)
    @given(requests.map(lambda request: json.dumps(request).encode()) | st.binary())
    def send(body):
        with suppress(InputError):
            page.act(body, local=False)
        assert device.wait(1)
        assert json.loads(page.read("state")[0])["hold"] in (None, "paused")

    with enrolled().running(online=False) as device:
        device.say()
        page = Page(device.controls)
        send()


def test_a_paired_phone_is_served_over_tls_until_it_is_unpaired(enrolled, phone):
    device, port = enrolled(), free_port()
    with serving(device) as local:
        paired = command("agent", "pair", "--state", device.state, "--host", "127.0.0.1", "--port", port)
        link = paired.stdout.strip()
        device.wait(11)
        device.wait(1)
        certificate = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", port)))
        assert hashlib.sha256(certificate).digest().hex(":").upper() in paired.stderr
        with httpx.Client(verify=ssl.create_default_context(cadata=certificate), trust_env=False) as client:
            assert client.get(link + "state").json()["paired"]
            assert client.get(f"https://127.0.0.1:{port}/{local.split('/')[-2]}/state").status_code == 404
            with pytest.raises(httpx.TransportError):
                client.get(link.replace("https", "http"))
        phone.goto(link)
        tap(phone, "For an hour")
        assert device.agent.view.hold == "paused"
        phone.get_by_text("Use this page on a phone").click()
        tap(phone, "Unpair the phone")
        expect(phone.locator("#lost")).to_contain_text("pairing has ended")
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", port))


def test_the_page_shows_a_qr_code_that_pairs(enrolled, phone, monkeypatch):
    port, pair = free_port(), pairing.pair
    monkeypatch.setattr(pairing, "pair", lambda folder: pair(folder, "127.0.0.1", port))
    with serving(enrolled()) as link:
        phone.goto(link)
        phone.get_by_text("Use this page on a phone").click()
        tap(phone, "Pair a phone")
        eventually(lambda: phone.evaluate("document.getElementById('code').naturalWidth") > 150)
        assert ssl.get_server_certificate(("127.0.0.1", port))


def test_today_has_the_shares_that_the_sdk_gives(enrolled):
    device, heard = enrolled(), []
    device.reboot(device.clock.wall() // 86_400 * 86_400 + 86_400)
    with device.running(online=False, on_estimate=heard.append):
        for label in ("sadness", "anger", "neutral"):
            device.say()
            device.controls.answer(label)
        for _ in range(6):
            device.say()
        device.wait(600)
        (hour,) = json.loads(Page(device.controls).read("today")[0])
    judged = {name: milliseconds for name, milliseconds in hour["speech"].items() if name}
    shown = {name: judged.get(name, 0) / sum(judged.values()) for name in device.settings.classes}
    assert shown == pytest.approx(shares(heard), abs=0.02) and len(judged) > 1
