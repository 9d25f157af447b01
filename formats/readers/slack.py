"""Slack's export, with a folder for each channel and a file for each day; slackdump's files; pages of history."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath

from ...schema.unicode import normalize
from ..dates.moments import Dates, edit_time, timed_records
from ..errors import FormatError, LimitError
from ..input.documents import JsonDocument, Object, as_list, as_object, as_objects, as_text, first_text
from ..input.source import Source, stem_of
from ..record import NOBODY, Draft, Origin
from ..timeline import Part, Timeline
from .slack_text import MENTION, as_shown, markup_of

_DAY_FILE = re.compile(r"\d{4}-\d\d-\d\d\.json", re.I)
_COPY_OF_DAY = re.compile(r"\d{4}-\d\d-\d\d.+\.json", re.I)
_USER_FILES = ("users.json", "org_users.json")
_CHANNEL_FILES = ("channels.json", "groups.json", "mpims.json", "dms.json")
_SPEECH = ("", "bot_message", "thread_broadcast", "reply_broadcast", "file_share", "file_comment", "slackbot_response")


def is_message(record: Object) -> bool:
    return "ts" in record and record.get("type") == "message" and "id" not in record


def is_export(sources: Sequence[Source]) -> bool:
    days = [source for source in sources if _DAY_FILE.fullmatch(source.path.name) and source.path.parent.name]
    listed = any(source.path.name in _CHANNEL_FILES for source in sources)
    return bool(days) and (listed or any('"ts"' in day.head for day in days[:5]))


def _profile_name(profile: object) -> str:
    return first_text(as_object(profile), "display_name", "real_name", "name")


def _note(source: Source, user: Object) -> None:
    profile = as_object(user.get("profile"))
    names = (first_text(each, key) for each in (profile, user) for key in ("real_name", "display_name", "name"))
    full_name = f"{first_text(profile, 'first_name')} {first_text(profile, 'last_name')}"
    source.note_person(first_text(user, "id"), *names, full_name, first_text(profile, "email").partition("@")[0])


class _Workspace:
    def __init__(self, users: Sequence[Object] = (), channels: Sequence[Object] = ()) -> None:
        self._names = {"USLACKBOT": "Slackbot"}
        self._names |= {first_text(u, "id"): _profile_name(u.get("profile")) or _profile_name(u) for u in users}
        self._bots = {"USLACKBOT", *(first_text(user, "id") for user in users if user.get("is_bot"))} - {""}
        self._channel_names = {first_text(channel, "id"): first_text(channel, "name", "id") for channel in channels}

    def names(self, users: list[object]) -> str:
        """A direct chat has no name but these."""
        return ", ".join(sorted(self._names.get(user) or user for user in map(as_text, users)))

    def read(self, document: JsonDocument, path: str, part: Part) -> None:
        part.finish = partial(self._finish, part)
        source, dates, seen = document.source, Dates(document.source), set[str]()
        for where, record, _, timestamp in timed_records(document, [path], "ts"):
            if profile := as_object(record.get("user_profile")):
                _note(source, {"id": record.get("user"), "profile": profile})
            drafts = [(self._draft(where, record), timestamp)]
            for reply in as_objects(record.get("slackdump_thread_replies")):
                draft = self._draft(where, {"thread_ts": record.get("ts"), **reply})
                drafts.append((draft, dates.of_record(draft.fields["id"], f"a reply in {where}")))
            for draft, draft.fields["timestamp"] in drafts:
                # slackdump gives a reply that was also sent to the channel in both places.
                if draft.fields["id"] not in seen:
                    part.add(draft)
                    if draft.fields["id"] and (draft.fields["in_thread"] or len(drafts) > 1):
                        seen.add(draft.fields["id"])

    def _draft(self, where: str, record: Object) -> Draft:
        user, subtype = first_text(record, "user"), first_text(record, "subtype")
        ts, root = first_text(record, "ts"), first_text(record, "thread_ts")
        # Guests and people of other workspaces are named only in their own messages.
        if user and user not in self._names and (name := _profile_name(record.get("user_profile"))):
            self._names[user] = name
        kind = "message" if subtype in _SPEECH else "action" if subtype == "me_message" else "system"
        text, author_id = markup_of(record), user or first_text(record, "bot_id")
        fields = {
            "id": ts,
            "author": first_text(record, "username") or _profile_name(record.get("bot_profile")) or author_id or NOBODY,
            "author_id": author_id,
            "text": text or (subtype.replace("_", " ") if kind == "system" else ""),
            "kind": kind,
            "bot": bool(record.get("bot_id")) or subtype == "bot_message" or user in self._bots,
            "mentions": MENTION.findall(text),
            "in_thread": root if root != ts else None,
            "new_thread": bool(ts) and root == ts and kind != "system",
        }
        return Draft(where, fields, edited_at=edit_time(as_object(record.get("edited")), "ts"))

    def _finish(self, part: Part, draft: Draft) -> None:
        fields, channel = draft.fields, part.origin.channel_id
        fields["author"] = (fields["author_id"] and self._names.get(fields["author_id"])) or fields["author"]
        fields["text"] = as_shown(fields["text"], self._names, self._channel_names)
        if channel and fields["id"]:
            link, root = f"https://slack.com/archives/{channel}/p{fields['id'].replace('.', '')}", fields["in_thread"]
            fields["url"] = f"{link}?thread_ts={root}&cid={channel}" if root else link


@contextmanager
def _survivable(source: Source) -> Iterator[None]:
    """One damaged file does not cost the rest."""
    try:
        yield
    except LimitError:
        raise
    except FormatError as error:
        source.skip("the file", str(error).removeprefix(f"{source.name}: "))


def _listed(sources: Sequence[Source], names: tuple[str, ...]) -> Iterator[tuple[PurePosixPath, Object]]:
    """Users or channels, each with its workspace's folder."""
    for source in sources:
        if source.path.name in names:
            with _survivable(source):
                for entry in JsonDocument(source).objects(""):
                    name = _profile_name(entry.get("profile")) or _profile_name(entry)
                    if names is _USER_FILES and not entry.get("is_bot"):
                        _note(source, entry)
                    kept = {"id": entry.get("id"), "name": name, "is_bot": entry.get("is_bot")}
                    yield source.path.parent, kept | {"members": () if name else entry.get("members")}


