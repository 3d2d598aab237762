"""What Dovecot needs to file spam. config/ has the same for a host with the usual names."""

import json
from collections import Counter
from itertools import count

from spamd.host.dovecot import Dovecot

SCRIPT = "/etc/dovecot/spamd.sieve"
SETTINGS_FILE = "/etc/dovecot/conf.d/99-spamd.conf"

_RULE = """\
require ["fileinto", "imap4flags", "mailbox"];
if header :matches "X-Spam-Verdict" "spam;*" {{
    addflag "SpamdFiled";
    fileinto :create {folder};
    stop;
}}
"""
_OLD_SIEVE = """\
protocol lmtp {{
  mail_plugins = $mail_plugins sieve
}}
protocol lda {{
  mail_plugins = $mail_plugins sieve
}}
plugin {{
  {setting} = {script}
}}
"""
_SIEVE = """\
protocol lmtp {{
  mail_plugins {{
    sieve = yes
  }}
}}
protocol lda {{
  mail_plugins {{
    sieve = yes
  }}
}}
sieve_script spamd {{
  type = before
  path = {script}
}}
"""
_SUBSCRIPTION = """\
namespace {namespace} {{
  inbox = yes
  mailbox {folder} {{
    auto = subscribe
    special_use = \\Junk
  }}
}}
"""
_SUBSCRIPTION_ON_CREATING = "lda_mailbox_autosubscribe = yes\n"


def junk_name(dovecot: Dovecot, existing: Counter[str]) -> str:
    """The folder that Dovecot makes for everybody, or else the one that most users have."""
    declared = dovecot.junk_folders()
    return max(
        [*declared, *existing] or ["Junk"],
        key=lambda name: (
            declared.get(name, False),
            existing[name],
            name in declared,
            name == "Junk",
        ),
    )


def sieve_rule(dovecot: Dovecot, junk: str) -> str:
    return _RULE.format(folder=_quoted(dovecot.namespace.settings.get("prefix", "") + junk))


def dovecot_settings(dovecot: Dovecot, junk: str) -> str:
    if dovecot.has_old_syntax:
        sieve = _OLD_SIEVE.format(setting=_free_sieve_before(dovecot), script=SCRIPT)
    else:
        sieve = _SIEVE.format(script=SCRIPT)
    if not (namespace := dovecot.namespace.name):  # one without a name cannot be added to
        return sieve + _SUBSCRIPTION_ON_CREATING
    folder = junk if junk.isalnum() else _quoted(junk)
    return sieve + _SUBSCRIPTION.format(namespace=namespace, folder=folder)


def _free_sieve_before(dovecot: Dovecot) -> str:
    """The site's own scripts keep their places."""
    taken = dovecot.configuration.settings_of("plugin")
    names = (f"sieve_before{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if taken.get(name, SCRIPT) in (SCRIPT, ""))


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
