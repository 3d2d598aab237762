"""Client certificates for a real Valkey or Redis, which asks for one by default."""

import pytest

from tests.certificates import make_certificates

NO_CERTIFICATE = {"cert_file": None, "key_file": None}
REACHED = "has no model under"


def failure(site, store, **changes):
    site.configure(sharing=store.settings("follow") | changes)
    return site.check("sharing")["failed"]


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
def test_a_missing_or_foreign_certificate_is_named(new_site, store, folder, protocol):
    store.stop()
    store.start("--tls-protocols", protocol)
    make_certificates(folder, "foreign")
    assert REACHED in failure(new_site, store)
    assert "wants a client certificate" in failure(new_site, store, **NO_CERTIFICATE)
    foreign = failure(new_site, store, cert_file="foreign.pem", key_file="foreign.key")
    assert "is not signed by the authority" in foreign


def test_a_server_that_asks_for_no_certificate_needs_none(new_site, store):
    store.stop()
    store.start("--tls-auth-clients", "no")
    assert REACHED in failure(new_site, store, **NO_CERTIFICATE)


def test_one_file_may_hold_certificate_and_key(new_site, store, folder):
    both = "".join((store.folder / name).read_text() for name in ("client.pem", "client.key"))
    (folder / "both.pem").write_text(both)
    assert REACHED in failure(new_site, store, cert_file="both.pem", key_file=None)


def test_ca_file_may_hold_the_servers_certificate_and_no_other(new_site, store, folder):
    assert REACHED in failure(new_site, store, ca_file="store/server.pem")
    make_certificates(folder)
    assert "CERTIFICATE_VERIFY_FAILED" in failure(new_site, store, ca_file="ca.pem")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"key_file": "missing"}, "missing: No such file"),
        ({"key_file": "store/server.key"}, "not a certificate and its unencrypted key"),
        ({"ca_file": "store/password"}, "password: not a certificate"),
    ],
)
def test_a_wrong_file_is_named(new_site, store, change, cause):
    assert cause in failure(new_site, store, **change)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"cert_file": None}, "sharing.key_file needs sharing.cert_file"),
        ({"url": "redis://127.0.0.1:1"}, "sharing.cert_file has no effect without TLS"),
    ],
)
def test_settings_that_cannot_work(new_site, store, change, fault):
    new_site.configure(sharing=store.settings("follow") | change)
    assert fault in new_site.run("check", "configuration", status=2).stderr


def test_a_key_that_anybody_may_read_is_named(site, store):
    site.configure(sharing=store.settings("publish"))
    (store.folder / "client.key").chmod(0o644)
    assert f"anybody may read {store.folder}/client.key" in site.check("permissions")["failed"]
