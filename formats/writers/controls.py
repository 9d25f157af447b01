"""Text that cannot command a terminal, or reorder the line that it is in."""

import re
import sys

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def _picture(found: re.Match[str]) -> str:
    code = ord(found[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def escape_controls(text: str) -> str:
    """Line breaks and tabs stay."""
    return text if text.isprintable() else _CONTROLS.sub(_picture, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(escape_controls(text).split())


def say(line: str) -> None:
    """On standard error. Names, ids and errors come from outside, so none may hold a terminal's control codes."""
    print("".join(char if char.isprintable() else " " for char in line), file=sys.stderr, flush=True)


def escaped(json_text: str) -> str:
    """The same JSON, with its control characters as escapes."""
    if json_text.isascii() and "\x7f" not in json_text:  # JSON has escaped the rest
        return json_text
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)
