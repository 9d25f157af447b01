"""What is compared of a chat: its ids, times and people, and a hash of each text."""

import re
import sys
from bisect import bisect_left
from collections.abc import Container, Iterable
from math import inf
from typing import NamedTuple, TypeVar

from ...schema import Message, StoredMessage
from ..record import NOBODY

MessageT = TypeVar("MessageT", bound=Message | StoredMessage)

_HEAD = 40
_YEAR_1971 = 365 * 86_400
_ROOM_IN_URL = re.compile(r"/([^/?]+)/[^/?]+(?:\?|$)")
_DELETED = frozenset((
    "a deleted message", "This message was deleted", "You deleted this message", "(This message was deleted)",
    "Se eliminó este mensaje", "Este mensaje fue eliminado", "Eliminaste este mensaje", "Mensagem apagada",
    "Esta mensagem foi apagada", "Essa mensagem foi apagada", "Você apagou esta mensagem", "Ce message a été supprimé",
    "Vous avez supprimé ce message", "Diese Nachricht wurde gelöscht", "Du hast diese Nachricht gelöscht",
    "Questo messaggio è stato eliminato", "Hai eliminato questo messaggio", "Dit bericht is verwijderd",
    "Je hebt dit bericht verwijderd", "Это сообщение было удалено", "Данное сообщение удалено",
    "Вы удалили данное сообщение", "Bu mesaj silindi", "Bu mesajı sildiniz", "Pesan ini telah dihapus",
    "Pesan ini dihapus", "Anda menghapus pesan ini", "تم حذف هذه الرسالة", "このメッセージは削除されました",
    "此訊息已刪除", "삭제된 메시지입니다", "Message deleted", "This message was deleted by admin",
))  # fmt: skip
"""What WhatsApp and others leave of a deleted message, in the phone's language."""


class Fingerprint(NamedTuple):
    id: str
    time: float
    author: str
    text: int
    head: str
    """The start of the text, by which an edit is recognised."""
    spoken: bool
    deleted: bool
    """A tombstone, or what a platform leaves in the place of a deleted message."""


class Outline(list[Fingerprint]):
    def __init__(self, messages: Iterable[Message | StoredMessage] = (), new_id: str = "~{}") -> None:
        """`new_id` is the form of an id for a message that has none. In a service, numbers are left to its posters."""
        self.new_id = new_id
        self.places: dict[str, int] = {}
        self.people: set[str] = set()
        self.rooms: set[str] = set()
        """The platform's ids for the chat, as its messages' links give them."""
        self.rewritten: Container[str] = ()
        """The ids of those that were edited in the service."""
        self.start, self.end, self.edited = inf, -inf, 0.0
        self.step = 60
        """The seconds to which its times are exact."""
        self.has_microseconds = False
        """As the times have that the service gives to posts without one."""
        self._ends: list[float] = []
        for message in messages:
            self.add(message)

    @property
    def dated(self) -> bool:
        return self.end > _YEAR_1971

    def add(self, message: MessageT) -> MessageT:
        key, author, text, moment = (
            message.id or "",
            sys.intern(message.author),
            message.text.strip(),
            message.timestamp,
        )
        time = moment.timestamp() if moment else 0
        deleted = (author in ("", NOBODY) and not text) or text.strip(".。\u200f") in _DELETED
        spoken = message.kind != "system" and not deleted
        self.places[key] = len(self)
        self.append(Fingerprint(key, time, author, hash(text), text[:_HEAD], spoken, deleted))
        self.people.add(author)
        self.start, self.end = min(self.start, time), max(self.end, time)
        self._ends.append(self.end)
        if moment and time % 60:
            self.step = 1
            self.has_microseconds |= moment.microsecond % 1000 != 0
        if message.url and (room := _ROOM_IN_URL.search(message.url[:300])):
            self.rooms.add(room[1])
        return message

    def between(self, start: float, end: float = inf) -> list[int]:
        """The indexes from the first message of the time `start` or later, without those after `end`."""
        return [index for index in range(bisect_left(self._ends, start), len(self)) if self[index].time <= end]
