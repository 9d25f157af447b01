"""Search, "asked before" and the FAQ, whether files or the service hold the channels.

The index says where to look. What is shown is read afresh, so nothing that was erased is ever returned.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache

from ...schema import (
    CLOSE_SCORE,
    Faq,
    FaqEntry,
    MessagePage,
    Period,
    Question,
    SimilarThread,
    SimilarThreads,
    UnbraidError,
)
from ..pages import Place, gathered, key_in, page_of
from ..questions.listing import describe, questions_at
from ..questions.source import QuestionSource
from . import words
from .faq import Group, entry_of, groups_in
from .index import IndexedQuestion, SearchIndex
from .nearest import Candidates, Filter, candidates
from .similarity import Floats, models
from .subjects import subject_of_text

Need = Literal["messages", "questions"]
Sources = Mapping[str, QuestionSource]
T = TypeVar("T")

_ALWAYS = Period()
_ENCODED_AT_ONCE = 8
"""A worker assigns nothing while it encodes."""
_SHOWN_IN_AN_ENTRY, _MANY_QUESTIONS = 100, 5000


class EncoderError(UnbraidError):
    """The encoder is out of reach, so the shipped vectors must do."""


class Encoder(NamedTuple):
    name: str
    encode: Callable[[Sequence[str]], Awaitable[Floats]]


class Retrieval(ABC):
    """Each query covers the channels whose names start with `prefix`, and of those only `channels`, if it is given."""

    def __init__(self, index: SearchIndex) -> None:
        self.index = index
        self._groups = LRUCache[object, list[Group]](8)
        self._encoding, self._grouping = asyncio.Lock(), (asyncio.Lock(), asyncio.Lock())

    @abstractmethod
    async def _answer(
        self, prefix: str, channels: Collection[str] | None, need: Need, query: Callable[[Sources], Awaitable[T]]
    ) -> T:
        """Puts the query to these channels, once the index has all that they held at the call."""

    @abstractmethod
    async def _find_encoder(self) -> Encoder | None: ...

    async def search(
        self,
        q: str = "",
        *,
        prefix: str = "",
        channels: Collection[str] | None = None,
        author: str | None = None,
        or_author: bool = False,
        period: Period = _ALWAYS,
        after: str | None = None,
        limit: int = 100,
    ) -> MessagePage:
        """The messages with every word and quoted phrase of `q`, newest first."""
        before = key_in(after) if after else None

        async def query(sources: Sources) -> MessagePage:
            terms = await asyncio.to_thread(words.matching, q, or_author)
            if author:
                whole = [words.written_by(author, whole=True)]
                is_known = await asyncio.to_thread(self.index.search, sources, whole, _ALWAYS, None, 1)
                terms.append(words.written_by(author, whole=bool(is_known)))
            hits = await asyncio.to_thread(self.index.search, sources, terms, period, before, limit + 1)
            found, cursor = await page_of(hits, limit, lambda channel, seqs: sources[channel].messages(seqs))
            return MessagePage(messages=[each for each in found if each.is_speech], next=cursor)

        return await self._answer(prefix, channels, "messages", query)

    async def similar(
        self,
        text: str,
        *,
        prefix: str = "",
        channels: Collection[str] | None = None,
        period: Period = _ALWAYS,
        limit: int = 5,
        min_score: float | None = None,
        answered: bool | None = None,
        exclude: str | None = None,
        exclude_in: str | None = None,
    ) -> SimilarThreads:
        """The threads with a question like `text`, best first. With no `min_score`, only those that are close.

        `exclude` is a thread's id, and `exclude_in` its channel.
        """
        bar = CLOSE_SCORE if min_score is None else min_score

        async def query(sources: Sources) -> SimilarThreads:
            found = await self.candidates(text, Filter(sources, period, answered, exclude, exclude_in), limit)
            scores = {place: score for place, score in found.best()[:limit] if score >= bar}
            questions = await _questions(sources, scores)
            threads = await asyncio.gather(*(_similar(sources, q, scores[q.seq, q.channel]) for q in questions))
            return SimilarThreads(threads=list(filter(None, threads)))

        return await self._answer(prefix, channels, "questions", query)

    async def candidates(self, text: str, among: Filter, count: int) -> Candidates:
        """The shortlist of `similar`, with its features. The channels must be indexed."""
        subject, name, encoded = subject_of_text(text), "", np.zeros(0, np.float32)
        if subject.words and (encoder := await self._encode_questions(among.channels)):
            with suppress(EncoderError):
                name, encoded = encoder.name, (await encoder.encode([subject.text]))[0]
        return await asyncio.to_thread(candidates, self.index, subject, name, encoded, among, count)

    async def faq(
        self,
        *,
        prefix: str = "",
        channels: Collection[str] | None = None,
        period: Period = _ALWAYS,
        limit: int = 50,
        answered: bool | None = None,
    ) -> Faq:
        """What two people or more have asked, the most asked first."""

        async def query(sources: Sources) -> Faq:
            groups = await self._groups_of(sources, period)
            chosen = [each for each in groups if answered in (None, each.answered)][:limit]
            return Faq(entries=[entry for each in chosen if (entry := await _entry(sources, each))])

        return await self._answer(prefix, channels, "questions", query)

    async def _groups_of(self, channels: Collection[str], period: Period) -> list[Group]:
        encoder = await self._encode_questions(channels)
        name = encoder.name if encoder else ""

        def fingerprint() -> tuple[int, ...]:
            with self.index.questions(channels) as (table, names):
                slots = table.within(names, period)
                return len(slots), table.birth, hash(table.places[slots].tobytes()), hash(table.rows[slots].tobytes())

        size, *rest = await asyncio.to_thread(fingerprint)
        key = (name, *rest)
        # Large ones take much memory, so they go one at a time, and hold up no small one.
        async with self._grouping[size > _MANY_QUESTIONS]:
            if key not in self._groups:
                self._groups[key] = await asyncio.to_thread(groups_in, self.index, channels, period, name)
            return self._groups[key]

    async def _encode_questions(self, channels: Collection[str]) -> Encoder | None:
        """The encoder, once every question of these channels has its vector."""
        if encoder := await self._usable_encoder():
            with suppress(EncoderError):
                while await self._encode_some(encoder, channels):
                    pass
                return encoder
        return None

    async def _usable_encoder(self) -> Encoder | None:
        encoder = await self._find_encoder()
        return encoder if encoder and encoder.name in models() else None

    async def _encode_some(self, encoder: Encoder, channels: Collection[str]) -> bool:
        async with self._encoding:
            if texts := await asyncio.to_thread(self.index.unencoded, encoder.name, channels, _ENCODED_AT_ONCE):
                vectors = await encoder.encode([text for _, text in texts])
                await asyncio.to_thread(self.index.put_encoded, encoder.name, texts, vectors)
            return bool(texts)


async def indexed_questions(source: QuestionSource, seqs: Sequence[int]) -> list[IndexedQuestion]:
    records = await source.records_at(seqs)
    threads = {each.id: each for each in await source.threads(list({record.thread_id for record in records}))}
    cited = {record.seq: [record.seq, *record.lines, *record.answer_lines] for record in records}
    questions = await describe(source, records)
    return [IndexedQuestion(each, threads.get(str(each.thread_id)), cited[each.seq]) for each in questions]


async def _similar(sources: Sources, question: Question, score: float) -> SimilarThread | None:
    matched = {"channel": question.channel, "question": question, "outcome": question.outcome}
    matched |= {"answer": question.answer, "score": score, "close": score >= CLOSE_SCORE}
    threads = await sources[question.channel].threads([str(question.thread_id)])
    return SimilarThread.model_validate(vars(threads[0]) | matched) if threads else None


async def _entry(sources: Sources, group: Group) -> FaqEntry | None:
    places = dict.fromkeys([*group.places[: _SHOWN_IN_AN_ENTRY - 1], group.latest])
    questions = await _questions(sources, places)
    count = len(group.places) - len(places) + len(questions)
    return entry_of(questions).model_copy(update={"count": count}) if questions else None


async def _questions(sources: Sources, places: Collection[Place]) -> list[Question]:
    return await gathered(places, lambda channel, seqs: questions_at(sources[channel], seqs))
