import shutil

from tests.site import MISSED_SPAM


def problems(site, **options):
    return {each["kind"]: each for each in site.status(1, **options)["problems"]}


def test_a_new_site_is_told_what_is_missing(new_site):
    output = new_site.run("status", status=1).stdout
    assert "needs 50 more spam and 50 more ham" in output
    assert "set training.spam; set training.ham or training.collect" in output
    assert "no daemon is running" in output
    assert not new_site.state.exists()


def test_a_working_site(site):
    site.mailbox("one").deliver(MISSED_SPAM, ".Junk")
    site.configure(training={"spam": ["vmail/*/*/Maildir"]})
    site.serve()
    model = site.train()
    status = site.status()
    assert (status["ok"], status["problems"]) == (True, [])
    assert status["daemons"] == [{"pid": site.daemon.pid, "model": model}]
    assert {(each["role"], each["spam"], each["ham"]) for each in status["stock"]["sources"]} == {
        ("given", 50, 50),
        ("spam", 1, 0),
    }
    output = site.run("status").stdout
    assert f"Published model {model}" in output
    assert "51 spam and 50 ham" in output
    site.stop()
    assert problems(site)["unscored"]["reason"] == "no daemon is running"


def test_training_is_stale_when_it_does_not_run_or_keeps_failing(site):
    site.serve()
    assert site.status(days=9)["ok"]  # it is trained by hand
    site.mailbox("one").deliver(MISSED_SPAM, ".Junk")
    site.configure(training={"spam": ["vmail/*/*/Maildir"]})
    site.train()
    assert site.status(days=1)["ok"]
    assert "has not run" in problems(site, days=1.1)["stale"]["reason"]
    shutil.rmtree(site.folder / "vmail")
    site.run("train", status=1, days=1.1)
    assert "up to date" in problems(site, days=1.1)["stale"]["reason"]


def test_a_daemon_without_the_published_model(site):
    model = site.state / "model"
    model.rename(site.folder / "aside")
    model.write_bytes(b"damaged")
    site.serve()
    assert "not a spamd model" in problems(site)["unscored"]["reason"]
    (site.folder / "aside").rename(model)
    assert f"send SIGHUP to process {site.daemon.pid}" in problems(site)["unscored"]["remedy"]


def test_sources_that_all_match_nothing_and_a_damaged_store_do_not_pass_for_training(site):
    site.serve()
    site.configure(training={"spam": ["typo/*"]})
    site.run("train", days=2)
    assert "stale" in problems(site, days=2)
    (site.state / "samples.sqlite").write_bytes(b"junk" * 100)
    site.run("train", status=1)
    assert site.status()["last_run"]["result"] == "failed"


def test_a_site_that_learns_only_by_spamc_is_stale_when_its_runs_keep_failing(site):
    site.listen("spamc")
    site.configure(spamc={"tell": True})
    site.serve()
    site.train()
    assert site.status(days=1)["ok"]
    (site.state / "samples.sqlite").write_bytes(b"junk" * 100)
    site.run("train", status=1, days=2)
    assert "up to date" in problems(site, days=2)["stale"]["reason"]


def test_slips_in_the_thresholds_are_named(new_site):
    for thresholds in ({"reject": 0.0999}, {"reject_for": {"example.org": 0.89}}):
        new_site.configure(thresholds=thresholds | {"tag": 0.05})
        assert "is below 0.9: much ham would be refused" in new_site.run("check", status=2).stderr
    new_site.configure(thresholds={"reject": 0.95})
    assert "thresholds.reject is 0.95" in new_site.check("configuration")["note"]
    new_site.configure(thresholds={"tag": 0.095})
    assert "thresholds.tag is 0.095" in new_site.check("configuration")["note"]
    assert new_site.status(1)["thresholds"] == {"tag": 0.095, "reject": None}


def test_a_run_dated_in_the_future_does_not_hide_stale_training(site):
    site.mailbox("one").deliver(MISSED_SPAM, ".Junk")
    site.configure(training={"spam": ["vmail/*/*/Maildir"]})
    site.serve()
    site.train(days=20)
    assert "dated in the future" in problems(site, days=5)["stale"]["reason"]
