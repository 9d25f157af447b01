"""What a bot should read before it answers a message, chosen to fit, and as a transcript for a prompt."""

import math
from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

from ...formats.writers.controls import escape_controls, one_line
from ...schema import Context, RelatedAnswer, SimilarThread, StoredMessage

_LEAST_CHARS = 100
"""Of the thread's first message, before it makes room for the parent; and of a line that is worth cutting."""
LAST_LINES, _SURE_LINES = 20, 2
_RECENT_SHARE, _RELATED_SHARE = 0.2, 0.2
"""Of `max_chars`: the most that each part may take from a long thread."""
_HEADINGS = ("## Earlier answers\n", "## Recent lines from other threads\n", "## This thread\n")


class Surroundings(NamedTuple):
    message: StoredMessage
    parents: Sequence[StoredMessage]
    """Nearest first."""
    earlier: Sequence[StoredMessage]
    """In order: its thread's first, and its latest."""
    recent: Sequence[StoredMessage] = ()
    """Nearest first."""
    related: Sequence[SimilarThread] = ()


def choose(found: Surroundings, limit: int, max_chars: int | None, follow_parents: bool, as_text: bool) -> Context:
    """With `as_text`, the texts are those of its `transcript`, and `max_chars` counts all of that."""
    fit = _Fitting(as_text)
    related, recent = [fit.related(each) for each in found.related], list(map(fit.shown, found.recent))
    room: float = math.inf if max_chars is None else max_chars
    own = min(room, fit.size(fit.shown(found.message)))  # the message itself comes before all else
    if as_text and (related or recent):
        headings = sum(len(heading) for heading, part in zip(_HEADINGS, (related, recent, True), strict=True) if part)
        room = max(room - headings, own)
    # Only lines that are among the channel's very last may take room from the thread.
    last = nlargest(_SURE_LINES, (each.seq for each in (*found.earlier, *recent)))
    kept_for_recent = min(sum(fit.size(each) for each in recent if each.seq in last), _RECENT_SHARE * room)
    kept_for_related = min(sum(map(fit.related_size, related)), _RELATED_SHARE * room)
    thread = fit.thread(found, limit, max(room - kept_for_recent - kept_for_related, own), follow_parents)
    room -= sum(map(fit.size, thread))
    related = fit.answers(related, max(room - sum(map(fit.size, recent)), min(room, kept_for_related)))
    recent = fit.lines(recent, room - sum(map(fit.related_size, related)))
    return Context(messages=thread, recent=recent[::-1], related=related, truncated=fit.truncated)


def transcript(context: Context) -> str:
    """The thread comes last, and ends with the message. A text's later lines are indented, and pose as nobody."""
    related = "".join(f"{_asked(each)}{_line(each.answer)}" for each in context.related)
    recent, thread = ("".join(map(_line, part)) for part in (context.recent, context.messages))
    if not (related or recent):
        return thread
    return "".join(heading + part for heading, part in zip(_HEADINGS, (related, recent, thread), strict=True) if part)


def _line(message: StoredMessage) -> str:
    return f"{one_line(message.author)}: {message.text}\n"


def _asked(related: RelatedAnswer) -> str:
    link = f", {one_line(related.answer.url)}" if related.answer.url else ""
    return f"Q ({related.asked_at:%Y-%m-%d}, {related.outcome}{link}): {one_line(related.title)}\n"


class _Fitting:
    def __init__(self, as_text: bool) -> None:
        self._as_text, self.truncated = as_text, False

    def shown(self, message: StoredMessage) -> StoredMessage:
        if not self._as_text:
            return message
        lines = filter(str.strip, escape_controls(message.text).split("\n"))
        return message.model_copy(update={"text": "\n  ".join(lines)})

    def related(self, thread: SimilarThread) -> RelatedAnswer:
        asked = thread.question
        assert asked.answer is not None
        return RelatedAnswer(
            channel=thread.channel,
            thread_id=thread.id,
            title=asked.title,
            asked_at=asked.timestamp,
            outcome=asked.outcome,
            score=thread.score,
            answer=self.shown(asked.answer.model_copy(update={"text": asked.answer_text or asked.answer.text})),
        )

    def size(self, message: StoredMessage) -> int:
        return len(_line(message) if self._as_text else message.text)

    def related_size(self, related: RelatedAnswer) -> int:
        return len(_asked(related) if self._as_text else related.title) + self.size(related.answer)

    def thread(self, found: Surroundings, limit: int, room: float, follow_parents: bool) -> list[StoredMessage]:
        """Messages are chosen by their importance, and given in order. Only the first few that are chosen are cut."""
        message, parents = found.message, list(found.parents)
        own, first = [] if message.deleted else [message], list(found.earlier[:1])
        # A parent that is certain matters more than the thread's first message, and a guessed one less.
        parent_first = follow_parents or message.source != "model"
        ends = own + (parents + first if parent_first else first + parents)
        ranked = list({each.seq: each for each in [*ends, *reversed(found.earlier)]}.values())
        may_cut = {each.seq for each in own + parents[:1] + first}
        chosen: list[StoredMessage] = []
        self.truncated |= len(ranked) > limit
        for candidate in map(self.shown, ranked[:limit]):
            share = room
            if (
                not parent_first
                and parents
                and limit > 2
                and candidate.seq < parents[0].seq
                and len(chosen) == len(own)
            ):
                share = min(room, max(room - self.size(parents[0]), _LEAST_CHARS))
            if self.size(candidate) > share:
                candidate = self._cut(candidate, self.size(candidate) - share)
                if candidate.seq not in may_cut or (chosen and not candidate.text):
                    break
            chosen.append(candidate)
            room -= self.size(candidate)
        return sorted(chosen, key=lambda each: each.seq)

    def lines(self, nearest_first: list[StoredMessage], room: float) -> list[StoredMessage]:
        """One long paste may take only a part of the room, so that it does not shut out the talk before it."""
        chosen = []
        longest = math.inf if sum(map(self.size, nearest_first)) <= room else max(room / 3, 2 * _LEAST_CHARS)
        for line in nearest_first:
            if (excess := self.size(line) - min(room, longest)) > 0:
                line = self._cut(line, excess)
                if len(line.text) < _LEAST_CHARS:
                    continue
            chosen.append(line)
            room -= self.size(line)
        return chosen

    def answers(self, best_first: list[RelatedAnswer], room: float) -> list[RelatedAnswer]:
        chosen = []
        for related in best_first:
            if (excess := self.related_size(related) - room) > 0:
                related = related.model_copy(update={"answer": self._cut(related.answer, excess)})
                if len(related.answer.text) < _LEAST_CHARS:
                    break
            chosen.append(related)
            room -= self.related_size(related)
        return chosen

    def _cut(self, message: StoredMessage, excess: float) -> StoredMessage:
        self.truncated = True
        return message.model_copy(update={"text": message.text[: max(int(len(message.text) - excess), 0)]})
