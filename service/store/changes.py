"""Changes to what is stored. They queue behind the channel's messages, and its worker applies them in order."""

from typing import Literal

from pydantic import BaseModel

from ...schema import MarkChange, MarkSource
from . import scripts
from .commits import CommitListener, Waiter
from .database import WORK, Database, new_token
from .errors import (
    ConflictError,
    InvalidError,
    NotFoundError,
    QueueFullError,
    StoreError,
    UnavailableError,
    no_channel,
    no_message,
)
from .rows import MessageRow
from .transport.script import Call

_ERRORS = {kind.status: kind for kind in (NotFoundError, ConflictError, InvalidError)}


class Change(BaseModel):
    kind: Literal["correct", "edit", "delete", "erase", "thread", "mark", "unmark", "expire"]
    target: str = ""
    """A message's id, a thread's, or an author."""
    text: str | None = None
    """The new text, or title."""
    parent_id: str | None = None
    source: MarkSource = "correction"
    mark: MarkChange | None = None
    resolved: bool | None = None
    of_message: bool = False
    """For `thread`: `target` names a message, and means the thread that it is in by then, up to that message."""
    names: list[str] = []
    """For `erase`: the names and ids met so far. Others' mentions of them are removed up to the seq `scanned`."""
    scanned: int = 0
    keep: int = 0
    """For `expire`: how many messages to keep, of those older than `keep_ms`."""
    keep_ms: int = 0
    max_age_ms: int = 0

    @property
    def message_id(self) -> str:
        """The message that it changes, if it is one."""
        return self.target if self.kind in ("correct", "edit", "delete", "mark", "unmark") else ""


class ChangeResult(BaseModel):
    """It holds no text, as it outlives the change by a few minutes."""

    erased: int = 0
    status: int = 200
    code: str = ""
    detail: str = ""

    @classmethod
    def of(cls, error: StoreError) -> "ChangeResult":
        return cls(status=error.status, code=error.code, detail=str(error))


def enqueuing(database: Database, channel: str, token: str, change: Change) -> Call:
    script = scripts.ENQUEUE_ERASURE if change.kind in ("delete", "erase", "expire") else scripts.ENQUEUE
    topic, limit = database.topic(database.place(channel), WORK), database.settings.max_waiting
    return database.call(
        script, channel, topic, token, change.model_dump_json(exclude_defaults=True), change.message_id, limit
    )


class ChangeQueue:
    def __init__(self, database: Database, news: CommitListener) -> None:
        self._database, self._news = database, news

    async def apply(self, channel: str, change: Change, wait: float) -> tuple[ChangeResult, MessageRow | None]:
        """With the message that it changes, as that is afterwards."""
        await self._news.open()
        token, waiter = new_token(), Waiter(wait)
        with self._news.watch(channel, waiter.hear):
            await self._enqueue(channel, token, change)
            while await waiter.again():
                reply, queued, row = await self._database.run(scripts.OUTCOME, channel, token, change.message_id)
                if reply is not None:
                    result = ChangeResult.model_validate_json(reply)
                    if result.code:
                        raise _ERRORS.get(result.status, StoreError)(result.detail, result.code)
                    return result, row and MessageRow(*row)
                if not queued:
                    lost = UnavailableError("Redis no longer holds the change; send it again")
                    raise no_channel() if waiter.channel_deleted else lost
        raise UnavailableError("the change is queued, and no worker has applied it yet; retry", "worker_unavailable")

    async def _enqueue(self, channel: str, token: str, change: Change) -> None:
        (status,) = await self._database.router.run(enqueuing(self._database, channel, token, change))
        if status == b"full":
            raise QueueFullError("too many changes wait for a worker in this channel; slow down, or add workers")
        if status != b"queued":
            raise no_channel() if status == b"no_channel" else no_message()
