"""Connect to an IMAP account over verified TLS, and log in with a password or a token."""

import re
import shlex
from contextlib import ExitStack
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from spamd.config.mailboxes import Account
from spamd.config.passwords import PasswordError, fetch_token, read_password
from spamd.config.tls import TlsFileError, client_context
from spamd.config.training import Imap
from spamd.mailboxes.folder import SourceError

_UNQUOTED_NAME = re.compile(rb'^(\([^)]*\) (?:"\\?."|NIL) )([^\s"]+)$')


class _Client(IMAPClient):  # type: ignore[misc]
    def _proc_folder_list(self, folder_data: list[Any]) -> Any:
        """Without quotes, IMAPClient cannot parse a name such as [old, and takes NIL for none."""
        quoted = [
            _UNQUOTED_NAME.sub(rb'\1"\2"', line) if isinstance(line, bytes) else line
            for line in folder_data
        ]
        return super()._proc_folder_list(quoted)


def log_in(account: Account, settings: Imap) -> IMAPClient:
    try:
        secret = _secret(account, settings)
        context = client_context(settings.ca_file)
    except (PasswordError, TlsFileError) as error:
        raise SourceError(str(error)) from None
    client = _Client(
        account.host,
        account.port,
        ssl=not account.starttls,
        ssl_context=context,
        timeout=settings.timeout,
    )
    with ExitStack() as on_failure:
        on_failure.callback(lambda: client.socket().close())
        if account.starttls:
            client.starttls(context)
        if not settings.password_file:
            _present_token(client, account.login, secret)
        elif client.has_capability("AUTH=PLAIN"):  # LOGIN can carry only ASCII
            client.plain_login(account.login, secret)
        else:
            client.login(account.login, secret)
        on_failure.pop_all()
    return client


def _secret(account: Account, settings: Imap) -> str:
    """It is fetched for each login, since a token soon expires."""
    values = {"{user}": account.login, "{host}": account.host}

    def filled(text: str) -> str:
        return re.sub(r"\{user\}|\{host\}", lambda name: values[name[0]], text)

    if settings.token_command:
        words = [filled(word) for word in shlex.split(settings.token_command)]
        return fetch_token(words, settings.timeout).strip()
    if settings.token_file:
        return read_password(filled(settings.token_file), "token").strip()
    return read_password(filled(settings.password_file or ""))


def _present_token(client: IMAPClient, login: str, token: str) -> None:
    if not client.has_capability("AUTH=XOAUTH2"):
        raise SourceError("the server takes no token (XOAUTH2); set training.imap.password_file")
    # A second challenge is the server's refusal, which takes an empty answer.
    answers = iter([f"user={login}\1auth=Bearer {token}\1\1"])
    try:
        client.sasl_login("XOAUTH2", lambda _: next(answers, ""))
    except LoginError:  # its text is the server's, which may quote the token
        raise SourceError(
            "the server refuses the token; it may have expired, or be for another account"
        ) from None
