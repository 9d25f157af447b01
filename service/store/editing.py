"""What a correction, an edit, a mark, a deletion or an erasure does to a channel's record."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import Any

from ...models.links import head_of
from ...schema import MarkChange, StoredMessage
from ...threads.questions.marks import mark_of, marked, unmarked, without_review_title
from . import scripts
from .batches import Edit, WriteBatch, traces
from .changes import Change
from .database import Database, command
from .errors import ConflictError, InvalidError, no_message, no_thread
from .layout import MAX_SEQ, Table, member, participation, starting_with
from .questions import StoredQuestions
from .reading import PageReader, WholeThread
from .rows import MessageRow, ThreadRow, body_of, digest, dump, first_assignment_of, tombstone_of
from .transport.node import Argument

_THREADS_A_STEP, _MESSAGES_A_STEP = 64, 1000


class ChannelEditor:
    """Reads see what was stored before this change. They need no lock: the commit fails if anything else came first."""

    def __init__(self, database: Database, writes: WriteBatch) -> None:
        self.writes, self.batch, self.channel = writes, writes.batch, writes.batch.channel
        self.pages, self.questions = PageReader(database), StoredQuestions(database, self.channel)
        self._database = database

    async def correct(self, change: Change) -> None:
        """Gives a message another parent. Its replies move with it."""
        message, parent_id, writes = await self._assigned(change.target), change.parent_id, self.writes
        if (message.parent_id, message.source) == (parent_id, change.source):
            return
        if change.source == "review":
            _refuse_review(message)
        target_id = message.id if parent_id is None else await self._thread_of_parent(message, parent_id)
        source = await self.thread(str(message.thread_id))
        link: dict[str, object] = {"parent_id": parent_id, "thread_id": target_id, "source": change.source}
        after = [message.model_copy(update=link | {"confidence": 1.0, "alternatives": []})]
        if target_id != source.id:
            anchors = await self.anchors({each.in_thread or each.id for each in source.messages})
            after += _replies(after[0], source.messages, anchors)
        moved = {each.seq: each for each in after}
        before = [each for each in source.messages if each.seq in moved]
        for old, new in zip(before, after, strict=False):
            # The feed replays a message as it was first assigned, and then its move.
            writes.run("HSETNX", Table.FIRST_ASSIGNMENTS, old.seq, first_assignment_of(old))
            writes.put_assignment(new)

        target, left = source, None
        if target_id != source.id:
            target = await self.thread(target_id)
            left = self.rewrite(source, [each for each in source.messages if each.seq not in moved])
            if left is None and source.row:
                writes.put_thread(left := source.row.merged_into(target_id))
        members = {each.seq: each for each in target.messages} | moved
        if row := self.rewrite(target, [members[seq] for seq in sorted(members)]):
            writes.announce_move(left or row, row, after)
            for old, new in zip(before[1:], after[1:], strict=True):
                if new.parent_id != old.parent_id:
                    writes.announce_move(row, row, [new])
        writes.drop_state()

    async def edit(self, text: str, fetched: list[Any] | None) -> None:
        """It needs no read of its own. The worker finishes it, once the model has found the new addressees."""
        if fetched is None:
            raise no_message()
        message_row, thread_row, first_rows = fetched
        message, row = MessageRow(*message_row).parse(self.channel), ThreadRow.decode(thread_row)
        if message.deleted:
            raise ConflictError("a deleted message cannot be edited", "message_deleted")
        if text == message.text:
            return
        writes, edited = self.writes, without_review_title(message.model_copy(update={"text": text}))
        writes.put(Table.BODIES, message.seq, body_of(edited))
        writes.run("HSETNX", Table.FIRST_TEXTS, message.id, digest(message.text))
        opening = [MessageRow(*each).parse(self.channel) for each in first_rows or ()]
        writes.edit = Edit(edited, await self.up_to_date(row), opening)

    async def delete(self, message_id: str) -> None:
        message = await self._assigned(message_id)
        if not message.deleted:
            await self._delete_from(str(message.thread_id), lambda each: each.seq == message.seq)

    async def erase(self, change: Change) -> tuple[int, Change | None]:
        """One bounded step: how many messages it deleted, and what is left to do."""
        author, prefix = change.target, participation(change.target)
        entries = await self.read("ZRANGEBYLEX", Table.PEOPLE, *starting_with(prefix), "LIMIT", 0, _THREADS_A_STEP)
        erased: list[StoredMessage] = []
        for entry in entries:
            if len(erased) < _MESSAGES_A_STEP:
                thread_id = entry.removeprefix(prefix).decode()
                erased += await self._delete_from(thread_id, lambda each: author in (each.author, each.author_id))
                self.writes.remove_trace(entry)
        names = {author, *change.names, *(name for each in erased for name in (each.author, each.author_id) if name)}
        scanned = change.scanned if entries else await self._remove_mentions(names, change.scanned)
        rest = change.model_copy(update={"names": sorted(names), "scanned": scanned})
        return len(erased), rest if scanned < self.batch.assigned else None

    async def update_thread(self, change: Change) -> None:
        """Sets its title, or whether it is resolved."""
        through = await self._assigned(change.target) if change.of_message else None
        thread_id = str(through.thread_id) if through else change.target
        if (stored := await self.read("HGET", Table.THREADS, thread_id)) is None:
            raise no_thread()
        row = ThreadRow.decode(stored)
        if row.summary.merged_into is not None:
            raise ConflictError("this thread was merged away; change the one in its merged_into", "thread_merged")
        before = (row.summary.title, row.summary.resolved)
        row = await self.up_to_date(row)
        if change.text is not None:
            row.summary.chosen_title = change.text
        if change.resolved is not None:
            await self._resolve(row, change.resolved * (through.seq if through else row.last_seq))
        self.writes.put_thread(row)
        if (row.summary.title, row.summary.resolved) != before:
            self.writes.announce("thread", row, None)

    async def mark(self, change: Change) -> None:
        """Changes a message's mark, or with no `change.mark` takes it back."""
        message, mark = await self._assigned(change.target), change.mark
        if mark and not message.is_speech:
            code = "message_deleted" if message.deleted else "not_speech"
            raise ConflictError("a deleted message or a system line cannot be a question", code)
        if mark and mark.source == "review" and mark_of(message, "correction"):
            raise ConflictError("a person has marked this question, so a reviewer may not", "already_corrected")
        for key in (mark and mark.answer_ids) or ():
            if key == message.id or not ((answer := await self._find(key)) and answer.is_speech and answer.thread_id):
                raise InvalidError("answer_ids: name other messages that this channel holds", "unknown_answer")
        (last, *_), _, stored = await self.pages.members(self.channel, str(message.thread_id), MAX_SEQ, 1, True)
        new = marked(message, mark, last.parse(self.channel).id) if mark else unmarked(message, change.source)
        if new.marks != message.marks:
            self._put_marks(new)
            self.writes.announce("marked", ThreadRow.decode(stored), new)

    async def read(self, name: str, table: Table, *arguments: Argument) -> Any:
        return (await self._database.read(self.channel, command(name, table, *arguments)))[0]

    async def read_all(self, *commands: list[Argument]) -> Any:
        return await self._database.read(self.channel, *commands) if commands else []

    async def up_to_date(self, row: ThreadRow) -> ThreadRow:
        if not row.outdated:
            return row
        thread = await self.thread(row.summary.id)
        return self.rewrite(thread, thread.messages) or row

    async def thread(self, thread_id: str) -> WholeThread:
        return await self.pages.whole_thread(self.channel, thread_id)

    async def anchors(self, keys: Collection[str]) -> dict[str, str]:
        """For those `in_thread` values that have one, the message that stands in for the unknown root."""
        replies = await self._database.run(scripts.LINKS, self.channel, *keys) if self.batch.has_anchors else []
        return {key: anchor.decode() for key, (anchor, *_) in zip(keys, replies, strict=False) if anchor}

    def rewrite(self, thread: WholeThread, messages: Sequence[StoredMessage]) -> ThreadRow | None:
        """Makes these the thread's messages, and sums it up anew. With none, the thread is gone."""
        writes = self.writes
        before, after = {each.seq for each in thread.messages}, {each.seq for each in messages}
        for seq in before ^ after:
            writes.index(Table.MEMBERS, member(thread.id, seq), seq in after)
        for trace in {trace for message in thread.messages for trace in traces(message, thread.id)}:
            writes.remove_trace(trace)
        for position, message in enumerate(messages, 1):
            writes.take_part(message, thread.id, position)
        unchanged = {id(message) for message in messages}
        changed = (after - before) | {each.seq for each in thread.messages if id(each) not in unchanged}
        # Those that stay are judged by one another, so the ones on each side of a gap are flagged too.
        pairs = pairwise(each.seq for each in thread.messages)
        writes.judge_again(changed.union(*(pair for pair in pairs if not after.issuperset(pair))))
        if not messages:
            if thread.row:
                writes.remove_thread(thread.row)
            return None
        row = ThreadRow.of(thread.id, messages, thread.row, writes.time)
        row.summary.forget(changed)
        writes.put_thread(row)
        return row

    def _put_marks(self, message: StoredMessage) -> None:
        self.writes.put(Table.BODIES, message.seq, body_of(message))
        self.writes.judge_again([message.seq])

    async def _resolve(self, row: ThreadRow, through: int) -> None:
        """0 takes it back. It is a later word than a person's mark that left one of its questions waiting."""
        row.summary.resolved, row.summary.resolved_seq = bool(through), through
        seqs = await self.questions.seqs_in(row.summary.id)
        self.writes.judge_again(seqs)
        for message in await self.questions.messages([seq for seq in seqs if seq <= through]):
            mark = mark_of(message, "correction")
            if mark and (mark.outcome == "ignored" or (mark.reopened_after and not mark.outcome)):
                self._put_marks(marked(message, MarkChange(outcome="solved"), message.id))

    async def _find(self, message_id: str) -> StoredMessage | None:
        _, (row,) = await self._database.run(scripts.FIND, self.channel, message_id)
        return MessageRow(*row).parse(self.channel) if row else None

    async def _assigned(self, message_id: str) -> StoredMessage:
        message = await self._find(message_id)
        if message is None or message.status == "pending":
            raise no_message()  # retention dropped it while the change waited
        return message

    async def _thread_of_parent(self, message: StoredMessage, parent_id: str) -> str:
        parent = await self._find(parent_id)
        if parent is None:
            raise InvalidError("parent_id: no message in this channel has that id", "unknown_parent")
        # Every link points back, so this also refuses every cycle.
        if parent.seq >= message.seq:
            detail = "parent_id: a parent must come before its reply; name an earlier message"
            raise InvalidError(detail, "invalid_parent")
        return str(parent.thread_id)

    async def _remove_mentions(self, names: set[str], after: int) -> int:
        """From the `mentions` and `addressees` of the messages past a seq. Gives the last seq that it looked at."""
        gone = {name.casefold() for name in names}
        as_stored = [dump(name).decode()[1:] for name in gone]
        rows, more = await self.pages.rows(self.channel, after, _MESSAGES_A_STEP, descending=False)
        for row in rows:
            stored = (row.body + (row.assignment or b"")).decode().casefold()
            if row.assignment and any(name in stored for name in as_stored):
                message = row.parse(self.channel)
                mentions = [name for name in message.mentions if gone.isdisjoint(_spellings(name))]
                if mentions != message.mentions:
                    self.writes.put(Table.BODIES, row.seq, body_of(message.model_copy(update={"mentions": mentions})))
                addressees = [each for each in message.addressees if each.casefold() not in gone]
                self.writes.put_addressees(message, addressees)
                changed = (mentions, addressees) != (message.mentions, message.addressees)
                if changed and (thread := await self.read("HGET", Table.THREADS, str(message.thread_id))):
                    self.writes.announce("edited", ThreadRow.decode(thread), message)
        self.writes.drop_state()
        return rows[-1].seq if more else MAX_SEQ

    async def _delete_from(self, thread_id: str, chosen: Callable[[StoredMessage], bool]) -> list[StoredMessage]:
        writes, thread = self.writes, await self.thread(thread_id)
        tombstones = {each.seq: tombstone_of(each) for each in thread.messages if chosen(each)}
        row = self.rewrite(thread, [tombstones.get(each.seq, each) for each in thread.messages])
        for message in thread.messages:
            if row and (tombstone := tombstones.get(message.seq)):
                writes.put(Table.BODIES, message.seq, body_of(tombstone))
                writes.put(Table.FIRST_TEXTS, message.id, None)
                writes.put_addressees(message, [])
                writes.announce("deleted", row, tombstone)
            elif tombstones and (review := mark_of(message, "review")) and review.title and row:
                row.summary.forget({message.seq})
                writes.put_thread(row)
                self._put_marks(without_review_title(message))
        writes.drop_state()
        return [each for each in thread.messages if each.seq in tombstones]


def _spellings(mention: str) -> tuple[str, str]:
    return mention.casefold(), mention.casefold().removeprefix("@")


def _refuse_review(message: StoredMessage) -> None:
    if message.source == "correction":
        raise ConflictError("a person placed this message, so a reviewer may not move it", "already_corrected")
    if message.source == "review":
        raise ConflictError("a reviewer has already moved this message, and may do so only once", "already_reviewed")
    if message.source == "reply" or message.new_thread or message.kind == "system":
        raise ConflictError("its platform placed this message, so a reviewer may not move it", "native_link")


def _replies(moved: StoredMessage, thread: list[StoredMessage], anchors: dict[str, str]) -> list[StoredMessage]:
    """Moved copies of all that hang from it: by their parents, or by a native thread that it or a reply heads."""
    found = {moved.id: moved}
    for each in thread:
        head = head_of(each, anchors) if each.source != "correction" else None
        parent_id = each.parent_id if each.parent_id in found else head
        if each.seq > moved.seq and parent_id in found:
            found[each.id] = each.model_copy(update={"parent_id": parent_id, "thread_id": moved.thread_id})
    return list(found.values())[1:]
