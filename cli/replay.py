"""`unbraid replay`."""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Annotated
from urllib.parse import quote

from typer import Option

from ..client import Client, ServiceError
from ..client.address import Address
from ..formats import Record, pacing
from ..formats.merge.archive import Archive
from ..formats.merge.chats import SpooledChat
from ..formats.merge.matching import SAMPLE, Incoming, Merge, within_reach
from ..formats.merge.outline import Outline
from ..formats.progress import Bars
from ..formats.writers.controls import one_line
from ..schema import ChannelOrigin, Message, Notice, StoredMessage, UnbraidError
from ..schema.text import count
from . import reading
from .groups import with_group

_SPEED_HELP = (
    "So many times the log's own pace; 0 is as fast as the service goes. "
    f"Default: evenly, in at most {pacing.SHOW_SECONDS:.0f} seconds."
)


@with_group(reading.ReadFlags, "flags")
def replay(
    flags: reading.ReadFlags,
    files: reading.Files,
    url: Annotated[str | None, Option(help="The service. Default: UNBRAID_URL, or http://127.0.0.1:8000.")] = None,
    channel: reading.ChannelFlag = None,
    speed: Annotated[float | None, Option(metavar="N", help=_SPEED_HELP)] = None,
    api_key: Annotated[str | None, Option(metavar="KEY", help="Default: UNBRAID_API_KEY.")] = None,
    skip_conflicts: Annotated[
        bool, Option("--skip-conflicts", help="Take the channel for this chat, and keep its text where that differs.")
    ] = False,
) -> None:
    """Post chat logs to a running service, and watch their threads form. What it has already is not posted twice."""
    if speed is not None and not speed >= 0:
        raise UnbraidError("--speed is 0 or more: 60 plays an hour in a minute, and 0 goes at full speed")
    options = flags.options(channel)
    bars = Bars(always=True)
    with reading.opened(files, options, bars) as archive, Client(url, api_key=api_key) as client:
        job = _Replay(client, archive, skip_conflicts)
        job.plan(named=channel is not None)
        job.announce(Address(url, api_key).shown)
        job.catch_up()
        total = sum(len(merge.added) for merge in job.merges.values() if not merge.reorders)
        advance = bars.start("Posting", total) if total else None
        schedule = pacing.evenly(job.new(), total) if speed is None else pacing.at_speed(job.new(), speed)
        for batch in pacing.batches(schedule):
            job.post(batch)
            if advance:
                advance(len(batch))
    print(job.summary())
    if refused := job.tally["refused"]:
        raise UnbraidError(f"the service refused {count(refused, 'message')}; the warnings above say why")


