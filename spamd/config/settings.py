"""Every setting, with its type, default and description. The loader and the example read this."""

from ipaddress import ip_network
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct


def _about(description: str, expects: str, **extra: Any) -> Meta:
    """`expects` completes "must be ...". For `extra`, see `schema.Setting`."""
    return Meta(description=description, extra={"expects": expects, **extra})


DAY = 86_400

_PORT = r"(?:[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_Address = Annotated[str, Meta(pattern=rf"^(?:unix:/[^\0]+|(?:[\w.-]+|\[[\w:.%]+\]):{_PORT})\Z")]
# Postfix takes a malformed reply for a failed milter, and would then let the spam in.
_Reply = Annotated[
    str,
    Meta(pattern=r"^([45])[0-9]{2} (?:\1\.[0-9]{1,3}\.[0-9]{1,3} |(?!\d))[!-~][ -~]{0,399}\Z"),
]
_Probability = Annotated[float, Meta(ge=0, le=1)]
_Seconds = Annotated[float, Meta(gt=0, le=1e6)]
_Path = Annotated[str, Meta(pattern=r"^[^\0]+\Z")]
IMAP_URL = rf"(?i:(imaps?))://([^:/\s]+)@([\w.-]+|\[[\w:.]+\])(?::({_PORT}))?(/[^\0-\x1f]*)?\Z"
_Source = Annotated[str, Meta(pattern=rf"^(?:{IMAP_URL}|(?![\w+-]+://)[^\0]+\Z)")]
_MailAddress = Annotated[str, Meta(pattern=r"^[^\s@<>,]{1,100}@[\w.-]{1,253}\Z")]
_Days = Annotated[float, Meta(ge=0, le=1e5)]
_HeaderName = Annotated[str, Meta(pattern=r"^[!-9;-~]{1,100}\Z")]
_Tag = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,100}\Z")]
_SECONDS = "a number of seconds above 0"
_SOURCES = "a list of paths, or of URLs such as imaps://USER@HOST/FOLDER, with no password"
_DAYS = "a number of days, 0 or more"
_SWITCH = "true or false"


class Section(Struct, frozen=True):
    """A mapping in the YAML file."""


Listener = Literal["milter", "proxy", "spamc"]
LISTENERS: tuple[Listener, ...] = get_args(Listener)
_LISTENING = "host:port (without Postfix's inet:), unix:/path or null"


class Listen(Section, frozen=True):
    milter: Annotated[
        _Address | None,
        _about(
            "Where the milter listens. Only the listeners that this section names are opened.",
            _LISTENING,
            restart=True,
        ),
    ] = None
    proxy: Annotated[
        _Address | None,
        _about("Where the SMTP proxy listens, such as 127.0.0.1:10025.", _LISTENING, restart=True),
    ] = None
    spamc: Annotated[
        _Address | None,
        _about(
            "Where the clients of SpamAssassin's daemon are served. They expect 127.0.0.1:783.",
            _LISTENING,
            restart=True,
        ),
    ] = None

    def addresses(self) -> dict[Listener, str]:
        return {name: address for name in LISTENERS if (address := getattr(self, name))}


