"""Makes the torch network that a config describes."""

from pydantic import ValidationError

from ...schema.errors import explain
from ..catalog import CheckpointError
from ..config import Config
from ..papers.dag_lstm import DagNetwork
from ..papers.feed_forward import FeedForward
from ..papers.pointer import Pointer
from .base import Ensemble, Network
from .shortlist import Shortlist

__all__ = ["Network", "build_network"]

KINDS: dict[str, type[Network]] = {
    "shortlist": Shortlist,
    "dag-lstm": DagNetwork,
    "pointer": Pointer,
    "feed-forward": FeedForward,
}


def build_network(config: Config) -> Network:
    kind = str(config.network.get("kind"))
    if kind not in KINDS:
        raise CheckpointError(f'network.kind: "{kind}" is not one of {", ".join(KINDS)}')
    try:
        members = [KINDS[kind](config) for _ in range(config.members)]
    except ValidationError as error:
        raise CheckpointError(f"network.{explain(error)}") from None
    if config.members > 1 and members[0].looks_ahead:
        raise CheckpointError("members: networks that look ahead cannot be averaged; set it to 1")
    return Ensemble(config, members) if config.members > 1 else members[0]
