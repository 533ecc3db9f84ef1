import codecs
import io
import re

import pytest
from babel.messages.pofile import read_po

from emotide.protocol import wire
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.enrolment import invitations, languages, participants, studies
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.translation import po
from tests.fleet import Device
from tests.pseudo import filled, pseudo
from tests.web.site import Visitor, text_of

PATH = "/studies/1/languages"
CONSENT = 'Half (50% of days) is "fine".\n\n{braces} and a \\ stay.'
SETTINGS = wire.Settings(consent_text=CONSENT, crisis_contact="Ward 4", class_names={"anger": "Cross"})


@pytest.fixture
def template(site):
    studies.update(site.hub, 1, SETTINGS)
    return site.admin.get(f"{PATH}/template?language=AR").content


def upload(site, file):
    return site.admin.submit(PATH, files={"file": ("ar.po", file)})


def catalogue(site, language="ar"):
    with site.hub.read() as connection:
        return languages.catalogue(connection, 1, language)


def test_the_template_holds_the_studys_texts_and_the_languages_plurals(template):
    made = read_po(io.BytesIO(template))
    ids = [message.id for message in made][1:]
    assert ids[:4] == [CONSENT, "Ward 4", "Cross", "happiness"]
    assert b"-format" not in template.partition(b"Ward 4")[0]
    assert {"I agree", "Getting ready", "that question has expired", "Welcome"} < set(ids)
    assert ("{n} day", "{n} days") in ids and made.num_plurals == 6 and "emotide" not in ids


@pytest.mark.parametrize("save", [bytes, lambda file: codecs.BOM_UTF8 + file.replace(b"\n", b"\r\n")])
def test_a_translation_is_taken_with_its_consent_text_and_comes_back_whole(site, template, save):
    assert upload(site, save(filled(template, {CONSENT: "نعم {\n100%"}))).is_redirect
    taken = catalogue(site)
    assert taken.right_to_left and [taken.plurals[n] for n in (0, 1, 2, 3, 11, 100, 103)] == [*range(6), 3]
    shown = languages.translated(SETTINGS, taken)
    assert (shown.consent_text, shown.crisis_contact) == ("نعم {\n100%", pseudo("Ward 4"))
    assert (shown.class_names["anger"], shown.class_names["neutral"]) == (pseudo("Cross"), pseudo("neutral"))
    assert (shown.consent_version, "ar") in [
        (row.version, row.language) for row in site.all(schema.consent_texts)
    ]
    assert re.search(r"Arabic \[ar\] (\d+) of \1 texts", site.admin.read(PATH))
    assert upload(site, site.admin.get(f"{PATH}/template?language=ar").content).is_redirect
    assert catalogue(site) == taken


def test_a_changed_or_unapproved_text_is_shown_as_written_and_staff_are_told(site, template):
    upload(site, filled(template).replace(b'\nmsgid "I agree"', b'\n#, fuzzy\nmsgid "I agree"'))
    changed = wire.Settings(consent_text="New terms.", crisis_contact="Ward 5")
    studies.update(site.hub, 1, changed)
    shown = languages.translated(changed, catalogue(site))
    assert (shown.consent_text, shown.crisis_contact) == ("New terms.", "Ward 5")
    assert catalogue(site).say("I agree") == "I agree"
    assert "Consent text untranslated Crisis contact untranslated" in site.admin.read("/studies/1")
    assert "4 texts untranslated Consent text New terms." in site.admin.read(PATH)
    again = read_po(io.BytesIO(site.admin.get(f"{PATH}/template?language=ar").content))
    assert (again["New terms."].string, again["Skip"].string) == ("", pseudo("Skip")) and again[
        "I agree"
    ].fuzzy


def test_a_language_that_babel_does_not_know_takes_its_direction_from_its_letters(site):
    template = site.admin.get(f"{PATH}/template?language=qaa_latn").content
    assert upload(site, template.replace(b'"Skip"\nmsgstr ""', b'"Skip"\nmsgstr "Piks"')).is_redirect
    taken = catalogue(site, "qaa-Latn")
    assert (taken.messages, taken.right_to_left) == ({"Skip": ("Piks",)}, False)


