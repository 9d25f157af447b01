"""A second look at links, once later messages are known: what a reviewer is, and its pass over a file."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ..models.links import head_of
from ..schema import StoredMessage, UnbraidError

if TYPE_CHECKING:
    from .endpoint import LlmSettings

Say = Callable[[str], None]
"""Tells the user one line."""

_BLOCK = 10_000


class ReviewError(UnbraidError):
    """A window could not be reviewed. Its messages keep their links."""

    lasting = False
    """The fault lies in the window itself, so trying it again would not help."""


class Proposal(NamedTuple):
    parent_id: str | None
    confidence: float


@dataclass(frozen=True, slots=True)
class ReviewWindow:
    """`messages[start:stop]` are to be judged. The rest of these messages, all of one channel, are their context."""

    messages: Sequence[StoredMessage]
    start: int
    stop: int

    def open_links(self) -> list[int]:
        return [index for index in range(self.start, self.stop) if may_move(self.messages[index])]


class Reviewer(ABC):
    lookback = 300
    """Messages that it is given before those that it judges."""
    lookahead = 12
    """Messages that it wants after them."""
    step = 5000
    """The most that it judges at once."""
    teaches = False
    """Its answers are labels: in a file, a link that it confirms is marked as reviewed too."""
    paid = False
    """Its work costs money, so a whole file is announced before any of it is reviewed."""

    def __init__(self, say: Say = lambda _: None) -> None:
        self.say = say

    @abstractmethod
    def review(self, window: ReviewWindow) -> dict[int, Proposal]:
        """Parents, by the messages' places in `window.messages`. It may leave some out, or raise `ReviewError`."""

    def announcement(self, windows: Sequence[ReviewWindow] | None = None) -> str | None:
        """What the user should know before these windows are reviewed, or before a service is followed."""
        return None

    def remarks(self) -> list[str]:
        """What the user should know afterwards."""
        return []

    def forget_failures(self) -> None:  # noqa: B027
        """Over a file, a reviewer may give up for good. A caller that waits between tries undoes that."""

    def windows(self, messages: Sequence[StoredMessage], start: int, stop: int) -> Iterator[ReviewWindow]:
        for first in range(start, stop, self.step):
            last, left = min(first + self.step, stop), max(first - self.lookback, 0)
            yield ReviewWindow(messages[left : last + self.lookahead], first - left, last - left)

    def proposals(self, window: ReviewWindow) -> list[tuple[StoredMessage, Proposal]]:
        """Those of `review` that may be carried out."""
        if not (open_links := window.open_links()):
            return []
        found = self.review(window)
        places = {message.id: index for index, message in enumerate(window.messages) if may_be_parent(message)}
        return [
            (window.messages[index], proposal)
            for index in open_links
            if (proposal := found.get(index))
            and (proposal.parent_id is None or places.get(proposal.parent_id, index) < index)
        ]


class Relinker(Protocol):
    @property
    def lookahead(self) -> int: ...

    def relink(self, messages: Sequence[StoredMessage]) -> list[tuple[str | None, float]]: ...


class HindsightReviewer(Reviewer):
    def __init__(self, network: Relinker, say: Say = lambda _: None) -> None:
        super().__init__(say)
        self._network, self.lookahead = network, network.lookahead

    def review(self, window: ReviewWindow) -> dict[int, Proposal]:
        links = self._network.relink(window.messages)
        known = {None, *(message.id for message in window.messages)}
        # A link to a message before the window was not among the network's choices.
        seen = [index for index in window.open_links() if window.messages[index].parent_id in known]
        return {index: Proposal(*links[index]) for index in seen}


def load_reviewer(name: str | Reviewer, llm: "LlmSettings | None" = None, say: Say = lambda _: None) -> Reviewer:
    """With no settings, `llm` reads the `UNBRAID_LLM_*` variables."""
    if isinstance(name, Reviewer):
        return name
    if name == "hindsight":
        from .hindsight import Hindsight

        return HindsightReviewer(Hindsight.load(), say)
    if name == "llm":
        from .endpoint import LlmSettings
        from .llm import LlmReviewer

        return LlmReviewer(llm or LlmSettings(), say)
    raise UnbraidError(f'there is no reviewer "{name}"; choose hindsight or llm')


def may_move(message: StoredMessage) -> bool:
    """Only a guess may: never a native link, a declared start, a person's correction or an earlier review."""
    guessed = message.source in ("model", "rule") and not (message.new_thread or message.in_thread)
    return guessed and may_be_parent(message)


