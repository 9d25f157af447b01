"""One request to an OpenAI-compatible chat route, and what its answer or refusal means."""

import re
from time import monotonic
from typing import Any

import httpx
from pydantic import BaseModel, Field, ValidationError

from ...client.errors import retry_after
from ...client.process import describe
from ...schema import UnbraidError
from ..reviewer import ReviewError, TooLongError, WindowError

_LONGEST_ANSWER = 1 << 20
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|(?:prompt|input) is too long|request too large", re.I)
_CONTEXT = re.compile(r'(?:"n_ctx": ?|maximum context length is |context length of only )([0-9]{3,9})')


class FatalError(ReviewError):
    fatal = True


class PassingError(ReviewError):
    def __init__(self, detail: str, retry_after: float | None = None, status: int | None = None) -> None:
        super().__init__(detail)
        self.retry_after, self.status = retry_after, status
        self.fatal = status == 429  # it is raised only once all patience is spent


class SilenceError(ReviewError):
    """The deadline passed."""


class RefusedError(WindowError):
    """The request is at fault. Its `reason` may name a field."""

    def __init__(self, detail: str, reason: str) -> None:
        super().__init__(detail)
        self.reason = reason


class ContextError(TooLongError):
    def __init__(self, detail: str, context: int | None) -> None:
        super().__init__(f"{detail}; give the model a longer context")
        self.context = context


class _Part(BaseModel):
    text: str = ""


class _Reply(BaseModel):
    content: str | list[_Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(BaseModel):
    message: _Reply
    finish_reason: str | None = None


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class Usage(BaseModel):
    """0 where the endpoint does not say."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0
    completion_tokens_details: _Details | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None

    @property
    def written(self) -> str:
        content = self.choices[0].message.content or ""
        return content if isinstance(content, str) else "".join(part.text for part in content)

    @property
    def text(self) -> str:
        """Without the model's reasoning."""
        return self.written.rpartition("</think>")[2].partition("<think>")[0].strip()

    @property
    def cut(self) -> bool:
        return self.choices[0].finish_reason in ("length", "max_tokens", "model_length")

    @property
    def thought(self) -> bool:
        reply, details = self.choices[0].message, self.usage and self.usage.completion_tokens_details
        shown = reply.reasoning or reply.reasoning_content or "think>" in self.written
        return bool(shown or (details and details.reasoning_tokens) or (self.cut and not self.text))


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
        detail = describe(Exception(f"{self.address} answered {status} {' '.join(said.split())}"))
        if status == 402 or "insufficient_quota" in said:
            return FatalError(f"{detail}; the account has no credit left")
        if status == 413 or _TOO_LONG.search(said):
            return ContextError(detail, int(found[1]) if (found := _CONTEXT.search(said)) else None)
        if status in (408, 429) or status >= 500:
            return PassingError(detail, retry_after(response.headers.get("retry-after", "")), status)
        if status in (400, 422):
            return RefusedError(detail, said)
        return FatalError(
            f"{detail}; check {'UNBRAID_LLM_KEY' if status in (401, 403) else '--llm-model and --llm-url'}"
        )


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
