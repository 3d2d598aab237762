import re

import pytest

from tests.site import ROOT


@pytest.mark.parametrize(
    ("name", "page"), [("postfix-main.cf", "docs/postfix.md"), ("junk.sieve", "README.md")]
)
def test_the_manual_shows_the_snippets_that_the_tests_use(name, page):
    assert (ROOT / "config" / name).read_text() in (ROOT / page).read_text()


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / (path or page.name)).read_text(errors="replace")
            headings = [
                line.lower().replace(" ", "-") for line in re.findall(r"(?m)^#+ (.*)", text)
            ]
            assert not anchor or anchor in headings, f"{page.name}: {path}#{anchor}"
