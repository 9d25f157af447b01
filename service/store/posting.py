"""Taking messages in, once each, and waiting for their assignments."""

from collections.abc import Sequence
from datetime import UTC, datetime
from secrets import token_hex
from typing import Literal

from ...schema import Message, StoredMessage
from . import scripts
from .commits import CommitListener, Waiter
from .database import WORK, Database, new_token
from .errors import (
    ConflictError,
    NotFoundError,
    QueueFullError,
    StoreFullError,
    UnavailableError,
    no_channel,
    no_message,
)
from .results import Stored
from .rows import MessageRow, body_of, digest

After = int | Literal["*"] | None
"""A post's condition: the seq that must be the channel's last, or `*` if the channel must only exist."""
_BEHIND_HISTORY_SECONDS = 3
"""The longest wait while an import has the channel threaded again, which may take minutes."""


class Posting:
    def __init__(self, database: Database, news: CommitListener) -> None:
        self._database, self._news = database, news

    async def post(
        self,
        channel: str,
        messages: Sequence[Message],
        *,
        wait: float = 30,
        skip_conflicts: bool = False,
        after: After = None,
    ) -> list[Stored]:
        """Stores all or none, gives missing ids and timestamps, and waits up to `wait` seconds for assignments."""
        await self._news.open()
        now = datetime.now(UTC)
        ids = [message.id or token_hex(10) for message in messages]
        bodies: dict[str, bytes] = {}
        for message_id, message in zip(ids, messages, strict=True):
            if message_id not in bodies:
                bodies[message_id] = body_of(_completed(message, message_id, now))
        # Repeats within the batch are checked against the first, before anything is written.
        if len(bodies) < len(ids) and not skip_conflicts:
            _refuse_conflicts(channel, messages, {key: MessageRow(0, body) for key, body in bodies.items()})

        waiter = Waiter(wait, bodies.keys())
        with self._news.watch(channel, waiter.hear):
            checked = () if skip_conflicts else messages
            rows, created, generation = await self._store(channel, checked, bodies, after, waiter)
            await self._settle(channel, rows, waiter, generation if self._database.trusts_news else "")

        results = []
        for message_id, message in zip(ids, messages, strict=True):
            row, new = rows[message_id], message_id in created or message.id is None
            results.append(Stored(message_id, row.json(channel), row.assignment is None, new))
            created.discard(message_id)
        return results

    async def message(self, channel: str, message_id: str, *, wait: float = 0) -> Stored:
        await self._news.open()
        waiter = Waiter(wait)
        with self._news.watch(channel, waiter.hear):
            first, rows = await self._find(channel, [message_id])
            if not rows:
                raise no_message() if first else no_channel()
            await self._settle(channel, rows, waiter)
        return Stored(message_id, rows[message_id].json(channel), rows[message_id].assignment is None)

    async def _store(
        self, channel: str, checked: Sequence[Message], bodies: dict[str, bytes], after: After, waiter: Waiter
    ) -> tuple[dict[str, MessageRow], set[str], str]:
        """Every row, the ids that are new, and the generation that took them. Most posts take one round trip."""
        known: dict[str, MessageRow] = {}
        while new := {key: body for key, body in bodies.items() if key not in known}:
            full = None
            try:
                if stored := await self._append(channel, new, after, waiter):
                    generation, first = stored
                    rows = {key: MessageRow(seq, body) for seq, (key, body) in enumerate(new.items(), first)}
                    return known | rows, set(new), generation
            except StoreFullError as error:
                full = error  # a retry of what is already stored still deserves its answer
            _, found = await self._find(channel, list(new))
            _refuse_conflicts(channel, checked, found)
            if full and len(found) < len(new):
                raise full
            known |= found
        return known, set(), ""

    async def _append(
        self, channel: str, bodies: dict[str, bytes], after: After, waiter: Waiter
    ) -> tuple[str, int] | None:
        """The channel's generation and the seq of the first, or `None` if some id is taken."""
        database = self._database
        limit, topic = database.settings.max_waiting, database.topic(database.place(channel), WORK)
        pairs = [part for pair in bodies.items() for part in pair]
        run = database.run_together if len(bodies) == 1 else database.run
        status, *stored = await run(
            scripts.POST, channel, topic, new_token(), limit, "" if after is None else after, *pairs
        )
        if status == b"no_channel":
            raise no_channel()
        if status == b"overtaken":
            raise ConflictError("someone else has posted to the channel meanwhile", "channel_busy")
        if status == b"full":
            cure = "send smaller batches" if len(bodies) > limit else "slow down, or add workers"
            raise QueueFullError(f"at most {limit} messages may wait for a worker in one channel; {cure}")
        if status == b"behind_history":
            waiter.shorten(_BEHIND_HISTORY_SECONDS)
        return (stored[0].decode(), stored[1]) if stored else None

    async def _find(self, channel: str, ids: list[str]) -> tuple[int, dict[str, MessageRow]]:
        """The channel's oldest seq (0 if there is no channel), and the rows that exist."""
        first, rows = await self._database.run(scripts.FIND, channel, *ids)
        return int(first or 0), {key: MessageRow(*row) for key, row in zip(ids, rows, strict=True) if row}

    async def _settle(self, channel: str, rows: dict[str, MessageRow], waiter: Waiter, generation: str = "") -> None:
        """Fills in assignments as they come. If Redis goes away meanwhile, the rows stay pending."""
        pending = sorted((key for key, row in rows.items() if row.assignment is None), key=lambda key: rows[key].seq)
        while pending and await waiter.again(rows[pending[-1]].seq):
            for key in pending:
                answer, row = waiter.answers.get(key), rows[key]
                if answer and (answer.generation, answer.seq) == (generation, row.seq):
                    rows[key] = MessageRow(row.seq, row.body, answer.assignment)
            pending = [key for key in pending if rows[key].assignment is None]
            # A batch is read whole only once its last message is done.
            if pending and not await self._look(channel, rows, pending[-1:], waiter):
                pending = await self._look(channel, rows, pending[:-1], waiter)

    async def _look(self, channel: str, rows: dict[str, MessageRow], ids: list[str], waiter: Waiter) -> list[str]:
        """Reads these rows again, and gives the ids that are still pending."""
        if not ids:
            return []
        try:
            first, found = await self._find(channel, ids)
        except UnavailableError:
            return ids
        # What lies before the first seq was not lost: retention took it.
        if any(key not in found and rows[key].seq >= first for key in ids):
            if waiter.channel_deleted:
                raise NotFoundError("the channel was deleted while the message waited", "channel_not_found")
            raise UnavailableError("Redis no longer holds the message; send it again")
        rows |= found
        return [key for key, row in found.items() if row.assignment is None]


def _completed(message: Message, message_id: str, now: datetime) -> Message:
    if message.id and message.timestamp:
        return message
    return message.model_copy(update={"id": message_id, "timestamp": message.timestamp or now})


def _refuse_conflicts(channel: str, messages: Sequence[Message], rows: dict[str, MessageRow]) -> None:
    for index, message in enumerate(messages):
        row = rows.get(message.id or "")
        if row and not _repeats(message, row.parse(channel), row.first_text):
            raise ConflictError("id: already used by a message with another author or text; use a new id", index=index)


def _repeats(message: Message, stored: StoredMessage, first_text: bytes | None) -> bool:
    if stored.deleted:
        return True
    by_id = message.author_id and stored.author_id
    same_author = message.author_id == stored.author_id if by_id else message.author == stored.author
    return same_author and (message.text == stored.text or digest(message.text) == first_text)
