"""The reviewer that `unbraid serve --review` starts."""

import logging
import os
import signal
from collections.abc import Callable
from pathlib import Path

from ...client import Client
from ...review.catalog import load_reviewer
from ...review.live import LiveReview, parse_silence
from ...review.reviewer import WeakModelError
from ..keys import parse_keys
from ..settings import Settings

log = logging.getLogger("unbraid.review")


def run_reviewer(settings: Settings, url: str, ready: Callable[[str], None]) -> None:
    def say(line: str) -> None:
        log.log(logging.WARNING if line.startswith("warning: ") else logging.INFO, line.removeprefix("warning: "))

    os.environ.pop("UNBRAID_LLM_BUDGET", None)  # a budget for one run would begin again at each restart
    budgets = [each for each in (settings.llm_daily_budget, settings.llm_budget) if each is not None]
    reviewer = load_reviewer(
        str(settings.review),
        say,
        url=settings.llm_url,
        model=settings.llm_model,
        timeout=settings.llm_timeout,
        unchecked=settings.llm_unchecked,
        daily_budget=min(budgets, default=None),
    )
    metrics, keys = settings.review_metrics, parse_keys(settings.api_key)
    folder = Path(str(metrics)).parent if settings.in_memory else settings.data_dir.expanduser()
    with Client(url, api_key=keys[-1].secret if keys else None) as client:
        state, silence = folder / f"review-{settings.review}.sqlite", parse_silence(settings.quiet_after)
        name = str(settings.llm_model if settings.review == "llm" else settings.review)
        try:
            LiveReview(client, reviewer, state, quiet_after=silence, metrics=metrics).run(lambda: ready(name))
        except WeakModelError as error:
            log.error("nothing will be reviewed", extra={"cause": str(error)})
            signal.pause()  # a restart would only pay for the same check again
