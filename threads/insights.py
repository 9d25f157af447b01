"""Search, "asked before", the FAQ, questions and the digest of channels in this process, with no service."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Container, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from ..models.catalog import locate
from ..models.checkpoint import read_config
from ..models.text.sentences import embed, load_encoder
from ..schema import Digest, Period, QuestionPage, StoredMessage
from .digest import make_digest
from .local import LocalChannel
from .questions.listing import all_records, list_questions
from .retrieval.index import IndexUpdate, SearchIndex
from .retrieval.queries import Encoder, Need, Retrieval, Sources, T, indexed_questions
from .retrieval.similarity import Floats


def encoder_of(checkpoint: str | Path) -> Encoder | None:
    """It is loaded when it is first used."""
    config = read_config(locate(checkpoint))
    loaded = cache(partial(load_encoder, config))

    async def encode(texts: Sequence[str]) -> Floats:
        encoder = await asyncio.to_thread(loaded)
        assert encoder is not None
        return await asyncio.to_thread(embed, encoder, texts)

    return Encoder(config.encoder, encode) if config.encoder else None


class Insights(Retrieval):
    """Each channel is indexed when it is first asked about, and must not change after."""

    def __init__(self, *channels: LocalChannel, encoder: Encoder | None = None) -> None:
        super().__init__(SearchIndex())
        self._channels, self._encoder = channels, encoder
        self._done: set[tuple[str, Need]] = set()
        self._indexing = asyncio.Lock()

    @classmethod
    def of(cls, messages: Iterable[StoredMessage], resolved: Container[str | None] = ()) -> Self:
        """Over one channel's assigned messages, in order. `resolved` has the ids of threads that need no more help."""
        channel = LocalChannel.of(messages)
        if resolved:
            channel.resolved = {str(each.thread_id): each.seq for each in channel if each.thread_id in resolved}
        return cls(channel)

    async def questions(self, channels: Collection[str] | None = None, **query: Any) -> QuestionPage:
        """Takes `open`, `outcome`, `period`, `after` and `limit`, as the route does."""
        return await list_questions(self._among("", channels), **query)

    async def digest(self, channels: Collection[str] | None = None, **query: Any) -> Digest:
        """Takes `period`, and the number of main threads as `limit`."""
        return await make_digest(self._among("", channels), **query)

    def _among(self, prefix: str, channels: Collection[str] | None) -> list[LocalChannel]:
        named = (each for each in self._channels if channels is None or each.channel in channels)
        return [each for each in named if each.channel.startswith(prefix)]

    async def _answer(
        self, prefix: str, channels: Collection[str] | None, need: Need, query: Callable[[Sources], Awaitable[T]]
    ) -> T:
        sources = {each.channel: each for each in self._among(prefix, channels)}
        async with self._indexing:
            for name, source in sources.items():
                if (name, need) not in self._done:
                    await self._add(source, need)
                    self._done.add((name, need))
        return await query(sources)

    async def _find_encoder(self) -> Encoder | None:
        return self._encoder

    async def _add(self, source: LocalChannel, need: Need) -> None:
        add = partial(self.index.update, source.channel)
        if need == "messages":
            async for messages in source.scan(Period()):
                await asyncio.to_thread(add, IndexUpdate(messages=messages))
        else:
            async for records in all_records(source):
                questions = await indexed_questions(source, [each.seq for each in records])
                await asyncio.to_thread(add, IndexUpdate(questions=questions))
