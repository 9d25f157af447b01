"""Every setting of `serve` and `worker`. Each is a flag, and an `UNBRAID_*` variable of the same name."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ..folders import FOLDERS

MEMORY_URL = "memory://"
"""A store within this process, which keeps nothing. `memory://NAME` is another one."""

JOURNAL_URL = "journal://"
"""With a folder's path after it: a store within this process, which keeps a journal there."""

MIB = 1 << 20
MEMORY_NOTICE = "In-memory mode: nothing is kept once the server stops. To keep messages, leave out `--redis-url`."

Words = Annotated[list[str], NoDecode, BeforeValidator(lambda given: given.split() if type(given) is str else given)]
"""A flag that may be repeated, or a variable with spaces between its values."""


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
    search_memory_mb: float = Field(
        default=32, gt=0, description="Megabytes of the search index's file that each API process keeps in memory."
    )
    feed_buffer_mb: float = Field(
        default=8, gt=0, description="Megabytes by which a feed's reader may fall behind before it is closed."
    )


class WorkerSettings(StoreSettings):
    model: str = Field(default="default", description="The checkpoint to serve: a shipped one's name, or a folder.")
    device: str = Field(default="auto", description="Where the model runs: `auto`, `cpu` or `cuda`.")
    cache_mb: float = Field(default=256, gt=0, description="Memory in which a worker keeps channels' model state.")
    batch_size: int | None = Field(
        default=None,
        ge=1,
        description="About the most messages in one call of the model. By default 512 on a CPU, and 8,192 on a GPU.",
    )
    lease_seconds: float = Field(
        default=4, ge=0.5, le=3600, description="How long a silent worker keeps its partitions before others take them."
    )


class Limits(BaseModel):
    max_text: int = Field(default=40_000, ge=1, description="Characters in a message's text.")
    max_metadata: int = Field(default=4096, ge=2, description="Bytes in a message's metadata, as compact JSON.")
    max_metadata_depth: int = Field(default=16, ge=1, le=100, description="Levels in a message's metadata.")
    max_mentions: int = Field(default=1000, ge=0, description="Entries in a message's mentions.")
    max_url: int = Field(default=8192, ge=1, description="Characters in a message's url.")
    max_batch: int = Field(default=1000, ge=1, description="Messages in a batch.")
    max_body: int = Field(default=8 * MIB, ge=1, description="Bytes in a request's body.")
    max_import: int = Field(default=128 * MIB, ge=1, description="Bytes in a file sent to /imports.")
    max_imports: int = Field(default=4, ge=1, description="Imports that one API process takes at once.")
    import_timeout: float = Field(
        default=300, gt=0, description="Seconds for an import's upload, and again for reading it."
    )
    max_wait: float = Field(default=30, ge=0, le=3600, description="Seconds to wait for a worker, before 202.")


class Access(BaseModel):
    api_key: Words = Field(
        default=[], repr=False, description="SECRET[,scope=read][,prefix=TEXT][,rate=N]. Repeat it for more keys."
    )
    rate_limit: float = Field(
        default=0, ge=0, description="Requests a second, for each key with no rate of its own. 0 is no limit."
    )
    allow_no_key: bool = Field(default=False, description="Listen beyond loopback with no key: open to all.")
    allow_host: Words = Field(default=[], description="With no key: another name by which clients reach it.")
    allow_origin: Words = Field(default=[], description="A web origin whose pages may call the API.")


class PrivateStore(BaseModel):
    data_dir: Path = Field(
        default_factory=lambda: FOLDERS.user_data_path,
        description="Where messages are kept, unless in --redis-url, and the search index.",
    )
    fsync: Literal["always", "everysec"] = Field(
        default="always",
        description="When the private Redis syncs: always, or everysec, which can lose a second at a power cut.",
    )
    redis_memory: int = Field(default=0, ge=0, description="Bytes that the private Redis may hold. 0 is no limit.")


class Serving(BaseModel):
    host: str = Field(default="127.0.0.1", min_length=1, description="The address to listen on.")
    port: int = Field(default=8000, ge=0, le=65535, description="The port to listen on. 0 takes a free one.")
    workers: int = Field(default=1, ge=0, le=256, description="Worker processes. 0 is the API alone.")
    api_processes: int | None = Field(
        default=None, ge=1, le=256, description="API processes on the port. Default: one for every two workers."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="debug, info, warning or error. debug logs every request."
    )


class Reviewing(BaseModel):
    review: Literal["hindsight", "llm"] | None = Field(
        default=None, description="hindsight or llm: start a reviewer, which settles what the small model decided."
    )
    quiet_after: str = Field(default="30s", description="The silence after which a channel's latest is reviewed.")
    llm_url: str | None = Field(default=None, repr=False, description="Such as http://localhost:11434/v1.")
    llm_model: str | None = Field(default=None, description="The model's name there. Its key is UNBRAID_LLM_KEY.")
    llm_daily_budget: int | None = Field(default=None, ge=0, description="Tokens a day, after which it pauses.")
    llm_budget: int | None = Field(default=None, ge=0, description="The same, since a service's run has no end.")
    llm_timeout: float | None = Field(default=None, gt=0, description="Seconds for one answer. Default: 300.")
    llm_unchecked: bool = Field(default=False, description="Do not try the model on the made-up room first.")
    review_metrics: Path | None = Field(
        default=None, description="The --metrics file of an `unbraid review` that runs apart, to add to /metrics."
    )


class Settings(WorkerSettings, Limits, Access, PrivateStore, Serving, Reviewing):
    redis_url: str = Field(
        default="",
        repr=False,
        description=f"Use this Redis, and start none. {WorkerSettings.model_fields['redis_url'].description}",
    )

    @property
    def in_memory(self) -> bool:
        return self.redis_url.startswith(MEMORY_URL)

    @property
    def in_process(self) -> bool:
        """The store belongs to one process, which is the API and the worker."""
        return self.redis_url.startswith((MEMORY_URL, JOURNAL_URL))

    @property
    def api_count(self) -> int:
        return 1 if self.in_process else self.api_processes or max(1, self.workers // 2)

    @property
    def drain_seconds(self) -> int:
        """Long enough for every request in flight to get its answer."""
        return int(self.max_wait) + 2
