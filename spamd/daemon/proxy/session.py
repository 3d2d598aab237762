"""One client of the SMTP proxy. aiosmtpd reads its commands; the answers are ours."""

import asyncio
import logging
import re
import socket
from collections import defaultdict
from dataclasses import dataclass, field

import aiosmtpd.smtp
from aiosmtpd.smtp import SMTP

from spamd.daemon.logs import action_of, log_message, quoted, word
from spamd.daemon.occupancy import Occupancy
from spamd.daemon.proxy.next_hop import IDENT, NextHopError
from spamd.daemon.proxy.relay import Relay
from spamd.daemon.proxy.spares import Spares
from spamd.daemon.proxy.upload import Upload
from spamd.daemon.scorer import Scorer
from spamd.daemon.session import Session
from spamd.filtering.filter import fault_place
from spamd.filtering.submission import Envelope, Submission
from spamd.filtering.verdict import Action
from spamd.mail.canonical import bytes_needed
from spamd.mail.marking import blank_line, marked
from spamd.protocols.smtp import xforward
from spamd.protocols.smtp.paths import address_in
from spamd.protocols.smtp.replies import Reply, own_reply

log = logging.getLogger(__name__)
# aiosmtpd would log all that it is sent, and prepares each line for that even if nothing is logged.
aiosmtpd.smtp.log.disabled = True
aiosmtpd.smtp.sanitized_log = lambda *_, **__: None

MAX_COMMAND_BYTES = 16 << 10
MAX_RECIPIENTS = 10_000
_NEVER_SECONDS = 1e6
_HOSTNAME = socket.gethostname() or "localhost"
_DOMAIN = re.compile(r"[\w.-]{1,253}", re.ASCII)
_SPARES = Spares()  # the worker's
_COMMANDS = "HELO EHLO LHLO XFORWARD MAIL RCPT DATA RSET NOOP VRFY QUIT XPROBE".split()
_OWN_EXTENSIONS = (b"PIPELINING", b" ".join((b"XFORWARD", *xforward.NAMES)))
_OK = "250 2.0.0 Ok"
_GO_AHEAD = "354 End data with <CR><LF>.<CR><LF>"
_LATER = "451 4.3.0 The mail cannot be passed on now; try again later"
_CLOSING = b"421 4.3.2 Closing the connection; try again later\r\n"


@dataclass(slots=True)
class _Transaction:
    attributes: dict[bytes, bytes] = field(default_factory=dict)
    sender: str | None = None
    recipients: list[str] = field(default_factory=list)
    is_deferred: bool = False
    """After a 4xx, the commands that were sent ahead must not get a 5xx for their order."""
    is_received: bool = False
    """As far as it is kept. From here on, closing could have it delivered twice."""


