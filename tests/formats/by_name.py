"""A model that links `name: ...` to that person's last message, and is unsure if the text ends in "maybe"."""

import pytest

from tests.store.doubles import ToyJudge
from unbraid.models.interface import Decision


class Memory(dict):
    def forget_changes(self):
        pass


class ByName:
    width = 64

    def __init__(self):
        self.rounds = []

    def restore(self, rows):
        return Memory()

    def decide(self, jobs):
        self.rounds.append(len(jobs))
        return [[self._link(job, message) for message in job.messages] for job in jobs]

    def _link(self, job, message):
        parent = job.state.get(message.text.partition(":")[0])
        guessed = message.model_copy(update={"reply_to": message.reply_to or parent})
        assignment = job.links.assign_by_rule(guessed, message.id, "double")
        assignment.confidence = 0.4 if message.text.endswith("maybe") else 0.9
        assignment.source = "reply" if message.reply_to or message.in_thread else "model"
        job.state[message.author] = message.id
        return Decision(vars(assignment))


@pytest.fixture
def by_name(monkeypatch):
    model = ByName()
    monkeypatch.setattr("unbraid.models.disentangler.load_engine", lambda *_, **__: model)
    monkeypatch.setattr("unbraid.threads.local._load", lambda _: ToyJudge())
    return model
