"""No content leaves a message unscored."""

from bench.hostile import HOSTILE


def test_a_message_over_the_budget_is_scored_logged_and_counted(site):
    site.listen("milter", "metrics")
    site.serve()
    for name in ("a long reference in a style", "270,000 parameters"):
        raw = HOSTILE[name]()
        assert (
            site.send(raw).headers["X-Spam-Probability"] == f"{site.score(raw)['probability']:.4f}"
        )
    site.await_log("partial=budget")
    assert site.metrics()['partly_read_total{reason="budget"}'] == 1
    for command in ("score", "explain"):
        assert "over the budget" in site.run(command, "-", given=raw).stderr
