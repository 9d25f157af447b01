"""Threads, questions and messages, each in a line or a few."""

from collections.abc import Iterator

from ..schema import Question, StoredMessage, Thread
from ..schema.text import count
from .lines import Line, ago, plain

_STATES = {"solved": "solved", "replied": "replies, but no answer", "dropped": "dropped"}


def heading(text: str) -> str:
    return f'"{plain(text, 80)}"' if text else "(no text)"


def summary(thread: Thread) -> str:
    names = [plain(name, 24) for name in thread.participants[:3]]
    others = len(thread.participants) - len(names)
    people = ", ".join(names) + (f" +{others}" if others else "") + ("; " if names else "")
    return f"{heading(thread.title)} ({people}{count(thread.size, 'message')}, {ago(thread.updated_at)})"


def quote(message: StoredMessage, limit: int = 240) -> str:
    name = plain(message.author, 24)
    text = plain(message.text, limit) or "(no text)"
    return f"* {name} {text}" if message.kind == "action" else f"{name}: {text}"


def asked(question: Question, place: str | None = None) -> str:
    who = plain(question.author, 24) + (f" in {place}" if place else "")
    state = f"; {_STATES[question.outcome]}" if question.outcome in _STATES else ""
    return f"{heading(question.title)} ({who}, {ago(question.timestamp)}{state})"


def answer_lines(question: Question) -> Iterator[Line]:
    """The answer in up to three lines and its confirmation, or where none is sure, the replies' link."""
    if answer := question.answer:
        first, *rest = [line for line in (question.answer_text or "").splitlines() if line.strip("` ")] or [""]
        yield Line(f"| {plain(answer.author, 24)}: {plain(first, 240)}", answer.url)
        yield from (Line(f"| {text}") for text in (*rest[:1], " ".join(rest[1:])) if text)
        if question.confirmation:
            yield Line(f"| {quote(question.confirmation, 120)}")
    elif reply := question.first_reply:
        yield Line(f"| There are replies, the first from {plain(reply.author, 24)}.", reply.url)
