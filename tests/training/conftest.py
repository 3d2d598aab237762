import pytest

MAILDIRS = "vmail/*/*/Maildir"


@pytest.fixture
def office(new_site):
    """Past its first run, with empty mailboxes. It never has enough samples for a fit."""
    new_site.configure(
        training={"spam": [f"{MAILDIRS}/.Junk"], "ham": [MAILDIRS], "min_samples": 40_000}
    )
    for user in ("one", "two"):
        new_site.mailbox(user).folder(".Junk")
    new_site.run("train")
    return new_site