_Clients = Annotated[
    Annotated[tuple[str, ...], Meta(max_length=500)],
    _about(
        "Who may connect over TCP. With none named, loopback may, and the listener must be on "
        "loopback too.",
        "a list of up to 500 IP addresses, or networks by their first address, such as "
        "192.0.2.0/24",
        check=ip_network,
    ),
]
_SocketGroup = Annotated[
    _Path | None,
    _about(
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
        _Seconds,
        _about(
            f"{_IDLE} Postfix sends nothing while a client uploads, so keep it above an hour.",
            _SECONDS,
        ),
    ] = 7200


class Proxy(Section, frozen=True):
    next_hop: Annotated[
        _Address,
        _about(
            "The SMTP server that gets the mail.",
            "host:port, such as 127.0.0.1:10026, or unix:/path",
        ),
    ] = "127.0.0.1:10026"
    position: Annotated[
        Literal["after-queue", "before-queue"],
        _about(
            "after-queue is for Postfix's content_filter, and before-queue for its "
            "smtpd_proxy_filter. Only before the queue is spam refused: after it, that would send "
            "a bounce to a forged sender.",
            "after-queue or before-queue",
        ),
    ] = "after-queue"
    timeout: Annotated[
        _Seconds,
        _about(
            "Answer 451 if the next hop takes longer over a command or a message. Before the "
            "queue, keep it well under Postfix's smtpd_proxy_timeout, which is 100.",
            _SECONDS,
        ),
    ] = 60
    clients: _Clients = ()
    socket_group: _SocketGroup = None
    idle_timeout: Annotated[_Seconds, _about(_IDLE, _SECONDS)] = 3600


class Spamc(Section, frozen=True):
    tell: Annotated[
        bool,
        _about(
            "Hand the mail of `spamc -L` to the next training run. Nothing authenticates it, so "
            "whoever can connect can train the filter.",
            _SWITCH,
        ),
    ] = False
    clients: _Clients = ()
    socket_group: _SocketGroup = None
    idle_timeout: Annotated[_Seconds, _about(_IDLE, _SECONDS)] = 300


class Thresholds(Section, frozen=True):
    tag: Annotated[
        _Probability,
        _about("Mail with at least this probability is marked as spam.", "a number from 0 to 1"),
    ] = 0.95
    reject: Annotated[
        _Probability | None,
        _about(
            "Mail with at least this probability is refused. With null, none is. Look at the "
            "probabilities of your own ham before you choose a value.",
            "a number from 0 to 1, or null for never",
        ),
    ] = None


class Reject(Section, frozen=True):
    action: Annotated[
        Literal["refuse", "quarantine"],
        _about(
            "What happens at thresholds.reject: refuse the mail in the SMTP dialogue, or accept "
            "it into Postfix's hold queue, which only the milter can do.",
            "refuse or quarantine",
        ),
    ] = "refuse"
    reply: Annotated[
        _Reply,
        _about(
            "The SMTP reply to refused mail.",
            "one line of printable ASCII: a 4xx or 5xx code, an optional enhanced code of the "
            "same class, and text of up to 400 characters that starts with no digit",
        ),
    ] = "550 5.7.1 Message refused as spam"


class Exempt(Section, frozen=True):
    authenticated: Annotated[
        bool,
        _about(
            "Pass mail unscored if its sender has logged in with SASL. Only the milter is "
            "told that.",
            _SWITCH,
        ),
    ] = True


class Headers(Section, frozen=True):
    spamassassin: Annotated[
        bool,
        _about(
            "Also write X-Spam-Flag and X-Spam-Status, and remove incoming copies of them, for "
            "rules that were written for SpamAssassin. spamc clients always get them.",
            _SWITCH,
        ),
    ] = False


class Scan(Section, frozen=True):
    limit_mib: Annotated[
        Annotated[int, Meta(ge=1, le=1024)],
        _about(
            "A message with a longer body is scored on its beginning.",
            "a whole number of MiB from 1 to 1024",
        ),
    ] = 64
    timeout: Annotated[
        _Seconds, _about("Scoring that takes more processor time than this is a fault.", _SECONDS)
    ] = 10
    on_fault: Annotated[
        Literal["accept", "tempfail"],
        _about(
            "If scoring fails, pass the mail marked as unscored, or answer 451 so that the "
            "sender tries again. With no model, mail always passes.",
            "accept or tempfail",
        ),
    ] = "accept"

    @property
    def limit_bytes(self) -> int:
        return self.limit_mib << 20


class NaiveBayes(Section, frozen=True):
    counting: Annotated[
        Literal["multinomial", "presence"],
        _about(
            "Count every occurrence of a word, or each word once a message.",
            "multinomial or presence",
        ),
    ] = "multinomial"
    smoothing: Annotated[
        Annotated[float, Meta(ge=0, le=1e6)],
        _about("Added to every count; 1 is Laplace's rule.", "a number, 0 or more"),
    ] = 1.0
    prior: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | Literal["learnt"],
        _about(
            "The probability of spam before any word is read: the share of spam among the "
            "samples, or a fixed number.",
            "learnt, or a number between 0 and 1",
        ),
    ] = "learnt"
    combining: Annotated[
        Literal["product", "strongest-word"],
        _about(
            "Multiply the evidence of all known words, or take only the most spam-like one.",
            "product or strongest-word",
        ),
    ] = "product"


