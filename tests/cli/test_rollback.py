import shutil

from spamd.demo.examples import example_mail
from tests.site import MISSED_SPAM, NEXT_SPAM, SPAM


def test_rollback_reaches_the_daemon_and_lasts_until_it_is_ended(site):
    first = site.score(SPAM)["model"]
    site.report(MISSED_SPAM)
    site.serve()
    assert f"has loaded model {first}" in site.run("rollback").stdout
    assert "no model is kept that is older" in site.run("rollback", status=1).stderr

    done = site.run("train", "--spam", site.write("more", [NEXT_SPAM]))
    assert "52 spam" in done.stdout
    assert "on hold" in done.stdout
    status = site.status()
    assert (status["held"], status["model"]["id"], status["daemons"][0]["model"]) == (
        True,
        first,
        first,
    )

    latest = site.train("--resume")
    assert not site.status()["held"]
    site.run("rollback", first[:6].upper())
    site.run("rollback", latest)
    assert site.score(SPAM)["model"] == latest


def test_the_newest_models_are_kept_and_the_last_of_earlier_days(site):
    models = [site.score(SPAM)["model"]]
    for raw in example_mail("campaign", range(6)):
        models.append(site.train("--spam", site.write("more", [raw]), days=2))
    kept = [line.split()[0] for line in site.run("rollback", "--list").stdout.splitlines()]
    assert kept == [*models[:2:-1], models[0]]


def test_rollback_from_a_damaged_model_and_never_to_one(site):
    first, second = site.score(SPAM)["model"], site.report(MISSED_SPAM)
    shutil.copyfile(site.config, site.state / "model")
    assert "not a spamd model" in site.run("rollback", second, status=1).stderr
    site.run("rollback")
    assert site.score(SPAM)["model"] == first
