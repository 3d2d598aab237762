"""Every setting, with its type, default and description, for the loader and the manual."""

from ipaddress import ip_network
from typing import Annotated, Literal, get_args

from msgspec import Meta, field

from spamd.config.kinds import (
    NETWORKS,
    SECONDS,
    STORE_URL,
    SWITCH,
    Address,
    AddressOrDomain,
    CaFile,
    PathName,
    Probability,
    Reply,
    Seconds,
    Section,
    about,
)
from spamd.config.training import Training

Listener = Literal["milter", "proxy", "spamc", "metrics"]
LISTENERS: tuple[Listener, ...] = get_args(Listener)
DEFAULT_MILTER = "127.0.0.1:7830"
MAX_WORKERS = 256
LOWEST_REJECT = 0.9
"""Anything lower is a slip, such as 0.0999 for 0.999, and would refuse much ham."""
_LISTENING = "host:port (without Postfix's inet:), unix:/path or null"


class Listen(Section, frozen=True):
    milter: Annotated[
        Address | None,
        about(
            "Where the milter listens. Only the listeners that this section names are opened.",
            _LISTENING,
            restart=True,
        ),
    ] = None
    proxy: Annotated[
        Address | None,
        about("Where the SMTP proxy listens, such as 127.0.0.1:10025.", _LISTENING, restart=True),
    ] = None
    spamc: Annotated[
        Address | None,
        about(
            "Where the clients of SpamAssassin's daemon are served. They expect 127.0.0.1:783.",
            _LISTENING,
            restart=True,
        ),
    ] = None
    metrics: Annotated[
        Address | None,
        about(
            "Where /metrics, /health and /ready are served by HTTP, such as 127.0.0.1:7831.",
            _LISTENING,
            restart=True,
        ),
    ] = None

    def addresses(self) -> dict[Listener, str]:
        return {name: address for name in LISTENERS if (address := getattr(self, name))}

    def for_mail(self) -> dict[Listener, str]:
        return {name: address for name, address in self.addresses().items() if name != "metrics"}


_Clients = Annotated[
    Annotated[tuple[str, ...], Meta(max_length=500)],
    about(
        "Who may connect over TCP. With none named, loopback may, and the listener must be on "
        "loopback too.",
        f"a list of up to 500 {NETWORKS}",
        check=ip_network,
    ),
]
_SocketGroup = Annotated[
    PathName | None,
    about(
        "The group of a unix socket, whose mode is 0660. Name one that the client's user is in. "
        "With null, the socket gets the group that any new file there would.",
        "a group name or null",
        restart=True,
    ),
]
_IDLE = "Close a connection that has been silent this long."


class Milter(Section, frozen=True):
    clients: _Clients = ()
    socket_group: _SocketGroup = None
    idle_timeout: Annotated[
        Seconds,
        about(
            f"{_IDLE} Postfix sends nothing while a client uploads, so keep it above an hour.",
            SECONDS,
        ),
    ] = 7200


class Proxy(Section, frozen=True):
    next_hop: Annotated[
        Address,
        about(
            "The SMTP server that gets the mail.",
            "host:port, such as 127.0.0.1:10026, or unix:/path",
        ),
    ] = "127.0.0.1:10026"
    position: Annotated[
        Literal["after-queue", "before-queue"],
        about(
            "after-queue is for Postfix's content_filter, and before-queue for its "
            "smtpd_proxy_filter. Only before the queue is spam refused: after it, that would send "
            "a bounce to a forged sender.",
            "after-queue or before-queue",
        ),
    ] = "after-queue"
    timeout: Annotated[
        Seconds,
        about(
            "Answer 451 if the next hop takes longer over a command or a message. Before the "
            "queue, keep it well under Postfix's smtpd_proxy_timeout, which is 100.",
            SECONDS,
        ),
    ] = 60
    clients: _Clients = ()
    socket_group: _SocketGroup = None
    idle_timeout: Annotated[Seconds, about(_IDLE, SECONDS)] = 3600


class Spamc(Section, frozen=True):
    tell: Annotated[
        bool,
        about(
            "Hand the mail of `spamc -L` to the next training run. Nothing authenticates it, so "
            "whoever can connect can train the filter.",
            SWITCH,
        ),
    ] = False
    clients: _Clients = ()
    socket_group: _SocketGroup = None
    idle_timeout: Annotated[Seconds, about(_IDLE, SECONDS)] = 300


