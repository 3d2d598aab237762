"""The settings under `training`."""

from ipaddress import ip_network
from typing import Annotated, Literal

from msgspec import Meta

from spamd.config.kinds import (
    DAYS,
    NETWORKS,
    SECONDS,
    SOURCES,
    SWITCH,
    CaFile,
    Days,
    HeaderName,
    MailAddress,
    PathName,
    Seconds,
    Section,
    Source,
    Tag,
    about,
)
from spamd.config.passwords import check_command


class NaiveBayes(Section, frozen=True):
    counting: Annotated[
        Literal["multinomial", "presence"],
        about(
            "Count every occurrence of a word, or each word once a message.",
            "multinomial or presence",
        ),
    ] = "multinomial"
    smoothing: Annotated[
        Annotated[float, Meta(ge=0, le=1e6)],
        about("Added to every count; 1 is Laplace's rule.", "a number, 0 or more"),
    ] = 1.0
    prior: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | Literal["learnt"],
        about(
            "The probability of spam before any word is read: the share of spam among the "
            "samples, or a fixed number.",
            "learnt, or a number between 0 and 1",
        ),
    ] = "learnt"
    combining: Annotated[
        Literal["product", "strongest-word"],
        about(
            "Multiply the evidence of all known words, or take only the most spam-like one.",
            "product or strongest-word",
        ),
    ] = "product"


class Imap(Section, frozen=True):
    password_file: Annotated[
        PathName | None,
        about(
            "The file that holds the password of the IMAP sources. In its name, {user} "
            "and {host} stand for each source's own.",
            "a path or null",
            path=True,
        ),
    ] = None
    token_file: Annotated[
        PathName | None,
        about(
            "In place of password_file: the file that holds an OAuth 2 access token, for XOAUTH2. "
            "It takes {user} and {host} too.",
            "a path or null",
            path=True,
        ),
    ] = None
    token_command: Annotated[
        Annotated[str, Meta(pattern=r"^[^\0]+\Z")] | None,
        about(
            "In place of token_file: the command that prints the token. It is split into words "
            "as a shell would, then {user} and {host} are filled in, and it runs without a shell.",
            "a program with its arguments, as one text, or null",
            check=check_command,
        ),
    ] = None
    ca_file: CaFile = None
    timeout: Annotated[
        Seconds,
        about("Give up on a server or token_command that is silent for this long.", SECONDS),
    ] = 60


class Training(Section, frozen=True):
    classifier: Annotated[
        Literal["weighted", "naive-bayes"],
        about(
            "The kind of model that `spamd train` makes. naive-bayes is the textbook filter: it "
            "makes more errors, and its probabilities are nearly always 0 or 1.",
            "weighted or naive-bayes",
        ),
    ] = "weighted"
    spam: Annotated[
        tuple[Source, ...],
        about(
            "Where users put spam: Junk folders with their subfolders, mboxes or IMAP folders. A "
            "whole Maildir or IMAP account stands for its Junk folders. Paths may have wildcards.",
            SOURCES,
            path=True,
        ),
    ] = ()
    ham: Annotated[
        tuple[Source, ...],
        about(
            "Where users keep ham. A Maildir or an IMAP account stands for all its folders but "
            "Junk, Trash, Drafts and Sent.",
            SOURCES,
            path=True,
        ),
    ] = ()
    reports: Annotated[
        tuple[Source, ...],
        about(
            "A shared folder or mailbox to which users drag spam, or forward it as an attachment.",
            SOURCES,
            path=True,
        ),
    ] = ()
    report_addresses: Annotated[
        Annotated[tuple[MailAddress, ...], Meta(max_length=100)],
        about(
            "The addresses that deliver to training.reports, besides the one that its path or "
            "login names. Mail to them is never refused, and only trusted forwards are learnt.",
            "a list of up to 100 mail addresses",
        ),
    ] = ()
    report_networks: Annotated[
        tuple[str, ...],
        about(
            "Forwards count if the sender logged in, or sent them from one of these networks. List "
            "your own relays too: for a content filter, that is 127.0.0.1.",
            f"a list of {NETWORKS}",
            check=ip_network,
        ),
    ] = ()
    collect: Annotated[
        bool,
        about(
            "For a server that keeps no ham: the daemon spools a sample of the mail that it does "
            "not flag, and what nobody reports within grace_days is learnt as ham.",
            SWITCH,
        ),
    ] = False
    exclude: Annotated[
        tuple[Source, ...],
        about(
            "Mailboxes and folders not to learn from, with all below them. Shell-style wildcards "
            "work. An address also covers what that user reports, and collected mail to them.",
            "a list of paths, IMAP URLs or mail addresses",
            path=True,
            addresses=True,
        ),
    ] = ()
    junk_names: Annotated[
        tuple[Tag, ...],
        about(
            "Names that your users' Junk folders have, besides the common ones.",
            "a list of folder names, in quotes if they look like numbers",
        ),
    ] = ()
    ignore_folders: Annotated[
        tuple[Tag, ...],
        about(
            "Names that your users' Trash, Sent and Drafts folders have, besides the common ones. "
            "Nothing is learnt from them.",
            "a list of folder names, in quotes if they look like numbers",
        ),
    ] = ()
    grace_days: Annotated[
        Days,
        about(
            "How long mail must lie in an inbox, or in Junk by a filter's verdict, before it is "
            "learnt. A user's correction never waits.",
            DAYS,
        ),
    ] = 3
    max_age_days: Annotated[
        Days, about("A sample expires this long after it was first seen or last moved.", DAYS)
    ] = 180
    keep_newest: Annotated[
        Annotated[int, Meta(ge=0)],
        about(
            "This many of the newest spam, and as many ham, do not expire, so that a quiet site "
            "keeps a good model. It counts as min_samples at the least. Ham that its user has "
            "deleted expires all the same.",
            "a whole number, 0 or more",
        ),
    ] = 1000
    max_samples: Annotated[
        Annotated[int, Meta(ge=2, le=10_000_000)],
        about(
            "The most samples that a model is fitted to. The newest are kept.",
            "a whole number from 2 to 10000000",
        ),
    ] = 100_000
    min_samples: Annotated[
        Annotated[int, Meta(ge=1)],
        about(
            "No model is published until there are this many spam and this many ham.",
            "a whole number, 1 or more",
        ),
    ] = 50
    stale_hours: Annotated[
        Annotated[float, Meta(gt=0, le=1e6)],
        about(
            "With sources or spamc.tell, `spamd status` fails once no run has brought the model "
            "up to date for this long.",
            "a number of hours above 0",
        ),
    ] = 25
    ignore_headers: Annotated[
        Annotated[tuple[HeaderName, ...], Meta(max_length=200)],
        about(
            "Headers that your own servers or an earlier filter add, besides the common ones "
            "that are always ignored. Shell-style wildcards work.",
            "a list of up to 200 header names, without colons",
        ),
    ] = ()
    ignore_subject_tags: Annotated[
        Annotated[tuple[Tag, ...], Meta(max_length=50)],
        about(
            "The same, for text that is put into subjects. Tags such as [SPAM] and ***SPAM*** "
            "are always ignored.",
            "a list of up to 50 texts, each in quotes",
            quoted=True,
        ),
    ] = ()
    authserv_id: Annotated[
        Annotated[str, Meta(pattern=r"^[\w.-]{1,253}\Z")] | None,
        about(
            "The name that your own server begins its Authentication-Results with. The topmost "
            "such header then counts, for the score and for exempt.senders. Set this only if the "
            "server removes forged copies, or adds its own to every message.",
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
