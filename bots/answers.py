"""What the commands say."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from ..client import ServiceError
from ..client.process import is_absent
from ..schema import StoredMessage, Thread, TimeError, parse_time
from ..schema.text import count, duration
from .adapter import CommandRequest
from .lines import Line, ago, plain
from .marking import mark_solved
from .quoting import answer_lines, asked, heading, quote, summary
from .view import Rooms, View

ThreadKey = tuple[str, str]
"""A channel, and a thread's id."""

LISTED = 6
BRIEF = 3
"""How many of a kind are listed where each takes two lines, or an answer has several parts."""
QUOTED = 8
LOOK_BACK = 5000
HELP = {
    "threads": "threads: the latest conversations in the channel",
    "thread": "thread [number or name]: one conversation: from my last list, someone's latest, or your own latest",
    "catchup": "catchup: what happened since you last spoke, in your threads first",
    "unanswered": "unanswered: questions that nobody has taken up",
    "digest": "digest [since]: the main threads, open questions and helpers of the last 7d, or since 24h or a date",
    "similar": "similar [question]: where it was asked before, in any room that you can read",
    "search": "search words: the latest messages that have them all",
    "solved": "solved [name]: in reply to an answer, or naming its writer: this solved the question",
}


@dataclass
class CommandAnswer:
    lines: list[Line]
    listed: list[ThreadKey] = field(default_factory=list)
    """The threads that the lines number, for a later `thread 2`."""

    def add(self, text: str, url: str | None, channel: str, thread_id: str | None) -> None:
        self.listed.append((channel, thread_id or ""))
        self.lines.append(Line(f"[{len(self.listed)}] {text}", url))


def _from_match(message: StoredMessage, words: str) -> StoredMessage:
    """A long text, from just before the first of the words."""
    match = re.search("|".join(map(re.escape, words.split())), message.text, re.IGNORECASE)
    if not match or match.start() < 120:
        return message
    return message.model_copy(update={"text": "…" + message.text[match.start() - 60 :]})


def _said(*texts: str) -> CommandAnswer:
    return CommandAnswer([Line(text) for text in texts])


