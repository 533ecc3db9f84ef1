"""What holds for every page of the docs."""

import re

import pytest

from tests.docs.manual import PAGES, ROOT, text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_with_examples_has_tests_of_its_own(page):
    tests = ROOT / f"tests/docs/test_{page.stem.lower().replace('-', '_')}.py"
    for language in set(re.findall(r"(?m)^ *```(\w+)", text(page))) - {"text"}:
        assert f'"{language}"' in tests.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
