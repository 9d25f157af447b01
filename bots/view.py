"""What a person may be shown: only what the platform would show them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from ..client import AsyncClient
from ..schema import Question, SimilarThread, StoredMessage, Thread
from .adapter import ALWAYS, Adapter, CommandRequest

ThreadT = TypeVar("ThreadT", bound=Thread)

EARLIER = "(begun earlier)"


@dataclass(frozen=True)
class View:
    since: Mapping[str, datetime]
    """The channels that are shown, each with the time from which it is."""

    def start(self, channel: str) -> datetime | None:
        """As a route's `since`."""
        return None if self.since[channel] == ALWAYS else self.since[channel]

    def shows(self, message: StoredMessage) -> bool:
        return message.channel in self.since and message.timestamp >= self.since[message.channel]

    def thread(self, channel: str, thread: ThreadT) -> ThreadT:
        """A thread's title and people may come from any of its messages."""
        if thread.started_at >= self.since[channel]:
            return thread
        return thread.model_copy(update={"title": EARLIER, "participants": [], "url": None})

    def questions(self, questions: Iterable[Question | None]) -> list[Question]:
        return [self._question(each) for each in questions if each and self.shows(each)]

    def _question(self, question: Question) -> Question:
        if self.since[question.channel] == ALWAYS:
            return question
        hidden: dict[str, object] = {}
        if question.line_ids[:1] != [question.id]:  # its title may have the words of an earlier line
            hidden["title"] = question.text
        if question.answer and not self.shows(question.answer):
            hidden["answer"] = None
        return question.model_copy(update=hidden)


@dataclass
class Rooms:
    """The rooms that a bot reads, on the platform and in the service."""

    client: AsyncClient
    adapter: Adapter
    channels: dict[str, str] = field(default_factory=dict)
    """The service's name for each room."""

    def title(self, channel: str) -> str:
        return self.adapter.title(next(room for room, name in self.channels.items() if name == channel))

    async def view(self, request: CommandRequest, *, everywhere: bool) -> View:
        readable = await self.adapter.readable(request, list(self.channels) if everywhere else [request.room])
        return View({self.channels[room]: since for room, since in readable.items()})

    async def similar(
        self, view: View, text: str, own: StoredMessage | None, **query: Any
    ) -> list[tuple[Question, SimilarThread]]:
        """Earlier questions like the text, best first, but for those in the thread of `own`."""
        found: list[SimilarThread] = []
        query |= {"exclude": own.thread_id, "exclude_in": own.channel} if own else {}
        # The service takes one start for all channels, and hidden questions must not crowd out the rest.
        for start in {view.start(channel) for channel in view.since}:
            channels = [channel for channel in view.since if view.start(channel) == start]
            found += (await self.client.similar(None, text, channels=channels, since=start, **query)).threads
        found.sort(key=lambda thread: -thread.score)
        return [(question, thread) for thread in found for question in view.questions([thread.question])]
