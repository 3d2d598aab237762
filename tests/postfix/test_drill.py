"""The short form of `make bench BENCH='--only drill'`."""

import pytest

from bench.drill import ROUTES, Drill


@pytest.mark.parametrize("route", ROUTES)
def test_no_mail_is_lost_under_reloads_and_kills(site, postfix, route):
    outcome = Drill(site, postfix, route).run(600)
    assert outcome.accepted >= 600
    assert (outcome.lost, outcome.damaged, outcome.deferred_by_reloads) == (0, 0, 0)
    assert outcome.deferred_by_kills > 0
    assert outcome.duplicated == 0 or route != "milter"
