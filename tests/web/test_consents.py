"""The history of a study's consent texts."""

import msgspec
from sqlalchemy import select

from emotide.language import Catalogue
from emotide.protocol import wire
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.duties.rounds import Rounds
from emotide_hub.enrolment import consents, languages, participants, studies
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import Device
from tests.web.site import NOON, SETTINGS, Site

FIRST = wire.Settings().consent_text


def reword(site, text):
    site.hub.now.time += 60
    assert site.admin.submit("/studies/1", **SETTINGS | {"consent_text": text}).status_code == 303


def accept(device):
    """Whatever text the hub now gives this device."""
    device.hub.now.time += 60
    device.hello()
    device.send(device.record(device.hub.now(), wire.Consent(device.desired.settings.consent_version)))


def table(site):
    rows = site.admin.rows("consents", study="default")
    return [(row["participant"], row["state"], row["text"], row["in_force"]) for row in rows]


def pending(site):
    return [code for code, state, *_ in table(site) if state == "pending"]


def test_every_text_is_kept_with_who_accepted_it_and_who_has_yet_to(any_site):
    site = any_site
    one, two, gone = (Device(site.hub, code).enrol() for code in ("P001", "P002", "P003"))
    participants.invite(site.hub, "P004")
    for device in (one, two, gone):
        accept(device)
    participants.withdraw(site.hub, "P003")
    reword(site, "Second <b>text</b>.")
    reword(site, "Second <b>text</b>.")
    accept(one)
    assert table(site) == [
        ("P001", "accepted", FIRST, False), ("P001", "accepted", "Second <b>text</b>.", True),
        ("P002", "pending", "Second <b>text</b>.", True), ("P002", "accepted", FIRST, False),
        ("P003", "accepted", FIRST, False), ("P004", "pending", "Second <b>text</b>.", True),
    ]  # fmt: skip
    assert site.admin.rows("consents", participant="P001")[1]["start"] == "2026-02-16T12:06:00.000Z"
    page = site.admin.read("/studies/1/consent")
    assert f"P002 Last accepted {consents.version_of(FIRST)} P004 Has accepted no text" in page
    assert "In force Saved on 16 Feb 2026, 12:04 UTC. Second <b>text</b>. Accepted by 1 participant" in page
    assert f"{FIRST} Accepted by 3 participants" in page

    reword(site, FIRST)  # a device remembers only the last text that it accepted
    assert pending(site) == ["P001", "P004"]
    participants.erase(site.hub, "P001")
    assert "P001" not in str(table(site)) + site.admin.read("/studies/1/consent")
    assert [row.text for row in site.all(schema.consent_texts)] == [FIRST, "Second <b>text</b>.", FIRST]


def test_a_second_device_and_another_study_ask_again(site):
    accept(Device(site.hub).enrol())
    second = Device(site.hub).enrol()
    assert pending(site) == ["P001"]
    accept(second)
    assert pending(site) == []
    studies.create(site.hub, "other", wire.Settings(consent_text="Another study's."))
    participants.change_study(site.hub, "P001", "other")
    rows = site.admin.rows("consents", study="other")
    assert {(row["state"], row["text"]) for row in rows} == {
        ("pending", "Another study's."),
        ("accepted", FIRST),
    }


def test_a_translated_text_is_the_one_that_its_reader_must_accept(site):
    device = Device(site.hub).enrol()
    accept(device)
    catalogue = msgspec.to_builtins(Catalogue(language="es", messages={FIRST: ("Texto.",)}))
    with site.hub.write() as connection:
        row = {"study": 1, "language": "es", "file": "", "catalogue": catalogue, "uploaded_at": NOON}
        connection.execute(schema.translations.insert().values(row))
        consents.keep(connection, 1, "Texto.", NOON, "es")
        languages.choose(connection, participants.find(connection, "P001"), "es")
    assert pending(site) == ["P001"]
    accept(device)
    assert table(site) == [("P001", "accepted", FIRST, False), ("P001", "accepted", "Texto.", True)]
    assert "es In force" in site.admin.read("/studies/1/consent")


def test_a_text_that_was_not_kept_is_salvaged_from_the_ledger_or_else_called_lost(site):
    device = Device(site.hub).enrol()
    for text in ("In the ledger.", "Nowhere.", "Present."):
        with site.hub.write() as connection:  # as the first release saved it
            settings = msgspec.to_builtins(wire.Settings(consent_text=text))
            connection.execute(schema.studies.update().values(settings=settings))
            connection.execute(schema.consent_texts.delete())
        device.send(device.record(site.hub.now(), wire.Consent(consents.version_of(text))))
        site.hub.now.time += 60
        if text != "Nowhere.":
            participants.set_end(site.hub, "P001", None)
    for _ in range(2):
        with Rounds(site.hub, pages=False):
            pass
    assert [text for *_, text, _ in table(site)] == ["In the ledger.", None, "Present."]
    page = site.admin.read("/studies/1/consent")
    assert f"{consents.version_of('Nowhere.')} Lost The hub has only this text's hash" in page
    assert "is not recorded. In the ledger." in page and len(site.all(schema.consent_texts)) == 3


def test_a_text_saved_after_the_backup_outlives_a_restore(site, tmp_path):
    Device(site.hub).enrol()
    back_up(site.hub, tmp_path / "backup.zip")
    reword(site, "Saved since.")
    restore(tmp_path / "backup.zip", tmp_path / "again")
    with Hub.open(tmp_path / "again") as hub, hub.read() as connection:
        assert connection.scalars(select(schema.consent_texts.c.text)).all() == [FIRST, "Saved since."]
        assert Site(hub).admin.read("/studies/1/consent").count("In force") == 1
