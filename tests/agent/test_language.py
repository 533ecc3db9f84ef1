"""Under a made-up translation, any English that a wearer meets is text outside the catalogue."""

import ast
import io
import os
import re
from importlib.resources import files

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from emotide.questionnaires.mood import DAILY_MOOD
from emotide.questionnaires.schedule import Schedule
from emotide_agent.ui.terminal import Terminal
from emotide_hub.enrolment import participants
from emotide_hub.questionnaires import plans
from emotide_hub.store import schema
from emotide_hub.translation import source
from tests.agent.rig import EAGER
from tests.agent.screen import serving, tap
from tests.fleet import rows
from tests.needs import eventually
from tests.pseudo import WATCH, english_in, pseudo, translate

AGENT = files("emotide_agent")
PLACES = """({ firstChild: text }, parts) => parts.map((part) => {
  const range = new Range();
  range.setStart(text, text.data.indexOf(part));
  range.setEnd(text, range.startOffset + part.length);
  return range.getBoundingClientRect().x;
})"""


@pytest.fixture
def device(enrolled):
    """It has had its language by sync, and goes offline."""
    device = enrolled(
        allow_unverified=False, prompts=EAGER, crisis_contact="Ward 4: +44 20 7946", ends_at=2**32
    )
    with device.hub.write() as connection:
        plans.save(connection, device.study, replace(DAILY_MOOD, schedule=Schedule(opens=0, minutes=1440)), 0)
    translate(device.hub, device.study, {"not me": "لست\u200c أنا"})
    participants.set_language(device.hub, device.name, "ar")
    with device.running():
        device.sync()
    return device


def test_the_page_shows_nothing_outside_the_catalogue_and_runs_right_to_left(device, phone):
    seen = []
    phone.on("dialog", lambda dialog: seen.append(dialog.message))
    with serving(device, online=False) as link:
        phone.goto(link)
        expect(phone.locator("#consent-text")).to_have_text(pseudo(device.settings.consent_text))
        phone.evaluate(WATCH)
        title, status = (phone.locator(name).bounding_box()["x"] for name in ("h1", "#status"))
        assert title > status and phone.locator("html").get_attribute("lang") == "ar"
        places = phone.locator("#crisis").evaluate(PLACES, ["+", "44", "20", "7946"])
        assert places == sorted(places)
        for name in ("I agree", "Start talking"):
            tap(phone, pseudo(name))
        while (task := device.agent.core.guide.task) and task.start + 30 > device.clock.seconds:
            device.say()
        for name in ("Done", "Start talking", "Done", "Not now"):
            tap(phone, pseudo(name))
        phone.locator("#form-list button").click()
        phone.get_by_label(pseudo("Very low")).check()
        phone.locator("#send-form").click()
        expect(phone.locator("#support-contact")).to_contain_text(pseudo("Ward"))
        device.ask()
        for name in ("sadness", "anger", "Undo", "For an hour"):
            tap(phone, pseudo(name))
        expect(phone.locator("#status")).to_contain_text(pseudo(" min") + "****")  # Arabic's form for 60
        phone.evaluate("act('start_voice')")
        expect(phone.locator("#error")).to_contain_text(pseudo("resume listening first"))
        tap(phone, pseudo("Resume listening"))
        device.wait(1200, "unplugged")
        phone.evaluate("timelineAt = 0")
        expect(phone.locator("#hours")).to_contain_text(pseudo("microphone fault"))
        phone.locator("#leaving summary").click()
        tap(phone, pseudo("Withdraw"))
        expect(phone.locator("#withdrawal")).to_contain_text(pseudo("Waiting to send"))
    expect(phone.locator("#lost")).to_be_visible()
    assert len(seen) == 2 and not english_in(" ".join(seen + phone.evaluate("[...seen].filter(Boolean)")))
    with device.running():
        device.sync()
    versions = {row.version: row.language for row in rows(device.hub, schema.consent_texts)}
    assert [versions[row.version] for row in device.rows("consents")] == [None, "ar"]


def test_the_terminal_speaks_and_takes_the_wearers_language(device):
    screen, (reading, writing) = io.StringIO(), os.pipe()

    def enter(typed, answer="Noted"):
        before = screen.getvalue().count(pseudo(answer))
        keyboard.write(typed + "\n")
        eventually(lambda: screen.getvalue().count(pseudo(answer)) > before)

    with device.running(online=False), os.fdopen(reading) as lines, os.fdopen(writing, "w", 1) as keyboard:
        Terminal(device.controls, lines, screen)
        enter(pseudo("agree"))
        enter(pseudo("voice"))
        while (task := device.agent.core.guide.task) and task.start + 30 > device.clock.seconds:
            device.say()
        enter("", "enough")
        device.ask()
        enter(pseudo("sadness"))
        enter("what", "or one of")
        enter(pseudo("withdraw"), "cannot be taken back")
        enter("stop")  # English still works, for whoever helps them
        enter(pseudo("voice"), "resume listening first")
        assert [report.label for report in device.agent.tracker.reports][-1] == "sadness"
    assert "لست\u200c أنا" in screen.getvalue() and not english_in(screen.getvalue())


def test_an_erased_wearer_is_told_so_in_their_language(device):
    participants.erase(device.hub, device.name)
    with device.running(online=False), device.agent.link:
        device.sync()
        eventually(lambda: not device.wait(1))
        assert (device.agent.view.hold, device.agent.view.catalogue.language) == ("erased", "ar")


def prose_in(script):
    """Strings that read like the start of a sentence, and templates with a phrase of their own."""
    for string, template in re.findall(r'(?:^|\s)//.*|"(.*?)"|`(.*?)`', script, re.MULTILINE):
        if re.match("[A-Z][a-z]*[,:]? [a-z]", string):
            yield string
        yield from re.findall("[A-Za-z]{2,} [a-z]{2,}", re.sub(r"\$\{.*\}", "", template))


def test_branches_that_no_browser_visits_have_their_text_marked_too():
    marked = {form for text in source.texts() for form in ([text.id] if text.id == text.key else text.id)}
    assert list(prose_in('write("a", "Not marked."); `${n} days left`')) == ["Not marked.", "days left"]
    for script in (
        *AGENT.glob("ui/static/*.js"),
        AGENT / "phone/static/app.js",
        AGENT / "phone/static/screens.js",
    ):
        assert [text for text in prose_in(script.read_text("utf-8")) if text not in marked] == []
    for name in ("commands", "permission", "reports"):
        for node in ast.walk(ast.parse((AGENT / f"core/{name}.py").read_text("utf-8"))):
            if isinstance(node, ast.Raise) and isinstance(node.exc.args[0], ast.Constant | ast.JoinedStr):
                assert re.search("malformed|this page can do", ast.unparse(node))  # which no page sends
