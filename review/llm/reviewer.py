"""The `llm` reviewer: one reading of a window gives its links, questions, outcomes, answers and titles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf

from ...schema import DOUBTFUL, StoredMessage
from ...schema.text import count
from ..reviewer import Findings, Proposal, Reviewer, ReviewWindow, Say, WeakModelError, WindowError
from . import room
from .answer import read_links, read_requests
from .cache import AnswerCache
from .endpoint import LlmEndpoint
from .settings import LlmSettings
from .sheet import Sheet, sheet_of

_CONFIDENCE = 0.9
"""A model states no probability. This one only says that the link is no longer a doubtful guess."""


class LlmReviewer(Reviewer):
    teaches = costs_tokens = True

    def __init__(self, settings: LlmSettings, say: Say = lambda _: None) -> None:
        super().__init__(say)
        self.settings, self.endpoint, self.parallel = settings, LlmEndpoint(settings), settings.parallel
        self.lookback, self.lookahead = min(settings.window // 4, 40), min(settings.window // 5, 30)
        self.step = settings.window - self.lookback - self.lookahead
        self.cached, self.checked = True, settings.unchecked
        model = self.endpoint.route.address, settings.model, settings.options
        self._cache = AnswerCache(settings.cache.expanduser(), model)
        self._faults: Counter[str] = Counter()
        """Links that stay as they were, by what was wrong with their answer: `missing`, `forward` or `malformed`."""

    def wants(self, window: ReviewWindow) -> bool:
        doubts = any((message.confidence or 0) < DOUBTFUL for message in window.movable)
        return any(not message.marks for message in window.judged) and (doubts or not self.settings.doubtful)

    def review(self, window: ReviewWindow) -> Findings:
        sheet = sheet_of(window)
        if self.cached and (answer := self._cache.get(sheet.prompt)) is not None:
            return self._read(answer, sheet)
        findings = self._read(answer := self.endpoint.ask(sheet.prompt), sheet)
        if self.cached:
            self._cache.put(sheet.prompt, answer)
        return findings

    def announce(self, windows: Sequence[ReviewWindow] = ()) -> None:
        prompts = (sheet_of(window).prompt for window in windows)
        new = [prompt.total_tokens for prompt in prompts if self._cache.get(prompt) is None]
        cost = f": {count(len(new), 'request')}, about {sum(new):,} tokens" * bool(windows)
        cost += f", and {len(windows) - len(new):,} more answered from the cache" * (len(new) < len(windows))
        self.say(self.endpoint.notice(cost))

    def check(self) -> None:
        """A model is tried on the made-up room before it changes anything. Only a pass is remembered."""
        passed = replace(sheet_of(room.window()).prompt, system="passed")
        if not self.checked and self._cache.get(passed) is None:
            self.try_room()
            self._cache.put(passed, "")
        self.checked = True

    def try_room(self) -> None:
        self.say("Trying the model on a small made-up room.")
        cached, self.cached, cure = self.cached, False, "choose a larger one, or pass --llm-unchecked"
        try:
            score = room.score_reviewer(self)
        except WindowError as error:
            if type(error) is not WindowError:  # a refusal says nothing of the model
                raise
            raise WeakModelError(f"{self.settings.model} failed on the made-up room: {error}; {cure}") from None
        finally:
            self.cached = cached
            self._faults.clear()
        if not score.passes:
            raise WeakModelError(f"{self.settings.model} is too weak to overrule the small model: {score}; {cure}")
        self.say(f"It passes: {score}.")

    def sum_up(self) -> None:
        endpoint = self.endpoint
        if endpoint.budget.spent:
            self.say(f"Spent {endpoint.budget.spent:,} tokens on {count(endpoint.requests, 'answer')}.")
        if endpoint.context < inf:
            self.say(f"The model's context holds {endpoint.context:,} tokens, so it was given shorter windows.")
        if self._faults:
            kinds = ", ".join(f"{self._faults[kind]:,} {kind}" for kind in ("missing", "forward", "malformed"))
            self.say(f"warning: no valid answer for {count(self._faults.total(), 'link')}: {kinds}")

    def _read(self, answer: str, sheet: Sheet) -> Findings:
        (links, faults), requests = read_links(answer, sheet.asked), read_requests(answer, sheet.lines)
        if 2 * len(links) < len(sheet.asked):
            raise WindowError("the answer held fewer than half of the links")
        if requests is None:
            raise WindowError("the answer said nothing of the questions")
        self._faults.update(faults)
        pairs = ((sheet.lines[line], sheet.lines[parent]) for line, parent in links.items())
        return Findings({message.id: _proposal(message, parent) for message, parent in pairs}, requests)


def _proposal(message: StoredMessage, parent: StoredMessage) -> Proposal:
    parent_id = None if parent is message else parent.id
    confirmed = parent_id == message.parent_id
    return Proposal(parent_id, max(message.confidence or 0, _CONFIDENCE) if confirmed else _CONFIDENCE)
