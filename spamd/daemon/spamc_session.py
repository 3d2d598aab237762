"""The asyncio shell around one spamc connection."""

import asyncio
import logging
import os
from collections.abc import Callable
from functools import partial

from spamd.daemon.logs import log_lesson, log_message
from spamd.daemon.occupancy import Occupancy
from spamd.daemon.scorer import Scorer
from spamd.daemon.session import Session
from spamd.filtering.submission import Submission
from spamd.mail.canonical import bytes_needed
from spamd.mail.headers import skip_mbox_line, starts_with_field
from spamd.protocols.spamc.replies import PONG, Pieces, error_reply, tell_reply, verdict_reply
from spamd.protocols.spamc.request import Request, RequestError, RequestReader
from spamd.state.spool import Lesson, spool_told

log = logging.getLogger(__name__)


class SpamcSession(Session):
    listener = "spamc"
    refusal = error_reply(os.EX_NOPERM, "this client is not in spamc.clients")
    deferral = error_reply(os.EX_TEMPFAIL, "too many connections")

    def __init__(self, scorer: Scorer, occupancy: Occupancy, peer: tuple[str, int] | None):
        super().__init__(scorer, occupancy, peer)
        self._reader: RequestReader | None = RequestReader(
            bytes_needed(self.settings.scan.limit_bytes)
        )
        self._has_ended = self._is_answered = False

    def data_received(self, data: bytes) -> None:
        self._note_traffic()
        if reader := self._reader:
            self._advance(partial(reader.receive, data))
            if not self._is_answered:
                self._hold(reader.held_bytes)

    def eof_received(self) -> bool:
        """Clients close their side, and then wait for the reply."""
        self._has_ended = True
        if self._reader:
            if not self._reader.has_begun:
                return False
            self._advance(self._reader.receive_end)
        return not self._is_answered

    def finish(self) -> None:
        if self._is_answered or (self._reader and not self._reader.has_begun):
            self._socket.close()

    @property
    def is_sheddable(self) -> bool:
        return bool(self._reader) or self._is_answered

    def _defer_message(self) -> bool:
        if not self._reader:
            return False
        self._reader = None
        self._reply([error_reply(os.EX_TEMPFAIL, "no memory for the message")])
        return True

    def _advance(self, read: Callable[[], Request | None]) -> None:
        try:
            if request := read():
                self._reader = None
                self._serve(request)
        except RequestError as error:
            self._reader = None
            self._fail(error)

    def _serve(self, request: Request) -> None:
        if request.verb in ("PING", "SKIP"):
            self._reply([PONG] if request.verb == "PING" else [])
        elif request.verb == "TELL":
            self._tell(request)
        else:
            envelope = request.envelope(self._peer[0] if self._peer else "")
            submission = Submission(
                request.message,
                envelope,
                listener=self.listener,
                wants_report=request.verb.startswith("REPORT"),
            )
            self._answer(request, submission)

    def _answer(self, request: Request, submission: Submission) -> None:
        verdict, seconds = self._scorer.verdict_for(submission)
        log_message(submission, verdict, seconds, {"spamc": request.verb, "user": request.user})
        try:
            self._reply(verdict_reply(request, verdict))
        except MemoryError:
            self._fail(RequestError("no memory for the reply", os.EX_TEMPFAIL))
        else:
            self._scorer.collect(submission, verdict)

    def _tell(self, request: Request) -> None:
        if not self.settings.spamc.tell:
            raise RequestError("TELL is off; set spamc.tell", os.EX_UNAVAILABLE)
        lesson, raw = request.lesson(), request.message
        if not lesson:  # it is only for services outside the site
            self._reply([tell_reply(None)])
            return
        if not (starts_with_field(raw) or skip_mbox_line(raw)):
            raise RequestError("not mail: it does not begin with a header", os.EX_DATAERR)
        write = asyncio.get_running_loop().run_in_executor(
            None, spool_told, self.settings.state_dir, raw, lesson, request.user
        )
        write.add_done_callback(partial(self._confirm, request, lesson))

    def _confirm(self, request: Request, lesson: Lesson, write: asyncio.Future[bool]) -> None:
        try:
            fault = "" if write.result() else "too much waits for `spamd train`"
        except OSError as error:
            log.error("cannot spool mail for training: %s", error)
            fault = "the message cannot be stored"
        if fault:
            self._fail(RequestError(fault, os.EX_TEMPFAIL))
        else:
            log_lesson(request.message, lesson, request.user)
            self._reply([tell_reply(lesson)])

    def _fail(self, error: RequestError) -> None:
        self._warn(f"{error}; answering {error.status}")
        self._reply([error_reply(error.status, str(error))])

    def _reply(self, pieces: Pieces) -> None:
        self._is_answered = True
        if self._socket.is_closing():
            return
        self._socket.writelines(pieces)
        self._hold(self._socket.get_write_buffer_size())
        if self._socket.is_closing():
            return
        if self._has_ended:
            self._socket.close()
        else:  # closing on bytes that are unread would reset the connection, and lose the reply
            self._socket.write_eof()
