"""The MCP tools' answers: compact text, of a bounded size.

What people wrote stands after a name, and a line that goes on is indented, so none can pose as another.
"""

from collections.abc import Awaitable, Callable, Iterable

from ..formats.writers.controls import escape_controls, one_line
from ..schema import (
    DOUBTFUL,
    Digest,
    Faq,
    MessagePage,
    Question,
    QuestionPage,
    SimilarThreads,
    StoredMessage,
    Thread,
    ThreadDetail,
)
from ..schema.text import count

LONGEST_REPLY = 8000
EXCERPT, LONG_EXCERPT = 500, 4000
"""Characters of a text: in a list, and in `thread`."""
_URL, _PEOPLE = 300, 5


async def fitted(render: Callable[[int], Awaitable[str]], limit: int) -> str:
    """Asks for fewer items until they fit, so that a page's cursor skips none."""
    while len(reply := await render(limit)) > LONGEST_REPLY and limit > 1:
        limit = max(min(limit * LONGEST_REPLY // len(reply), limit - 1), 1)
    return reply if len(reply) <= LONGEST_REPLY else reply[: LONGEST_REPLY - 1] + "…"


def page(items: Iterable[str], after: str | None, nothing: str) -> str:
    return ("\n".join(items) or nothing) + (f'\nMore with after="{after}"' if after else "")


def messages(found: MessagePage) -> str:
    shown = (
        f"{_label(each, each.channel, _link(each.url))} {_said(each, each.text, EXCERPT)}" for each in found.messages
    )
    return page(shown, found.next, "No message has all of those words.")


def questions(found: QuestionPage) -> str:
    return page(map(_question, found.messages), found.next, "No question is waiting.")


def part(message: StoredMessage, start: int) -> str:
    return f"{_label(message)} {_said(message, message.text[start:], LONG_EXCERPT, start)}"


def conversation(channel: str, thread: ThreadDetail) -> str:
    if thread.merged_into:
        return f'It was merged into the thread id="{one_line(thread.merged_into)}".'
    lines = []
    for before, message in zip([None, *thread.messages], thread.messages, strict=False):
        follows = message.parent_id in (None, before and before.id)
        notes = [
            "" if follows else f"re {message.parent_id}",
            "may not belong here" if message.parent_id and (message.confidence or 1) < DOUBTFUL else "",
            "the answer" if message.id == thread.answer_id else "",
        ]
        lines.append(f"{_label(message, *notes)} {_said(message, message.text, LONG_EXCERPT, 0)}")
    return page([_heading(channel, thread), *lines], thread.next, "")


def _question(asked: Question, *notes: str) -> str:
    label = _label(asked, asked.channel, asked.outcome, *notes, _link(asked.url))
    return "\n".join([f"Q {label} {_said(asked, asked.full_text, EXCERPT)}", *_answer(asked)])


def similar(found: SimilarThreads) -> str:
    """The close ones, or else the nearest."""
    threads = [each for each in found.threads if each.close] or found.threads
    shown = (_question(each.question, f"score {each.score:.2f}", "" if each.close else "unsure") for each in threads)
    return page(shown, None, "Nothing like it has been asked.")


def faq(entries: Faq) -> str:
    shown = [
        _question(each.questions[0], f"asked {count(each.count, 'time')}, last on {each.last_asked_at:%Y-%m-%d}")
        for each in entries.entries
    ]
    return page(shown, None, "Nothing has been asked by two people.")


def digest(summary: Digest, limit: int) -> str:
    """It is made to fit here, since asking for it again would read the whole period again."""
    if not summary.messages:
        return "No messages."
    lines = [
        f"{summary.since:%Y-%m-%d} to {summary.until:%Y-%m-%d}: {count(summary.messages, 'message')} by "
        f"{count(summary.people, 'person')} in {count(summary.thread_count, 'thread')}. {summary.questions_in_words()}"
    ]
    for thread in summary.threads[:limit]:
        lines += [_heading(thread.channel, thread), *(_answer(thread.asked) if thread.asked else ())]
    lines.append(f"{count(summary.open_question_count, 'open question')}:" if summary.open_questions else "")
    lines += [
        f"Q {_label(each, each.channel)} {_said(each, each.title, EXCERPT)}" for each in summary.open_questions[:limit]
    ]
    helpers = ", ".join(f"{one_line(each.author)} ({each.threads})" for each in summary.helpers[:_PEOPLE])
    reply = "\n".join(filter(None, [*lines, helpers and f"Who helped, with how many questions: {helpers}"]))
    return digest(summary, limit - 1) if len(reply) > LONGEST_REPLY and limit > 1 else reply


def _heading(channel: str, thread: Thread) -> str:
    people = ", ".join(thread.participants[:_PEOPLE]) + (", …" if thread.participants[_PEOPLE:] else "")
    facts = _joined(f"id {thread.id}", channel, count(thread.size, "message"), people, _link(thread.url))
    return f"Thread [{facts}] {one_line(thread.title)}"


def _answer(asked: Question) -> list[str]:
    if asked.answer:
        lines = [f"A {_label(asked.answer)} {_said(asked.answer, asked.answer_text or '', 2 * EXCERPT)}"]
        confirmed = asked.confirmation
        return lines + ([f"Confirmed by {_said(confirmed, confirmed.text, EXCERPT // 4)}"] if confirmed else [])
    reply = asked.first_reply
    return [f"No answer is sure. Replies start at {_label(reply, _link(reply.url))}"] if reply else []


def _label(message: StoredMessage, *notes: str) -> str:
    return f"[{_joined(f'id {message.id}', f'{message.timestamp:%Y-%m-%d %H:%M}', *notes)}]"


def _joined(*parts: str) -> str:
    return " | ".join(map(one_line, filter(None, parts)))


def _link(url: str | None) -> str:
    return url if url and len(url) <= _URL else ""


def _said(message: StoredMessage, text: str, limit: int, start: int | None = None) -> str:
    """`start` is where `text` begins in the message, if the rest can be asked for."""
    # Each line break costs two more characters.
    end = max(limit - 2 * text.count("\n", 0, limit), limit // 3)
    shown = "\n  ".join(filter(str.strip, escape_controls(text[:end]).splitlines()))
    if len(text) > end:
        shown += "…" if start is None else f"… (cut; ask for this id with start={start + end})"
    return f"{one_line(message.author)}{' (bot)' * message.bot}: {'(deleted)' if message.deleted else shown}"
