"""`unbraid review`, and the flags for a review and a language model that other commands share."""

import signal
import sys
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import ValidationError
from typer import Option

from ..folders import FOLDERS
from ..schema import TimeError, UnbraidError, parse_span

if TYPE_CHECKING:
    from ..review.endpoint import LlmSettings

_PANEL = "The language model (its key is read from UNBRAID_LLM_KEY)"
_REVIEWERS = "hindsight is a small shipped network; llm asks the model at --llm-url."

ReviewFlag = Annotated[
    str | None, Option("--review", metavar="hindsight|llm", help=f"Revise links from what was said next. {_REVIEWERS}")
]
LlmUrlFlag = Annotated[
    str | None,
    Option(metavar="URL", help="An OpenAI-compatible API, such as http://localhost:11434/v1.", rich_help_panel=_PANEL),
]
LlmModelFlag = Annotated[str | None, Option(metavar="NAME", help="The model's name there.", rich_help_panel=_PANEL)]
LlmBudgetFlag = Annotated[
    int | None, Option(metavar="TOKENS", help="Stop asking before more is spent.", rich_help_panel=_PANEL)
]
LlmTimeoutFlag = Annotated[
    float | None, Option(metavar="SECONDS", help="How long one answer may take. Default: 120.", rich_help_panel=_PANEL)
]
LlmDoubtfulFlag = Annotated[
    bool, Option("--llm-doubtful", help="Ask only about stretches that hold a doubtful link.", rich_help_panel=_PANEL)
]


def llm_settings(**flags: Any) -> "LlmSettings":
    """A flag that was not given leaves its `UNBRAID_LLM_*` variable in force."""
    from ..review.endpoint import LlmSettings

    try:
        return LlmSettings(**{name: value for name, value in flags.items() if value is not None and value is not False})
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = str(fault["loc"][0])
        source = f"--llm-{name}" if flags.get(name) is not None else f"UNBRAID_LLM_{name.upper()}"
        raise UnbraidError(f"{source}: {fault['msg']}") from None


def say(line: str) -> None:
    """Names, ids and an endpoint's errors come from outside, so none may hold a terminal's control codes."""
    print("".join(char if char.isprintable() else " " for char in line), file=sys.stderr, flush=True)


def review(
    name: Annotated[str, Option("--with", metavar="hindsight|llm", help=_REVIEWERS)] = "hindsight",
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="The service. Default: UNBRAID_URL, or the local one.")
    ] = None,
    api_key: Annotated[str | None, Option(metavar="KEY", help="One that may write. Default: UNBRAID_API_KEY.")] = None,
    prefix: Annotated[str, Option(metavar="TEXT", help="Only channels whose names start with this.")] = "",
    quiet_after: Annotated[
        str, Option(metavar="SPAN", help="Stop waiting for later messages after this much silence.")
    ] = "30s",
    backlog: Annotated[
        int, Option(metavar="N", min=0, help="On the first start, also review each channel's last N messages.")
    ] = 500,
    once: Annotated[bool, Option("--once", help="Review what is there, and exit.")] = False,
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Where it keeps its place. Default: in ~/.local/state/unbraid.")
    ] = None,
    llm_url: LlmUrlFlag = None,
    llm_model: LlmModelFlag = None,
    llm_budget: LlmBudgetFlag = None,
    llm_timeout: LlmTimeoutFlag = None,
    llm_doubtful: LlmDoubtfulFlag = False,
) -> None:
    """Follow a running service, and move what later messages show to be misplaced."""
    from ..client import Client
    from ..review.live import LiveReview
    from ..review.reviewer import load_reviewer

    try:
        silence = parse_span(quiet_after).total_seconds()
    except TimeError as error:
        raise UnbraidError(f"--quiet-after: {error}") from None
    llm = llm_settings(url=llm_url, model=llm_model, budget=llm_budget, timeout=llm_timeout, doubtful=llm_doubtful)
    with Client(url, api_key=api_key) as client:
        reviewer = load_reviewer(name, llm, say)
        if announcement := reviewer.announcement():
            say(announcement)
        state = state or _default_state(client.url, name, prefix)
        live = LiveReview(client, reviewer, state, prefix=prefix, quiet_after=silence, backlog=backlog)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        try:
            live.run_once() if once else live.run()
        finally:
            for remark in reviewer.remarks():
                say(remark)


def _default_state(*identity: str) -> Path:
    return FOLDERS.user_state_path / f"review-{sha256(repr(identity).encode()).hexdigest()[:16]}.sqlite"
