"""Every value of a JSON export, replaced in turn by one of another shape."""

import json
import random

import pytest

from tests.formats import samples
from unbraid.formats import FormatError

_RELATION = {"rel_type": "m.thread", "event_id": "$0", "m.in_reply_to": {"event_id": "$0"}}
_EDIT = {"m.relates_to": {"rel_type": "m.replace", "event_id": "$1"}, "m.new_content": {"body": "ho"}}
DOCUMENTS = {
    "slack": [samples.slack_message("2.5", thread_ts="1.5", subtype="bot_message", attachments=[{"text": "a"}])],
    "discord": json.loads(
        samples.discord_export(
            samples.discord_message(1, type="Reply", reference={"messageId": "0"}, mentions=[{"id": "1", "name": "a"}])
        )
    ),
    "telegram": samples.telegram_chat(
        samples.telegram_message(1, text=["a", {"text": "b", "user_id": 2}], reply_to_message_id=0, action="pin")
    ),
    "matrix": [
        samples.matrix_event("$1", body="hi", **{"m.relates_to": _RELATION, "m.mentions": {"user_ids": ["@a:b"]}}),
        samples.matrix_event("$2", **_EDIT),
    ],
    "blocks": [
        samples.slack_message("2.5", text="", blocks=[{"text": {"text": "a"}}], slackdump_thread_replies=[{"ts": "3"}])
    ],
    "rich": samples.telegram_chat(
        samples.telegram_message(1, text="", rich_message={"blocks": [{"type": "concat", "text": []}]})
    ),
    "messenger": {"title": "a", "messages": [{"sender_name": "a", "timestamp_ms": 5, "photos": [{"uri": "b"}]}]},
    "google": {"messages": [{"creator": {"name": "a"}, "created_date": "5", "topic_id": "t", "message_id": "s/t/t"}]},
    "twitch": {
        "streamer": {"name": "a", "id": 1},
        "comments": [{"_id": "1", "created_at": 5, "commenter": {"name": "a"}, "message": {"body": "b"}}],
    },
    "zulip": [
        {"id": 1, "sender_full_name": "a", "timestamp": 5, "subject": "t", "display_recipient": "s", "content": "b"}
    ],
    "mattermost": {"type": "post", "post": {"channel": "c", "user": "a", "create_at": 5, "replies": [{"user": "b"}]}},
    "discord api": [{"id": "1", "content": "<@2>", "timestamp": 5, "channel_id": "3", "author": {"username": "a"}}],
    "teams": [
        {"id": "1", "createdDateTime": 5, "from": {"user": {"id": "a"}}, "body": {"content": "b"}, "replies": []}
    ],
    "youtube": [{"addChatItemAction": {"item": {"a": {"timestampUsec": 5, "message": {"runs": [{"text": "b"}]}}}}}],
    "list": [{"author": "a", "text": "b", "id": 1, "time": 5, "mentions": ["c"], "metadata": {"d": 1}, "room": "e"}],
}
STRANGERS = [None, True, -1, 1e308, float("nan"), "", "..", "x" * 300, "\ud83d", [], [None], {}, {"a": []}]


def mutants(value):
    yield from random.Random(repr(value)).sample(STRANGERS, 3)
    if isinstance(value, dict):
        for key in value:
            yield {other: value[other] for other in value if other != key}
            yield from ({**value, key: mutant} for mutant in mutants(value[key]))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from ([*value[:index], mutant, *value[index + 1 :]] for mutant in mutants(item))


@pytest.mark.parametrize("name", DOCUMENTS)
def test_an_unexpected_shape_gives_records_or_a_clear_error(reader, name):
    readable = 0
    for mutant in mutants(DOCUMENTS[name]):
        try:
            records = reader.records(json.dumps(mutant, indent=None if name == "mattermost" else 1))
        except FormatError:
            continue
        assert all(record.channel.encode() and record.without_reply().model_dump_json() for record in records)
        readable += 1
    assert readable > 3
