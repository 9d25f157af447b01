"""Threads as Markdown, in which no message is markup."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import TextIO

from ...schema import StoredMessage, Thread
from .controls import escape_controls, one_line
from .conversations import Conversation, is_doubtful
from .wording import NO_TEXT, facts, link, possibly_answered, when

# It starts with one class of characters, which the search skips to several times as fast as it tries alternatives.
_ACTIVE = re.compile(
    r"[\\`*\[\]|~$#_+=:.)-](?:(?<![_+=:.)-])|(?<=_)(?:(?<![^\W_]_)|(?![^\W_]))|(?<=^[-+=:])|(?<=\d[.)])(?= |$))"
)


def literal(line: str) -> str:
    line = _ACTIVE.sub(lambda found: f"\\{found[0]}", one_line(line))
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _item(message: StoredMessage, note: str = "") -> str:
    time = when(message.timestamp)
    if url := link(message.url):
        time = f"[{time}]({url})"
    lines = [literal(line) for line in escape_controls(message.text).split("\n") if line.strip()] or [NO_TEXT]
    note = f" *({note})*" if note else ""
    return f"- {time} **{literal(message.author) or '?'}**{note}: " + "  \n  ".join(lines) + "\n"


def write_threads(conversations: Iterable[Conversation], out: TextIO) -> None:
    for channel, group in groupby(conversations, lambda conversation: conversation.channel):
        out.write(f"# {literal(channel)}\n\n")
        notices: list[str] = []
        for thread, messages, _ in group:
            if thread is None:
                notices += map(_item, messages)
                continue
            out.write(f"## {literal(thread.title) or NO_TEXT}\n\n{' · '.join(map(literal, facts(thread)))}\n\n")
            out.writelines(_item(message, "doubtful" if is_doubtful(message) else "") for message in messages)
            out.write("\n")
        if notices:
            out.writelines(["## Joins and notices\n\n", *notices, "\n"])


def write_questions(questions: Iterable[tuple[Thread, StoredMessage]], out: TextIO) -> None:
    out.write("# Unanswered questions\n")
    channel = None
    for thread, message in questions:
        if channel != (channel := message.channel):
            out.write(f"\n## {literal(channel)}\n\n")
        out.write(_item(message, "possibly answered" if possibly_answered(thread, message) else ""))
    if channel is None:
        out.write("\nThere are none.\n")
