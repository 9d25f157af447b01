"""Runs any network in torch, over one message from each of many channels."""

import copy
import weakref
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..network.base import Candidates, MessageInputs, Network, members_of
from ..network.layers import EDGES
from ..state.channel import ChannelState
from ..state.window import Array
from ..step.batch import Batch, Task, check_finite


class DeviceVectors:
    """A copy of channels' vectors on the device, to which only those that have changed are sent.

    The host keeps the originals, so a device that fails takes nothing with it.
    """

    def __init__(self, slots: int, size: int, device: str) -> None:
        self.table = torch.zeros(1, slots, size, device=device)  # [place, slot, dimension]
        self._versions = np.zeros((1, slots), np.int64)
        self._places = weakref.WeakKeyDictionary[ChannelState, int]()
        self._free = [0]

    def _place(self, state: ChannelState) -> int:
        if state not in self._places:
            if not self._free:
                size = len(self.table)
                self.table = torch.cat([self.table, torch.zeros_like(self.table)])
                self._versions = np.pad(self._versions, [(0, size), (0, 0)])
                self._free += range(size, 2 * size)
            place = self._places[state] = self._free.pop()
            self._versions[place] = -1
            weakref.finalize(state, self._free.append, place)
        return self._places[state]

    def refresh(self, states: Sequence[ChannelState]) -> Tensor:
        """Gives the channels' places in `table`."""
        places, versions = np.array([self._place(state) for state in states]), np.array([s.versions for s in states])
        channels, slots = np.nonzero(versions != self._versions[places])
        changed = np.array([states[at].window.vectors[slot] for at, slot in zip(channels.tolist(), slots, strict=True)])
        sent = _upload([places, places[channels], slots, changed.astype(np.float32)], self.table.device)
        self.table[sent[1], sent[2]] = sent[3].view(len(slots), self.table.shape[2])
        self._versions[places] = versions
        return sent[0]


def _upload(arrays: Sequence[Array], device: torch.device) -> list[Tensor]:
    return [torch.from_numpy(array).to(device) for array in arrays]


class TorchBackend:
    """Scores on the device. `update` is small, and runs on the host, which has to store what comes of it."""

    scores_all = False

    def __init__(self, network: Network, device: str = "cpu") -> None:
        self._on_host = members_of(network)
        self._members = self._on_host if device == "cpu" else members_of(copy.deepcopy(network).to(device))
        self.vector_size = sum(member.vector_size for member in self._members)
        self.width = 64 if device == "cpu" else 512
        self._vectors = DeviceVectors(network.slots + 1, self.vector_size, device)

    @torch.inference_mode()
    def score(self, batch: Batch, tasks: Sequence[Task], ahead: Tensor | None = None) -> None:
        """`ahead` is for a network that looks ahead: what it foresaw for each message."""
        step, places = batch.first(len(tasks)), self._vectors.refresh([task.state for task in tasks])[:, None]
        slots, edges, *own = _upload([step.slots, step.edges[:, :EDGES], *step[:3]], places.device)
        inputs, options = MessageInputs._make([*own, ahead]), None
        if any(task.scored for task in tasks):
            options = Candidates(*_upload([step.features, step.possible, step.threads, step.authors], places.device))
        results, tables = [], self._vectors.table.tensor_split(len(self._members), dim=2)
        for member, table in zip(self._members, tables, strict=True):
            keys, states = table[..., : member.key_size], table[..., member.key_size :][..., : member.context.size]
            results.append(member.score_step(inputs, states[places, edges], edges >= 0, keys[places, slots], options))
        step.logits[:] = torch.stack([logits for logits, *_ in results]).mean(dim=0).cpu().numpy()
        self._carried = [(encoded.cpu(), state.cpu()) for _, encoded, state in results]

    @torch.inference_mode()
    def update(self, batch: Batch, tasks: Sequence[Task]) -> None:
        places = [(task.state.window.vectors, step) for task, step in zip(tasks, batch.steps, strict=False)]
        before = torch.from_numpy(np.array([vectors[step.edges[EDGES]] for vectors, step in places]))
        shares = zip(self._on_host, self._carried, before.tensor_split(len(self._carried), dim=1), strict=True)
        new = torch.cat([member.update(*own, share) for member, own, share in shares], dim=1).numpy()
        check_finite(bool(np.isfinite(new).all()))
        for (vectors, step), vector in zip(places, new, strict=True):
            vectors[step.slots[0]] = vector
