"""Reads and writes a checkpoint's folder. Nothing is unpickled, and reading loads no torch."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from ..schema.errors import explain
from .catalog import CONFIG, WEIGHTS, CheckpointError
from .config import FORMAT, Config
from .network.layers import Shapes, ShortlistSettings, is_shortlist, member_prefixes
from .state.window import LAYOUT, Array

if TYPE_CHECKING:
    from .network.build import Network


def write_whole(path: Path, content: bytes) -> None:
    """A kill leaves the old file or the new one."""
    draft = path.with_name(path.name + ".part")
    draft.write_bytes(content)
    draft.replace(path)


def weights_of(network: "Network") -> dict[str, Array]:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def network_of(config: Config, weights: Mapping[str, Array]) -> "Network":
    import torch

    from .network.build import build_network

    network = build_network(config)
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network.eval()


def save(folder: Path, config: Config, network: "Network") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / WEIGHTS, safetensors.numpy.save(weights_of(network)))
    write_whole(folder / CONFIG, config.model_dump_json(indent=1).encode() + b"\n")


def read_config(folder: Path) -> Config:
    path = folder / CONFIG
    try:
        fields = json.loads(path.read_bytes())
        if isinstance(fields, dict) and fields.get("format", FORMAT) != FORMAT:
            raise CheckpointError(f"{path} has format {fields['format']}, and this reads {FORMAT}: upgrade unbraid")
        return Config.model_validate(fields)
    except ValidationError as error:
        raise CheckpointError(f"{path}: {explain(error)}") from None
    except ValueError as error:
        raise CheckpointError(f"{path} is not JSON: {error}") from None


def read(folder: Path) -> tuple[Config, dict[str, Array]]:
    config = read_config(folder)
    try:
        weights = safetensors.numpy.load_file(folder / WEIGHTS)
        if is_shortlist(config):
            _check_shapes(config, weights)
        else:
            network_of(config, weights)
    except ValidationError as error:
        raise CheckpointError(f"network.{explain(error)}") from None
    except (safetensors.SafetensorError, RuntimeError, TypeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise CheckpointError(f"{folder / WEIGHTS} is damaged, or is not for this {CONFIG}: {reason}") from None
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise CheckpointError(f"{folder / WEIGHTS} is damaged: {name} holds values that are not finite")
    return config, weights


def _check_shapes(config: Config, weights: Mapping[str, Array]) -> None:
    """Kernels check no bounds."""
    table = ShortlistSettings.model_validate(config.network).table(config)
    shapes: Shapes = {}
    for prefix in member_prefixes(config):
        shapes["topics"] = shapes[f"{prefix}topics"] = table["embedding"].inputs, config.topic_size
        for name, layer in table.items():
            shapes |= layer.shapes(prefix + name) if layer.outputs else {}
    for name in sorted(shapes.keys() | weights.keys()):
        found = weights[name].shape if name in weights else None
        if found != shapes.get(name):
            raise RuntimeError(f"the shape of {name} is {found}, and should be {shapes.get(name)}")


def fingerprint(config: Config, weights: Mapping[str, Array]) -> str:
    """Covers the layout of the state too, so that rows which another release wrote are rebuilt and never misread."""
    digest = hashlib.sha256(LAYOUT + config.model_dump_json(exclude_defaults=True).encode())
    for name, array in sorted(weights.items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:12]
