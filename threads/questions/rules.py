"""Which messages ask for help, and which of those nobody has taken up."""

import re
from collections.abc import Sequence

from ...schema import StoredMessage
from ..search import fold
from ..text import is_greeting, is_settled, is_thanks
from ..wording import QUESTION_MARK, Judgement, plain_words, score

_COMMAND = re.compile(r"[!/][a-z][\w-]*(?: [^?]{0,80})?$")
_WORD = re.compile(r"\w")
_IN_HELP, _IN_TALK, _FROM_HELPER = -3.5, 0.0, 3.0
"""The log-odds past which a question within a thread wants help. Those of a helper are mostly asked back."""
_SURE = 2.0
"""And past which one without a question mark does."""


def is_question(text: str) -> bool:
    """It asks something, requests help or reports trouble. Greetings, links, code and quotations ask nothing."""
    return _asks(text, plain_words(text))


def _asks(text: str, words: str) -> bool:
    if not _WORD.search(words) or _COMMAND.match(words):
        return False
    if "?" in words:
        return score(Judgement.MARKED, words) > 0
    return score(Judgement.UNMARKED, words) > 0 and not is_settled(text)


def open_questions(messages: Sequence[StoredMessage]) -> list[StoredMessage]:
    """Those of one thread's questions that nobody has taken up."""
    return [message for message, is_open in questions_in(messages) if is_open]


def questions_in(messages: Sequence[StoredMessage]) -> list[tuple[StoredMessage, bool]]:
    """One thread's questions, and whether each is open. Of a person's run of them, the first stands for all."""
    said = [each for each in messages if each.kind != "system" and not each.deleted and not each.bot]
    by_id = {message.id: message for message in said}
    asked: list[StoredMessage] = []
    waiting: dict[str, StoredMessage] = {}
    names: dict[str, str] = {}
    helpers: set[str] = set()
    opener = _person(said[0]) if said and said[0].id == said[0].thread_id else None
    alone, previous = opener is not None, ""
    for message in said:
        person, parent = _person(message), by_id.get(message.parent_id or "")
        if not is_greeting(message.text):
            heard = {names[name] for name in message.addressees if name in names}
            if parent and _person(parent) in waiting and waiting[_person(parent)].seq <= parent.seq:
                heard.add(_person(parent))
            if alone and opener:
                heard.add(opener)
            for asker in heard & waiting.keys() - {person}:
                del waiting[asker]
                helpers.add(person)
            alone &= person == opener
        if person in waiting:
            if is_settled(message.text) or (not alone and is_thanks(message.text) and previous != person):
                del waiting[person]
        elif is_question(message.text) if alone else _wants_help(message.text, person in helpers, bool(asked)):
            asked.append(message)
            waiting[person] = message
            names[message.author] = person
        previous = person
    still = {message.seq for message in waiting.values()}
    return [(message, message.seq in still) for message in asked]


def _wants_help(text: str, has_helped: bool, others_asked: bool) -> bool:
    if has_helped and not QUESTION_MARK.search(fold(text[:1000])):
        return False
    words = plain_words(text)
    if "?" in words:
        bar = _FROM_HELPER if has_helped else _IN_HELP if others_asked else _IN_TALK
        return score(Judgement.REQUEST, words) > bar and _asks(text, words)
    return not has_helped and score(Judgement.UNMARKED, words) > _SURE and _asks(text, words)


def _person(message: StoredMessage) -> str:
    return message.author_id or message.author
