"""The reviewers by name. Each is imported only when it is asked for."""

from typing import Any

from ..schema import UnbraidError
from .reviewer import Reviewer, Say


def load_reviewer(name: str | Reviewer, say: Say = lambda _: None, **llm: Any) -> Reviewer:
    """`llm` are the language model's settings. Those that are left out come from the `UNBRAID_LLM_*` variables."""
    if isinstance(name, Reviewer):
        return name
    if name == "hindsight":
        from .hindsight import Hindsight

        return Hindsight.load(say=say)
    if name == "llm":
        from .llm.reviewer import LlmReviewer
        from .llm.settings import read_settings

        return LlmReviewer(read_settings(**llm), say)
    raise UnbraidError(f'there is no reviewer "{name}"; choose hindsight or llm')