def may_be_parent(message: StoredMessage) -> bool:
    return message.kind != "system" and not message.deleted


def review_messages(
    messages: Iterable[StoredMessage], reviewer: Reviewer, advance: Callable[[int], None] = lambda _: None
) -> Iterator[StoredMessage]:
    """The same messages, of any mix of channels, with their links reviewed. `advance` is told each number done."""
    channels: defaultdict[str, _ReviewedChannel] = defaultdict(_ReviewedChannel)
    counts: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for block, following in _blocks(messages, None if reviewer.paid else _BLOCK):
        later = _by_channel(following)
        windows = [
            window
            for name, judged in _by_channel(block).items()
            for window in channels[name].windows(judged, later[name], reviewer)
        ]
        if announcement := reviewer.announcement(windows):
            reviewer.say(announcement)
        proposals: dict[int, Proposal] = {}
        for window in windows:
            try:
                proposals |= {id(message): proposal for message, proposal in reviewer.proposals(window)}
            except ReviewError as error:
                failures[str(error)] += len(window.open_links())
            advance(window.stop - window.start)
        for message in block:
            proposal = proposals.get(id(message))
            moved = proposal is not None and proposal.parent_id != message.parent_id
            counts.update(judged=proposal is not None, moved=moved)
            yield channels[message.channel].place(message, proposal if moved or reviewer.teaches else None)
    reviewer.say(f"Reviewed {counts['judged']:,} links, and changed {counts['moved']:,}.")
    for remark in reviewer.remarks():
        reviewer.say(remark)
    for cause, count in failures.items():
        reviewer.say(f"warning: {count:,} links were not reviewed, and stay as they were: {cause}")


def _blocks(
    messages: Iterable[StoredMessage], size: int | None
) -> Iterator[tuple[list[StoredMessage], list[StoredMessage]]]:
    """Each block with the next, which holds what was said afterwards."""
    remaining = iter(messages)
    block = list(islice(remaining, size))
    while block:
        following = list(islice(remaining, size))
        yield block, following
        block = following


def _by_channel(messages: Iterable[StoredMessage]) -> defaultdict[str, list[StoredMessage]]:
    grouped = defaultdict(list)
    for message in messages:
        grouped[message.channel].append(message)
    return grouped


class _ReviewedChannel:
    def __init__(self) -> None:
        self._recent: list[StoredMessage] = []
        self._threads: dict[str, str] = {}
        self._heads: dict[str, str] = {}
        """A native thread's id, to the first message that belonged to it."""

    def windows(
        self, judged: list[StoredMessage], later: list[StoredMessage], reviewer: Reviewer
    ) -> list[ReviewWindow]:
        start, known = len(self._recent), self._recent + judged
        self._recent = known[max(len(known) - reviewer.lookback, 0) :]
        return list(reviewer.windows(known + later[: reviewer.lookahead], start, len(known)))

    def place(self, message: StoredMessage, proposal: Proposal | None) -> StoredMessage:
        """The message under its final parent, in the thread that its parent has ended up in."""
        changes: dict[str, object] = {}
        parent_id = proposal.parent_id if proposal else message.parent_id
        if proposal:
            changes = {
                "parent_id": parent_id,
                "confidence": proposal.confidence,
                "alternatives": [],
                "source": "review",
            }
        head = self._head_of(message)
        if head and self._threads.get(parent_id or "") != self._threads[head]:
            changes["parent_id"] = parent_id = head
        thread_id = message.id if parent_id is None else self._threads.get(parent_id, str(message.thread_id))
        self._threads[message.id] = thread_id
        if thread_id != message.thread_id:
            changes["thread_id"] = thread_id
        others = [(other, self._threads.get(other.parent_id or "", other.thread_id)) for other in message.alternatives]
        if not proposal and any(other.thread_id != now for other, now in others):
            changes["alternatives"] = [other.model_copy(update={"thread_id": now}) for other, now in others]
        return message.model_copy(update=changes) if changes else message

    def _head_of(self, message: StoredMessage) -> str | None:
        """A native thread stays whole when a review parts its head from the parent that the model gave a member."""
        if message.source != "reply":
            return None
        if (head := head_of(message, self._heads)) in self._threads:
            return head
        if message.in_thread:
            self._heads[message.in_thread] = message.id
        return None