def read_export(sources: Sequence[Source], timeline: Timeline) -> None:
    """Enterprise Grid has a workspace in each folder of `teams/`, and the channels that they share at the top."""
    channels = list(_listed(sources, _CHANNEL_FILES))
    workspace = _Workspace([user for _, user in _listed(sources, _USER_FILES)], [channel for _, channel in channels])
    ids = {(folder, _composed(first_text(c, "name", "id"))): first_text(c, "id") for folder, c in channels}
    direct = {first_text(chat, "id"): workspace.names(as_list(chat["members"])) for _, chat in channels}
    days = [(source, _composed(source.path.parent.name)) for source in sources if _DAY_FILE.fullmatch(source.path.name)]
    for source in sources:
        if _COPY_OF_DAY.fullmatch(source.path.name):
            source.report("unreadable_file", "it may be of another channel, and was left out; give it by itself")
    several = len({day.path.parent.parent for day, _ in days}) > 1
    for day, name in [pair for pair in days if pair[1] == sources[0].options.channel] or days:
        folder = day.path.parent.parent
        origin = Origin("slack", stem_of(folder.name) if several else "", ids.get((folder, name), ""))
        with _survivable(day):
            document = JsonDocument(day)
            workspace.read(document, "", timeline.part(day, origin, direct.get(name) or stem_of(name), in_order=False))
            if "" not in document.head:
                day.skip("the file", "it is not a list of messages")


def _composed(name: str) -> str:
    return normalize("NFC", name)


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    """One day's file, a page of a channel's history, or slackdump's dump of a channel or a thread."""
    part = timeline.part(document.source, Origin("slack"), in_order=False)
    _Workspace().read(document, path, part)
    part.name, part.origin = (
        first_text(document.head, "name"),
        Origin("slack", "", first_text(document.head, "channel_id")),
    )
