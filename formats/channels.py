"""Makes records of drafts: each gets a channel, an id that is unique there, and a time."""

import re
from datetime import UTC, datetime, tzinfo

from pydantic import ValidationError

from ..schema import Message
from ..schema.errors import explain
from ..schema.unicode import normalize
from .dates.clock import UNDATED
from .dates.stamps import DATE_IN_NAME
from .input.documents import whole
from .input.source import Source, stem_of
from .quotes import QuoteIndex
from .record import Draft, Origin, Record

_OPTIONAL = ("author_id", "reply_to", "in_thread", "url")
_POSITION = re.compile(r"0|[1-9][0-9]{0,15}")
_PARTITION = re.compile(r" \[part \d+\]$")
_PLAIN_NAMES = ("_chat", "chat", "data", "meeting_saved_chat", "KakaoTalkChats")
_BACKWARDS_RUN = 10
_START = datetime(UNDATED.year, 1, 1, tzinfo=UTC)
_validate = Message.__pydantic_validator__.validate_python


def _tidy(name: str) -> str:
    return (name if name.isascii() else normalize("NFC", whole(name))).strip()[:256]


def _name_from_path(source: Source) -> str:
    """In a folder, the logs of several days are one channel, and so are the partitions of an export."""
    stem, folder = stem_of(source.name), stem_of(source.path.parent.name)
    if not folder:
        return stem
    return folder if stem in _PLAIN_NAMES else DATE_IN_NAME.sub("", _PARTITION.sub("", stem)).strip("-_. ") or folder


class ChannelNames:
    """A channel's name is the file's word for it, or else the file's own name. Two chats never share one."""

    def __init__(self) -> None:
        self._given: dict[tuple[str, Origin], str] = {}
        self._owners: dict[str, str] = {}
        self._by_file: dict[str, str] = {}

    def of(self, source: Source, draft: Draft) -> str:
        if not draft.channel and (chat := draft.origin.key or source.name) not in self._by_file:
            self._by_file[chat] = _name_from_path(source)
        key = (draft.channel or self._by_file[chat], draft.origin)
        return self._given.get(key) or self._given.setdefault(key, self._free(*key))

    def _free(self, wanted: str, origin: Origin) -> str:
        name = wanted = _tidy(wanted) if _tidy(wanted).strip(".") else "chat"
        chat = origin.key or origin.server
        # A workspace's folder has a name, where Discord's server has only a number.
        mark = (origin.server if origin.platform == "slack" else "") or origin.channel_id or origin.server
        number = 1 if mark else 2
        while self._owners.setdefault(name, chat) != chat:
            name = _tidy(f"{wanted[:180]} ({mark[:60] if number == 1 else number})")
            number += 1
        return name


class ChannelBuilder:
    def __init__(self, name: str, zone: tzinfo | None, start: datetime | None, file: str) -> None:
        """`start` is the time for a first message that has none. With a `file`, all its records count as that one's."""
        self._name, self._zone, self._file = name, zone, file
        self._size = 0
        self._counted = 0
        """So many first messages had no id, and go by position. They need no place in the index."""
        self._ids: dict[str, int] = {}
        self._now, self._zoned = start or _START, False
        self._quotes = QuoteIndex()
        self._backwards: int | None = 0

    def add(self, source: Source, draft: Draft) -> Record | None:
        fields = draft.fields
        native, moment = fields.get("id") or None, fields.get("timestamp")
        by_position = "id" not in fields and not self._ids
        timed = moment is not None and (moment.year != UNDATED.year or moment.tzinfo is not None)
        zoned = self._zoned if moment is None else moment.tzinfo is not None or (timed and self._zone is not None)
        fields["id"] = native or str(self._size)
        fields["author"] = _tidy(fields["author"])
        if not fields["author"]:
            source.skip(draft.where, "it has no author")
            return None
        if (quote := fields.pop("quote", None)) and quote[0] and not fields.get("reply_to"):
            fields["reply_to"] = self._quotes.find(*quote)
        for key in _OPTIONAL:
            if key in fields and not fields[key]:
                del fields[key]
        if fields.get("mentions"):
            fields["mentions"] = list(dict.fromkeys(filter(None, map(_tidy, fields["mentions"]))))
        try:
            fields["timestamp"] = (
                self._placed(moment) if moment and zoned and not moment.tzinfo else moment or self._now
            )
            message: Message = _validate(fields)
            if message.metadata:
                message.model_dump_json(include={"metadata"})
        except (ValueError, OverflowError) as error:
            source.skip(draft.where, explain(error) if isinstance(error, ValidationError) else error)
            return None
        if by_position:
            self._counted += 1
        elif (chosen := self._unique(source, draft, native)) != message.id:
            message.id = chosen
        if quote and message.kind != "system":
            self._quotes.add(str(message.id), message.author, message.text)
        self._watch_time(source, message.timestamp or self._now)
        self._size, self._zoned = self._size + 1, zoned
        return Record(
            self._name,
            message,
            draft.corrected,
            draft.unaided,
            draft.origin,
            bool(native),
            zoned,
            timed,
            draft.edited_at,
            draft.reviewed,
            "" if draft.joined else self._file or source.name,
            bool(draft.channel and (draft.origin.server or not draft.origin.platform)),
        )

    def precedes(self, draft: Draft) -> bool:
        moment = draft.fields["timestamp"]
        placed: datetime = moment.replace(tzinfo=moment.tzinfo or self._zone or UTC)
        return self._now.year > UNDATED.year and placed > self._now

    def _placed(self, moment: datetime) -> datetime:
        """When summer time ends an hour comes twice, and the order of the messages tells which one is meant."""
        first = moment.replace(tzinfo=self._zone).astimezone(UTC)
        return first if first >= self._now else max(first, moment.replace(tzinfo=self._zone, fold=1).astimezone(UTC))

    def _unique(self, source: Source, draft: Draft, native: str | None) -> str:
        wanted = chosen = native or f"~{self._size}"
        while chosen in self._ids or (self._counted and _POSITION.fullmatch(chosen) and int(chosen) < self._counted):
            self._ids[wanted] = self._ids.get(wanted, 1) + 1
            chosen = f"{wanted[:240]}~{self._ids[wanted]}"
        if native and chosen != native:
            source.report("repeated_id", f'{draft.where} repeats the id "{native}", and was given "{chosen}"')
        self._ids[chosen] = 1
        return chosen

    def _watch_time(self, source: Source, moment: datetime) -> None:
        if self._size and self._backwards is not None:
            self._backwards = None if moment > self._now else self._backwards + (moment < self._now)
            if self._backwards == _BACKWARDS_RUN:
                self._backwards = None
                source.report(
                    "newest_first", "its messages run newest first; sort them oldest first, or threads are wrong"
                )
        self._now = moment
