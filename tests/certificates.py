"""Certificates as a sysadmin makes them: the authority has no key usage extension."""

import subprocess

_REQUEST = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30"


def make_certificates(folder, *names):
    """Writes ca.pem, and for each name a NAME.pem for 127.0.0.1 and its NAME.key."""
    signed = (
        "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 "
        "-addext basicConstraints=CA:FALSE"
    )
    for name, more in (("ca", ""), *((name, signed) for name in names)):
        command = f"{_REQUEST} -subj /CN={name} -out {name}.pem -keyout {name}.key {more}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
