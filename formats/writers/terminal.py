"""Threads as plain text, in colour on a terminal."""

import os
import shutil
import textwrap
from collections.abc import Iterable
from itertools import groupby
from typing import TextIO

from rich.cells import cell_len

from ...schema import StoredMessage, Thread
from ...schema.text import count
from .controls import escape_controls, one_line
from .conversations import Conversation, is_doubtful
from .wording import NO_TEXT, clock, day, facts, possibly_answered, when

_COLOURS = ("36", "33", "35", "32", "34", "31")
_BOLD, _DIM = "1", "2"
_WIDEST_NAME = 16


class _Screen:
    def __init__(self, out: TextIO) -> None:
        self.out = out
        wanted = out.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = wanted and not os.environ.get("NO_COLOR")
        self._width = shutil.get_terminal_size().columns if out.isatty() else None

    def paint(self, text: str, *styles: str) -> str:
        return f"\x1b[{';'.join(styles)}m{text}\x1b[0m" if self._colour and text else text

    def say(self, line: str = "") -> None:
        self.out.write(line.rstrip() + "\n")

    def wrap(self, text: str, indent: int) -> list[str]:
        lines = escape_controls(text).expandtabs(4).split("\n")
        if self._width is None:
            return lines
        room = max(20, self._width - indent)
        wrapper = textwrap.TextWrapper(room, break_long_words=False, break_on_hyphens=False)  # links stay whole
        return [part for line in lines for part in wrapper.wrap(line) or [""]]

    def heading(self, channel: str) -> None:
        self.say(self.paint(f"━━ {one_line(channel)} ━━", _BOLD))
        self.say()


def _message(screen: _Screen, message: StoredMessage, colour: str, name_width: int) -> None:
    name, bar = one_line(message.author), screen.paint("│", colour)
    padding = " " * (name_width - cell_len(name))
    text = (f"* {message.text}" if message.kind == "action" else message.text) or NO_TEXT
    first, *rest = screen.wrap(text, 10 + max(name_width, cell_len(name)))
    mark = screen.paint("?", colour, _BOLD) if is_doubtful(message) else bar
    time = screen.paint(clock(message.timestamp), _DIM)
    screen.say(f"{mark} {time} {padding}{screen.paint(name, colour)}  {first}")
    for line in rest:
        screen.say(f"{bar}{' ' * (9 + name_width)}{line}")


def _thread(screen: _Screen, number: int, thread: Thread, messages: list[StoredMessage]) -> None:
    colour = _COLOURS[(number - 1) % len(_COLOURS)]
    screen.say(f"{screen.paint(f'╭ Thread {number}', colour, _BOLD)}  {screen.paint(' · '.join(facts(thread)), _DIM)}")
    name_width = min(_WIDEST_NAME, max(cell_len(one_line(message.author)) for message in messages))
    today = day(thread.started_at)
    for message in messages:
        if today != (today := day(message.timestamp)):
            screen.say(f"{screen.paint('│', colour)} {screen.paint(today, _DIM)}")
        _message(screen, message, colour, name_width)
    screen.say()


def write_threads(conversations: Iterable[Conversation], out: TextIO) -> None:
    screen = _Screen(out)
    threads = said = notices = doubts = 0
    for channel, group in groupby(conversations, lambda conversation: conversation.channel):
        screen.heading(channel)
        for thread, messages, _ in group:
            if thread is None:
                notices += len(messages)
                continue
            threads, said, doubts = threads + 1, said + len(messages), doubts + sum(map(is_doubtful, messages))
            _thread(screen, threads, thread, messages)
    notes = [f"{count(said, 'message')} in {count(threads, 'thread')}."]
    notes += ["? marks a doubtful link."] if doubts else []
    notes += [f"Not shown: {count(notices, 'system line')} (joins, notices)."] if notices else []
    screen.say(screen.paint(" ".join(notes), _DIM))


def write_questions(questions: Iterable[tuple[Thread, StoredMessage]], out: TextIO) -> None:
    screen, total = _Screen(out), 0
    for channel, group in groupby(questions, lambda question: question[1].channel):
        screen.heading(channel)
        for thread, message in group:
            total += 1
            note = screen.paint("(possibly answered)", _COLOURS[1]) if possibly_answered(thread, message) else ""
            author = screen.paint(one_line(message.author), _COLOURS[0], _BOLD)
            screen.say(f"{screen.paint(when(message.timestamp), _DIM)}  {author}  {note}")
            for line in screen.wrap(message.text, 2):
                screen.say(f"  {line}")
            screen.say(f"  {screen.paint(one_line(message.url or f'id {message.id}'), _DIM)}")
            screen.say()
    screen.say(f"{count(total, 'unanswered question')}." if total else "No unanswered questions.")
