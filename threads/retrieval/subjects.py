"""What a question is about: its words without those of any question, and a vector of their meaning."""

import re
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ...models.text.vectors import WordVectors
from ...schema import Question, Thread
from ...schema.unicode import fold
from ..text import is_filler, own_words, without_links

WORDS, TERMS = 32, 1 << 16
"""How many of a text's words are kept, and the number of hashes that their stems share."""

ROW = np.dtype(
    [
        ("time", "<i8"),  # in microseconds
        ("thread", "<i8"),
        ("person", "<i8"),
        ("standing", "i1"),  # 0 with no answer, 1 with one, and 2 where it solved the question
        ("opens", "?"),  # its thread began with it, or with its asker's greeting
        ("terms", "<u2", WORDS),
        ("vector", "i1", 128),
    ]
)

_READ, _STEM, _OPENING_SECONDS = 500, 5, 600
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_WORDS = re.compile(r"<@[!&]?\w+>|(?<!\w)@[\w./-]+|\[<-[A-Z]+->\]")
"""Mentions, and the marks that archives leave for what they took out."""
_WORD = re.compile(r"[^\W_\u0e00-\U0010ffff]{2,30}|(?=([^\W\0-\u0dff\u3040-\u309f]{2}))")
"""Where a script has no spaces, each pair of characters stands for a word. Hiragana is mostly grammar."""
_ASKING = frozenset(
    """
    about after all also am an and any anybody anyone anything are as at be been but by can cant could did do does
    doesnt dont for from get getting got guys had has have having hello help here hey hi how if im in into is it its
    ive just know like me my need no not of on one or our please possible question should so some somebody someone
    something tell than thanks that the their them then there these they this to try trying up us use using want was
    way we what whats when where which who why will with would you your
    able again everyone folks idea ideas keep keeps really still thank wondering
    auf bei das dem den der ein eine einen gibt hallo ich ist jemand kann mein meine mit nicht und von wie wo zu
    avec bonjour ce dans des du est et faire il je le les mon pas peut pour quelquun qui sur une
    без бы был была было вам вас вот все всем вопрос вы где да для до если есть еще же за из или им их как какие какои
    кто ли мне мы может можно на надо нас не нет нибудь но ну нужно он она они от по пожалуиста подскажите почему
    привет при коллеги так там то тут уже чем что чтобы это
    algum alguem alguien com como con da de del do el em en es esta estou eu fazer la los mas meu mi na nao no os para
    pessoal pode por posso puedo que sabe se tem um uma un una
    """.split()  # noqa: SIM905
)
"""Words of any question, folded. Some are rare in other writing, and a small channel cannot tell."""


class Subject(NamedTuple):
    row: bytes
    """A `ROW`: all that a first look at every question needs."""
    text: str
    """For a sentence encoder."""
    words: str
    """A line each: those of the question, of its title and of its answer. Empty where the question has none."""


def subject_of_text(text: str) -> Subject:
    return _subject((0, 0, 0, 0, True), text)


def subject_of(question: Question, thread: Thread | None) -> Subject:
    own = thread.started_at if thread and thread.participants[:1] == [question.author] else None
    opens = own is not None and (question.timestamp - own).total_seconds() < _OPENING_SECONDS
    standing = 0 if question.answer is None else 2 if question.outcome == "solved" else 1
    facts = (
        microseconds(question.timestamp),
        key_of(str(question.thread_id)),
        key_of(question.person),
        standing,
        opens,
    )
    return _subject(facts, question.full_text, question.title, question.answer_text or "")


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def moment_of(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time)


def key_of(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)


def term_of(word: str) -> int:
    """Never 0, which pads."""
    return 1 + crc32(word[:_STEM].encode()) % (TERMS - 1)


def quantised(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    """Unit vectors as bytes. No component of one is past a half in practice."""
    return np.rint(np.clip(254 * vectors, -127, 127)).astype(np.int8)


def dequantised(vectors: NDArray[np.int8]) -> NDArray[np.float32]:
    return vectors * np.float32(1 / 254)


def _subject(facts: tuple[int, int, int, int, bool], text: str, *more: str) -> Subject:
    plain = _plain(text)
    words = [] if is_filler(plain) else _words(plain)
    terms = list(dict.fromkeys(map(term_of, words)))
    row = np.array((*facts, terms + [0] * (WORDS - len(terms)), quantised(WordVectors.load().embed([plain])[0])), ROW)
    parts = [words, *(_words(_plain(each)) for each in more)] if words else []
    return Subject(row.tobytes(), plain, "\n".join(map(" ".join, parts)))


def _plain(text: str) -> str:
    """Code stays: an error message is often all that two questions share."""
    return " ".join(_NO_WORDS.sub(" ", without_links(own_words(text.replace("```", " ")))).split())[:_READ]


def _words(plain: str) -> list[str]:
    words = dict.fromkeys(found[1] or found[0] for found in _WORD.finditer(fold(plain).replace("'", "")))
    return [word for word in words if word not in _ASKING][:WORDS]
