"""Rules about text that every layer needs."""

import re

_IRC_FORMATTING = re.compile(
    r"\x03(?:\d\d?(?:,\d\d?)?)?|\x04(?:[0-9A-Fa-f]{6})?|\x1b\[[\d;]*m|[\x02\x0f\x11\x16\x1d\x1e\x1f]"
)


def plural(number: int, noun: str) -> str:
    """The noun as it stands after this number."""
    return noun if number == 1 else "people" if noun == "person" else noun + ("es" if noun.endswith("s") else "s")


def count(number: int, noun: str) -> str:
    return f"{number:,} {plural(number, noun)}"


def duration(seconds: float) -> str:
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    name, length = next((unit for unit in units if seconds >= 1.5 * unit[1]), ("s", 1))
    return f"{seconds / length:.0f} {name}"


def strip_irc_formatting(text: str) -> str:
    """Without the codes for colour, bold and the like."""
    return _IRC_FORMATTING.sub("", text)
