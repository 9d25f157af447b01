"""Google Chat, from Takeout: a folder for each space, with `messages.json` and `group_info.json`."""

from collections.abc import Sequence
from contextlib import suppress

from ..dates.moments import edit_time, timed_records
from ..errors import FormatError
from ..input.documents import JsonDocument, Object, as_object, as_objects, as_text, dig, first_text
from ..input.source import Source
from ..record import NOBODY, Draft, Origin, as_attachments
from ..timeline import Timeline

_ORIGIN = Origin("google-chat")


def is_message(record: Object) -> bool:
    return isinstance(record.get("creator"), dict) and ("created_date" in record or "topic_id" in record)


def _stamp(record: Object) -> str:
    """An edited message may have its date only in its first version."""
    versions = (first_text(version, "created_date") for version in as_objects(record.get("previous_message_versions")))
    return (
        first_text(record, "created_date")
        or next(filter(None, versions), "")
        or first_text(record, "updated_date", "deleted_date")
    )


def _text(record: Object) -> str:
    files = [first_text(file, "original_name", "export_name") for file in as_objects(record.get("attached_files"))]
    cards = (as_object(card) for note in as_objects(record.get("annotations")) for card in note.values())
    return (
        as_text(record.get("text"))
        or as_attachments(files)
        or " ".join(filter(None, (first_text(c, "title") for c in cards)))
    )


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    part = timeline.part(document.source, _ORIGIN, in_order=False)
    for where, record, _, timestamp in timed_records(document, [path], stamp_of=_stamp):
        creator, deleted = as_object(record.get("creator")), record.get("message_state") == "DELETED"
        message_id, quoted = first_text(record, "message_id"), dig(record, "quoted_message_metadata")
        fields = {
            "id": message_id,
            "author": first_text(creator, "name", "email") or NOBODY,
            "author_id": first_text(creator, "email"),
            "text": "a deleted message" if deleted else _text(record),
            "timestamp": timestamp,
            "kind": "system" if deleted else "message",
            "bot": creator.get("user_type") == "Bot",
            "quote": (first_text(quoted, "text"), first_text(dig(quoted, "creator"), "name")),
        }
        if quoted:
            document.source.note_person(*(first_text(dig(quoted, "creator"), key) for key in ("email", "name")))
        part.add(
            Draft(where, fields, edited_at=edit_time(record, "updated_date"), topic=first_text(record, "topic_id"))
        )
        if "/" in message_id and part.origin is _ORIGIN:
            part.origin = Origin(_ORIGIN.platform, "", message_id.partition("/")[0])


def name_spaces(sources: Sequence[Source], timeline: Timeline) -> None:
    """A space has a name. A direct chat is named after its members."""
    groups = {source.path.parent: source for source in sources if source.path.name == "group_info.json"}
    for part in timeline.parts:
        if part.origin.platform == _ORIGIN.platform and part.source.path.name == "messages.json":
            part.name = part.source.path.parent.name
            if source := groups.get(part.source.path.parent):
                group = JsonDocument(source)
                with suppress(FormatError):
                    members = [
                        (first_text(each, "email"), first_text(each, "name")) for each in group.objects("members")
                    ]
                    source.aliases.update(dict.fromkeys(members))
                    part.name = first_text(group.head, "name") or ", ".join(name for _, name in members) or part.name