class Imap(Section, frozen=True):
    password_file: Annotated[
        _Path | None,
        _about(
            "The file that holds the password of the IMAP sources. In its name, {user} "
            "and {host} stand for each source's own.",
            "a path or null",
            path=True,
        ),
    ] = None
    ca_file: Annotated[
        _Path | None,
        _about(
            "The PEM file of the authority that signed the server's certificate, or of that "
            "certificate itself. With null, the system's authorities are trusted.",
            "a path or null",
            path=True,
        ),
    ] = None
    timeout: Annotated[
        _Seconds, _about("Give up on a server that is silent for this long.", _SECONDS)
    ] = 60


class Training(Section, frozen=True):
    classifier: Annotated[
        Literal["weighted", "naive-bayes"],
        _about(
            "The kind of model that `spamd train` makes. naive-bayes is the textbook filter: it "
            "makes more errors, and its probabilities are nearly always 0 or 1.",
            "weighted or naive-bayes",
        ),
    ] = "weighted"
    spam: Annotated[
        tuple[_Source, ...],
        _about(
            "Where users put spam: Junk folders with their subfolders, mboxes or IMAP folders. A "
            "whole Maildir or IMAP account stands for its Junk folders. Paths may have wildcards.",
            _SOURCES,
            path=True,
        ),
    ] = ()
    ham: Annotated[
        tuple[_Source, ...],
        _about(
            "Where users keep ham. A Maildir or an IMAP account stands for all its folders but "
            "Junk, Trash, Drafts and Sent.",
            _SOURCES,
            path=True,
        ),
    ] = ()
    reports: Annotated[
        tuple[_Source, ...],
        _about(
            "A shared folder or mailbox to which users drag spam, or forward it as an attachment.",
            _SOURCES,
            path=True,
        ),
    ] = ()
    report_addresses: Annotated[
        Annotated[tuple[_MailAddress, ...], Meta(max_length=100)],
        _about(
            "The addresses that deliver to training.reports, besides the one that its path or "
            "login names. Mail to them is never refused, and only trusted forwards are learnt.",
            "a list of up to 100 mail addresses",
        ),
    ] = ()
    report_networks: Annotated[
        tuple[str, ...],
        _about(
            "Forwards count if the sender logged in, or sent them from one of these networks. List "
            "your own relays too: for a content filter, that is 127.0.0.1.",
            "a list of IP addresses, or of networks by their first address, such as 192.0.2.0/24",
            check=ip_network,
        ),
    ] = ()
    collect: Annotated[
        bool,
        _about(
            "For a server that keeps no ham: the daemon spools a sample of the mail that it does "
            "not flag, and what nobody reports within grace_days is learnt as ham.",
            _SWITCH,
        ),
    ] = False
    exclude: Annotated[
        tuple[_Source, ...],
        _about(
            "Mailboxes and folders not to learn from, with all below them. Shell-style wildcards "
            "work. An address also covers what that user reports, and collected mail to them.",
            "a list of paths, IMAP URLs or mail addresses",
            path=True,
            addresses=True,
        ),
    ] = ()
    junk_names: Annotated[
        tuple[_Tag, ...],
        _about(
            "Names that your users' Junk folders have, besides the common ones.",
            "a list of folder names, in quotes if they look like numbers",
        ),
    ] = ()
    grace_days: Annotated[
        _Days,
        _about(
            "How long mail must lie in an inbox, or in Junk by our own verdict, before it is "
            "learnt. A user's correction never waits.",
            _DAYS,
        ),
    ] = 3
    max_age_days: Annotated[
        _Days, _about("A sample expires this long after it was first seen or last moved.", _DAYS)
    ] = 180
    keep_newest: Annotated[
        Annotated[int, Meta(ge=0)],
        _about(
            "This many of the newest spam, and as many ham, do not expire, so that a quiet site "
            "keeps a good model. It counts as min_samples at the least.",
            "a whole number, 0 or more",
        ),
    ] = 1000
    max_samples: Annotated[
        Annotated[int, Meta(ge=2, le=10_000_000)],
        _about(
            "The most samples that a model is fitted to. The newest are kept.",
            "a whole number from 2 to 10000000",
        ),
    ] = 100_000
    min_samples: Annotated[
        Annotated[int, Meta(ge=1)],
        _about(
            "No model is published until there are this many spam and this many ham.",
            "a whole number, 1 or more",
        ),
    ] = 50
    stale_hours: Annotated[
        Annotated[float, Meta(gt=0, le=1e6)],
        _about(
            "With sources or spamc.tell, `spamd status` fails once no run has brought the model "
            "up to date for this long.",
            "a number of hours above 0",
        ),
    ] = 25
    ignore_headers: Annotated[
        Annotated[tuple[_HeaderName, ...], Meta(max_length=200)],
        _about(
            "Headers that your own servers or an earlier filter add, besides the common ones "
            "that are always ignored. Shell-style wildcards work.",
            "a list of up to 200 header names, without colons",
        ),
    ] = ()
    ignore_subject_tags: Annotated[
        Annotated[tuple[_Tag, ...], Meta(max_length=50)],
        _about(
            "The same, for text that is put into subjects. Tags such as [SPAM] and ***SPAM*** "
            "are always ignored.",
            "a list of up to 50 texts, each in quotes",
            quoted=True,
        ),
    ] = ()
    authserv_id: Annotated[
        Annotated[str, Meta(pattern=r"^[\w.-]{1,253}\Z")] | None,
        _about(
            "The name that your own server begins its Authentication-Results with. The topmost "
            "such header then counts. Set this only if the server removes forged copies.",
            "a host name or null",
        ),
    ] = None
    imap: Imap = Imap()
    naive_bayes: NaiveBayes = NaiveBayes()

    @property
    def sources(self) -> tuple[str, ...]:
        return self.spam + self.ham + self.reports

    def lacking(self, spam: int, ham: int) -> str:
        """Such as "30 more spam"; empty if these are enough for a model."""
        counts = {"spam": spam, "ham": ham}
        least = self.min_samples
        return " and ".join(f"{least - n} more {kind}" for kind, n in counts.items() if n < least)


class Settings(Section, frozen=True):
    state_dir: Annotated[
        _Path,
        _about(
            "The folder for the samples and the model. With no configuration file at all, it "
            "is $XDG_STATE_HOME/spamd-filter, or ~/.local/state/spamd-filter.",
            "a path",
            path=True,
        ),
    ] = "/var/lib/spamd-filter"
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=256)] | Literal["auto"],
        _about(
            "How many processes score mail. With auto, one for each core that spamd may use.",
            "auto, or a whole number from 1 to 256",
            restart=True,
        ),
    ] = "auto"
    stop_timeout: Annotated[
        _Seconds, _about("How long SIGTERM waits for messages in flight.", _SECONDS)
    ] = 30
    listen: Listen = Listen(milter="127.0.0.1:7830")
    milter: Milter = Milter()
    proxy: Proxy = Proxy()
    spamc: Spamc = Spamc()
    thresholds: Thresholds = Thresholds()
    reject: Reject = Reject()
    exempt: Exempt = Exempt()
    headers: Headers = Headers()
    scan: Scan = Scan()
    training: Training = Training()

    def of(self, listener: Listener) -> Milter | Proxy | Spamc:
        section: Milter | Proxy | Spamc = getattr(self, listener)
        return section
