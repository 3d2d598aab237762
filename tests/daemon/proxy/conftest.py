import pytest


@pytest.fixture
def proxy(site, next_hop):
    """A site that is about to serve as a proxy in front of `next_hop`."""
    site.listen("proxy", next_hop=next_hop.address, position="before-queue")
    return site
