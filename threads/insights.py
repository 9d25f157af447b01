"""Search, "asked before", the FAQ, questions and the digest of one channel's messages, with no service."""

from collections.abc import Container, Iterable
from typing import Any, Self

from ..schema import Digest, QuestionPage, StoredMessage
from .digest import make_digest
from .local import LocalChannel
from .questions.listing import list_questions
from .retrieval.local import LocalRetrieval


class Insights(LocalRetrieval):
    def __init__(self, channel: LocalChannel) -> None:
        super().__init__([channel])
        self._channel = channel

    @classmethod
    def of(cls, messages: Iterable[StoredMessage], resolved: Container[str | None] = ()) -> Self:
        """Over one channel's assigned messages, in order. `resolved` has the ids of threads that need no more help."""
        channel = LocalChannel.of(messages)
        if resolved:
            channel.resolved = {str(each.thread_id): each.seq for each in channel if each.thread_id in resolved}
        return cls(channel)

    async def questions(self, **query: Any) -> QuestionPage:
        """Takes `open`, `outcome`, `period`, `after` and `limit`, as the route does."""
        return await list_questions([self._channel], **query)

    async def digest(self, **query: Any) -> Digest:
        """Takes `period`, and the number of main threads as `limit`."""
        return await make_digest([self._channel], **query)
