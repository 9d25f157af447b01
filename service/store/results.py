"""What the store gives back. JSON comes as bytes, ready to send."""

from dataclasses import dataclass

from pydantic import BaseModel, Field


@dataclass(slots=True)
class Stored:
    """A message as `StoredMessage` JSON."""

    id: str
    json: bytes
    pending: bool
    created: bool = False
    """This call stored it. False for a retry, a tombstone and a skipped conflict."""


class Histogram(BaseModel):
    """`counts[i]` observations were above `bounds[i - 1]` and at most `bounds[i]`. The last count is the overflow."""

    bounds: list[float]
    counts: list[int]
    sum: float = 0.0


class WorkerReport(BaseModel):
    """What a live worker last said of itself. Counters run from its start."""

    id: str
    model: str = Field(description="`name@fingerprint`.")
    device: str
    encoder: str = Field(default="", description="The sentence encoder that it runs for API processes, if any.")
    active: bool = Field(description="It has the store's active checkpoint. Others stand by.")
    partitions: int = 0
    messages: int = 0
    failures: int = Field(default=0, description="Messages that the model could not take, and that a rule placed.")
    cache_hits: int = 0
    cache_misses: int = 0
    cache_bytes: int = 0
    rebuilds: int = 0
    batch_size: Histogram = Field(description="Operations in a round: messages and changes.")
    stage_seconds: dict[str, Histogram] = Field(description="`queue`, `fetch`, `load`, `model` and `commit`.")


@dataclass(slots=True)
class Health:
    model: str | None
    """The active checkpoint, as `name@fingerprint`."""
    workers: list[WorkerReport]
    backlog: int
    """Operations that wait for a worker, in all channels."""
    ready: bool
    """A live worker holds partitions."""
    rewrite_refusal: str
    """Why deleted text is still in an append-only file, if Redis would not rewrite it."""
