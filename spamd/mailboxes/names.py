"""Tell Junk, and the folders that say nothing, by their names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal
from unicodedata import normalize

from spamd.config.training import Training

Kind = Literal["kept", "junk", "not-junk", "ignored"]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", normalize("NFC", name).casefold())


def _names(text: str) -> frozenset[str]:
    return frozenset(map(_plain, text.split(",")))


_JUNK = _names("""
    Junk, Spam, Junk E-mail, Junk Mail, Bulk Mail, Spam Mail, Spambox, Spamverdacht, Unerwünscht,
    Indésirables, Courrier indésirable, Éléments indésirables, Pourriel, Pourriels,
    Correo no deseado, No deseado, Correo basura, Posta indesiderata, Indesiderata, Lixo eletrônico,
    Lixo eletrónico, Ongewenste e-mail, Ongewenst, Skräppost, Søppelpost, Uønsket post,
    Uønsket mail, Roskaposti, Wiadomości-śmieci, Niechciane, Nevyžádaná pošta, Levélszemét,
    Gereksiz, Önemsiz e-posta, Спам, Нежелательная почта, Ανεπιθύμητα, 垃圾邮件, 垃圾郵件,
    迷惑メール, 스팸, 정크 메일
""")
_IGNORED = _names("""
    Trash, Bin, Deleted, Deleted Items, Deleted Messages, Expunged, Drafts, Draft, Templates,
    Outbox, Sent, Sent Items, Sent Mail, Sent Messages, Notes, Quarantine, All Mail,
    Papierkorb, Gelöscht, Gelöschte Elemente, Gelöschte Objekte, Entwürfe, Gesendet,
    Gesendete Elemente, Gesendete Objekte, Corbeille, Éléments supprimés, Brouillons, Envoyés,
    Éléments envoyés, Messages envoyés, Papelera, Elementos eliminados, Borradores, Enviados,
    Elementos enviados, Cestino, Posta eliminata, Bozze, Inviata, Posta inviata, Lixeira, Lixo,
    Itens excluídos, Rascunhos, Itens enviados, Prullenbak, Prullenmand, Verwijderde items,
    Concepten, Verzonden, Verzonden items, Papperskorg, Papirkurv, Utkast, Kladder, Skickat, Sendt,
    Roskakori, Luonnokset, Lähetetyt, Kosz, Elementy usunięte, Wersje robocze, Wysłane,
    Elementy wysłane, Koš, Koncepty, Odeslaná pošta, Корзина, Удаленные, Удалённые, Черновики,
    Отправленные, 已删除, 已删除邮件, 废件箱, 草稿, 草稿箱, 已发送, 已发送邮件, ゴミ箱, ごみ箱,
    削除済みアイテム, 下書き, 送信済み, 送信済みアイテム, 휴지통, 임시 보관함, 보낸 편지함
""")
_NOT_JUNK = re.compile(r"ham|(?:not?|non|kein|nicht|pasde|geen)(?:spam|junk)|falsepositives?")
LIKE_JUNK = re.compile(r"(?<![a-z])(?:spam|junk)(?![a-z])", re.IGNORECASE)
INBOX_NAMES = frozenset(("inbox", ".inbox", "mbox", "mailbox"))
"""On disk, in lower case."""
_NAMESPACES = _names("INBOX, [Gmail], [Google Mail]")


class FolderNames:
    def __init__(self, training: Training) -> None:
        self._junk = _JUNK.union(_plain(name.lstrip(".")) for name in training.junk_names)
        self._ignored = _IGNORED.union(_plain(name.lstrip(".")) for name in training.ignore_folders)

    def kind(self, levels: Sequence[str]) -> Kind:
        """Subfolders inherit it. Projects/Spam and "Junk 2026" could be anything: ignored."""
        names = [name for name in map(_plain, levels) if name not in _NAMESPACES]
        if not self._ignored.isdisjoint(names):
            return "ignored"
        if any(map(_NOT_JUNK.fullmatch, names)):
            return "not-junk"
        if names and names[0] in self._junk:
            return "junk"
        is_unclear = not self._junk.isdisjoint(names) or any(map(LIKE_JUNK.search, levels))
        return "ignored" if is_unclear else "kept"


def levels_on_disk(name: str) -> list[str]:
    """The levels of a folder that one file name holds: Maildir++ has .Junk.Old for Junk/Old."""
    if "&" in name:
        from imapclient import imap_utf7  # noqa: PLC0415 - `score` would wait for all of IMAP

        with suppress(UnicodeError):  # a name in UTF-8, or with a bare &, stands as it is
            name = imap_utf7.decode(name.encode("ascii"))
    if name.startswith("."):
        return name[1:].split(".")
    return [re.sub(r"(?:\.(?:sbd|mbox|gz|bz2|xz|zst))+$", "", name)]
