"""What is believed of a model's answer: lines that it was shown, and the asker's own words."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ...schema import OUTCOMES, StoredMessage
from ...threads.text import title_of
from ..reviewer import Request

_LINK = re.compile(r"[\s*`•-]*([0-9]{1,6}) *(?:[-=]?>|→) *(.*?)[\s*`.]*")
_REQUEST = re.compile(
    rf"[\s*`•-]*([0-9]{{1,6}}(?: *[+,] *[0-9]{{1,6}})*)[ :]+({'|'.join(OUTCOMES)})\b([0-9 ,+]*)[^|]*\|?(.*)", re.I
)
_HEADING = re.compile(r"^\W{0,8}requests\b", re.I | re.M)
_LONGEST_LINK, _LONGEST_REQUEST = 200, 500
_STEM = 4


def read_links(answer: str, asked: Sequence[int]) -> tuple[dict[int, int], Counter[str]]:
    """Each line's parent, which is itself for a start, and the counts of the lines that have no valid one."""
    given: dict[int, set[str]] = {line: set() for line in asked}
    for written in re.split(r"[\n,;]", re.sub(r"\|.*", "", answer)):
        if len(written) <= _LONGEST_LINK and (found := _LINK.fullmatch(written)):
            given.get(int(found[1]), set()).add(found[2])
    links, faults = {}, Counter[str]()
    for line, parents in given.items():
        if not parents:
            faults["missing"] += 1
        elif len(parents) > 1 or not re.fullmatch("[1-9][0-9]*", parent := parents.pop()):
            faults["malformed"] += 1
        elif int(parent) > line:
            faults["forward"] += 1
        else:
            links[line] = int(parent)
    return links, faults


def read_requests(answer: str, lines: Mapping[int, StoredMessage]) -> list[Request] | None:
    """`None` if it does not get as far as the requests, which is not to say that there are none."""

    def named(numbers: str) -> list[StoredMessage]:
        return [lines[each] for each in dict.fromkeys(map(int, re.findall("[0-9]+", numbers))) if each in lines]

    written = [found for line in answer.splitlines() if (found := _REQUEST.fullmatch(line[:_LONGEST_REQUEST]))]
    requests, taken = [], set[str]()
    for found in written:
        stated, outcome = named(found[1]), OUTCOMES[OUTCOMES.index(found[2].lower())]
        stated = [each for each in stated if each.person == stated[0].person]
        if not stated or stated[0].bot or stated[0].id in taken:
            continue
        taken.update(own := {each.id for each in stated})
        began = min(each.seq for each in stated)
        answers = [each.id for each in named(found[3]) if each.seq > began and each.id not in own]
        if outcome not in ("solved", "answered"):
            answers = []
        elif outcome == "answered" and not answers:
            outcome = "replied"
        requests.append(Request(stated, outcome, answers, _title(found[4], stated)))
    return requests if written or _HEADING.search(answer) else None


def _title(written: str, stated: list[StoredMessage]) -> str | None:
    """One that is not in the asker's words is left to the small model. It may inflect them, and add a little glue."""
    said = " ".join(each.text for each in stated).casefold()
    title = title_of("".join(filter(str.isprintable, written)).strip(' *`"…'))
    words = re.findall(r"\w+", title.casefold())
    added = [word for word in words if word[:_STEM] not in said]
    addresses = re.findall(r"@\w+|[\w-]+\.\w{2,}", title.casefold())
    return title if words and len(added) <= len(words) // 4 and all(each in said for each in addresses) else None