class Metrics(Section, frozen=True):
    clients: _Clients = ()
    socket_group: _SocketGroup = None
    idle_timeout: Annotated[Seconds, about(_IDLE, SECONDS)] = 10


class Thresholds(Section, frozen=True):
    tag: Annotated[
        Probability,
        about("Mail with at least this probability is marked as spam.", "a number from 0 to 1"),
    ] = 0.95
    reject: Annotated[
        Probability | None,
        about(
            "Mail with at least this probability is refused. With null, none is. Look at the "
            "probabilities of your own ham before you choose a value.",
            f"a number from {LOWEST_REJECT} to 1, or null for never",
        ),
    ] = None
    reject_for: Annotated[
        dict[AddressOrDomain, Probability | None],
        about(
            "Reject thresholds of their own for some recipients. An address outranks its domain.",
            'lines such as "example.org: 0.999" or "sales@example.org: null", for never',
        ),
    ] = field(default_factory=dict)

    def for_rejecting(self) -> dict[str, float]:
        """Those that are set, by the name of their setting."""
        named = {f"thresholds.reject_for {key}": value for key, value in self.reject_for.items()}
        named = {"thresholds.reject": self.reject, **named}
        return {name: value for name, value in named.items() if value is not None}


class Reject(Section, frozen=True):
    action: Annotated[
        Literal["refuse", "quarantine"],
        about(
            "What happens at thresholds.reject: refuse the mail in the SMTP dialogue, or accept "
            "it into Postfix's hold queue, which only the milter can do.",
            "refuse or quarantine",
        ),
    ] = "refuse"
    reply: Annotated[
        Reply,
        about(
            "The SMTP reply to refused mail.",
            "one line of printable ASCII: a 4xx or 5xx code, an optional enhanced code of the "
            "same class, and text of up to 400 characters that starts with no digit",
        ),
    ] = "550 5.7.1 Message refused as spam"


METHODS = ("dmarc", "dkim", "spf")
"""Those of Authentication-Results that can vouch for a sender."""


def _check_proofs(proofs: tuple[str, ...]) -> None:
    for proof in proofs:
        if proof.lower() not in METHODS and not ip_network(proof).prefixlen:
            raise ValueError("anybody could forge the sender")


class Exempt(Section, frozen=True):
    authenticated: Annotated[
        bool,
        about(
            "Pass mail unscored if its sender has logged in with SASL. Only the milter is "
            "told that.",
            SWITCH,
        ),
    ] = True
    local: Annotated[
        bool, about("Pass mail unscored if it was submitted with sendmail(1).", SWITCH)
    ] = True
    recipients: Annotated[
        tuple[AddressOrDomain, ...],
        about(
            "Mail that is only for these passes unscored, and no mail for them is refused.",
            "a list of mail addresses or domains, with no wildcards",
        ),
    ] = ()
    networks: Annotated[
        tuple[str, ...],
        about(
            "Mail from these clients passes unscored.", f"a list of {NETWORKS}", check=ip_network
        ),
    ] = ()
    senders: Annotated[
        dict[AddressOrDomain, Annotated[tuple[str, ...], Meta(min_length=1)]],
        about(
            "Mail from these addresses or domains passes unscored, if one of the proofs that you "
            "give holds: it comes from that network, or your own Authentication-Results show "
            "that pass.",
            'lines such as "billing@example.com: [192.0.2.0/24]" or "example.net: [dmarc]": '
            "anybody can forge a sender, so each needs networks, dmarc, dkim or spf",
            check=_check_proofs,
        ),
    ] = field(default_factory=dict)


class Headers(Section, frozen=True):
    spamassassin: Annotated[
        bool,
        about(
            "Also write X-Spam-Flag and X-Spam-Status, and remove incoming copies of them, for "
            "rules that were written for SpamAssassin. spamc clients always get them.",
            SWITCH,
        ),
    ] = False
    subject_tag: Annotated[
        Annotated[str, Meta(pattern=r"^ *[!-~][ -~]{0,39}\Z")] | None,
        about(
            "Put this before the subject of spam. It breaks the message's DKIM signature.",
            'up to 40 ASCII characters in quotes, such as "[SPAM]", or null',
        ),
    ] = None


class Limits(Section, frozen=True):
    connections: Annotated[
        Annotated[int, Meta(ge=1)],
        about(
            "A worker with so many connections gives new ones a temporary failure.",
            "a whole number, 1 or more",
        ),
    ] = 10_000
    memory_mib: Annotated[
        Annotated[int, Meta(ge=1)],
        about(
            "When the messages that a worker is receiving fill this much, the largest gets a "
            "temporary failure, unless it is the only one.",
            "a whole number of MiB, 1 or more",
        ),
    ] = 256