class ProxySession(Session, SMTP):
    listener = "proxy"
    refusal = b"421 4.7.0 This client is not in proxy.clients\r\n"
    deferral = b"421 4.3.2 Too many connections; try again later\r\n"
    descriptors = 2
    line_length_limit = 256 << 10  # also half of what the stream holds before it stops reading
    command_size_limit = MAX_COMMAND_BYTES
    command_size_limits = defaultdict(lambda: MAX_COMMAND_BYTES)  # noqa: RUF012 - as in aiosmtpd

    def __init__(self, scorer: Scorer, occupancy: Occupancy, peer: tuple[str, int] | None):
        Session.__init__(self, scorer, occupancy, peer)
        SMTP.__init__(
            self,
            self,
            enable_SMTPUTF8=True,
            hostname=_HOSTNAME,
            ident=IDENT,
            loop=asyncio.get_running_loop(),
        )
        self._smtp_methods = {name: getattr(self, f"smtp_{name}") for name in _COMMANDS}
        self._relay = Relay(_SPARES)
        self._transaction = _Transaction()
        self._upload: Upload | None = None
        self._is_finishing = False
        self._held = 0

    def __dir__(self) -> list[str]:
        """aiosmtpd would search all that this names for hooks, anew for each connection."""
        return []

    def _reset_timeout(self, duration: float | None = None) -> None:
        """aiosmtpd's timer would span all of DATA. The worker closes what is really idle."""
        self._timeout_handle = self._timeout_handle or self.loop.call_later(_NEVER_SECONDS, int)

    async def push(self, status: str | bytes) -> None:
        self._socket.write((status.encode() if isinstance(status, str) else status) + b"\r\n")
        if self._socket.get_write_buffer_size() or self._socket.is_closing():
            await self._writer.drain()

    def data_received(self, data: bytes) -> None:
        self._note_traffic()
        if self._upload:  # past that many bytes, it streams through
            self._held = min(self._held + len(data), bytes_needed(self.settings.scan.limit_bytes))
            self._hold(self._held)
        super().data_received(data)

    def eof_received(self) -> bool:
        """aiosmtpd leaves closing to its handler, which a health check's EOF cancels unstarted."""
        super().eof_received()
        return False

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # After the cancellation that this has begun, which aborts a message that is on its way.
        self.loop.call_soon(self._release)

    def _release(self) -> None:
        self._relay.close()
        self._handler_coroutine = None  # its traceback holds the message, until a full collection

    def finish(self) -> None:
        self._is_finishing = True
        if self._transaction.sender is None and not self._socket.is_closing():
            self._socket.write(_CLOSING)
            self._socket.close()

    @property
    def is_sheddable(self) -> bool:
        return not self._transaction.is_received

    def drop(self, cause: str) -> None:
        if not self._socket.is_closing():
            self._socket.write(_CLOSING)
        super().drop(cause)

    async def handle_exception(self, error: Exception) -> str:
        if isinstance(error, NextHopError):
            self._warn(f"next hop {self.settings.proxy.next_hop}: {error}; answering 451")
        else:
            log.error("the proxy has failed: %s", fault_place(error))
        if self._upload and not self._upload.has_ended:
            self.drop("the rest of a message would be read as commands")
        self._reset()
        self._transaction.is_deferred = True
        return _LATER

    async def smtp_HELO(self, hostname: str) -> None:
        if await self._greet(hostname):
            await self.push(f"250 {_HOSTNAME}")

    async def smtp_EHLO(self, hostname: str) -> None:
        if await self._greet(hostname):
            passed_through = await self._relay.extensions(self.settings.proxy)
            *lines, last = (_HOSTNAME.encode(), *passed_through, *_OWN_EXTENSIONS)
            await self.push(b"".join(b"250-%s\r\n" % line for line in lines) + b"250 " + last)

    async def smtp_LHLO(self, _: str | None) -> None:
        # Postfix would bounce the message for a 5xx.
        self._warn("it speaks LMTP, and the proxy only SMTP; closing")
        await self.push("421 4.3.5 This proxy speaks SMTP, not LMTP")
        self._socket.close()

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        if self._transaction.sender is not None:
            await self.push("503 5.5.1 XFORWARD must come before MAIL")
        elif attributes := xforward.read_attributes(_as_sent(arg)):
            self._transaction.attributes.update(attributes)
            await self.push(_OK)
        else:
            await self.push("501 5.5.4 Syntax: XFORWARD NAME=VALUE...")

    async def smtp_MAIL(self, arg: str | None) -> None:
        transaction, argument = self._transaction, _as_sent(arg)
        if not self._relay.helo:
            await self.push("503 5.5.1 Send EHLO first")
        elif transaction.sender is not None:
            await self.push("503 5.5.1 A message has begun already")
        elif (sender := address_in(argument, b"FROM:")) is None:
            await self.push("501 5.5.4 Syntax: MAIL FROM:<address>")
        elif self._is_finishing:
            self.finish()
        else:
            command = b"MAIL " + argument
            reply = await self._relay.mail(command, transaction.attributes, self.settings.proxy)
            transaction.sender = sender if reply.is_success else None
            transaction.is_deferred = reply.is_temporary
            self._note_refusal(f"from=<{word(sender)}>", reply)
            await self.push(reply.text)

    async def smtp_RCPT(self, arg: str | None) -> None:
        transaction, argument = self._transaction, _as_sent(arg)
        if transaction.sender is None:
            await self._out_of_order("503 5.5.1 Send MAIL first")
        elif (recipient := address_in(argument, b"TO:")) is None:
            await self.push("501 5.5.4 Syntax: RCPT TO:<address>")
        elif len(transaction.recipients) >= MAX_RECIPIENTS:
            await self.push(f"452 4.5.3 The limit is {MAX_RECIPIENTS} recipients")
        else:
            reply = await self._relay.recipient(b"RCPT " + argument)
            if reply.is_success:
                transaction.recipients.append(recipient)
            transaction.is_deferred |= reply.is_temporary
            self._note_refusal(f"to=<{word(recipient)}>", reply)
            await self.push(reply.text)

    async def smtp_RSET(self, arg: str) -> None:
        self._reset()
        await self.push(_OK)

    async def smtp_DATA(self, arg: str) -> None:
        if not self._transaction.recipients:
            await self._out_of_order("554 5.5.1 No recipient has been accepted")
            return
        await self.push(_GO_AHEAD)
        self._upload = upload = Upload(self._reader)
        try:
            reply = await self._filter(upload)
        except NextHopError:
            await upload.skip_rest()
            raise
        await upload.skip_rest()
        self._reset()
        await self.push(reply.text)

    async def smtp_XPROBE(self, _: str | None) -> None:
        """For `spamd check`: like DATA, but the verdict is the reply, and nothing is passed on."""
        await self.push(_GO_AHEAD)
        self._upload = upload = Upload(self._reader)
        raw = await upload.beginning(bytes_needed(self.settings.scan.limit_bytes))
        await upload.skip_rest()
        submission = Submission(raw, Envelope(), listener=self.listener)
        verdict, seconds = self._scorer.verdict_for(submission)
        log_message(submission, verdict, seconds, {"action": "probe"})
        self._reset()
        await self.push(f"250 2.0.0 {verdict.summary}")

    async def _filter(self, upload: Upload) -> Reply:
        max_bytes = bytes_needed(self.settings.scan.limit_bytes)
        raw = await upload.beginning(max_bytes)
        self._transaction.is_received = True
        if not upload.has_ended and blank_line(raw) == len(raw):  # forged lines may be yet to come
            self._warn(f"a header block is over the limit of {max_bytes:,} bytes; answering 451")
            return own_reply("451 4.3.4 The header of the message is too long")
        submission = Submission(raw, self._filter_envelope(), listener=self.listener)
        verdict, seconds = self._scorer.verdict_for(submission)
        reply = None
        try:
            if verdict.action is Action.REFUSE:
                reply = own_reply(verdict.reply)
                if verdict.is_spam and submission.envelope.queue_id:
                    self._warn("refusing queued mail, which will bounce; is proxy.position true?")
            else:
                start = marked(
                    raw, verdict.add_headers, verdict.remove_headers, verdict.subject_tag
                )
                reply = await self._relay.message(start, upload)
        finally:
            outcome = {**action_of(verdict), "reply": reply.last_line if reply else "none"}
            log_message(submission, verdict, seconds, outcome)
        if reply.is_success:  # what nobody gets, nobody can report
            self._scorer.collect(submission, verdict)
        return reply

    def _filter_envelope(self) -> Envelope:
        transaction = self._transaction
        client = ["", "", self._peer[0] if self._peer else ""]
        if transaction.attributes:
            names = (b"IDENT", b"NAME", b"ADDR")
            client = [xforward.value_of(transaction.attributes, name) for name in names]
        queue_id, name, address = client
        recipients = tuple(transaction.recipients)
        sender = transaction.sender or ""
        return Envelope(
            queue_id,
            name,
            address,
            "",
            sender,
            recipients,
            is_local=xforward.is_local(transaction.attributes),
            is_relayed=not transaction.attributes,
        )

    async def _greet(self, hostname: str | None) -> bool:
        if not hostname:
            await self.push("501 5.5.4 Syntax: EHLO hostname")
            return False
        self._reset()
        # The mail server's own name suits it better than this host's, which may be unqualified.
        self._relay.helo = hostname if _DOMAIN.fullmatch(hostname) else _HOSTNAME
        return True

    def _note_refusal(self, address: str, reply: Reply) -> None:
        if not reply.is_success:
            self._warn(f"the next hop has refused {address} with {quoted(reply.last_line)}")

    def _reset(self) -> None:
        self._transaction, self._upload = _Transaction(), None
        self._held = 0
        self._hold(0)
        self._relay.reset()

    async def _out_of_order(self, refusal: str) -> None:
        await self.push(_LATER if self._transaction.is_deferred else refusal)


def _as_sent(argument: str | None) -> bytes:
    return (argument or "").encode(errors="surrogateescape")
