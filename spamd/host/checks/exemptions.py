"""Does Postfix tell us what the exemptions need, and can nobody forge it?"""

from collections.abc import Iterator

from spamd.config.settings import METHODS, Settings
from spamd.host.checks.finding import Finding
from spamd.host.postfix import Postfix, Service


def check_vouching(
    settings: Settings, postfix: Postfix, service: Service, earlier_milters: int
) -> Iterator[Finding]:
    restrictions = (name for name in postfix.settings if name.endswith("_restrictions"))
    has_policy = any(
        "check_policy_service" in postfix.value(name, service) for name in restrictions
    )
    vouched = [
        (f"exempt.senders {sender}", method)
        for sender, proofs in settings.exempt.senders.items()
        for method in map(str.lower, proofs)
        if method in METHODS
    ]
    unmatched = [
        each for each in vouched if not (earlier_milters or (each[1] == "spf" and has_policy))
    ]
    for name, method in unmatched:
        text = (
            f"{name} can never match by {method}, unless it is forged: "
            f"in {service.name}, nothing before us writes Authentication-Results"
        )
        yield Finding("failed", text, "put OpenDMARC or the like before us, or give a network")
    if vouched and set(postfix.default_actions(service)[:earlier_milters]) == {"accept"}:
        text = f"anybody can forge exempt.senders while earlier milters of {service.name} are down"
        yield Finding("failed", text, "give the one that vouches default_action=tempfail")
    elif vouched and not unmatched:
        server = settings.training.authserv_id
        text = (
            f"exempt.senders trusts that what comes before us in {service.name} vouches for senders"
        )
        yield Finding(
            "note",
            text,
            f'see that any mail\'s topmost Authentication-Results is "{server}; METHOD=..."',
        )


def check_without_clients(settings: Settings, transport: Service) -> Iterator[Finding]:
    exempt = settings.exempt
    proofs = {proof.lower() for each in exempt.senders.values() for proof in each}
    if exempt.networks or proofs.difference(METHODS):
        text = (
            f"no exemption by network can ever match: {transport.name} does not tell us the client"
        )
        yield Finding(
            "failed", text, f"run: postconf -P {transport.name}/smtp_send_xforward_command=yes"
        )
