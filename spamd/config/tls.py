"""How we verify a server, and prove ourselves to it, by the files that the settings name."""

import ssl


class TlsFileError(Exception):
    """The message names the file and the cause."""


def client_context(
    ca_file: str | None, cert_file: str | None = None, key_file: str | None = None
) -> ssl.SSLContext:
    """It verifies the server's chain and name, by the same rules on every version of Python."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise TlsFileError(f"{ca_file}: {_cause(error, 'a certificate')}") from None
    # Python 3.13 turns both on. The first refuses an authority without the key usage extension,
    # as `openssl req -x509` makes it. The second lets ca_file hold the server's own certificate.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if cert_file:
        try:
            context.load_cert_chain(cert_file, key_file, password="")  # or OpenSSL would prompt
        except OSError as error:
            files = f"{cert_file} or {key_file}" if key_file else cert_file
            cause = _cause(error, "a certificate and its unencrypted key")
            raise TlsFileError(f"{files}: {cause}") from None
    return context


def _cause(error: OSError, expected: str) -> str:
    return f"not {expected} in PEM" if isinstance(error, ssl.SSLError) else str(error.strerror)
