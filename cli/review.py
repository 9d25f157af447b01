"""`unbraid review`, and the flags for a review and a language model that other commands share."""

import signal
import sys
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..folders import FOLDERS
from ..formats.writers.controls import say
from ..review.catalog import load_reviewer
from ..review.reviewer import Reviewer
from .groups import with_group

if TYPE_CHECKING:
    from ..review.llm.offers import OfferChecker

_PANEL = "The language model (its key is read from UNBRAID_LLM_KEY)"
_REVIEWERS = "hindsight is a small shipped network; llm asks the model at --llm-url, and settles questions too."

ReviewFlag = Annotated[
    str | None, Option("--review", metavar="hindsight|llm", help=f"Revise links from what was said next. {_REVIEWERS}")
]


def _flag(meaning: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, metavar=metavar, help=meaning, rich_help_panel=_PANEL)


@dataclass
class EndpointFlags:
    llm_url: Annotated[
        str | None, _flag("An OpenAI-compatible API, such as http://localhost:11434/v1.", metavar="URL")
    ] = None
    llm_model: Annotated[str | None, _flag("The model's name there.", metavar="NAME")] = None
    llm_timeout: Annotated[float | None, _flag("How long one answer may take. Default: 300.", metavar="SECONDS")] = None

    @property
    def names_endpoint(self) -> bool:
        """The variables alone send nothing: they may have been set for another command."""
        return bool(self.llm_url or self.llm_model)

    @property
    def llm(self) -> dict[str, Any]:
        return {name.removeprefix("llm_"): value for name, value in vars(self).items() if name.startswith("llm_")}

    def checker(self, reviewer: Reviewer | None = None) -> "OfferChecker":
        """It shares a language reviewer's budget, and what that has learnt of the endpoint."""
        from ..review.llm.endpoint import LlmEndpoint
        from ..review.llm.offers import OfferChecker
        from ..review.llm.settings import read_settings

        if not (endpoint := getattr(reviewer, "endpoint", None)):
            endpoint = LlmEndpoint(read_settings(**self.llm))
            say(endpoint.notice())
        return OfferChecker(endpoint)


@dataclass
class LlmFlags(EndpointFlags):
    llm_budget: Annotated[int | None, _flag("Stop asking before more is spent.", metavar="TOKENS")] = None
    llm_doubtful: Annotated[bool, _flag("Ask only about stretches that hold a doubtful link.", "--llm-doubtful")] = (
        False
    )
    llm_unchecked: Annotated[bool, _flag("Do not try the model on the made-up room first.", "--llm-unchecked")] = False

    def reviewer(self, name: str, **more: Any) -> Reviewer:
        return load_reviewer(name, say, **self.llm, **more)


@with_group(LlmFlags, "flags")
def review(
    flags: LlmFlags,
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
    metrics: Annotated[Path | None, Option(metavar="FILE", help="Keep Prometheus metrics in this file.")] = None,
    llm_daily_budget: Annotated[
        int | None, _flag("Pause before more is spent in a day, and catch up on the next.", metavar="TOKENS")
    ] = None,
) -> None:
    """Follow a running service, and settle its threads by what was said next."""
    from ..client import Client
    from ..review.live import LiveReview, parse_silence

    silence = parse_silence(quiet_after)
    reviewer = flags.reviewer(name, daily_budget=llm_daily_budget)
    with Client(url, api_key=api_key) as client:
        identity = sha256(repr((client.url, name, prefix)).encode()).hexdigest()[:16]
        state = state or FOLDERS.user_state_path / f"review-{identity}.sqlite"
        options: dict[str, Any] = {"prefix": prefix, "backlog": backlog, "metrics": metrics, "once": once}
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        try:
            LiveReview(client, reviewer, state, quiet_after=silence, on_move=say, **options).run()
        finally:
            reviewer.sum_up()
