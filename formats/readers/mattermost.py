"""Mattermost's bulk export: JSON Lines in which each post holds its replies."""

from ..dates.moments import Dates, edit_time
from ..input.documents import JsonDocument, Object, as_list, as_object, as_objects, as_text, dig, first_text
from ..record import Draft, Origin, as_attachments
from ..timeline import Timeline

_LINES = ("version", "team", "channel", "user", "post", "direct_channel", "direct_post")


def is_line(record: Object) -> bool:
    kind = first_text(record, "type")
    return kind in _LINES and kind in record and record.keys() <= {"type", kind, "info"}


def _id(post: Object) -> str:
    """The export has no ids. This one is the same in every export."""
    return f"{first_text(post, 'create_at')}-{first_text(post, 'user')}"


def _draft(where: str, post: Object) -> Draft:
    kind, props, text = first_text(post, "type"), as_object(post.get("props")), as_text(post.get("message"))
    cards = (
        first_text(card, key) for card in as_objects(props.get("attachments")) for key in ("pretext", "title", "text")
    )
    files = (first_text(file, "path") for file in as_objects(post.get("attachments")))
    fields = {
        "id": _id(post),
        "author": first_text(props, "override_username") or first_text(post, "user"),
        "text": (text.strip("*") if kind == "me" else text) or "\n".join(filter(None, cards)) or as_attachments(files),
        "kind": "system" if kind.startswith("system_") else "action" if kind == "me" else "message",
        "bot": any(props.get(key) in ("true", True) for key in ("from_bot", "from_webhook")),
    }
    return Draft(where, fields, edited_at=edit_time(post, "edit_at"))


def _post(line: Object) -> Object:
    return dig(line, "post") or dig(line, "direct_post")


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    source = document.source
    dates = Dates(source, lambda: (first_text(_post(line), "create_at") for line in document.objects(path)))
    for where, line, _ in document.records(path):
        if user := dig(line, "user"):
            full_name = f"{first_text(user, 'first_name')} {first_text(user, 'last_name')}"
            source.note_person("", first_text(user, "username"), first_text(user, "nickname"), full_name)
        if not (post := _post(line)):
            continue
        members = ", ".join(sorted(map(as_text, as_list(post.get("channel_members")))))
        origin = Origin("mattermost", first_text(post, "team"))
        part = timeline.part_of(source, origin, first_text(post, "channel") or members)
        for record in (post, *as_objects(post.get("replies"))):
            draft = _draft(where, record)
            draft.fields["timestamp"] = dates.of_record(first_text(record, "create_at"), where)
            draft.fields["in_thread"] = None if record is post else _id(post)
            part.add(draft)
