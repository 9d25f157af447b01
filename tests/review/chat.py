from datetime import UTC, datetime, timedelta

from unbraid.review.reviewer import Findings, Proposal, Reviewer
from unbraid.schema import StoredMessage

START = datetime(2024, 3, 5, tzinfo=UTC)


def glued(count, channel="#help", topics=3, changes=None):
    """Interleaved topics, named by each text's first word, that the online pass has taken for one long thread."""
    messages = []
    for number in range(count):
        fields = {
            "channel": channel,
            "seq": number + 1,
            "id": str(number),
            "author": f"user{number % 5}",
            "text": f"topic{number % topics} line {number}",
            "timestamp": START + timedelta(seconds=20 * number),
            "status": "assigned",
            "parent_id": str(number - 1) if number else None,
            "thread_id": "0",
            "confidence": 0.8,
            "source": "model",
        }
        messages.append(StoredMessage(**fields | (changes or {}).get(number, {})))
    return messages


def links(messages):
    return [(message.parent_id, message.thread_id) for message in messages]


def untangled(count, topics=3):
    return [(str(number - topics) if number >= topics else None, str(number % topics)) for number in range(count)]


class TopicReviewer(Reviewer):
    """Stands in for the shipped network: it links each line to the last one with the same first word."""

    def __init__(self, meanwhile=lambda: None):
        super().__init__()
        self.calls, self.meanwhile = [], meanwhile

    def review(self, window):
        self.calls.append([message.id for message in window.messages])
        self.meanwhile()
        latest, found = {}, {}
        for message in window.messages:
            topic = message.text.partition(" ")[0]
            found[message.id] = Proposal(latest.get(topic), 0.75)
            latest[topic] = message.id
        return Findings(found)
