"""What the site's rules say about a message, whatever its score."""

import math
import re
from collections.abc import Mapping
from typing import TypeVar

from spamd.config.addresses import Networks
from spamd.config.mailboxes import report_addresses
from spamd.config.recipients import (
    address_key,
    excluded_addresses,
    is_among,
    is_excluded,
    spellings,
)
from spamd.config.settings import METHODS, Settings
from spamd.filtering.authentication import author_of, has_passed
from spamd.filtering.submission import Envelope, Submission
from spamd.filtering.verdict import Reason, Verdict
from spamd.mail.message import Mail

_NEVER = math.inf
_ALWAYS_REACHABLE = frozenset(("postmaster", "abuse"))
_PLAIN_ADDRESS = re.compile(
    r"""(?:@[\w.,@-]++:)?("?)([\w.#$&'*+/=?^`{|}~-]{1,200}+)\1(?:(@[\w-]++(?>\.[\w-]++)*+)\.?)?"""
)
"""Postfix may deliver postmaster+<a@example.org>, or a%example.org@b.example, to a@example.org."""
_MAX_ADDRESS_CHARS = 500  # a listener may have cut a longer one
Rule = TypeVar("Rule")


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        exempt, thresholds = settings.exempt, settings.thresholds
        self._recipients = _by_key(dict.fromkeys(exempt.recipients, True))
        self._excluded = excluded_addresses(settings.training.exclude)
        self._report_addresses = report_addresses(settings.training)
        self._networks = Networks(exempt.networks)
        self._thresholds = _by_key({k: _or_never(v) for k, v in thresholds.reject_for.items()})
        proofs = _by_key({key: set(map(str.lower, each)) for key, each in exempt.senders.items()})
        self._sender_networks = {k: Networks(v.difference(METHODS)) for k, v in proofs.items()}
        self._sender_methods = {
            k: methods for k, v in proofs.items() if (methods := v.intersection(METHODS))
        }

    def exemption(self, submission: Submission, mail: Mail | None) -> Reason | None:
        """The reason to pass the message unscored, if there is one."""
        exempt, envelope = self.settings.exempt, submission.envelope
        if exempt.authenticated and envelope.login:
            return "authenticated"
        if exempt.local and envelope.is_local:
            return "local"
        is_listed = self._recipients and envelope.recipients and not envelope.has_more_recipients
        if is_listed and all(self._is_exempt(_plain(each)) for each in envelope.recipients):
            return "recipient"
        # sendmail(1) only poses as 127.0.0.1.
        client = "" if envelope.is_relayed or envelope.is_local else envelope.client_address
        if client in self._networks:
            return "network"
        if exempt.senders and self._is_sender_proven(_plain(envelope.sender), client, mail):
            return "sender"
        return None

    def reject_threshold(self, submission: Submission) -> float:
        """From this on, every recipient would have the message rejected. It may be infinite."""
        settings, listener = self.settings, submission.listener
        if listener != "milter" and settings.reject.action == "quarantine":
            return _NEVER
        if listener == "proxy" and settings.proxy.position == "after-queue":
            return _NEVER
        if submission.envelope.has_more_recipients:
            return _NEVER
        thresholds = (self._threshold_of(_plain(each)) for each in submission.envelope.recipients)
        return max(thresholds, default=_or_never(settings.thresholds.reject))

    def is_collected(self, envelope: Envelope, verdict: Verdict) -> bool:
        """Whether `training.collect` may take the message for ham, should nobody report it."""
        training = self.settings.training
        return (
            training.collect
            and bool(envelope.recipients)  # or `exclude` and the report addresses could not apply
            and (verdict.name == "ham" or verdict.reason == "no-model")
            and not (envelope.login or any(map(self._is_kept_private, envelope.recipients)))
        )

    def _threshold_of(self, recipient: str) -> float:
        if (
            self._is_exempt(recipient)
            or is_among(recipient, _ALWAYS_REACHABLE)
            or self._takes_reports(recipient)
        ):
            return _NEVER
        return (
            *_rules_for(recipient, self._thresholds),
            _or_never(self.settings.thresholds.reject),
        )[0]

    def _is_exempt(self, recipient: str) -> bool:
        return bool(_rules_for(recipient, self._recipients))

    def _takes_reports(self, recipient: str) -> bool:
        return is_among(recipient, self._report_addresses)

    def _is_kept_private(self, recipient: str) -> bool:
        return self._takes_reports(recipient) or is_excluded(recipient, self._excluded)

    def _is_sender_proven(self, sender: str, client: str, mail: Mail | None) -> bool:
        if any(client in networks for networks in _rules_for(sender, self._sender_networks)):
            return True
        server = self.settings.training.authserv_id
        if not (self._sender_methods and mail and mail.authentication and server):
            return False
        author = _plain(author_of(mail))
        return any(
            has_passed(mail, server, method, address)
            for method, address in (("dmarc", author), ("dkim", author), ("spf", sender))
            if any(method in each for each in _rules_for(address, self._sender_methods))
        )


def _or_never(threshold: float | None) -> float:
    return _NEVER if threshold is None else threshold


def _by_key(rules: Mapping[str, Rule]) -> dict[str, Rule]:
    return {address_key(name): rule for name, rule in rules.items()}


def _plain(address: str) -> str:
    """Without a route, needless quotes and a final dot. Empty if it could mean another mailbox."""
    found = _PLAIN_ADDRESS.fullmatch(address) if len(address) < _MAX_ADDRESS_CHARS else None
    return f"{found[2]}{found[3] or ''}".lower() if found else ""


def _rules_for(address: str, rules: Mapping[str, Rule]) -> list[Rule]:
    """That of a plain address, that of the same without its +detail, and that of its domain."""
    keys = (*spellings(address)[:2], f"@{address.partition('@')[2]}")
    return [rules[key] for key in keys if key in rules]
