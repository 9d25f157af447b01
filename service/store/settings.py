"""Where the store is, and what it promises. Each setting is also an `UNBRAID_*` variable."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

MEMORY_URL = "memory://"
"""A store within this process, which keeps nothing. `memory://NAME` is another one."""

JOURNAL_URL = "journal://"
"""With a folder's path after it: a store within this process, which keeps a journal there."""


class StoreSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="UNBRAID_", env_ignore_empty=True, hide_input_in_errors=True, allow_inf_nan=False
    )

    redis_url: str = Field(
        repr=False,
        description="redis://, rediss:// or unix://. A Cluster: redis://HOST:PORT,HOST:PORT. "
        "Sentinel: redis+sentinel://HOST:PORT,HOST:PORT/SERVICE.",
    )
    partitions: int = Field(
        default=16, ge=1, le=4096, description="The units of work that workers share. Fixed when the store is made."
    )
    max_waiting: int = Field(default=10_000, ge=1, description="Unassigned messages in a channel before 429.")
    wait_replicas: int | None = Field(
        default=None,
        ge=0,
        description="Replicas that must hold a write before it is answered. By default, all that are in service.",
    )
    allow_data_loss: bool = Field(
        default=False, description="Serve from a Redis that has neither an append-only file nor a replica."
    )
    retain_messages: int | None = Field(default=None, ge=1, description="Keep only a channel's latest N messages.")
    retain_days: float | None = Field(
        default=None, gt=0, description="Drop messages this many days after they are assigned."
    )
    index_file: Path | None = Field(
        default=None, description="The search index, for this server alone. Default: under --data-dir."
    )
    feed_buffer_mb: float = Field(
        default=8, gt=0, description="Megabytes by which a feed's reader may fall behind before it is closed."
    )
