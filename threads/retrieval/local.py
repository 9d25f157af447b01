"""Retrieval over channels in this process. Each is indexed when it is first asked about, and must not change after."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from ...models.catalog import locate
from ...models.checkpoint import read_config
from ...models.text.sentences import embed, load_encoder
from ...schema import Period
from ..questions.listing import all_records
from ..questions.source import QuestionSource
from .index import IndexUpdate, SearchIndex
from .queries import Encoder, Need, Retrieval, Sources, T, indexed_questions
from .similarity import Floats


def encoder_of(checkpoint: str | Path) -> Encoder | None:
    """It is loaded when it is first used."""
    config = read_config(locate(checkpoint))
    loaded = cache(partial(load_encoder, config))

    async def encode(texts: Sequence[str]) -> Floats:
        encoder = await asyncio.to_thread(loaded)
        assert encoder is not None
        return await asyncio.to_thread(embed, encoder, texts)

    return Encoder(config.encoder, encode) if config.encoder else None


class LocalRetrieval(Retrieval):
    def __init__(self, sources: Iterable[QuestionSource], encoder: Encoder | None = None) -> None:
        super().__init__(SearchIndex())
        self._sources, self._encoder = {source.channel: source for source in sources}, encoder
        self._done: set[tuple[str, Need]] = set()
        self._indexing = asyncio.Lock()

    async def _answer(
        self, prefix: str, channels: Collection[str] | None, need: Need, query: Callable[[Sources], Awaitable[T]]
    ) -> T:
        names = [name for name in self._sources if name.startswith(prefix) and (channels is None or name in channels)]
        async with self._indexing:
            for name in names:
                if (name, need) not in self._done:
                    await self._add(self._sources[name], need)
                    self._done.add((name, need))
        return await query({name: self._sources[name] for name in names})

    async def _find_encoder(self) -> Encoder | None:
        return self._encoder

    async def _add(self, source: QuestionSource, need: Need) -> None:
        if need == "messages":
            updates = (IndexUpdate(messages=messages) async for messages in source.scan(Period()))
        else:
            updates = (
                IndexUpdate(questions=await indexed_questions(source, some)) async for some in all_records(source)
            )
        async for update in updates:
            await asyncio.to_thread(self.index.update, source.channel, update)
