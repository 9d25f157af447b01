"""Which column, or key, holds which field of a message."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...schema.unicode import normalize
from ..errors import FormatError
from ..input.documents import Object, as_object
from .discord import package_refusal

USUAL_NAMES = {
    "author": "author author_name display_name username user_name sender_name from_name nick nickname user sender from "
    "speaker name login who author_display_name sender_full_name creator author_id user_id sender_id",
    "text": "text content message body msg message_text message_content message_body utterance comment",
    "id": "id message_id msg_id event_id",
    "timestamp": "timestamp datetime date_time created_at sent_at posted_at sent created time ts timestamp_ms "
    "created_date create_at date_sent sent_time message_time send_time when",
    "date": "date day",
    "channel": "channel channel_name room room_name chat chat_name channel_id room_id chat_id",
    "kind": "kind type",
    "author_id": "author_id user_id sender_id from_id",
    "mentions": "mentions",
    "reply_to": "reply_to reply_to_id in_reply_to in_reply_to_id reply_to_message_id reply_to_msg_id "
    "in_reply_to_message_id parent_id parent",
    "in_thread": "in_thread thread_ts thread_id thread",
    "new_thread": "new_thread",
    "bot": "bot is_bot",
    "url": "url permalink link",
    "metadata": "metadata",
    "quote": "quote quoted_text",
    "attachments": "attachments attachment files file file_name media",
}
"""The first that a file has wins. Case, spaces and punctuation do not count."""

_PERSON = ("displayname", "username", "nick", "nickname", "login", "realname", "fullname", "firstname", "handle")
_DECIDED = ("parent_id", "thread_id", "source", "deleted", "marks")


def key_of(name: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKC", name).casefold())


def check_mapping(mapping: Mapping[str, str]) -> None:
    for field in mapping:
        if field not in USUAL_NAMES:
            raise FormatError(f'--column: "{field}" is not one of {", ".join(USUAL_NAMES)}', "bad_option")


class ColumnMap:
    def __init__(self, names: Iterable[str], mapping: Mapping[str, str]) -> None:
        self.names = [name for name in names if name.strip()]
        present = {key_of(name): name for name in reversed(self.names)}
        self.keys = set(present)
        self.stored = {"seq", "status"} <= self.keys or {"parentid", "threadid", "source"} <= self.keys
        """unbraid wrote it, so `parent_id` and `thread_id` are its decisions and not the platform's."""
        self._paths: dict[str, list[str]] = {}
        self._absent = []
        for field, name in mapping.items():
            path = [name] if key_of(name) in present else name.split(".")
            if key_of(path[0]) in present:
                self._paths[field] = [present.pop(key_of(path[0])) if len(path) == 1 else present[key_of(path[0])]]
                self._paths[field] += path[1:]
            else:
                self._absent.append(name)
        if self.stored:
            self._paths |= {name: [present.pop(key_of(name))] for name in _DECIDED if key_of(name) in present}
        for field, usual in USUAL_NAMES.items():
            found = [present[key] for key in usual.replace("_", "").split() if key in present]
            if found and field not in mapping:
                self._paths[field] = found[:1]
        if "source" in present:
            self._paths["source"] = [present["source"]]
        self.person = [present[key] for key in _PERSON if key in present]
        """The columns that may hold other names of the author."""
        used = {path[0] for path in self._paths.values() if len(path) == 1}
        self.unused = [name for name in self.names if name not in used]
        self.labels_threads = key_of(self.name_of("in_thread") or "") not in ("inthread", "threadts")
        """Its values may be any labels, and need not be the ids of first messages."""
        self._flat = [(field, path[0]) for field, path in self._paths.items() if len(path) == 1]
        self._nested = [(field, path) for field, path in self._paths.items() if len(path) > 1]

    @property
    def usable(self) -> bool:
        return "author" in self._paths and "text" in self._paths

    @property
    def complete(self) -> bool:
        return self.usable and not self._absent

    def name_of(self, field: str) -> str | None:
        return self._paths[field][0] if field in self._paths else None

    def pick(self, record: Object) -> dict[str, Any]:
        values = {field: record.get(name) for field, name in self._flat}
        for field, path in self._nested:
            value: Any = record
            for step in path:
                value = as_object(value).get(step)
            values[field] = value
        return values

    def refusal(self, name: str) -> FormatError:
        if self.keys == {"id", "timestamp", "contents", "attachments"}:
            return package_refusal(name)
        has = ", ".join(column.strip()[:40] for column in self.names[:20])
        if self._absent:
            return FormatError(
                f'{name} has no column "{self._absent[0]}"; it has: {has}', "unknown_columns", self.names
            )
        missing = [field for field in ("author", "text") if field not in self._paths]
        flags = " ".join(f"--column {field}=NAME" for field in missing)
        detail = f"{name} has no usual column for {' or '.join(missing)}; pass {flags}, with one of: {has}"
        return FormatError(detail, "unknown_columns", self.names)
