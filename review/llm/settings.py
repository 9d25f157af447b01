"""Which language model is asked, and how much."""

from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ...folders import FOLDERS
from ...schema import UnbraidError


class LlmSettings(BaseSettings):
    """Each is also read from an `UNBRAID_LLM_*` variable."""

    model_config = SettingsConfigDict(env_prefix="UNBRAID_LLM_", env_ignore_empty=True, allow_inf_nan=False)

    url: str = Field(default="", description="Such as http://localhost:11434/v1.")
    model: str = Field(default="", description="The model's name at that endpoint.")
    key: SecretStr = Field(default=SecretStr(""), description="Sent as a bearer token.")
    budget: int | None = Field(default=None, ge=0, description="The most tokens that one run may spend.")
    daily_budget: int | None = Field(default=None, ge=0, description="The most that it may spend in a day, by UTC.")
    timeout: float = Field(default=300, gt=0, le=86_400, description="Seconds to wait for one answer.")
    doubtful: bool = Field(default=False, description="Review only the windows that hold a doubtful link.")
    unchecked: bool = Field(default=False, description="Do not try the model on the made-up room first.")
    window: int = Field(default=340, ge=20, le=2000, description="The most lines in one request of a review.")
    parallel: int = Field(default=4, ge=1, le=64, description="Requests that run at once.")
    cache: Path = Field(
        default_factory=lambda: FOLDERS.user_cache_path / "llm.sqlite", description="The file that keeps the answers."
    )
    options: dict[str, Any] = Field(default={}, description="More fields for each request. `null` leaves one out.")


def read_settings(**flags: Any) -> LlmSettings:
    """A flag that was not given leaves its variable in force."""
    given = {name: value for name, value in flags.items() if value is not None and value is not False}
    try:
        return LlmSettings(**given)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = str(fault["loc"][0])
        source = f"--llm-{name.replace('_', '-')}" if name in given else f"UNBRAID_LLM_{name.upper()}"
        raise UnbraidError(f"{source}: {fault['msg']}") from None
    except ValueError:
        raise UnbraidError('UNBRAID_LLM_OPTIONS: give a JSON object, such as {"seed": 1}') from None
