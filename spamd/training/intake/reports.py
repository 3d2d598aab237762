"""What a message in the report folder reports, and whether its sender may be believed."""

import re
from ipaddress import ip_network

from msgspec import Struct

from spamd.config.mailboxes import report_addresses
from spamd.config.recipients import is_among
from spamd.config.training import Training
from spamd.mail.canonical import Canonical
from spamd.mail.delivery import Delivery
from spamd.mail.enclosures import attached_messages, feedback_type, is_bounce
from spamd.mail.hops import Hop, read_hop

MAX_ATTACHED = 500
INLINE = "forwarded inline; only a message that is attached can be learnt"
UNTRUSTED = "sent by nobody who logged in, and not from training.report_networks"
_FEEDBACK = {"abuse": True, "fraud": True, "not-spam": False}
_FORWARD = re.compile(r"\[?(?:fwd?|wg|tr|rv|enc|doorst|vb|vs|pd|i|转发|転送) ?[:：]", re.IGNORECASE)


class Dragged(Struct, frozen=True):
    reporter: str
    """Whom it was delivered to, if it says."""


class Forwarded(Struct, frozen=True):
    reporter: str
    is_spam: bool
    messages: list[bytes]


class Unusable(Struct, frozen=True):
    cause: str
    sender: str
    """For the sysadmin: the user, or else the address of the client."""


class ReportRules:
    def __init__(self, training: Training) -> None:
        self._addresses = report_addresses(training)
        self._networks = [ip_network(network) for network in training.report_networks]

    def read(self, report: Canonical, delivery: Delivery) -> Dragged | Forwarded | Unusable:
        delivered_to = delivery.delivered_to()
        was_sent_here = any(
            is_among(address, self._addresses) for address in delivered_to or delivery.addressees()
        )
        attached, feedback = attached_messages(report), feedback_type(report)
        origin, is_trusted = self._origin(delivery)
        # The report address may be unknown to us, so what looks like a report is taken for one.
        # Spam, though, may have a forward's subject, or a message attached.
        signs = sum(map(bool, (attached, _FORWARD.match(report.subject), is_trusted)))
        if not (was_sent_here or signs >= 2 or feedback is not None):
            return Dragged(delivered_to[0] if delivered_to else "")
        if not is_trusted:
            return Unusable(UNTRUSTED, str(origin.client or "an unknown client"))
        reporter = origin.login or delivery.sender()
        if is_bounce(report):  # our own server makes these, of what an outsider sends
            return Unusable("a bounce", reporter)
        if feedback is not None and feedback not in _FEEDBACK:
            return Unusable("an ARF report that is not about spam", reporter)
        if not attached:
            return Unusable(
                INLINE if feedback is None else "an ARF report of headers only", reporter
            )
        if len(attached) > MAX_ATTACHED:
            return Unusable(f"has more than {MAX_ATTACHED} messages attached", reporter)
        return Forwarded(reporter, _FEEDBACK.get(feedback or "", True), attached)

    def _origin(self, delivery: Delivery) -> tuple[Hop, bool]:
        """Follow the Received headers back for as long as our own servers wrote them."""
        hop, is_trusted = Hop(None), False
        for earlier in map(read_hop, delivery.received()):
            if earlier.is_final:
                continue
            hop = earlier
            if hop.is_authenticated:
                return hop, True
            is_trusted = hop.client is not None and any(hop.client in n for n in self._networks)
            if not is_trusted:
                break
        return hop, is_trusted
