"""Digests and lists of questions, for people and for programs. What people wrote stays text in each."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from ..formats.dates.clock import UNDATED
from ..formats.writers.controls import escaped, one_line
from ..formats.writers.markdown import literal
from ..formats.writers.results import write_json
from ..formats.writers.table import write_table
from ..formats.writers.wording import NO_TEXT, link
from ..schema import Digest, DigestThread, FaqEntry, Question, SimilarThread
from ..schema.period import empty_notice
from ..schema.text import count, plural
from .text import excerpt, title_of

ENDINGS = {"text": "txt", "markdown": "md", "html": "html"}
_BLOCKS = " ▁▂▃▄▅▆▇█"
_LONGEST_HEADING, _LONGEST_ANSWER, _ANSWER_LINES = 150, 800, 10
_UNITS = (("week", 604_800), ("day", 86_400), ("hour", 3600), ("minute", 60))

_COLUMNS = (
    "channel", "id", "timestamp", "author", "title", "question", "outcome", "answer", "answer_author", "confirmation",
    "url", "answer_url", "thread_id", "judged_by",
)  # fmt: skip

FORMATS = (*ENDINGS, "json")
QUESTION_FORMATS = (*FORMATS, "jsonl", "csv")


def name_of_many(prefix: str) -> str:
    """What one digest of many channels is called."""
    return f"{prefix}*" if prefix else "All channels"


def render(digests: Mapping[str, Digest], form: str) -> str:
    """`digests` is by channel, and `form` one of `FORMATS`."""
    if form == "json":
        channels = {name: digest.model_dump(mode="json") for name, digest in digests.items()}
        return escaped(json.dumps({"channels": channels}, ensure_ascii=False, indent=2)) + "\n"
    # A workspace's export holds many channels in which nothing was said that week.
    lively = {name: digest for name, digest in digests.items() if digest.messages}
    shown = sorted((lively or digests).items(), key=lambda item: -item[1].messages)
    return templates().get_template(f"digest.{ENDINGS[form]}").render(channels=shown)


def write_questions(questions: Iterable[Question], form: str, out: TextIO) -> None:
    """`form` is one of `QUESTION_FORMATS`."""
    if form in ENDINGS:
        out.writelines(templates().get_template(f"questions.{ENDINGS[form]}").generate(questions=questions))
    elif form == "csv":
        write_table(map(_row, questions), _COLUMNS, out)
    else:
        write_json((question.model_dump_json() for question in questions), form, out)


@cache
def templates() -> Environment:
    found = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (_asked, _dated, _dates, _figures, _heading, _moment, _opening, _outcomes, _quoted, _sparkline)
    found.filters |= {
        helper.__name__[1:]: helper
        for helper in (*helpers, _history, _likelihood, _lines, _empty, _need, _state, _step)
    }
    found.filters |= {"line": one_line, "of": count, "literal": literal, "link": link}
    return found


def _empty(digest: Digest) -> str:
    return f"{empty_notice(digest.last_message_at).capitalize()}."


def _row(question: Question) -> dict[str, Any]:
    answer, pointer = question.answer, question.answer or question.first_reply
    return question.model_dump(mode="json", include=set(_COLUMNS) - {"answer", "confirmation"}) | {
        "question": question.full_text,
        "answer": question.answer_text,
        "answer_author": answer and answer.author,
        "confirmation": question.confirmation and question.confirmation.text,
        "answer_url": pointer and pointer.url,
    }


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}" if moment.year > UNDATED.year else ""


def _moment(moment: datetime) -> str:
    return f"{_day(moment)}, {moment:%H:%M}".lstrip(", ")


def _dated(moment: datetime) -> str:
    return f"{_day(moment)} {moment.year}, {moment:%H:%M}" if _day(moment) else _moment(moment)


def _dates(digest: Digest) -> str:
    first, last = digest.since, digest.until
    if first is None or last is None or not _day(last):
        return ""
    if first.date() == last.date():
        return f"{_day(last)} {last.year}"
    return f"{_day(first)}{f' {first.year}' * (first.year != last.year)} to {_day(last)} {last.year}"


def _figures(digest: Digest) -> list[tuple[str, str]]:
    wait = digest.median_wait_seconds
    counts = {"message": digest.messages, "person": digest.people, "thread": digest.thread_count}
    counts["open question"] = digest.open_question_count
    return [
        *((f"{number:,}", plural(number, noun)) for noun, number in counts.items()),
        *([] if wait is None else [(_wait(wait), "median wait for a reply")]),
    ]


def _outcomes(digest: Digest) -> str:
    counts = ", ".join(f"{number:,} {name}" for name, number in digest.outcomes.items() if number or name != "dropped")
    most_wait = digest.open_question_count > 0 and digest.median_wait_seconds is None
    return (
        f"{count(digest.question_count, 'question')}: {counts}." + " Half or more still wait for a reply." * most_wait
    )


def _wait(seconds: float) -> str:
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    name, length = next((unit for unit in units if seconds >= 1.5 * unit[1]), ("s", 1))
    return f"{seconds / length:.0f} {name}"


def _step(seconds: int) -> str:
    name, length = next(unit for unit in _UNITS if seconds % unit[1] == 0)
    return name if seconds == length else count(seconds // length, name)


def _sparkline(digest: Digest) -> str:
    most = max(bucket.messages for bucket in digest.activity)
    return "".join(_BLOCKS[-(-8 * bucket.messages // most)] for bucket in digest.activity)


def _state(thread: DigestThread) -> str:
    return "resolved" if thread.resolved else thread.asked.outcome if thread.asked else ""


def _quoted(text: str, length: int = 280) -> str:
    return one_line(excerpt(text, length)) or NO_TEXT


def _likelihood(thread: SimilarThread) -> str:
    return f"{'close' if thread.close else 'unsure'}, {thread.score:.0%}"


def _history(entry: FaqEntry) -> str:
    last = entry.last_asked_at
    return f"Asked {entry.count:,} times" + (f", last on {_day(last)} {last.year}" if _day(last) else "")


def _lines(text: str) -> list[str]:
    """The start of an answer, whose lines may be steps or code."""
    first, *rest = [line for line in text[:_LONGEST_ANSWER].splitlines() if line.strip("` ")] or [""]
    lines = [*filter(None, [excerpt(first, _LONGEST_ANSWER)]), *(line.rstrip() for line in rest)]
    is_cut = len(text) > _LONGEST_ANSWER or len(lines) > _ANSWER_LINES
    return [one_line(line) for line in lines[:_ANSWER_LINES]] + ["…"] * is_cut


def _need(question: Question) -> str:
    return _quoted(question.text, 200) if question.title.endswith("…") else one_line(question.title)


def _asked(question: Question) -> str:
    """Empty where the title says it all."""
    text = _quoted(question.full_text, 400)
    return "" if text == question.title else text


def _heading(thread: DigestThread) -> str:
    """A title that was cut from a short opening is given whole, and not twice."""
    text = _quoted(thread.opening.text)
    return text if len(text) <= _LONGEST_HEADING and title_of(text) == thread.title else thread.title


def _opening(thread: DigestThread) -> str:
    """Empty where the heading says it all."""
    opens = thread.asked and thread.asked.id == thread.opening.id
    text = _quoted(thread.asked.full_text if thread.asked and opens else thread.opening.text)
    return "" if _heading(thread) == text else text
