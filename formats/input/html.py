"""HTML: a page cut into its messages, and the words of an element."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ..errors import LimitError
from .limits import RECORD_CHARACTERS
from .source import Source

Element = Any
"""lxml has no types."""

_BLOCKS = frozenset(("p", "div", "li", "tr", "pre", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6"))
_EDGE = "\0"
_EDGES = re.compile("\n?\0[\0\n]*")


def parse_html(markup: str) -> Element:
    from lxml.etree import HTML, HTMLParser

    parser = HTMLParser()
    root = HTML("<body>" + re.sub(r"(<br ?/?>)\n", r"\1", markup.replace("\r\n", "\n").replace(_EDGE, "")), parser)
    if parser.error_log.filter_from_fatals():
        raise LimitError("a message's HTML may be nested 255 levels deep, and one is deeper")
    return root


def _words(element: Element) -> str:
    if not isinstance(element.tag, str) or element.tag in ("style", "script"):
        return ""
    own = "\n" if element.tag == "br" else element.get("alt", "") if element.tag in ("img", "emoji") else ""
    text = "".join([own, element.text or "", *(_words(child) + (child.tail or "") for child in element)])
    if element.tag == "blockquote" or element.get("class") == "chatlog__markdown-quote":
        text = "> " + _EDGES.sub("\n", text).strip().replace("\n", "\n> ")
    return f"{_EDGE}{text}{_EDGE}" if element.tag in _BLOCKS else f"{text} " if element.tag in ("td", "th") else text


def words_of(element: Element) -> str:
    """With a line for each block, and `> ` before what is quoted."""
    return _EDGES.sub("\n", _words(element)).replace("\xa0", " ").strip()


class Fragment:
    """A piece of a page. Its elements are found by their classes."""

    def __init__(self, where: str, markup: str) -> None:
        self.where = where
        self._classes = defaultdict[str, list[Element]](list)
        for element in parse_html(markup).iterfind(".//*[@class]"):
            for name in element.get("class").split():
                self._classes[name].append(element)

    def all(self, *classes: str) -> list[Element]:
        return [element for name in classes for element in self._classes.get(name, ())]

    def text(self, *classes: str) -> str:
        return "\n".join(filter(None, map(words_of, self.all(*classes))))

    def attribute(self, key: str, *classes: str) -> str:
        return next((value for element in self.all(*classes) if (value := element.get(key))), "")


def fragments(source: Source, start: re.Pattern[str]) -> Iterator[Fragment]:
    """What comes before the first tag that matches `start`, and then each such tag with what follows it."""
    rest, line = "", 1
    for block in chain(source.blocks(), [""]):
        rest, done = rest + block, 0
        cuts = [found.start() for found in start.finditer(rest, 1)]
        for cut in cuts if block else [*cuts, len(rest)]:
            yield Fragment(f"line {line}", rest[done:cut])
            line, done = line + rest.count("\n", done, cut), cut
        if len(rest := rest[done:]) > RECORD_CHARACTERS:
            raise LimitError(f"{source.name}: the message at line {line} is over {RECORD_CHARACTERS:,} characters")
