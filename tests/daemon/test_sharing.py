"""One trainer and several daemons, with a real store between them."""

import signal
import time

import pytest
import zstandard

from spamd.demo.examples import example_mail
from tests.followers import await_model, model_of, under_load
from tests.site import HAM, MISSED_SPAM, NEXT_SPAM, Site, wait_for

KEY = "spamd:model"


@pytest.fixture
def followers(folder, store):
    sites = []
    for number in range(3):
        (folder / f"mx{number}").mkdir()
        sites.append(Site(folder / f"mx{number}"))
        sites[-1].listen("milter", "metrics")
        sites[-1].configure(sharing=store.settings("follow"))
    yield sites
    for each in sites:
        each.stop()


@pytest.fixture
def trainer(site, store):
    site.configure(sharing=store.settings("publish"))
    return site


def test_three_daemons_switch_under_load_through_outage_and_damage(trainer, followers, store):
    first = trainer.train()
    for each in followers:
        each.serve()
    await_model(followers, first)
    with under_load(followers) as seen:
        second = trainer.report(MISSED_SPAM)
        await_model(followers, second)

        store.process.send_signal(signal.SIGSTOP)  # silent, which is worse than gone
        time.sleep(1)
        assert {model_of(each) for each in followers} == {second}
        store.stop()
        done = trainer.run("train", "--spam", trainer.write("more", [NEXT_SPAM]), status=1)
        assert "the other hosts keep their model" in done.stderr
        assert any(
            "do not get the model" in each["reason"] for each in trainer.status(1)["problems"]
        )
        for each in followers:
            each.await_log("cannot follow the store")
            assert each.metrics()["store_up"] == 0
        store.start()
        third = trainer.train()
        await_model(followers, third)

        with store.client() as client:
            sound = client.hget(KEY, "data")
            flipped = bytearray(zstandard.ZstdDecompressor().decompressobj().decompress(sound))
            flipped[1_000_000] ^= 1
            damages = (
                zstandard.compress(flipped),
                sound[:-1000],
                b"junk",
                zstandard.compress(bytes(300 << 20)),
            )
            for count, data in enumerate(damages, 1):
                client.hset(KEY, mapping={"id": "0123456789ab", "data": data, "stamp": count})
                for each in followers:
                    each.await_log("refusing model 0123456789ab", count)
        assert "is not a spamd model" in trainer.check("sharing")["failed"]
        assert followers[0].metrics()["store_models_refused_total"] == len(damages)
        assert {model_of(each) for each in followers} == {third}

        trainer.run("rollback")
        await_model(followers, second)
    assert len({first, second, third}) == 3
    assert seen == {f"ham; model={model}" for model in (first, second, third)}


def test_a_daemon_starts_from_its_copy_while_the_store_is_down(trainer, followers, store):
    model, follower = trainer.train(), followers[0]
    assert "fetches one from the store" in follower.check("model")["note"]
    follower.serve()
    await_model([follower], model)
    assert not follower.check("model", "sharing", "listeners", "sources")["failed"]
    (follower.state / "daemon/model").write_bytes(b"damaged")
    trainer.train()
    follower.await_log("fetched model", 2)
    wait_for(lambda: "is sound" in follower.check("model")["ok"], follower.log)
    follower.stop()
    store.stop()
    follower.serve()
    assert model_of(follower) == follower.score(HAM)["model"] == model
    wait_for(lambda: "cannot follow the store" in str(follower.status(None)), follower.log)
    assert "the host that trains" in follower.run("train", status=2).stderr


def test_a_model_that_forget_has_deleted_goes_from_the_other_hosts_too(trainer, followers):
    follower = followers[0]
    follower.serve()
    await_model([follower], trainer.train())
    trainer.run("forget", trainer.write("private", example_mail("ham", range(5))))
    await_model([follower], "no-model")
    assert not (follower.state / "daemon/model").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ca_file": None}, "CERTIFICATE_VERIFY_FAILED"),
        ({"url": "rediss://localhost:PORT"}, "Hostname mismatch"),
        ({"password_file": None}, "Authentication required"),
        ({"password_file": "missing"}, "missing: No such file"),
    ],
)
def test_a_store_that_cannot_be_trusted_or_entered_is_named(new_site, store, change, cause):
    settings = store.settings("follow") | change
    new_site.configure(sharing=settings | {"url": settings["url"].replace("PORT", str(store.port))})
    assert cause in new_site.check("sharing")["failed"]
