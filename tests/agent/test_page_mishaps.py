"""The wearer's page under double taps, second thoughts, restarts and lost connections."""

import socket

import pytest
from playwright.sync_api import expect

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_agent.system import pairing
from emotide_agent.system.folder import Folder
from tests.agent.rig import EAGER
from tests.agent.screen import serving, tap
from tests.needs import eventually, free_port

NOT_ME = "That wasn\N{RIGHT SINGLE QUOTATION MARK}t me"


def place(phone, name):
    button = phone.get_by_role("button", name=name, exact=True).first
    return button.evaluate("button => [button.offsetLeft, button.offsetTop]")


def test_controls_stay_put_and_a_second_tap_does_nothing(enrolled, phone):
    device, sent = enrolled(prompts=EAGER), []
    phone.on("request", lambda request: sent.append((request.post_data_json or {}).get("action")))
    with serving(device, online=False) as link:
        phone.goto(link)
        names = ["sadness", "Skip", "Start talking", "For an hour"]
        places = [place(phone, name) for name in names]
        device.ask()
        expect(phone.get_by_role("button", name="Skip")).to_be_enabled()
        assert [place(phone, name) for name in names] == places
        for name, gap in [("sadness", 0), ("Start talking", 300), ("Cancel", 150), ("For an hour", 300)]:
            button = phone.get_by_role("button", name=name, exact=True).first
            button.click(trial=True)
            box = button.bounding_box()
            for pause in (gap, 0):
                phone.mouse.click(box["x"] + 20, box["y"] + 20)
                phone.wait_for_timeout(pause)
            if name == "sadness":
                phone.keyboard.press("Enter")
                expect(phone.locator("#answers li")).to_have_count(1)
                assert [place(phone, name) for name in names] == places
        expect(phone.get_by_role("status")).to_have_text("Paused for 60 min")
    assert [action for action in sent if action] == ["zone", "answer", "start_voice", "cancel_voice", "pause"]


def test_a_changed_answer_says_so_in_the_studys_words_and_deleting_asks_first(enrolled, phone):
    device, asked = enrolled(prompts=EAGER, class_names={"anger": "cross", "sadness": "<b>low</b>"}), []
    with serving(device, online=False) as link, phone.context.new_page() as other:
        other.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
        device.say()
        phone.goto(link)
        tap(phone, "cross")
        tap(phone, "<b>low</b>")
        device.ask()
        other.goto(link)
        expect(other.locator("#answers li")).to_contain_text(["<b>low</b> (changed from cross)"])
        for name in ("Undo", NOT_ME):
            other.get_by_role("button", name=name).click()
        assert len(asked) == 2 and device.agent.view.question
        assert [report.label for report in device.kept(wire.SelfReport)] == ["sadness"]
        tap(phone, "Undo")
        tap(phone, NOT_ME)
        expect(other.locator("#answers li")).to_have_count(0)
        assert device.kept(wire.Prompt)[-1].guess is None


def test_a_cancelled_recording_teaches_nothing_and_a_lost_one_is_named(enrolled, phone):
    device = enrolled(allow_unverified=False)
    with serving(device, online=False) as link:
        before = device.agent.core.tracker.save()
        phone.goto(link)
        tap(phone, "Start talking")
        expect(phone.locator("#voice")).to_be_in_viewport(ratio=1)
        while not device.agent.view.task.speech:
            device.say()
        tap(phone, "Cancel")
        assert device.agent.core.tracker.save() == before and not device.kept(wire.SelfReport)
        expect(phone.locator("#voice-lost")).to_be_hidden()
        tap(phone, "Start talking")
        while not device.agent.view.task.enough:
            device.say()
        tap(phone, "Done")
        tap(phone, "Start talking")
        expect(phone.get_by_role("button", name="Done")).to_be_visible()
    expect(phone.locator("#lost")).to_contain_text("The device cannot be reached. Last updated")
    phone.get_by_role("button", name="Done").click()
    expect(phone.locator("#error")).to_contain_text("The device did not answer")
    with serving(device):
        expect(phone.get_by_text("Your last recording was cut short")).to_be_visible()
        expect(phone.locator("#voice-step")).to_contain_text("Next: anger")
        expect(phone.locator("#lost")).to_be_hidden()
        device.sync()
        assert device.health().voice_unfinished
        tap(phone, "Not now")
        device.sync()
        assert not device.health().voice_unfinished


