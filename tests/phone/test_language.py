import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from emotide.protocol import wire
from emotide_hub.enrolment import participants, studies
from tests.phone.handset import START, Handset, Study, write_wav
from tests.pseudo import WATCH, english_in, pseudo, translate


@pytest.mark.timeout(900)  # two starts of the app
def test_a_phone_speaks_the_wearers_language_before_it_joins_and_offline(tmp_path):
    quiet = write_wav(tmp_path / "quiet.wav", np.zeros(16_000))
    with sync_playwright() as playwright, Handset(playwright, tmp_path / "profile", quiet) as phone:
        with Study(tmp_path / "hub") as study:
            study.start()
            translate(study.hub, studies.create(study.hub, "phones", wire.Settings(allow_unverified=True)))
            page = phone.open(participants.invite(study.hub, "P001", study="phones", language="ar").link)
            expect(page.locator("html")).to_have_attribute("dir", "rtl")
            page.evaluate(WATCH)
            for name in ("Continue", "I agree", "Not now"):
                phone.tap(pseudo(name))
            phone.shows(pseudo("Listening"))
            seen = " ".join(page.evaluate("[...seen].filter(Boolean)"))
            assert pseudo("Welcome") in seen and not english_in(seen) and not phone.errors
        page.reload()
        expect(page.locator("#starting-title")).to_have_text(pseudo("Getting ready"))
        expect(page.locator("#status")).to_have_text(pseudo("Listening"), timeout=1000 * START)
        assert not english_in(page.locator("body").inner_text())