class Log(Section, frozen=True):
    format: Annotated[
        Literal["text", "json"],
        about("How the daemon writes each line of its log.", "text or json"),
    ] = "text"


class Sharing(Section, frozen=True):
    role: Annotated[
        Literal["publish", "follow"] | None,
        about(
            "For several hosts. The one that trains publishes each model to Valkey or Redis, and "
            "the daemons of the others follow it.",
            "publish, follow or null",
            restart=True,
        ),
    ] = None
    url: Annotated[
        Annotated[str, Meta(pattern=STORE_URL)] | None,
        about(
            "The server. With rediss:// or valkeys://, it is reached over TLS.",
            "a URL such as rediss://USER@HOST:6379/0, with no password, or null",
        ),
    ] = None
    password_file: Annotated[
        PathName | None, about("The file that holds its password.", "a path or null", path=True)
    ] = None
    ca_file: CaFile = None
    cert_file: Annotated[
        PathName | None,
        about(
            "The PEM file of this host's client certificate. With TLS, the server asks for one "
            "unless it has `tls-auth-clients no`.",
            "a path or null",
            path=True,
        ),
    ] = None
    key_file: Annotated[
        PathName | None,
        about(
            "The PEM file of that certificate's unencrypted key. With null, cert_file holds both.",
            "a path or null",
            path=True,
        ),
    ] = None
    key: Annotated[
        Annotated[str, Meta(pattern=r"^[!-~]{1,200}\Z")],
        about("The key under which the model lies there.", "a name without blanks"),
    ] = "spamd:model"

    @property
    def is_encrypted(self) -> bool:
        return (self.url or "").startswith(("rediss:", "valkeys:"))


class Scan(Section, frozen=True):
    limit_mib: Annotated[
        Annotated[int, Meta(ge=1, le=1024)],
        about(
            "A message with a longer body is scored on its beginning.",
            "a whole number of MiB from 1 to 1024",
        ),
    ] = 64
    timeout: Annotated[
        Seconds,
        about("A message that takes more processor time than this is read more simply.", SECONDS),
    ] = 10
    on_fault: Annotated[
        Literal["accept", "tempfail"],
        about(
            "If scoring fails, pass the mail marked as unscored, or answer 451 so that the "
            "sender tries again. With no model, mail always passes.",
            "accept or tempfail",
        ),
    ] = "accept"

    @property
    def limit_bytes(self) -> int:
        return self.limit_mib << 20


class Settings(Section, frozen=True):
    state_dir: Annotated[
        PathName,
        about(
            "The folder for the samples and the model. With no configuration file at all, it "
            "is $XDG_STATE_HOME/spamd-filter, or ~/.local/state/spamd-filter.",
            "a path",
            path=True,
        ),
    ] = "/var/lib/spamd-filter"
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_WORKERS)] | Literal["auto"],
        about(
            "How many processes score mail. With auto, one for each core that spamd may use.",
            f"auto, or a whole number from 1 to {MAX_WORKERS}",
            restart=True,
        ),
    ] = "auto"
    stop_timeout: Annotated[
        Seconds,
        about(
            "How long SIGTERM waits for messages in flight, and for the milter's SMTP sessions. "
            "During a restart, new connections wait as long, so keep it under the 30 seconds that "
            "Postfix allows them.",
            SECONDS,
        ),
    ] = 20
    listen: Listen = Listen(milter=DEFAULT_MILTER)
    milter: Milter = Milter()
    proxy: Proxy = Proxy()
    spamc: Spamc = Spamc()
    metrics: Metrics = Metrics()
    thresholds: Thresholds = Thresholds()
    reject: Reject = Reject()
    exempt: Exempt = Exempt()
    headers: Headers = Headers()
    scan: Scan = Scan()
    limits: Limits = Limits()
    log: Log = Log()
    sharing: Sharing = Sharing()
    training: Training = Training()

    @property
    def trains_unattended(self) -> bool:
        return bool(self.training.sources or self.spamc.tell) and self.sharing.role != "follow"

    def of(self, listener: Listener) -> Milter | Proxy | Spamc | Metrics:
        section: Milter | Proxy | Spamc | Metrics = getattr(self, listener)
        return section
