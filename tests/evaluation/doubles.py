from unbraid.models.interface import Decision
from unbraid.schema import Message
from unbraid.training.data.graphs import threads_of
from unbraid.training.data.logs import Log


def log_of(lines, links, name="made-up"):
    """Each line is `author text`, and the author `*` makes a system line."""
    messages = [
        Message(id=number, author=author, text=text, timestamp=number, kind="system" if author == "*" else "message")
        for number, (author, _, text) in enumerate(line.partition(" ") for line in lines)
    ]
    return Log(name, "ubuntu", messages, links, threads_of(links), sorted(links))


class Follower:
    """A model that answers the last line of the person addressed, and otherwise starts a thread."""

    label = "follower@0"
    looks_ahead = False

    def __init__(self, also_starts=False):
        self.also_starts = also_starts
        self.calls = []

    def restore(self, rows):
        return {}

    def decide(self, jobs):
        self.calls.append([len(job.messages) for job in jobs])
        return [[self._assign(job, message) for message in job.messages] for job in jobs]

    def _assign(self, job, message):
        if job.links.place(message, message.id).thread_id is not None:
            decision = Decision(job.links.by_rule(message, message.id, self.label))
        else:
            parent = job.state.get(message.text.partition(":")[0])
            thread = job.links.threads.get(parent, message.id)
            job.links.record(message, message.id, thread)
            fields = {"parent_id": parent, "thread_id": thread, "confidence": 0.75, "source": "model", "model": "f"}
            decision = Decision(fields, parent or next(reversed(job.state.values()), None), self.also_starts)
        job.state[message.author] = message.id
        return decision
