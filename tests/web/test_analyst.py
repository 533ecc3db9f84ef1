"""The analyst's role and the write scope, held against every route that the hub has."""

import pytest

from emotide.errors import InputError
from emotide_hub.enrolment import participants, studies
from emotide_hub.staff import accounts, analysts, tokens
from emotide_hub.store import schema
from emotide_hub.web.access import Writer
from tests.fleet import estimate, store
from tests.web.site import NOON, Visitor, text_of
from tests.web.test_access import contents, routes

OWN_ACCOUNT = ("/account/", "/sign-out")
QUERIES = ("", "?participant=P001", "?participant=P002", "?study=default", "?study=hidden-study")
FIELDS = {"code": "P001", "date": "2026-02-16", "text": "x", "participant": "P001", "name": "x"}


@pytest.fixture
def analyst(site):
    """Reads the study `default`, with P001, and not `hidden-study`, with P002."""
    studies.create(site.hub, "hidden-study")
    for code in ("P002", "P001"):
        store(site.hub, code, [(NOON - 60, estimate("sadness"))])
    participants.change_study(site.hub, "P002", "hidden-study")
    site.clinician("other", "P001").submit("/participants/P001/notes", date="2026-02-16", text="on-lithium")
    visitor = site.clinician("analyst", role="analyst")
    analysts.grant(site.hub, "analyst", {"default": True})
    return visitor


def addresses(site, method, queries=QUERIES):
    """Each route's, about both participants and both studies, and for every table."""
    described = site.admin.get("/api/v1/dictionary").json()
    tables = {table for kind in described.values() for table in kind}
    for verb, _, address in routes(site):
        path = address.split("?")[0]
        paths = {path.replace("estimates", table) for table in tables}
        paths |= {path.replace("P002", "P001"), path.replace("/1", "/2", 1)}
        yield from (path + query for path in sorted(paths) for query in queries if verb == method)


def test_no_route_shows_an_analyst_a_note_or_another_study(site, analyst):
    program, shown, told_of_note = site.program(analyst.account), 0, 0
    for address in addresses(site, "GET"):
        for reader in (analyst, program) if address.startswith("/api") else (analyst,):
            answer = reader.get(address)
            assert answer.status_code < 500, address
            secrets = [word for word in ("on-lithium", "P002", "hidden-study") if word not in address]
            assert not any(word in answer.text for word in secrets), address
            shown += answer.is_success and "P001" in answer.text
            if "P002" in address.split("?")[0] or (address.startswith("/api") and "P002" in address):
                assert answer.is_error or "P002" not in answer.text, address
        told_of_note += "P001" in address and "on-lithium" in site.admin.get(address).text
    assert shown >= 10 and told_of_note >= 2
    assert [row["participant"] for row in program.rows(study="default")] == ["P001"]
    page = analyst.read("/participants/P001")
    assert "Add the note" not in page and "Download this period" in page


def test_no_route_lets_an_analyst_change_anything(site, analyst):
    program, before = site.program(analyst.account), contents(site)
    for method in {method for method, *_ in routes(site)} - {"GET"}:
        for address in addresses(site, method, ["?study=default"]):
            if not address.startswith(OWN_ACCOUNT):
                assert analyst.submit(address, **FIELDS).status_code in (403, 405), address
                assert program.request(method, address, json=[]).status_code in (303, 403), address
    assert "can only read" in text_of(analyst.submit("/account/tokens", name="R", writes="on"), 400)
    assert contents(site) == before
    assert "emotide_" in text_of(analyst.submit("/account/tokens", name="R"))


def test_an_administrator_gives_and_takes_studies(site, analyst):
    def seen():
        return [row["participant"] for row in analyst.get("/api/v1/participants").json()]

    site.admin.submit("/accounts/analyst/studies", study=["hidden-study"])
    assert seen() == ["P002"]
    assert site.all(schema.audit)[-2].request.endswith(": -default, +hidden-study")
    site.admin.submit("/accounts/analyst/studies")
    assert seen() == []
    assert "not an analyst" in text_of(site.admin.submit("/accounts/other/studies", study="default"), 400)
    with pytest.raises(InputError, match="is an analyst"):
        accounts.assign(site.hub, 1, ["analyst"])


def test_only_a_token_with_the_write_scope_may_write_to_the_api(site):
    @site.app.post("/api/v1/any/thing")
    def write(viewer: Writer) -> str:
        return viewer.name

    secret = tokens.create(site.hub, "importer", writes=True)
    writer = Visitor(site, headers={"Authorization": f"Bearer {secret}"})
    assert writer.post("/api/v1/any/thing").json() == "(operator)"
    for reader in (site.program(), site.admin):
        assert "write scope" in reader.post("/api/v1/any/thing").json()["detail"]
    assert "importer Writes" in site.admin.read("/account")
