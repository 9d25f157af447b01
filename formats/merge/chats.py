"""An export's chats, read once and set aside on disk, so that they can be counted, merged and taken in any order."""

import mmap
import os
import pickle
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import IO, cast

from ...schema import Message
from ..record import Record

ZONELESS = {"zoneless": True}
"""The metadata of a message whose time named no zone. The page shows such a time as it was written."""

_FIELDS = tuple(Message.model_fields)
_TIME = _FIELDS.index("timestamp")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


@dataclass(eq=False)
class SpooledChat:
    name: str
    origin: str | None = None
    """The platform's id for it."""
    file: str = ""
    states_channel: bool = False
    """As in `Record`."""
    native_ids: bool = False
    dated: bool = False
    start: datetime = _EPOCH
    edited: float = 0
    """The Unix time of the latest edit that the export tells of."""
    offsets: "array[int]" = field(default_factory=lambda: array("q"))
    """Where its messages lie in the spool, in order."""

    def __len__(self) -> int:
        return len(self.offsets)


class Spool:
    """Messages in a file that only this program writes. It has no name, so it goes when the process does."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._end: int | None = None

    def fill(self, records: Iterable[Record], order: list[SpooledChat]) -> list[SpooledChat]:
        """The records' chats, those of each file apart. `order` is given each record's chat."""
        chats: dict[tuple[str, str], SpooledChat] = {}
        for record in records:
            message, moment = record.message, record.message.timestamp or _EPOCH
            if (chat := chats.get((record.channel, record.file))) is None:
                chat = SpooledChat(record.channel, None, record.file, record.states_channel, start=moment)
                chats[record.channel, record.file] = chat
            chat.origin = chat.origin or ((key := record.origin.key) and key[:256])
            chat.native_ids |= record.native_id
            chat.dated |= record.timed
            chat.start = min(chat.start, moment)
            if record.edited_at:
                chat.edited = max(chat.edited, record.edited_at.timestamp())
            if not record.zoned and message.metadata is None:
                vars(message)["metadata"] = ZONELESS  # pydantic's setter is slow
            chat.offsets.append(self.write(message))
            order.append(chat)
        return list(chats.values())

    def write(self, message: Message) -> int:
        values = list(vars(message).values())
        values[_TIME] = ((message.timestamp or _EPOCH) - _EPOCH) // _MICROSECOND  # a datetime is slow to pickle
        body = pickle.dumps(values)
        offset = self._file.seek(0, os.SEEK_END) if self._end is None else self._end
        self._end = offset + self._file.write(len(body).to_bytes(4) + body)
        return offset

    def read(self, offset: int) -> Message:
        file, self._end = self._file, None
        file.seek(offset)
        values = pickle.loads(file.read(int.from_bytes(file.read(4))))
        values[_TIME] = _EPOCH + values[_TIME] * _MICROSECOND
        # It was validated when it was read, and this is how unpickling would rebuild it.
        message = Message.__new__(Message)
        message.__setstate__({"__dict__": dict(zip(_FIELDS, values, strict=True)), "__pydantic_fields_set__": set()})
        return message

    def snapshot(self) -> "Spool":
        """What has been written so far, to read with a position of its own, as a forked process must."""
        self._file.flush()
        return Spool(cast(IO[bytes], mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)))

    def nth(self, chat: SpooledChat, index: int) -> Message:
        return self.read(chat.offsets[index])

    def messages(self, chat: SpooledChat) -> Iterator[Message]:
        return map(self.read, chat.offsets)
