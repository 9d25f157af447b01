"""The text of a Slack message, with its blocks and cards, whether an export or the bot has it."""

import re
from collections.abc import Mapping
from html import escape

from ..input.documents import Object, as_object, as_objects, as_text, first_text, joined
from ..record import as_attachments

_MARKUP = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
MENTION = re.compile(r"<@(\w+)[|>]")
_PLACEHOLDER = re.compile(r"This content can.t be displayed\.?")
_INLINE = {
    "user": ("<@{}>", "user_id"),
    "channel": ("<#{}>", "channel_id"),
    "broadcast": ("<!{}>", "range"),
    "usergroup": ("<!{}>", "usergroup_id"),
    "emoji": (":{}:", "name"),
}
_ONE_LINE = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")


def _blocks(value: object) -> str:
    """Block Kit as the markup of a message's `text`. Buttons and menus are left out."""
    if not isinstance(value, dict):
        return joined(*map(_blocks, value)) if isinstance(value, list) else as_text(value)
    kind = first_text(value, "type")
    if kind in _INLINE:
        return _INLINE[kind][0].format(first_text(value, _INLINE[kind][1]))
    if kind in ("text", "raw_text", "markdown"):
        return escape(as_text(value.get("text")), quote=False)
    if kind == "link":
        return f"<{first_text(value, 'url')}|{escape(first_text(value, 'text'), quote=False)}>"
    if kind in _ONE_LINE:
        return "".join(map(_blocks, as_objects(value.get("elements")))).rstrip("\n")
    if kind == "actions":
        return ""
    words = joined(*(_blocks(value.get(key)) for key in ("title", "text", "fields", "elements", "rows")))
    return words or (f"[{label}]" if (label := first_text(value, "alt_text")) else "")


def _card(card: Object) -> str:
    fields = (joined(first_text(f, "title"), first_text(f, "value"), by=": ") for f in as_objects(card.get("fields")))
    words = joined(
        *(first_text(card, key) for key in ("pretext", "title", "text")), *fields, _blocks(card.get("blocks"))
    )
    return words or first_text(card, "fallback") or as_attachments([first_text(card, "image_url")])


def markup_of(record: Object) -> str:
    """A person's `text` holds all that they wrote. A program's may be a mere summary of its blocks and cards."""
    text, blocks = as_text(record.get("text")), as_objects(record.get("blocks"))
    if blocks and (not text or any(block.get("type") != "rich_text" for block in blocks)):
        shown = _blocks(blocks)
        text = shown if shown and (text in shown or _PLACEHOLDER.fullmatch(text)) else joined(text, shown)
    for card in as_objects(record.get("attachments")):
        is_preview = bool(card.get("from_url") or card.get("original_url") or card.get("app_unfurl_url"))
        if (not text or card.get("is_share") or not is_preview) and (words := _card(card)) not in text:
            text = joined(text, words)
    if text:
        return text
    files = [*as_objects(record.get("files")), *filter(None, [as_object(record.get("file"))])]
    return escape(as_attachments(first_text(file, "name", "title") or "file" for file in files), quote=False)


def as_shown(markup: str, users: Mapping[str, str] | None, channels: Mapping[str, str]) -> str:
    """Both have names by id. With no `users`, a mention stays `<@id>`."""

    def shown(found: re.Match[str]) -> str:
        target, label = found[1], found[2]
        if target[0] == "@":
            return f"<{target}>" if users is None else "@" + (users.get(target[1:]) or label or target[1:])
        if target[0] == "#":
            return "#" + (label or channels.get(target[1:]) or target[1:])
        if target[0] == "!":
            return label or "@" + target[1:]
        if ":" not in target:
            return found[0]
        return f"{label} ({target})" if label and not target.endswith(label) else label or target

    return _MARKUP.sub(shown, markup).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
