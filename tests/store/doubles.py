"""A model without torch. `python -m tests.store.doubles` runs a worker with it, set by `UNBRAID_*` variables."""

import json
import os
import sys

from unbraid.schema import Assignment, UnbraidError
from unbraid.threads.questions.features import NEAR
from unbraid.threads.questions.judgement import Judgement
from unbraid.threads.questions.model import REACH

POISON = "\N{SKULL AND CROSSBONES}"
"""A text that holds this breaks the model."""

WINDOW = 50


class ToyState:
    """The latest messages, text and all, each in a row of its own."""

    def __init__(self, rows=None):
        self.window = sorted(json.loads(row) for row in (rows or {}).values())
        self._changes = {}

    @property
    def nbytes(self):
        return sum(100 + len(text) for *_, text in self.window)

    def take_changes(self):
        changes, self._changes = self._changes, {}
        return changes

    def remember(self, message, thread_id):
        if message.kind == "system":
            return
        number = self.window[-1][0] + 1 if self.window else 0
        self.window.append([number, message.id, thread_id, message.author, message.text])
        self._changes[f"m{number}"] = json.dumps(self.window[-1], ensure_ascii=False).encode()
        if len(self.window) > WINDOW:
            self._changes[f"m{self.window.pop(0)[0]}"] = None
        if POISON in message.text:
            raise ValueError(f"cannot take {message.text}")

    def reword(self, message):
        for entry in self.window:
            if entry[1] == message.id:
                entry[4] = message.text
                self._changes[f"m{entry[0]}"] = json.dumps(entry, ensure_ascii=False).encode()
        if POISON in message.text:
            raise ValueError(f"cannot take {message.text}")

    def addressees(self, message):
        return list({entry[3] for entry in self.window if message.text.startswith(f"{entry[3]}:")})

    def choose(self, message, thread_id):
        within = [entry for entry in self.window if thread_id in (None, entry[2])]
        addressed = [entry for entry in within if message.text.startswith(f"{entry[3]}:")]
        own = [entry for entry in within if entry[3] == message.author]
        return (addressed or own or [None])[-1]


class ToyModel:
    """The parent is the latest message of the `name:` addressed, or else the author's own. "maybe" makes it doubt."""

    device = "cpu"
    encoder_name = ""
    tail = WINDOW

    def __init__(self, name="toy"):
        self.name = name
        self.fingerprint = name.encode().hex()
        self.label = f"{name}@{self.fingerprint}"

    def restore(self, rows):
        return ToyState(rows)

    def rebuild(self, messages):
        state = ToyState()
        for message in messages:
            if not message.deleted:
                state.remember(message, message.thread_id)
        return state

    def amend(self, state, message):
        state.reword(message)
        return state.addressees(message)

    def assign(self, jobs):
        return [[self._assign(job, message) for message in job.messages] for job in jobs]

    def _assign(self, job, message):
        placement = job.links.place(message, message.id)
        parent_id, thread_id = placement.parent_id, placement.thread_id or message.id
        if not placement.fixed and (chosen := job.state.choose(message, placement.thread_id)):
            _, parent_id, thread_id, *_ = chosen
        job.links.record(message, message.id, thread_id)
        addressees = job.state.addressees(message)
        job.state.remember(message, thread_id)
        return Assignment(
            parent_id=parent_id,
            thread_id=thread_id,
            confidence=1.0 if placement.thread_id else 0.3 if "maybe" in message.text else 0.9,
            addressees=addressees,
            source=placement.source,
            model=self.label,
            warnings=placement.warnings,
        )


class ToyJudge:
    """A `?` asks, and the asker's next line adds to it. "try" answers, "thanks" confirms, and any other reply replies.

    It looks as far as a real model may: `REACH` along the thread, and `NEAR` for a line that addresses the asker.
    """

    def __init__(self, name="toy", mark="?"):
        self.name, self._mark, self.judged = name, mark, 0

    def judge(self, messages):
        self.judged += len(messages)
        threads, found = {}, []
        for message in messages:
            threads.setdefault(message.thread_id, []).append(message)
        for place, asked in enumerate(messages):
            if asked.is_speech and not asked.bot and self._mark in asked.text:
                members = threads[asked.thread_id]
                start = next(index for index, each in enumerate(members) if each is asked) + 1
                near = [each for each in messages[place + 1 : place + 1 + NEAR] if each.seq <= asked.seq + NEAR]
                aside = [each for each in near if each.text.startswith(f"{asked.author}: try")]
                found.append(self._outcome(asked, members[start : start + REACH], aside))
        return found

    def _outcome(self, asked, later, aside):
        said = [each for each in later if each.is_speech and not each.bot]
        lines = [asked, *(each for each in said[:1] if each.person == asked.person and each.text.startswith("..."))]
        replies = [each.id for each in said + aside if each.person != asked.person and self._mark not in each.text]
        answers = [each for each in said + aside if each.id in replies and "try" in each.text.lower()][:1]
        own = (each for each in said if each.person == asked.person and answers and each.seq > answers[0].seq)
        thanks = next((each.id for each in own if "thanks" in each.text), None)
        outcome = "solved" if thanks else "answered" if answers else "replied" if replies else "ignored"
        title, ids = " ".join(each.text for each in lines)[:80], tuple(each.id for each in lines)
        answer_ids = tuple(each.id for each in answers)
        return Judgement(asked.id, asked.thread_id, outcome, title, ids, answer_ids, thanks, next(iter(replies), None))


if __name__ == "__main__":
    from unbraid.service import logs
    from unbraid.service.worker import WorkerSettings, run_worker

    logs.configure()
    try:
        run_worker(WorkerSettings(), ToyModel(os.environ.get("TOY_NAME", "toy")), ToyJudge())
    except UnbraidError as error:
        sys.exit(str(error))