class Answerer:
    view: View

    def __init__(self, rooms: Rooms, request: CommandRequest, listed: Sequence[ThreadKey]) -> None:
        self.rooms, self.client, self.request, self.listed = rooms, rooms.client, request, listed
        self.channel, self.place = rooms.channels[request.room], rooms.adapter.title(request.room)

    async def answer(self) -> CommandAnswer:
        name = self.request.command.name
        if name not in HELP:
            return _said(*HELP.values())
        leads_away = name == "thread" and any(channel != self.channel for channel, _ in self.listed)
        self.view = await self.rooms.view(self.request, everywhere=name == "similar" or leads_away)
        if self.channel not in self.view.since:
            return _said(f"I cannot tell that you may read {self.place}.")
        method: Callable[[], Awaitable[CommandAnswer]] = getattr(self, name)
        try:
            return await method()
        except TimeError as error:
            return _said(f"{error}.")
        except ServiceError as error:
            if is_absent(error):
                return _said(f"I have no such conversation in {self.place}.")
            if error.status == 422:
                return _said(f"I cannot look that up: {error.detail}")
            raise

    async def threads(self) -> CommandAnswer:
        found = await self._find()
        if not found:
            return _said(f"I have seen no conversation in {self.place} yet.")
        answer = _said(f"The latest threads in {self.place}:")
        for thread in found[:LISTED]:
            answer.add(summary(thread), thread.url, self.channel, thread.id)
        return answer

    async def unanswered(self) -> CommandAnswer:
        page = await self.client.questions(self.channel, since=self.view.start(self.channel), limit=LISTED + 1)
        if not (found := self.view.questions(page.messages)):
            return _said(f"No question is waiting in {self.place}.")
        answer = _said(f"Unanswered in {self.place}:")
        for question in found[:LISTED]:
            answer.add(asked(question), question.url, self.channel, question.thread_id)
        answer.lines += [Line("There are older ones too.")] if len(found) > LISTED else []
        return answer

    async def thread(self) -> CommandAnswer:
        chosen = await self._chosen()
        if not chosen or chosen[0] not in self.view.since:
            return _said(f"I have no such conversation in {self.place}. Ask for threads, then thread 1.")
        channel, thread_id = chosen
        thread = await self.client.thread(channel, thread_id, order="desc", limit=QUOTED)
        while thread.merged_into:
            thread = await self.client.thread(channel, thread.merged_into, order="desc", limit=QUOTED)
        thread, shown = self.view.thread(channel, thread), list(filter(self.view.shows, thread.messages))
        earlier = thread.size - len(shown)
        lines = [Line(f"In {self.rooms.title(channel)}: {summary(thread)}", thread.url)]
        lines += [Line(f"… {count(earlier, 'earlier message')}")] if earlier else []
        return CommandAnswer(lines + [Line(f"| {quote(each)}") for each in reversed(shown) if not each.deleted])

    async def catchup(self) -> CommandAnswer:
        last, news = await self._since_last_spoke()
        if last and not news:
            return _said(f"Nothing new in {self.place} since you last spoke, {ago(last.timestamp)}.")
        own = {thread.id for thread in await self._find(participant=self._asker)}
        named = {key for key, messages in news.items() if any(self._is_named_in(each) for each in messages)}
        when = f"Since you last spoke in {self.place}, {ago(last.timestamp)}" if last else f"Lately in {self.place}"
        answer = _said(f"{when}: {count(sum(map(len, news.values())), 'message')} in {count(len(news), 'thread')}.")
        for key in sorted(news, key=lambda key: (key not in own, key not in named))[:LISTED]:
            thread = self.view.thread(self.channel, await self.client.thread(self.channel, key, limit=1))
            mark = "Yours: " if key in own else "Mentions you: " if key in named else ""
            text = f"{mark}{heading(thread.title)}, {len(news[key])} new. Latest: {quote(news[key][0], 140)}"
            answer.add(text, thread.url, self.channel, key)
        return answer

    async def digest(self) -> CommandAnswer:
        since = max(parse_time(self.request.command.argument or "7d"), self.view.since[self.channel])
        digest = await self.client.digest(self.channel, since=since)
        when = f"in {self.place} since {since:%Y-%m-%d %H:%M} UTC"
        if not digest.messages:
            return _said(f"Nothing was said {when}.")
        wait = digest.median_wait_seconds
        answer = _said(
            f"{count(digest.messages, 'message')} in {count(digest.thread_count, 'thread')} {when}. "
            + digest.questions_in_words()
            + ("" if wait is None else f" The median wait for a first reply was {duration(wait)}.")
        )
        main = [self.view.thread(self.channel, each) for each in digest.threads if not self._is_ours(each)]
        for thread in main[:BRIEF]:
            answer.add(summary(thread), thread.url, self.channel, thread.id)
            for question in self.view.questions([thread.asked]):
                answer.lines += answer_lines(question)
        if digest.open_questions:
            answer.lines.append(Line(f"{count(digest.open_question_count, 'open question')}:"))
        for question in self.view.questions(digest.open_questions)[:BRIEF]:
            answer.add(asked(question), question.url, self.channel, question.thread_id)
        if helpers := [plain(helper.author, 24) for helper in digest.helpers]:
            answer.lines.append(Line(f"Who helped: {', '.join(helpers[:LISTED])}"))
        return answer

    async def similar(self) -> CommandAnswer:
        text, own = self.request.command.argument, None
        if not text and (meant := await self._replied_to() or (await self._since_last_spoke())[0]):
            text, own = meant.text, meant
        if not text:
            return _said(HELP["similar"])
        found = (await self.rooms.similar(self.view, text, own, limit=BRIEF, min_score=0))[:BRIEF]
        if not found:
            return _said("I have seen nothing like that.")
        close = [(question, thread) for question, thread in found if thread.close]
        answer = _said("Asked before:" if close else "I found nothing close. The nearest, which may be unrelated:")
        for question, _ in close or found:
            text = asked(question, self.rooms.title(question.channel))
            answer.add(text, question.url, question.channel, question.thread_id)
            answer.lines += answer_lines(question)
        return answer

    async def search(self) -> CommandAnswer:
        if not self.request.command.argument:
            return _said(HELP["search"])
        page = await self.client.search(
            self.channel, self.request.command.argument, since=self.view.start(self.channel), or_author=True
        )
        found = [message for message in page.messages if message.is_speech]
        if not found:
            return _said(f"No message in {self.place} has all of those words.")
        answer = _said(f"Found in {self.place}:")
        for message in found[:LISTED]:
            shown = quote(_from_match(message, self.request.command.argument), 200)
            answer.add(f"{shown} ({ago(message.timestamp)})", message.url, self.channel, message.thread_id)
        answer.lines += [Line("There are older ones too.")] if len(found) > LISTED else []
        return answer

    async def solved(self) -> CommandAnswer:
        return _said(await mark_solved(self.rooms, self.view, self.request, await self._replied_to(), self._named()))

    def _named(self) -> list[str]:
        """The forms in which the argument may name a person."""
        argument = self.request.command.argument
        bare = argument.strip("<@>:, ")
        names = [bare, bare.lower(), argument, *self.request.message.mentions] if argument else []
        return list(filter(None, dict.fromkeys(names)))

    @property
    def _asker(self) -> str:
        return self.request.message.person

    def _is_named_in(self, message: StoredMessage) -> bool:
        return not {self._asker, self.request.message.author}.isdisjoint([*message.mentions, *message.addressees])

    async def _find(self, participant: str | None = None) -> list[Thread]:
        """The latest threads, but for those that are only a command and our reply."""
        page = await self.client.threads(
            self.channel, participant=participant, since=self.view.start(self.channel), limit=200
        )
        return [self.view.thread(self.channel, thread) for thread in page.threads if not self._is_ours(thread)]

    def _is_ours(self, thread: Thread) -> bool:
        """On IRC, the bot's nick gets a `_` while its own is taken."""
        names = self.rooms.adapter.names(self.request.room)
        return {name.rstrip("_") for name in thread.participants} in ({name.rstrip("_")} for name in names)

    async def _replied_to(self) -> StoredMessage | None:
        if not (target := self.request.message.reply_to or self.request.message.in_thread):
            return None
        # A Discord forum's post has its first message's id.
        message = await self.client.message(self.channel, target.removeprefix("post:"))
        return message if self.view.shows(message) else None

    async def _chosen(self) -> ThreadKey | None:
        argument = self.request.command.argument
        if (number := argument.strip("[]#")).isdecimal():
            listed = self.listed or [(self.channel, thread.id) for thread in await self._find()]
            return listed[int(number) - 1] if 1 <= int(number) <= len(listed) else None
        if not argument and (target := await self._replied_to()):
            return self.channel, target.thread_id or target.id
        for name in self._named() or [self._asker]:
            if found := await self._find(participant=name):
                return self.channel, found[0].id
        return None

    async def _since_last_spoke(self) -> tuple[StoredMessage | None, dict[str, list[StoredMessage]]]:
        """The asker's last message, and what people have said since: by thread, and newest first."""
        news: dict[str, list[StoredMessage]] = {}
        newest = None
        async for message in self.client.iter_messages(self.channel, since=self.view.start(self.channel), order="desc"):
            newest = newest or message.seq
            if newest - message.seq >= LOOK_BACK:
                break
            if not message.is_speech:
                continue
            if message.person == self._asker:
                return message, news
            if message.thread_id:
                news.setdefault(message.thread_id, []).append(message)
        return None, news