class _Replay:
    def __init__(self, client: Client, archive: Archive, skip_conflicts: bool) -> None:
        self._client, self._archive, self._skip_conflicts = client, archive, skip_conflicts
        self.merges: dict[SpooledChat, Merge] = {}
        self.tally = Counter[str]()
        self._unnoted: dict[str, ChannelOrigin] = {}

    def plan(self, *, named: bool) -> None:
        noted = self._client.origins().channels
        taken = {name: each.origin for name, each in noted.items()}
        for chat in self._archive.chats:
            incoming = Incoming(chat, partial(self._archive.spool.nth, chat), named, self._skip_conflicts)
            reach, alone = within_reach(chat.name, noted, None if named else ""), len(self._archive.chats) == 1
            merge = self.merges[chat] = incoming.plan(taken, reach, partial(self._load, chat), any_name=alone)
            if named and merge.channel != chat.name:
                raise UnbraidError(
                    f'channel "{chat.name}" holds another chat; name a new one with --channel or, '
                    "if this is the same chat after all, pass --skip-conflicts"
                )
            taken[merge.channel] = chat.origin
            noted.pop(merge.channel, None)
            self._unnoted[merge.channel] = ChannelOrigin(origin=chat.origin, prefix=None if named else "")
            for notice in merge.notices:
                reading.warn(notice)

    def _load(self, chat: SpooledChat, name: str, sample: bool) -> Outline:
        client = self._client
        return Outline(
            client.messages(name, since=chat.start, limit=SAMPLE).messages if sample else client.iter_messages(name)
        )

    def announce(self, page: str) -> None:
        first = self.merges[self._archive.chats[0]].channel
        place = one_line(first) if len(self.merges) == 1 else count(len(self.merges), "channel")
        page, name = page.rstrip("/"), quote(first, safe="")
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        print(f"Posting {count(len(self._archive.order), 'message')} to {place}.")
        print(f"Watch: {page}/#channel={name}")
        print(f"Feed:  ws{page[len('http') :]}/channels/{name}/feed?after=0", flush=True)

    def catch_up(self) -> None:
        """What cannot be watched as it arrives: edits, and messages that go before the channel's last."""
        for chat, merge in self.merges.items():
            self.tally["known"] += len(chat) - len(merge.added)
            for message in () if self._skip_conflicts else merge.edits():
                self._edit(merge.channel, message)
            for index in () if self._skip_conflicts else merge.deleted:
                self._client.delete_message(merge.channel, str(merge.message(index).id))
                self.tally["edited"] += 1
            if merge.reorders:
                self._import(chat, merge)
            if merge.reorders or len(merge.added) < len(chat):
                self._note(merge.channel)

    def _edit(self, channel: str, message: Message) -> None:
        try:
            self._client.post(channel, message, wait=False)
        except ServiceError as error:
            if error.status != 409:
                return self._refused(message, error)
            self._client.edit_message(channel, str(message.id), message.text)
            self.tally["edited"] += 1

    def _import(self, chat: SpooledChat, merge: Merge) -> None:
        """Only the service can put a channel in order in one step."""
        differing = {*merge.edited, *merge.deleted, *merge.outdated}
        messages = (merge.message(index) for index in range(len(chat)) if index not in differing)
        imported = self._client.import_messages(merge.channel, messages)
        self.tally["older"] += imported.channels[0].added
        for notice in imported.warnings:
            reading.warn(notice)

    def new(self) -> Iterator[Record]:
        """In the file's order."""
        wanted = {chat: () if merge.reorders else set(merge.added) for chat, merge in self.merges.items()}
        seen = Counter[SpooledChat]()
        for chat in self._archive.order:
            if seen[chat] in wanted[chat]:
                yield Record(self.merges[chat].channel, self.merges[chat].message(seen[chat]))
            seen[chat] += 1

    def post(self, batch: list[Record]) -> None:
        """A batch is refused whole, so it is halved until the message at fault stands alone."""
        channel, messages = batch[0].channel, [record.message for record in batch]
        try:
            answers = self._client.post_batch(channel, messages, on_conflict="skip" if self._skip_conflicts else None)
        except ServiceError as error:
            if error.status == 409:
                raise UnbraidError(f'another program posted to "{channel}" under these ids; run this again') from None
            if len(batch) == 1 or error.status not in (413, 422):
                self._refused(messages[0], error)
            else:
                self.post(batch[: len(batch) // 2])
                self.post(batch[len(batch) // 2 :])
        else:
            self.tally.update(map(_outcome, answers))
            self._note(channel)

    def _note(self, channel: str) -> None:
        if origin := self._unnoted.pop(channel, None):
            self._client.set_origin(channel, origin)

    def _refused(self, message: Message, error: ServiceError) -> None:
        if error.status not in (413, 422):
            raise error
        reading.warn(Notice(code=error.code, detail=f"message {message.id} was refused: {error.detail}"))
        self.tally["refused"] += 1

    def summary(self) -> str:
        tally = self.tally
        new = tally["opens"] + tally["assigned"] + tally["pending"] + tally["older"]
        waiting = f"; {tally['pending']:,} are stored and wait for a worker" if tally["pending"] else ""
        if not tally["known"] and not tally["older"]:
            return f"Posted {count(new, 'message')} in {count(tally['opens'], 'thread')}{waiting}."
        changes = f"{new:,} added, {tally['edited']:,} updated, {tally['known'] - tally['edited']:,} unchanged"
        return f"Posted {count(new + tally['known'], 'message')}: {changes}{waiting}."


def _outcome(message: StoredMessage) -> str:
    opens = message.thread_id == message.id and message.kind != "system"
    return "opens" if opens else message.status
