"""Search, "asked before" and the FAQ over the store. A query waits until the index has all that it covers."""

import asyncio
import fcntl
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from time import monotonic

import apsw

from ...threads.retrieval.index import SearchIndex
from ...threads.retrieval.queries import Encoder, EncoderError, Need, Retrieval, Sources, T
from .database import Database
from .encoding import EncodingClient
from .errors import NotFoundError, StoreError, UnavailableError, no_channel
from .indexing import ChannelState, Indexer, Progress
from .questions import QuestionReader, StoredQuestions

PAUSE_SECONDS = 2.0
_BUSY, _BUSY_PAUSE_SECONDS, _BUSY_SHARE = 100, 10.0, 0.01
"""Past this many messages a second, posts come first: what is new is indexed for only this share of the time."""
_TURN_SECONDS, _FINISH_SECONDS = 5.0, 10.0
_CHANNELS_AT_ONCE = 16
_ALL: tuple[Need, ...] = ("messages", "questions")
_log = logging.getLogger(__name__)


class StoredRetrieval(Retrieval):
    def __init__(self, database: Database, questions: QuestionReader, file: Path | None) -> None:
        super().__init__(SearchIndex(file, database.settings.search_memory_mb))
        self._database, self._questions, self._file = database, questions, file
        self._indexer, self._encodings = Indexer(database, self.index), EncodingClient(database)

    async def require(self, channel: str) -> list[str]:
        """The `channels` of a query about this one, or `NotFoundError`."""
        if not await self._indexer.states("", [channel]):
            raise no_channel()
        return [channel]

    async def keep_up(self) -> None:
        """Runs until it is cancelled, so that erased text soon leaves, and a query finds little to catch up on."""
        with ExitStack() as stack:
            lock = self._file and stack.enter_context(self._file.with_suffix(".keeper").open("ab"))
            while lock:  # one of a server's processes does it for all
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                await asyncio.sleep(PAUSE_SECONDS)
            seen, then = None, monotonic()
            while True:
                pause = PAUSE_SECONDS
                try:
                    began, states = monotonic(), await self._guarded(self._remove_erased)
                    total = sum(state.assigned for state in states.values())
                    is_busy = seen is not None and total - seen > _BUSY * max(began - then, 1)
                    seen, then = total, began
                    pause = (
                        _BUSY_PAUSE_SECONDS if is_busy else min(pause + 10 * (monotonic() - began), _BUSY_PAUSE_SECONDS)
                    )
                    deadline = monotonic() + (_BUSY_SHARE * pause if is_busy else _TURN_SECONDS)
                    if await self._guarded(self._add_new, states, deadline) and not is_busy:
                        pause = 0
                except (StoreError, EncoderError) as error:
                    _log.debug("the search index waits: %s", error)
                except Exception:
                    _log.exception("the search index could not be brought up to date")
                await asyncio.sleep(pause)

    async def finish(self) -> None:
        """Before a clean stop."""
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_FINISH_SECONDS):
                await self._guarded(self._remove_erased)

    async def close(self) -> None:
        await self._encodings.close()
        await asyncio.to_thread(self.index.close)

    async def _answer(
        self, prefix: str, channels: Collection[str] | None, need: Need, query: Callable[[Sources], Awaitable[T]]
    ) -> T:
        """It starts again if an import has meanwhile put a channel in another order."""
        after = await self._indexer.states(prefix, channels)
        while True:
            before = after
            await self._guarded(self._prepare, before, need)
            answer = await self._guarded(query, {name: StoredQuestions(self._database, name) for name in before})
            after = await self._indexer.states(prefix, channels)
            if all(after[name].generation == before[name].generation for name in before.keys() & after):
                return answer

    async def _find_encoder(self) -> Encoder | None:
        return await self._encodings.find()

    async def _prepare(self, states: dict[str, ChannelState], need: Need) -> None:
        stored = await asyncio.to_thread(self.index.progress, states)
        waiting = {name for name, state in states.items() if state.pending or (state.unjudged and need == "questions")}

        async def prepare(channel: str) -> None:
            with suppress(NotFoundError):
                if channel in waiting:
                    await self._questions.of(channel)
                await self._indexer.catch_up(channel, [need])

        rest = iter(waiting.union(_behind(states, stored, [need])))
        while some := list(islice(rest, _CHANNELS_AT_ONCE)):
            await asyncio.gather(*map(prepare, some))

    async def _remove_erased(self) -> dict[str, ChannelState]:
        stored, states = await asyncio.to_thread(self.index.progress), await self._indexer.states("")
        for channel in (stored.keys() - states.keys()) | (stored.keys() & _behind(states, stored, ())):
            await self._indexer.catch_up(channel, ())
        while await asyncio.to_thread(self.index.scrub):
            pass
        return states

    async def _add_new(self, states: dict[str, ChannelState], deadline: float) -> bool:
        """Says whether time ran out."""
        for channel in _behind(states, await asyncio.to_thread(self.index.progress), _ALL):
            while not await self._indexer.catch_up(channel, _ALL, steps=1):
                if monotonic() > deadline:
                    return True
        encoder = await self._usable_encoder()
        while encoder and await self._encode_some(encoder, states):
            if monotonic() > deadline:
                return True
        return False

    async def _guarded(self, work: Callable[..., Awaitable[T]], *arguments: object) -> T:
        try:
            return await work(*arguments)
        except apsw.Error as error:
            _log.error("the search index failed", extra={"reason": type(error).__name__})
            if isinstance(error, apsw.CorruptError | apsw.NotADBError):
                await asyncio.to_thread(self.index.clear)
            detail = "the search index cannot be read or written; retry, and check the disk of --data-dir"
            raise UnavailableError(detail, "index_unavailable") from None


def _behind(states: dict[str, ChannelState], stored: dict[str, str], needs: Collection[Need]) -> set[str]:
    return {name for name, state in states.items() if not Progress.parse(stored.get(name, "")).matches(state, needs)}
