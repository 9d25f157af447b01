"""YouTube's live chat, as yt-dlp saves it: a line of JSON for each thing that the chat's window did."""

from collections.abc import Iterator

from ..dates.moments import Dates
from ..input.documents import JsonDocument, Object, as_list, as_object, as_objects, as_text, dig, first_text
from ..record import NOBODY, Draft, Origin
from ..timeline import Timeline

_SPEECH = ("liveChatTextMessageRenderer", "liveChatPaidMessageRenderer", "liveChatPaidStickerRenderer")
_NOTICES = ("message", "headerPrimaryText", "headerSubtext", "primaryText", "text")


def is_action(record: Object) -> bool:
    return "replayChatItemAction" in record or "addChatItemAction" in record


def _run(run: Object) -> str:
    emoji = dig(run, "emoji")
    names = as_list(emoji.get("shortcuts")) if emoji.get("isCustomEmoji") else []
    return as_text(names[0] if names else run.get("text") or emoji.get("emojiId"))


def _words(item: Object, *keys: str) -> str:
    texts = (dig(item, key) for key in keys)
    found = (first_text(text, "simpleText") or "".join(map(_run, as_objects(text.get("runs")))) for text in texts)
    return next(filter(None, found), "")


def _items(document: JsonDocument, path: str) -> Iterator[tuple[str, str, Object]]:
    """Tickers and banners repeat a message, and a placeholder stands for one that comes later."""
    for where, line, _ in document.records(path):
        for action in as_objects(dig(line, "replayChatItemAction").get("actions")) or [line]:
            added = dig(action, "addChatItemAction", "item") or dig(action, "replaceChatItemAction", "replacementItem")
            yield from ((where, kind, as_object(item)) for kind, item in added.items() if "Placeholder" not in kind)


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    part, seen = timeline.part(document.source, Origin("youtube")), set[str]()
    dates = Dates(document.source, lambda: (first_text(item, "timestampUsec") for *_, item in _items(document, path)))
    for where, kind, item in _items(document, path):
        if (key := first_text(item, "id")) and key in seen:
            continue
        seen.add(key)
        item = item | dig(item, "header", "liveChatSponsorshipsHeaderRenderer")
        speech = kind in _SPEECH or ("Membership" in kind and "message" in item)
        paid = _words(item, "purchaseAmountText")
        fields = {
            "id": key,
            "author": _words(item, "authorName").removeprefix("@") or NOBODY,
            "author_id": first_text(item, "authorExternalChannelId"),
            "text": _words(item, *_NOTICES) or (paid and f"[{paid}]"),
            "timestamp": dates.of_record(first_text(item, "timestampUsec"), where),
            "kind": "message" if speech else "system",
        }
        part.add(Draft(where, fields))
