import pytest

from tests.site import ROOT


@pytest.mark.parametrize("name", ["postfix-main.cf", "junk.sieve"])
def test_readme_shows_the_snippets_that_the_tests_use(name):
    assert (ROOT / "config" / name).read_text() in (ROOT / "README.md").read_text()