def test_a_withdrawal_and_a_request_for_erasure_are_waiting_until_the_hub_has_them(enrolled, phone):
    device, told = enrolled(), phone.locator("#withdrawal")
    with serving(device, online=False) as link:
        phone.goto(link)
        phone.get_by_text("Withdraw from the study").click()
        tap(phone, "Withdraw")
        expect(told).to_contain_text("Waiting to send your withdrawal.")
    with serving(device):
        expect(told).to_have_text("Sent: the study has received your withdrawal.")
    with serving(device, online=False):
        tap(phone, "Ask the study to erase my data")
        expect(told).to_contain_text("Waiting to send your withdrawal and your request for erasure.")
    with serving(device):
        expect(told).to_have_text(
            "Sent: the study has received your withdrawal and your request for erasure."
        )


def test_pairing_on_a_busy_port_is_refused(enrolled, phone, monkeypatch):
    device, port, pair = enrolled(), free_port(), pairing.pair
    monkeypatch.setattr(pairing, "pair", lambda folder: pair(folder, "127.0.0.1", port))
    with socket.create_server(("127.0.0.1", port)), serving(device) as link:
        phone.goto(link)
        phone.get_by_text("Use this page on a phone").click()
        tap(phone, "Pair a phone")
        expect(phone.locator("#error")).to_contain_text(f"port {port}, as another program is using it")
        expect(phone.locator("#pairing")).to_be_hidden()
    paired = pairing.pair(Folder(device.state))
    with socket.create_server(("127.0.0.1", port)), serving(device):
        expect(phone.get_by_text("The paired phone cannot connect")).to_be_visible()
        with pytest.raises(InputError, match="another program"):
            pairing.pair(Folder(device.state))
        assert pairing.Endpoint.load(Folder(device.state), "pairing.json") == paired


def test_a_phone_is_told_that_its_pairing_has_ended(enrolled, phone):
    device, port = enrolled(), free_port()
    folder = Folder(device.state)

    def pair():
        endpoint = pairing.pair(folder, "127.0.0.1", port)
        device.wait(11), device.wait(1)
        return endpoint

    with serving(device):
        for end in (lambda: pairing.unpair(folder), pair):
            phone.goto(pair().link)
            expect(phone.get_by_role("status")).to_have_text("Listening")
            end()
            device.wait(11), device.wait(1)
            expect(phone.locator("#lost")).to_contain_text("pairing has ended")
            expect(phone.locator("#feelings")).to_be_hidden()
            expect(phone.get_by_text("Nobody watches this live")).to_be_visible()
            phone.reload()
            assert phone.locator("body").inner_text().startswith("This phone's pairing has ended")


def test_a_prompt_is_brought_into_view_or_notified(enrolled, phone):
    # Headless Chromium hides no tab, and shows no notification.
    phone.add_init_script("""
        Object.defineProperty(document, "hidden", { get: () => window.away });
        window.Notification = class {
            static permission = "granted";
            constructor(title, { body }) { window.notified = body; }
            close() { window.notified = null; }
        };""")
    device = enrolled(prompts=EAGER)
    with serving(device, online=False) as link:
        phone.goto(link)
        phone.get_by_text("Exactly what is shared").click()
        phone.get_by_text("Withdraw from the study").click()
        expect(phone.locator("#feelings")).not_to_be_in_viewport()
        device.ask()
        expect(phone.locator("#feelings")).to_be_in_viewport(ratio=1)
        tap(phone, "Skip")
        phone.evaluate("window.away = true; scrollTo(0, 9999)")
        device.ask()
        eventually(lambda: phone.evaluate("window.notified") == "There is a question for you.")
        phone.evaluate("window.away = false")
        expect(phone.locator("#feelings")).to_be_in_viewport(ratio=1)
        tap(phone, "Skip")
        eventually(lambda: phone.evaluate("window.notified") is None)
