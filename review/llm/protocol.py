"""One request to an OpenAI-compatible chat route, and what its answer or refusal means."""

import re
from math import inf
from time import monotonic
from typing import Any

import httpx
from pydantic import AliasPath, BaseModel, Field, ValidationError

from ...client.errors import retry_after
from ...client.process import describe
from ...schema import UnbraidError
from ..reviewer import ReviewError, WindowError

_LONGEST_ANSWER = 1 << 20
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|(?:prompt|input) is too long|request too large", re.I)
_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.)+?)\.?"')
_CONTEXT = re.compile(r'(?:"n_ctx": ?|maximum context length is |context length of only )([0-9]{3,9})')


class PassingError(ReviewError):
    def __init__(self, detail: str, retry_after: float | None = None, status: int | None = None) -> None:
        super().__init__(detail, fatal=status == 429)  # that is raised only once all patience is spent
        self.retry_after, self.status = retry_after, status


class SilenceError(ReviewError):
    """The deadline passed."""


class RefusedError(WindowError):
    """The request is at fault. Its `reason` may name a field, or the length of the model's context."""

    def __init__(self, detail: str, reason: str, status: int) -> None:
        super().__init__(detail)
        self.reason, self.too_long = reason, status == 413 or bool(_TOO_LONG.search(reason))
        self.context = int(found[1]) if (found := _CONTEXT.search(reason)) else inf


def _at(*path: str | int, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(str(path[0]), *path[1:]))


class Completion(BaseModel):
    """A count is 0 where the endpoint does not say."""

    message: dict[str, Any] = _at("choices", 0, "message", default=...)
    content: str | list[dict[str, Any]] | None = _at("choices", 0, "message", "content")
    finish_reason: str | None = _at("choices", 0, "finish_reason")
    prompt_tokens: int = _at("usage", "prompt_tokens", default=0)
    completion_tokens: int = _at("usage", "completion_tokens", default=0)
    total_tokens: int = _at("usage", "total_tokens", default=0)
    reasoning_tokens: int | None = _at("usage", "completion_tokens_details", "reasoning_tokens")

    @property
    def tokens(self) -> int:
        return max(self.total_tokens, self.prompt_tokens + self.completion_tokens, 0)

    @property
    def written(self) -> str:
        parts = self.content or ""
        return parts if isinstance(parts, str) else "".join(str(part.get("text", "")) for part in parts)

    @property
    def text(self) -> str:
        """Without the model's reasoning."""
        return self.written.rpartition("</think>")[2].partition("<think>")[0].strip()

    @property
    def cut(self) -> bool:
        return self.finish_reason in ("length", "max_tokens", "model_length")

    @property
    def thought(self) -> bool:
        shown = self.message.get("reasoning") or self.message.get("reasoning_content") or "think>" in self.written
        # Some show no thoughts, and only count more tokens than the answer has bytes.
        hidden = self.cut and (not self.text or 0 < self.prompt_tokens < self.tokens - len(self.written.encode()))
        return bool(shown or self.reasoning_tokens or hidden)


class ChatRoute:
    def __init__(self, url: str, key: str) -> None:
        self._url, self._key = _chat_url(url), key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UnbraidError("UNBRAID_LLM_KEY holds characters that a header cannot carry; check how it was copied")
        self.address = str(self._url.copy_with(userinfo=b"", query=None))
        # No redirect is followed, and a proxy is used only where it cannot read the text.
        self._http = httpx.Client(
            headers={"authorization": f"Bearer {self._key}"} if self._key else {},
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=self._url.scheme == "https",
        )

    def complete(self, request: dict[str, Any], seconds: float) -> Completion:
        try:
            return Completion.model_validate_json(self._post(request, seconds))
        except ValidationError:
            raise ReviewError(f"{self.address} did not answer as OpenAI's chat route does; check --llm-url") from None

    def _post(self, request: dict[str, Any], seconds: float) -> bytes:
        deadline, body = monotonic() + seconds, bytearray()
        silence = SilenceError(f"{self.address} gave no answer in {seconds:g} seconds; see --llm-timeout")
        timeout = httpx.Timeout(seconds, connect=min(seconds, 10))
        try:
            with self._http.stream("POST", self._url, json=request, timeout=timeout) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if monotonic() > deadline:
                        raise silence
                    if len(body) > _LONGEST_ANSWER:
                        raise ReviewError(f"{self.address} answered with over {_LONGEST_ANSWER:,} bytes")
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise silence from None
        except httpx.RequestError as error:
            raise PassingError(f"no answer from {self.address} ({describe(error)})") from None
        if not response.is_success:
            raise self._refusal(response, body.decode(errors="replace"))
        return bytes(body)

    def _refusal(self, response: httpx.Response, said: str) -> ReviewError:
        status, said = response.status_code, said.replace(self._key, "[key]") if self._key else said
        words = found[1] if (found := _MESSAGE.search(said)) else said
        detail = describe(Exception(f"{self.address} answered {status} {' '.join(words.split())}"))
        if status == 402 or "insufficient_quota" in said:
            return ReviewError(f"{detail}; the account has no credit left", fatal=True)
        if status in (400, 413, 422) or _TOO_LONG.search(said):
            return RefusedError(detail, said, status)
        if status in (408, 429) or status >= 500:
            return PassingError(detail, retry_after(response.headers.get("retry-after", "")), status)
        cure = "UNBRAID_LLM_KEY" if status in (401, 403) else "--llm-model and --llm-url"
        return ReviewError(f"{detail}; check {cure}", fatal=True)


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