FAULTS = [
    ({"{time} ago": "قبل"}, r"line \d+: the translation lacks {time}"),
    ({"{time} ago": "{وقت} {time}"}, "has {وقت}, where the English has {time}"),
    ({"{time} ago": "{time} {time.__class__}"}, "has { }, where"),
    ({"Skip": "{0}"}, "the English has no braces"),
    ({"Skip": "\x1b[2J"}, "control character"),
    ({"{n} day": ("يوم",) * 5 + ("",)}, "needs 6 plural forms"),
    ({"stop": "قف", "withdraw for good": "قف"}, "is the command for 'stop' too"),
    ({"stop": "Resume"}, "is the command for 'resume' too"),
    ({"Cross": "غ" * 65}, "class name 'Cross' does not fit"),
    ({"Cross": "غ", "sadness": "غ"}, "two classes have the same name"),
    ({"Skip": "".join(chr(0x4E00 + n * n % 20_011) for n in range(30_000))}, "too long to reach a device"),
    (lambda file: file.decode().encode("cp1256", "replace"), "not UTF-8"),
    (lambda file: file + b"#" * po.MAX_BYTES, "at most 1,000,000 bytes"),
    (lambda file: file[: file.index(b'"Skip"') + 4], r"line \d+ is not of a .po file"),
    (lambda file: file + b'msgid "Skip"\nmsgstr "x"', r"line \d+: this text is in the file twice"),
    (lambda file: file + b'msgid "Lone"', r"line \d+: missing msgstr"),
    (lambda file: file.replace(b'"Language: ar\\n"\n', b""), "names no Language"),
    (lambda file: file.replace(b"nplurals=6", b"nplurals=999999999"), "must be from 1 to 6"),
    (lambda file: file.replace(b"plural=(", b"plural=(exit() + "), "Plural-Forms cannot be used"),
    (lambda file: file.replace(b"plural=(", b"plural=(n > 50 ? 9 : "), "a form beyond nplurals"),
    (lambda file: file[: file.index(b"\n\n#")], "translates none"),
    (lambda file: b"participant,language\n", "line 1 is not of a .po file"),
]


def test_a_bad_file_is_refused_with_its_cause_and_changes_nothing(site, template):
    upload(site, good := filled(template))
    before = site.all(schema.translations), site.all(schema.consent_texts)
    for fault, cause in FAULTS:
        file = fault(good) if callable(fault) else filled(template, fault)
        response = upload(site, file)
        assert not response.is_redirect and re.search(cause, text_of(response, 400), re.IGNORECASE), cause
    assert (site.all(schema.translations), site.all(schema.consent_texts)) == before
    assert "not a language's code" in text_of(site.admin.get(f"{PATH}/template?language=../x"), 400)


def spoken(hub):
    with hub.read() as connection:
        return {row.code: row.language for row in connection.execute(schema.participants.select())}


def test_a_participant_is_given_a_language_that_their_study_has(site, template, tmp_path):
    upload(site, filled(template))
    back_up(site.hub, tmp_path / "backup")
    roster = b"participant,language\nP1,AR\nP2,\nP3,fr"
    refused = site.admin.invite("/invite/file", {"file": ("list.csv", roster)})
    assert "of P3: the study has no translation in French [fr]" in text_of(refused, 400) and not spoken(
        site.hub
    )
    site.admin.invite("/invite/file", {"file": ("list.csv", roster[:-2])})
    site.admin.invite(participant="P4", language="ar")
    assert site.admin.submit("/participants/P2/manage/language", language="ar").is_redirect
    participants.erase(site.hub, "P4")
    assert spoken(site.hub) == {"P1": "ar", "P2": "ar", "P3": None, "P4": None}
    assert [row["language"] for row in site.admin.get("/api/v1/participants").json()][:3] == [
        "ar",
        "ar",
        None,
    ]
    assert "/app/?language=1-ar#emotide1-" in participants.invite(site.hub, "P1").link

    studies.create(site.hub, "other")
    assert "no translation in Arabic" in text_of(
        site.admin.submit("/participants/P1/manage/study", study="other"), 400
    )
    assert "give them another first" in text_of(site.admin.submit(f"{PATH}/remove", language="ar"), 400)
    assert {"upload translation", "set language"} < {row.action for row in site.all(schema.audit)}
    restore(tmp_path / "backup", tmp_path / "again")
    with Hub.open(tmp_path / "again") as hub, hub.read() as connection:
        assert spoken(hub) == spoken(site.hub) and languages.catalogue(connection, 1, "ar") == catalogue(site)
    for code in ("P1", "P2"):
        participants.set_language(site.hub, code, "")
    assert site.admin.submit(f"{PATH}/remove", language="ar").is_redirect and not site.all(
        schema.translations
    )


def test_the_reason_for_refusing_an_invite_is_translated_whole(site, template):
    upload(site, filled(template))
    device = Device(site.hub)
    site.hub.now.time += invitations.SECONDS + 1
    reason = device.ask(wire.Enrol(device.invite.secret)).reason
    assert catalogue(site).say(reason) == pseudo("this invite has expired; ask for a new one")


def test_a_phone_that_has_not_joined_gets_the_agents_texts_and_none_of_the_studys(site, template):
    upload(site, filled(template))
    messages = Visitor(site).get("/app/languages/1-ar").json()[3]
    assert messages["Welcome"] == [pseudo("Welcome")] and not {CONSENT, "Ward 4", "Cross"} & set(messages)
