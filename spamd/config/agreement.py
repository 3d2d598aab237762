"""Settings that are valid one by one, and cannot be meant together."""

from collections.abc import Iterator
from ipaddress import ip_network

from spamd.config.addresses import is_loopback, unix_path
from spamd.config.mailboxes import imap_source
from spamd.config.settings import LISTENERS, LOWEST_REJECT, METHODS, Settings
from spamd.config.training import Training

Disagreement = tuple[tuple[str, ...], str]
"""The settings concerned, the one to point at first; and what is wrong."""


_LISTEN = tuple(f"listen.{name}" for name in LISTENERS)
_REJECT = ("thresholds.reject", "thresholds.reject_for")


def disagreements(settings: Settings) -> Iterator[Disagreement]:
    yield from _in_listeners(settings)
    yield from _in_rejecting(settings)
    yield from _in_exempting(settings)
    yield from _in_sharing(settings)
    yield from _in_imap(settings.training)
    yield from _in_training(settings.training, is_told=settings.spamc.tell)


def _in_listeners(settings: Settings) -> Iterator[Disagreement]:
    addresses = settings.listen.addresses()
    if not settings.listen.for_mail():
        yield _LISTEN, "listen names no listener for mail; set its milter, proxy or spamc"
    taken: dict[str, str] = {}
    for name, address in addresses.items():
        if (first := taken.setdefault(address, name)) != name:
            yield (f"listen.{name}",), f"listen.{name} has the same address as listen.{first}"
        if not (unix_path(address) or is_loopback(address) or settings.of(name).clients):
            fault = (
                f"listen.{name} ({address}) is not on loopback, so name those who may connect "
                f"in {name}.clients"
            )
            yield (f"listen.{name}", f"{name}.clients"), fault
    if any(ip_network(network).prefixlen == 0 for network in settings.proxy.clients):
        fault = "proxy.clients lets everybody in, and the next hop would relay for them"
        yield ("proxy.clients",), fault
    if settings.spamc.tell and not settings.listen.spamc:
        yield ("spamc.tell", *_LISTEN), "spamc.tell has no effect without listen.spamc"


def _in_rejecting(settings: Settings) -> Iterator[Disagreement]:
    tag, rejects = settings.thresholds.tag, settings.thresholds.for_rejecting()
    for name, reject in rejects.items():
        if reject < LOWEST_REJECT:
            fault = f"{name} ({reject}) is below {LOWEST_REJECT}: much ham would be refused"
            yield (name.split()[0],), fault
        elif reject < tag:
            fault = f"{name} ({reject}) is below thresholds.tag ({tag}): ham would be refused"
            yield (name.split()[0], "thresholds.tag"), fault
    if not rejects and settings.reject.action == "quarantine":
        fault = "reject.action is quarantine, but without thresholds.reject nothing is held"
        yield ("reject.action", *_REJECT), fault
    listen = settings.listen
    if not rejects or listen.milter or not listen.for_mail():
        return
    if settings.reject.action == "quarantine":
        fault = "reject.action is quarantine, but only the milter can have mail held"
        yield ("reject.action", *_LISTEN), fault
    elif not listen.spamc and settings.proxy.position == "after-queue":
        fault = (
            "thresholds.reject has no effect: the only listener is the proxy, and after the queue "
            "it only tags, since a refusal would be bounced to a forged sender; remove it, or use "
            "smtpd_proxy_filter with proxy.position: before-queue"
        )
        yield (*_REJECT, "proxy.position", *_LISTEN), fault


def _in_exempting(settings: Settings) -> Iterator[Disagreement]:
    exempt, listen = settings.exempt, settings.listen
    knows_clients = bool(listen.milter or listen.proxy or not listen.spamc)
    unknown = "spamc does not say where mail comes from; use the milter or the proxy"
    if exempt.networks and not knows_clients:
        yield ("exempt.networks", *_LISTEN), f"exempt.networks can never match: {unknown}"
    for sender, proofs in exempt.senders.items():
        for proof in proofs:
            never = f"exempt.senders {sender} can never match by {proof}"
            if proof.lower() not in METHODS and not knows_clients:
                yield ("exempt.senders", *_LISTEN), f"{never}: {unknown}"
            elif proof.lower() in METHODS and not settings.training.authserv_id:
                remedy = "set training.authserv_id to the name in your own Authentication-Results"
                yield ("exempt.senders", "training.authserv_id"), f"{never}: {remedy}"


def _in_sharing(settings: Settings) -> Iterator[Disagreement]:
    sharing, training = settings.sharing, settings.training
    if sharing.role and not sharing.url:
        yield ("sharing.role", "sharing.url"), f"sharing.role is {sharing.role}, so set sharing.url"
    if sharing.url and not sharing.role:
        yield ("sharing.url", "sharing.role"), "sharing.url needs sharing.role: publish or follow"
    for name in ("ca_file", "cert_file"):
        if getattr(sharing, name) and sharing.url and not sharing.is_encrypted:
            yield (f"sharing.{name}",), f"sharing.{name} has no effect without TLS; write rediss://"
    if sharing.key_file and not sharing.cert_file:
        yield ("sharing.key_file", "sharing.cert_file"), "sharing.key_file needs sharing.cert_file"
    for name, is_set in (
        ("training.collect", training.collect),
        ("spamc.tell", settings.spamc.tell),
    ):
        if is_set and sharing.role == "follow":
            yield (name,), f"{name} has no effect on a host that follows, since it does not train"


def _in_imap(training: Training) -> Iterator[Disagreement]:
    ways = ("password_file", "token_file", "token_command")
    chosen = tuple(f"training.imap.{way}" for way in ways if getattr(training.imap, way))
    if len(chosen) > 1:
        yield chosen, f"{' and '.join(chosen)} exclude each other; keep one"
    for name in ("spam", "ham", "reports"):
        if any(map(imap_source, getattr(training, name))) and not chosen:
            fault = (
                f"training.{name} has an IMAP source, so set training.imap.password_file, "
                "token_file or token_command"
            )
            yield (f"training.{name}", *(f"training.imap.{way}" for way in ways)), fault


def _in_training(training: Training, *, is_told: bool) -> Iterator[Disagreement]:
    for source in set(training.spam) & set(training.ham):
        imap = imap_source(source)
        if (imap and imap[1]) or source.rstrip("/").endswith(("/cur", "/new")):
            fault = (
                f"{source} is one folder, so it cannot be in both training.spam and training.ham"
            )
            yield ("training.ham", "training.spam"), fault
    if training.collect and not (training.spam or training.reports or is_told):
        fault = (
            "training.collect needs training.reports, training.spam or spamc.tell: with nowhere "
            "to report spam, all that is missed would be learnt as ham"
        )
        yield ("training.collect", "training.reports", "training.spam", "spamc.tell"), fault
    if training.max_samples < 2 * training.min_samples:
        fault = (
            f"training.max_samples ({training.max_samples}) leaves no room for "
            f"training.min_samples ({training.min_samples}) of both spam and ham"
        )
        yield ("training.max_samples", "training.min_samples"), fault
    if training.max_age_days <= training.grace_days:
        fault = "training.max_age_days must be above training.grace_days, or mail expires unlearnt"
        yield ("training.max_age_days", "training.grace_days"), fault
