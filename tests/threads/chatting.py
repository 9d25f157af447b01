"""Made-up chat whose links are given."""

from unbraid.schema import StoredMessage

START = 1_700_000_000


def chat(*lines):
    """Each line is an author, a text, the number of its parent (from 1) or `None`, and perhaps more fields."""
    messages = []
    for seq, (author, text, parent, *more) in enumerate(lines, 1):
        fields = {
            "timestamp": START + 60 * seq,
            "parent_id": parent and str(parent),
            "thread_id": messages[parent - 1].thread_id if parent else str(seq),
            "confidence": 1.0,
            **(more[0] if more else {}),
        }
        messages.append(
            StoredMessage(channel="help", seq=seq, id=str(seq), author=author, text=text, status="assigned", **fields)
        )
    return messages


def alone(*texts):
    return chat(*((f"user{number}", text, None) for number, text in enumerate(texts)))


def ids(items):
    return [item.id for item in items]


def all_threads(channel):
    """Those of a `LocalChannel`, the latest activity first."""
    return list(filter(None, map(channel.thread, dict.fromkeys(each.thread_id for each in list(channel)[::-1]))))
