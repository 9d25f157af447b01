"""Gets a whole answer to a whole prompt. It learns the endpoint's fields, context and thinking from how it fails."""

import re
from dataclasses import dataclass
from math import inf
from typing import Any

from ...client.retries import Retries
from ...schema import UnbraidError
from ..reviewer import TooLongError, WindowError
from .budget import Budget
from .protocol import ChatRoute, Completion, PassingError, RefusedError, SilenceError
from .settings import LlmSettings

_RETRIES = 2
_LONGEST_WAIT = 600
"""Seconds that one request may spend waiting out 429s."""
_SPARE, _ROOM_TO_THINK = 500, 32_000
"""Tokens allowed beyond twice the expected answer: to any model, and to one that has been seen to think."""
_SHORTEST_CONTEXT, _ALWAYS_TRIED = 1020, 1500
_ADAPTATIONS, _FEWEST_TOKENS = 8, 16


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    user: str
    answer_tokens: int
    """How long the answer is expected to be."""

    @property
    def tokens(self) -> int:
        """An estimate, since each model has its own tokeniser. Chat, with its names and numbers, is dense."""
        return len(self.system) // 4 + len(self.user.encode()) // 3 + 20

    @property
    def total_tokens(self) -> int:
        return self.tokens + self.answer_tokens


class LlmEndpoint:
    """Several threads may ask at once."""

    def __init__(self, settings: LlmSettings) -> None:
        self.settings, self.route = settings, ChatRoute(settings.url, settings.key.get_secret_value())
        if not settings.model:
            raise UnbraidError("name the language model with --llm-model or UNBRAID_LLM_MODEL")
        self.budget = Budget(settings.budget, settings.daily_budget)
        self.requests = 0
        self.context: float = inf
        """The model's, in its own tokens, once it has shown it."""
        self._largest: float = max(min(self.budget.total, self.budget.daily) / 2, _ALWAYS_TRIED)
        """No prompt of more `total_tokens` is sent."""
        self._thinks = False
        self._refused: set[str] = set()
        self._fields: dict[str, Any] = {"temperature": 0}
        self._running: list[Prompt] = []

    def notice(self, cost: str = "") -> str:
        """Where the text will go."""
        line = f"Sending chat text to {self.route.address} ({self.settings.model}), and nowhere else{cost}"
        line += f". It stops at the budget of {self.budget.total:,} tokens" * (self.budget.total < inf)
        return line + f". It spends at most {self.budget.daily:,} tokens a day" * (self.budget.daily < inf) + "."

    def ask(self, prompt: Prompt) -> str:
        if prompt.total_tokens > self._largest:
            raise TooLongError("even a few lines do not fit; give the model a longer context, or a larger budget")
        try:
            for _ in range(_ADAPTATIONS):
                retries = Retries(_RETRIES, passing=lambda each: isinstance(each, PassingError), patience=_LONGEST_WAIT)
                if (answer := retries.call(lambda: self._try(prompt))) is not None:
                    return answer
        except TooLongError:
            self._largest = max(min(self._largest, self.context, prompt.total_tokens * 0.8), _ALWAYS_TRIED)
            raise
        raise WindowError(f"{self.route.address} took the request in none of the forms that were tried")

    def _try(self, prompt: Prompt) -> str | None:
        """`None` if something was learnt that is worth another try."""
        thinks, context = self._thinks, self.context
        wanted = 2 * prompt.answer_tokens + (_ROOM_TO_THINK if thinks else _SPARE)
        wanted = int(max(min(wanted, context - prompt.tokens), prompt.answer_tokens))
        with self.budget.hold(prompt.total_tokens, prompt.tokens + wanted) as granted:
            request = self._request(prompt, granted - prompt.tokens)
            try:
                completion = self._complete(prompt, request)
            except RefusedError as error:
                self._learn_from(error, request)
                # Some count the allowance as if it were all used, and the prompt itself may fit.
                if error.too_long and not prompt.total_tokens < self.context < context:
                    raise TooLongError(f"{error}; give the model a longer context") from None
                return None
        self._refuse_if_shortened(prompt, completion.prompt_tokens)
        self._thinks |= completion.thought
        if completion.finish_reason == "content_filter":
            raise WindowError(f"the content filter of {self.route.address} stopped the answer")
        # Past its context, Ollama goes on writing, and forgets the start of the prompt.
        if not completion.cut and completion.prompt_tokens + completion.completion_tokens <= self.context:
            return completion.text
        if granted < prompt.tokens + wanted:
            raise self.budget.exhausted()
        if completion.thought and not thinks and self.context == inf:
            return None
        if completion.thought and "reasoning_effort" not in request.keys() | self._refused:
            self._fields["reasoning_effort"] = "none"
            return None
        if not completion.thought and completion.completion_tokens >= wanted > 2 * prompt.answer_tokens:
            raise WindowError("the model wrote on and on, and not what it was asked for")
        raise TooLongError("the model's answer was cut off; give it a longer context, or let it write more")

    def _request(self, prompt: Prompt, allowance: int) -> dict[str, Any]:
        turns = [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        optional = self._fields | {limit: allowance}
        optional = {name: value for name, value in optional.items() if name not in self._refused}
        fields = {"model": self.settings.model, "messages": turns} | optional | self.settings.options
        return {name: value for name, value in fields.items() if value is not None}

    def _learn_from(self, error: RefusedError, request: dict[str, Any]) -> None:
        """The context's length, or the fields that were sent unasked and are refused. Raises one that tells neither."""
        unasked = request.keys() - {"model", "messages"} - self.settings.options.keys()
        hints = {"reasoning_effort": "reasoning|think", "max_completion_tokens": "max_(completion_)?tokens"}
        if error.too_long:
            self.context = min(self.context, error.context)
        elif at_fault := {name for name in unasked if re.search(hints.get(name, name), error.reason)}:
            self._refused |= at_fault
        else:
            raise error

    def _complete(self, prompt: Prompt, request: dict[str, Any]) -> Completion:
        self._running.append(prompt)
        try:
            # A local server may answer one request at a time.
            completion = self.route.complete(request, self.settings.timeout * len(self._running))
        except SilenceError:
            self.budget.spend(prompt.total_tokens)  # it may well be billed
            raise
        finally:
            self._running.remove(prompt)
        self.budget.spend(completion.tokens or prompt.total_tokens + len(completion.written) // 3)
        self.requests += 1
        return completion

    def _refuse_if_shortened(self, prompt: Prompt, read: int) -> None:
        """Ollama cuts a long prompt without a word: to its context, or in later versions to half of it and two more.

        That shows as fewer tokens than the prompt has words, or as a round count that a longer prompt gets too.
        """
        if read < _SHORTEST_CONTEXT:
            return
        if read != self.context and read >= len(f"{prompt.system} {prompt.user}".split()):
            if all((read + 2) % unit > 4 for unit in (500, 512)):
                return
            longer = Prompt(prompt.system, prompt.user + "\n-" * 20, _FEWEST_TOKENS)
            with self.budget.hold(longer.total_tokens, longer.total_tokens):
                if self._complete(longer, self._request(longer, _FEWEST_TOKENS)).prompt_tokens > read:
                    return
        self.context = min(self.context, 2 * (read - 2) if read % 512 == 2 else read)
        raise TooLongError(f"{self.route.address} read only {read:,} tokens of the prompt; give it a longer context")
