"""Runs any network over a step in torch. On a GPU, nothing waits until the scores are asked for."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..network.base import Candidates, MessageInputs
from ..network.build import Network
from ..network.ensemble import members_of
from ..state.pool import Array, Step
from .compiled import NetworkOutput


class TorchBackend:
    """The pool stays on the host, where the kernels are. So `update`, which is small, runs there."""

    def __init__(self, network: Network, device: str) -> None:
        self._device = device
        self._on_host = members_of(copy.deepcopy(network).cpu().eval())
        self._members = self._on_host if device == "cpu" else members_of(copy.deepcopy(network).to(device).eval())
        self.vector_size = self._members[0].vector_size
        self.group = 64 if device == "cpu" else 512

    def inputs(self, step: Step, tensors: Sequence[Tensor]) -> MessageInputs:
        return MessageInputs(*tensors)

    @torch.inference_mode()
    def score(self, step: Step, vectors: Array) -> Callable[[], NetworkOutput]:
        key_size, state_size, channels = (
            self._members[0].key_size,
            self._members[0].context.size,
            step.channels[:, None],
        )
        gathered = vectors[channels, step.slots, :, :key_size], vectors[channels, step.edges][..., key_size:]
        own = step.tokens, step.facts, step.meanings, step.edges < vectors.shape[1] - 1
        pairs = step.features, step.possible, step.threads, step.authors
        keys, children, *tensors = upload([gathered[0], gathered[1][..., :state_size], *own, *pairs], self._device)
        inputs, present = self.inputs(step, tensors[:3]), tensors[3]
        candidates = Candidates(*tensors[4:]) if step.scored.any() else None
        results = [
            member.score_step(inputs, children[:, :, at], present, keys[:, :, at], candidates)
            for at, member in enumerate(self._members)
        ]
        logits, encoded, states = (torch.stack(parts, dim=1) for parts in zip(*results, strict=True))
        packed = torch.cat([logits.mean(dim=1), encoded.flatten(1), states.flatten(1)], dim=1)
        copied = packed.to("cpu", non_blocking=True)
        arrival = None if self._device == "cpu" else torch.cuda.current_stream(self._device).record_event()

        def wait() -> NetworkOutput:
            if arrival:
                arrival.synchronize()
            parts = np.split(copied.numpy(), np.cumsum([logits.shape[2], encoded[0].numel()]), axis=1)
            return NetworkOutput(
                parts[0].copy(), parts[1].reshape(encoded.shape).copy(), parts[2].reshape(states.shape).copy()
            )

        return wait

    @torch.inference_mode()
    def update(self, step: Step, vectors: Array, scores: NetworkOutput) -> bool:
        before = torch.from_numpy(vectors[step.channels, step.before])
        encoded, states = torch.from_numpy(scores.encoded), torch.from_numpy(scores.states)
        members = enumerate(self._on_host)
        new = torch.stack(
            [member.update(encoded[:, at], states[:, at], before[:, at]) for at, member in members], dim=1
        )
        vectors[step.channels, step.slots[:, 0]] = new.numpy()
        return bool(new.isfinite().all())


def upload(arrays: Sequence[Array], device: str) -> list[Tensor]:
    return [torch.from_numpy(array) for array in arrays] if device == "cpu" else upload_packed(arrays, device)


def upload_packed(arrays: Sequence[Array], device: str) -> list[Tensor]:
    """All the arrays in one copy, from pinned memory, so that the host need not wait for it."""
    starts = np.cumsum([0, *(-(-array.nbytes // 8) * 8 for array in arrays)]).tolist()
    packed = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device != "cpu")
    for array, start in zip(arrays, starts, strict=False):
        packed.numpy()[start : start + array.nbytes].view(array.dtype).reshape(array.shape)[:] = array
    moved = packed.to(device, non_blocking=True)
    return [
        moved[start : start + array.nbytes].view(getattr(torch, array.dtype.name)).view(array.shape)
        for array, start in zip(arrays, starts, strict=False)
    ]
