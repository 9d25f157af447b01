"""What the commands say. Each reads the one channel where it was asked."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..client import AsyncClient, ServiceError
from ..client.process import is_absent
from ..schema import SimilarThread, StoredMessage, Thread, TimeError, parse_time
from .adapter import CommandRequest
from .lines import Line, ago, count, duration, plain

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
    "similar": "similar [question]: where it was asked before, with the answers",
    "search": "search words: the latest messages that have them all",
}


@dataclass
class CommandAnswer:
    lines: list[Line]
    listed: list[str] = field(default_factory=list)
    """The threads that the lines number, for a later `thread 2`."""

    def add(self, text: str, url: str | None, thread_id: str | None) -> None:
        self.listed.append(thread_id or "")
        self.lines.append(Line(f"[{len(self.listed)}] {text}", url))


def heading(text: str) -> str:
    return f'"{plain(text, 80)}"' if text else "(no text)"


def summary(thread: Thread) -> str:
    names = [plain(name, 24) for name in thread.participants[:3]]
    others = len(thread.participants) - len(names)
    people = ", ".join(names) + (f" +{others}" if others else "")
    return f"{heading(thread.title)} ({people}; {count(thread.size, 'message')}, {ago(thread.updated_at)})"


def quote(message: StoredMessage, limit: int = 240) -> str:
    name = plain(message.author, 24)
    text = plain(message.text, limit) or "(no text)"
    return f"* {name} {text}" if message.kind == "action" else f"{name}: {text}"


async def waiting_question(client: AsyncClient, question: StoredMessage) -> str:
    thread = await client.thread(question.channel, question.thread_id or question.id, limit=1)
    doubt = "; possibly answered" if thread.possibly_answered else ""
    return f"{heading(question.text)} ({plain(question.author, 24)}, {ago(question.timestamp)}{doubt})"


def answered_threads(threads: Iterable[SimilarThread], *, numbered: bool) -> Iterator[Line]:
    for number, thread in enumerate(threads, 1):
        yield Line(f"[{number}] {summary(thread)}" if numbered else summary(thread), thread.url)
        yield Line(f"| {quote(thread.answer)}", thread.answer.url) if thread.answer else Line("| (no answer)")


def _from_match(message: StoredMessage, words: str) -> StoredMessage:
    """A long text, from just before the first of the words."""
    match = re.search("|".join(map(re.escape, words.split())), message.text, re.IGNORECASE)
    if not match or match.start() < 120:
        return message
    return message.model_copy(update={"text": "…" + message.text[match.start() - 60 :]})


def _said(*texts: str) -> CommandAnswer:
    return CommandAnswer([Line(text) for text in texts])


@dataclass
class Answerer:
    client: AsyncClient
    channel: str
    place: str
    """What people call the channel."""
    request: CommandRequest
    listed: Sequence[str]
    names: Sequence[str]
    """The bot's own."""

    async def answer(self) -> CommandAnswer:
        if self.request.command.name not in HELP:
            return _said(*HELP.values())
        method: Callable[[], Awaitable[CommandAnswer]] = getattr(self, self.request.command.name)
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
            answer.add(summary(thread), thread.url, thread.id)
        return answer

    async def unanswered(self) -> CommandAnswer:
        found = (await self.client.questions(self.channel, limit=LISTED + 1)).messages
        if not found:
            return _said(f"No question is waiting in {self.place}.")
        answer = _said(f"Unanswered in {self.place}:")
        for question in found[:LISTED]:
            answer.add(await waiting_question(self.client, question), question.url, question.thread_id)
        answer.lines += [Line("There are older ones too.")] if len(found) > LISTED else []
        return answer

    async def thread(self) -> CommandAnswer:
        thread_id = await self._chosen()
        if not thread_id:
            return _said(f"I have no such conversation in {self.place}. Ask for threads, then thread 1.")
        thread = await self.client.thread(self.channel, thread_id, order="desc", limit=QUOTED)
        while thread.merged_into:
            thread = await self.client.thread(self.channel, thread.merged_into, order="desc", limit=QUOTED)
        skipped = [Line(f"… {count(thread.size - QUOTED, 'earlier message')}")] if thread.size > QUOTED else []
        quotes = [Line(f"| {quote(message)}") for message in reversed(thread.messages) if not message.deleted]
        return CommandAnswer([Line(f"In {self.place}: {summary(thread)}", thread.url), *skipped, *quotes])

    async def catchup(self) -> CommandAnswer:
        last, news = await self._since_last_spoke()
        if last and not news:
            return _said(f"Nothing new in {self.place} since you last spoke, {ago(last.timestamp)}.")
        own = {thread.id for thread in await self._find(participant=self._asker)}
        named = {key for key, messages in news.items() if any(self._is_named_in(each) for each in messages)}
        when = f"Since you last spoke in {self.place}, {ago(last.timestamp)}" if last else f"Lately in {self.place}"
        answer = _said(f"{when}: {count(sum(map(len, news.values())), 'message')} in {count(len(news), 'thread')}.")
        for key in sorted(news, key=lambda key: (key not in own, key not in named))[:LISTED]:
            thread = await self.client.thread(self.channel, key, limit=1)
            mark = "Yours: " if key in own else "Mentions you: " if key in named else ""
            text = f"{mark}{heading(thread.title)}, {len(news[key])} new. Latest: {quote(news[key][0], 140)}"
            answer.add(text, thread.url, key)
        return answer

    async def digest(self) -> CommandAnswer:
        since = parse_time(self.request.command.argument or "7d")
        digest = await self.client.digest(self.channel, since=since)
        when = f"in {self.place} since {since:%Y-%m-%d %H:%M} UTC"
        if not digest.messages:
            return _said(f"Nothing was said {when}.")
        wait = digest.median_wait_seconds
        answer = _said(
            f"{count(digest.messages, 'message')} in {count(digest.thread_count, 'thread')} {when}."
            + ("" if wait is None else f" The median wait for a first reply was {duration(wait)}.")
        )
        for thread in [thread for thread in digest.threads if not self._is_ours(thread)][:BRIEF]:
            answer.add(summary(thread), thread.url, thread.id)
            answer.lines += [Line(f"| {quote(thread.answer, 160)}", thread.answer.url)] if thread.answer else []
        if digest.open_questions:
            answer.lines.append(Line(f"{count(digest.open_question_count, 'open question')}:"))
        for question in digest.open_questions[:BRIEF]:
            answer.add(await waiting_question(self.client, question), question.url, question.thread_id)
        if helpers := [plain(helper.author, 24) for helper in digest.helpers]:
            answer.lines.append(Line(f"Who helped: {', '.join(helpers[:LISTED])}"))
        return answer

    async def similar(self) -> CommandAnswer:
        text, own = self.request.command.argument, None
        if not text and (meant := await self._replied_to() or (await self._since_last_spoke())[0]):
            text, own = meant.text, meant.thread_id
        if not text:
            return _said(HELP["similar"])
        found = (await self.client.similar(self.channel, text, limit=BRIEF, exclude=own)).threads
        if not found:
            return _said(f"I have seen nothing like that in {self.place}.")
        lines = [Line(f"Asked before in {self.place}:"), *answered_threads(found, numbered=True)]
        return CommandAnswer(lines, [thread.id for thread in found])

    async def search(self) -> CommandAnswer:
        if not self.request.command.argument:
            return _said(HELP["search"])
        page = await self.client.search(self.channel, self.request.command.argument)
        found = [message for message in page.messages if message.is_speech]
        if not found:
            return _said(f"No message in {self.place} has all of those words.")
        answer = _said(f"Found in {self.place}:")
        for message in found[:LISTED]:
            shown = quote(_from_match(message, self.request.command.argument), 200)
            answer.add(f"{shown} ({ago(message.timestamp)})", message.url, message.thread_id)
        answer.lines += [Line("There are older ones too.")] if len(found) > LISTED else []
        return answer

    @property
    def _asker(self) -> str:
        return self.request.message.person

    def _is_named_in(self, message: StoredMessage) -> bool:
        return not {self._asker, self.request.message.author}.isdisjoint([*message.mentions, *message.addressees])

    async def _find(self, participant: str | None = None) -> list[Thread]:
        """The latest threads, but for those that are only a command and our reply."""
        page = await self.client.threads(self.channel, participant=participant, limit=200)
        return [thread for thread in page.threads if not self._is_ours(thread)]

    def _is_ours(self, thread: Thread) -> bool:
        """On IRC, the bot's nick gets a `_` while its own is taken."""
        return {name.rstrip("_") for name in thread.participants} in ({name.rstrip("_")} for name in self.names)

    async def _replied_to(self) -> StoredMessage | None:
        target = self.request.message.reply_to or self.request.message.in_thread
        # A Discord forum's post has its first message's id.
        return await self.client.message(self.channel, target.removeprefix("post:")) if target else None

    async def _chosen(self) -> str | None:
        argument, message = self.request.command.argument, self.request.message
        if (number := argument.strip("[]#")).isdecimal():
            listed = self.listed or [thread.id for thread in await self._find()]
            return listed[int(number) - 1] if 1 <= int(number) <= len(listed) else None
        if not argument and (target := await self._replied_to()):
            return target.thread_id
        bare = argument.strip("<@>:, ")
        names = [bare, bare.lower(), argument, *message.mentions] if argument else [self._asker]
        for name in filter(None, dict.fromkeys(names)):
            if found := await self._find(participant=name):
                return found[0].id
        return None

    async def _since_last_spoke(self) -> tuple[StoredMessage | None, dict[str, list[StoredMessage]]]:
        """The asker's last message, and what people have said since: by thread, and newest first."""
        news: dict[str, list[StoredMessage]] = {}
        newest = None
        async for message in self.client.iter_messages(self.channel, order="desc"):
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
