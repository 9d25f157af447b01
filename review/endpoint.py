"""An OpenAI-compatible chat endpoint, with a budget, a deadline, and a cache that lets a run resume."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Any

import httpx
from pydantic import BaseModel, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..client.errors import retry_after
from ..client.retries import Retries
from ..folders import FOLDERS
from ..schema import UnbraidError
from .reviewer import ReviewError

_RETRIES = 2
_LONGEST_WAIT = 600
"""Seconds that one request may spend waiting out 429s."""
_LONGEST_ANSWER = 1 << 20
_ROOM_TO_THINK = 2000
"""Tokens allowed beyond the expected answer. A reasoning model spends them before it writes anything."""
_STRIKES = 4


class LlmSettings(BaseSettings):
    """Each is also read from an `UNBRAID_LLM_*` variable."""

    model_config = SettingsConfigDict(env_prefix="UNBRAID_LLM_", env_ignore_empty=True, allow_inf_nan=False)

    url: str = Field(default="", description="Such as http://localhost:11434/v1.")
    model: str = Field(default="", description="The model's name at that endpoint.")
    key: SecretStr = Field(default=SecretStr(""), description="Sent as a bearer token.")
    budget: int | None = Field(default=None, ge=0, description="The most tokens that one run may spend.")
    timeout: float = Field(default=120, gt=0, le=86_400, description="Seconds to wait for one answer.")
    doubtful: bool = Field(default=False, description="Review only the windows that hold a doubtful link.")
    window: int = Field(default=100, ge=20, le=2000, description="Lines in one request of a review.")
    cache: Path = Field(
        default_factory=lambda: FOLDERS.user_cache_path / "llm.sqlite", description="The file that keeps the answers."
    )
    options: dict[str, Any] = Field(default={}, description="More fields for each request. `null` leaves one out.")


class LlmError(ReviewError):
    """No usable answer came."""


class BudgetError(LlmError):
    """The next request would cost more than is left."""


class _RefusedError(LlmError):
    """The endpoint works, and will not take this prompt."""

    lasting = True


class _PassingError(LlmError):
    def __init__(self, detail: str, retry_after: float | None = None, status: int | None = None) -> None:
        super().__init__(detail)
        self.retry_after, self.status = retry_after, status


class _SilenceError(LlmError):
    """The deadline passed."""


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    user: str
    answer_tokens: int
    """How long the answer is expected to be."""

    @property
    def tokens(self) -> int:
        """An estimate, since each model has its own tokeniser. Chat, with its names and numbers, is dense."""
        return len((self.system + self.user).encode()) // 3 + 20


class _Reply(BaseModel):
    content: str | None = None


class _CompletionChoice(BaseModel):
    message: _Reply


class _Usage(BaseModel):
    total_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_CompletionChoice] = Field(min_length=1)
    usage: _Usage | None = None


class LlmEndpoint:
    def __init__(self, settings: LlmSettings) -> None:
        self._settings, self._url = settings, _chat_url(settings.url)
        if not settings.model:
            raise UnbraidError("name the language model with --llm-model or UNBRAID_LLM_MODEL")
        self._key = settings.key.get_secret_value().strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UnbraidError("UNBRAID_LLM_KEY holds characters that a header cannot carry; check how it was copied")
        self.address = str(self._url.copy_with(userinfo=b"", query=None))
        self.requests = self.tokens = 0
        self._spent = False
        self._cache = _AnswerCache(settings.cache.expanduser())
        self._strikes, self._last_failure = 0, ""
        # No redirect is followed, and a proxy is used only where it cannot read the text.
        self._http = httpx.Client(
            headers={"authorization": f"Bearer {self._key}"} if self._key else {},
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=httpx.Timeout(settings.timeout, connect=min(settings.timeout, 10)),
            trust_env=self._url.scheme == "https",
        )

    def notice(self, prompts: Iterable[Prompt] | None = None) -> str:
        """Where the text will go, and what these prompts will cost."""
        line = f"Sending chat text to {self.address} ({self._settings.model}), and nowhere else"
        budget = self._settings.budget
        if prompts is not None:
            cached = [(prompt, self._cache.get(self._digest(prompt)) is not None) for prompt in prompts]
            new = [prompt.tokens + prompt.answer_tokens for prompt, known in cached if not known]
            line += f": {len(new):,} request{'s' * (len(new) != 1)}, about {sum(new):,} tokens"
            if len(new) < len(cached):
                line += f", and {len(cached) - len(new):,} more answered from the cache"
        return line + ("." if budget is None else f". It stops at the budget of {budget:,} tokens.")

    def ask(self, prompt: Prompt, usable: Callable[[str], bool] = bool) -> str:
        """The answer, without the model's reasoning. One that is not `usable` is not kept for the next run."""
        digest = self._digest(prompt)
        if (answer := self._cache.get(digest)) is not None:
            return answer
        # An endpoint that is down would otherwise cost a timeout for each of a file's windows.
        if self._strikes >= _STRIKES:
            raise LlmError(self._last_failure)
        try:
            answer = self._ask_patiently(prompt)
        except (BudgetError, _RefusedError):
            raise
        except LlmError as error:
            self._strikes += 2 if isinstance(error, _SilenceError) else 1
            self._last_failure = str(error)
            raise
        self._strikes = 0
        if usable(answer):
            self._cache.put(digest, answer)
        return answer

    def forget_failures(self) -> None:
        """An endpoint that was given up is asked again."""
        self._strikes = 0

    def _digest(self, prompt: Prompt) -> str:
        asked = [self.address, self._settings.model, self._settings.options, prompt.system, prompt.user]
        return sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()

    def _ask_patiently(self, prompt: Prompt) -> str:
        retries = Retries(_RETRIES, passing=lambda error: isinstance(error, _PassingError), patience=_LONGEST_WAIT)
        return retries.call(lambda: self._complete(prompt))

    def _complete(self, prompt: Prompt) -> str:
        longest, budget = prompt.answer_tokens + _ROOM_TO_THINK, self._settings.budget
        if budget is not None:
            longest = min(longest, budget - self.tokens - prompt.tokens)
            self._spent = self._spent or longest < prompt.answer_tokens
            if self._spent:
                raise BudgetError(f"the budget of {budget:,} tokens is spent; run it again to go on from here")
        turns = [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]
        fields = {"model": self._settings.model, "messages": turns, "temperature": 0, "max_tokens": longest}
        request = {name: value for name, value in (fields | self._settings.options).items() if value is not None}
        try:
            completion = _Completion.model_validate_json(self._post(request))
        except _SilenceError:
            self.tokens += prompt.tokens + prompt.answer_tokens  # it may well be billed
            raise
        except ValidationError:
            raise LlmError(f"{self.address} did not answer as an OpenAI chat endpoint does; check --llm-url") from None
        text = completion.choices[0].message.content or ""
        reported = completion.usage.total_tokens if completion.usage else 0
        self.requests += 1
        self.tokens += reported if reported > 0 else prompt.tokens + max(prompt.answer_tokens, len(text) // 3)
        return text.rpartition("</think>")[2].partition("<think>")[0].strip()

    def _post(self, request: dict[str, Any]) -> bytes:
        deadline, body = monotonic() + self._settings.timeout, bytearray()
        silence = f"{self.address} gave no answer in {self._settings.timeout:g} seconds; see --llm-timeout"
        try:
            with self._http.stream("POST", self._url, json=request) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if monotonic() > deadline:
                        raise _SilenceError(silence)
                    if len(body) > _LONGEST_ANSWER:
                        raise LlmError(f"{self.address} answered with over {_LONGEST_ANSWER:,} bytes")
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise _SilenceError(silence) from None
        except httpx.RequestError as error:
            raise _PassingError(f"no answer from {self.address} ({str(error) or type(error).__name__})") from None
        if not response.is_success:
            raise self._refusal(response, bytes(body))
        return bytes(body)

    def _refusal(self, response: httpx.Response, body: bytes) -> LlmError:
        status, said = response.status_code, body.decode(errors="replace")
        said = said.replace(self._key, "[key]") if self._key else said
        said = "".join(filter(str.isprintable, " ".join(said.split())[:200]))
        detail = f"{self.address} answered {status} {said}".rstrip()
        if status in (408, 429) or status >= 500:
            return _PassingError(detail, retry_after(response.headers.get("retry-after", "")), status)
        if status in (400, 413, 422):
            return _RefusedError(detail)
        cure = "check UNBRAID_LLM_KEY" if status in (401, 403) else "check --llm-model and --llm-url"
        return LlmError(f"{detail}; {cure}")


def _chat_url(written: str) -> httpx.URL:
    """From the API's root, as OpenAI's own clients take it, from a bare host, or from the route itself."""
    try:
        url = httpx.URL(written.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise UnbraidError(
            "give the language model's URL with --llm-url or UNBRAID_LLM_URL: http://localhost:11434/v1, say"
        )
    root = url.path.rstrip("/") or "/v1"
    return url.copy_with(path=root.removesuffix("/chat/completions") + "/chat/completions")


class _AnswerCache:
    """It holds answers under the digests of their prompts, and none of the prompts' text."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._run("CREATE TABLE IF NOT EXISTS answers (digest TEXT PRIMARY KEY, answer TEXT)")

    def get(self, digest: str) -> str | None:
        row = self._run("SELECT answer FROM answers WHERE digest = ?", digest)
        return row[0] if row else None

    def put(self, digest: str, answer: str) -> None:
        self._run("REPLACE INTO answers VALUES (?, ?)", digest, answer)

    def _run(self, statement: str, *values: str) -> Any:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                return database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise UnbraidError(f"{self._path}: {error}; delete it, or set UNBRAID_LLM_CACHE to another file") from None
