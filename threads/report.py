"""Digests, questions, earlier threads and the FAQ, for people and programs. What people wrote stays text in each."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TextIO

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template, select_autoescape
from pydantic import BaseModel

from ..formats.dates.clock import UNDATED
from ..formats.writers.controls import escaped, one_line
from ..formats.writers.markdown import literal
from ..formats.writers.results import write_json
from ..formats.writers.table import write_table
from ..formats.writers.wording import NO_TEXT, link
from ..schema import Digest, DigestThread, Faq, FaqEntry, Question, SimilarThreads, StoredMessage
from ..schema.period import empty_notice
from ..schema.text import count, duration, plural
from .text import excerpt, title_of

ENDINGS = {"text": "txt", "markdown": "md", "html": "html"}
_TEMPLATES = Path(__file__).with_name("templates")
_BLOCKS = " ▁▂▃▄▅▆▇█"
_LONGEST_HEADING, _LONGEST_ANSWER, _ANSWER_LINES = 150, 800, 10
_UNITS = (("week", 604_800), ("day", 86_400), ("hour", 3600), ("minute", 60))

_COLUMNS = (
    "channel", "id", "timestamp", "author", "title", "question", "outcome", "answer", "answer_author", "confirmation",
    "url", "answer_url", "thread_id", "judged_by",
)  # fmt: skip

FORMATS = (*ENDINGS, "json")
LIST_FORMATS = (*FORMATS, "jsonl")
QUESTION_FORMATS = (*LIST_FORMATS, "csv")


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
    return _template("digest", form).render(channels=shown)


def write_questions(questions: Iterable[Question], form: str, out: TextIO) -> None:
    """`form` is one of `QUESTION_FORMATS`."""
    if form in ENDINGS:
        shown = ((question, "") for question in questions)
        words = {"title": "Questions", "notice": "", "nothing": "No questions."}
        out.writelines(_template("questions", form).generate(words, questions=shown))
    elif form == "csv":
        write_table(map(_row, questions), _COLUMNS, out)
    else:
        write_json((question.model_dump_json() for question in questions), form, out)


def render_similar(found: SimilarThreads, form: str) -> str:
    """`form` is one of `LIST_FORMATS`."""
    if form not in ENDINGS:
        return _json(found, found.threads, form)
    shown = [(each.question, f"{'close' if each.close else 'unsure'}, {each.score:.0%}") for each in found.threads]
    notice = "Nothing close has been asked. These are the nearest." if shown and not found.threads[0].close else ""
    words = {"title": "Asked before", "notice": notice, "nothing": "Nothing like it has been asked."}
    return _template("questions", form).render(words, questions=shown)


def render_faq(faq: Faq, form: str) -> str:
    if form not in ENDINGS:
        return _json(faq, faq.entries, form)
    script = (_TEMPLATES / "faq.js").read_text("utf-8")
    sections = {
        "Asked and answered": [entry for entry in faq.entries if entry.answer],
        "Still without an answer": [entry for entry in faq.entries if not entry.answer],
    }
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return _template("faq", form).render(sections=sections, script=script, script_hash=digest)


def _json(whole: BaseModel, items: Sequence[BaseModel], form: str) -> str:
    lines = [whole.model_dump_json(indent=2)] if form == "json" else [item.model_dump_json() for item in items]
    return "".join(f"{escaped(line)}\n" for line in lines)


@cache
def _template(name: str, form: str) -> Template:
    found = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    of_digests = (_dates, _empty, _figures, _heading, _opening, _sparkline, _state, _step)
    others = (_asked, _dated, _history, _lines, _moment, _need, _quoted)
    found.filters |= {helper.__name__[1:]: helper for helper in of_digests + others}
    found.filters |= {"line": one_line, "of": count, "literal": literal, "link": link}
    return found.get_template(f"{name}.{ENDINGS[form]}")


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
        *([] if wait is None else [(duration(wait), "median wait for a reply")]),
    ]


def _step(seconds: int) -> str:
    name, length = next(unit for unit in _UNITS if seconds % unit[1] == 0)
    return name if seconds == length else count(seconds // length, name)


def _sparkline(digest: Digest) -> str:
    most = max(bucket.messages for bucket in digest.activity)
    return "".join(_BLOCKS[-(-8 * bucket.messages // most)] for bucket in digest.activity)


def _state(thread: DigestThread) -> str:
    return "resolved" if thread.resolved else thread.asked.outcome if thread.asked else ""


def _quoted(message: StoredMessage, length: int = 280) -> str:
    text = message.full_text if isinstance(message, Question) else message.text
    return one_line(excerpt(text, length, message.addressees)) or NO_TEXT


def _history(entry: FaqEntry) -> str:
    last = entry.last_asked_at
    return f"Asked {entry.count:,} times" + (f", last on {_day(last)} {last.year}" if _day(last) else "")


def _lines(question: Question) -> list[str]:
    """The start of its answer, whose lines may be steps or code, without the asker's name before each."""
    name, text = re.escape(question.author), question.answer_text or ""
    shown = re.sub(rf"(?m)^(?:(?:@?{name}[:,]|@\**{name}\**,? ) *|```\w*$)", "", text[:_LONGEST_ANSWER])
    lines = [one_line(line) for line in shown.splitlines() if line.strip("` ")]
    return lines[:_ANSWER_LINES] + ["…"] * (len(text) > _LONGEST_ANSWER or len(lines) > _ANSWER_LINES)


def _need(question: Question) -> str:
    return _quoted(question, 200) if question.title.endswith("…") else one_line(question.title)


def _asked(question: Question) -> str:
    """Empty where the title says it all."""
    text = _quoted(question, 400)
    return "" if text == question.title else text


def _heading(thread: DigestThread) -> str:
    """A title that was cut from a short opening is given whole, and not twice."""
    text = _quoted(thread.opening)
    return text if len(text) <= _LONGEST_HEADING and title_of(text) == thread.title else thread.title


def _opening(thread: DigestThread) -> str:
    """Empty where the heading says it all."""
    text = _quoted(thread.asked if thread.asked and thread.asked.id == thread.opening.id else thread.opening)
    return "" if _heading(thread) == text else text
