"""The two recurrences over a channel: the DAG-LSTM, and the GRU along each thread."""

import numpy as np
import torch
from torch import Tensor, nn

from ..backends import kernels
from ..backends.simd import LANES, pack
from ..state.window import Array


def take(rows: Tensor, indexes: Tensor) -> Tensor:
    """`rows[indexes]`, several times faster in both directions."""
    return rows.index_select(0, indexes.flatten()).view(*indexes.shape, rows.shape[1])


def _on_host(tensor: Tensor) -> Array:
    return tensor.detach().cpu().contiguous().numpy()


class Cell(nn.Module):
    """A state of `size` numbers that starts with the `hidden` ones which other layers read. This one has none."""

    size = hidden = 0

    def project(self, inputs: Tensor) -> Tensor:
        """The part of a step that needs no earlier state."""
        return inputs

    def advance(self, projected: Tensor, children: Tensor, present: Tensor) -> Tensor:
        """`children` is [message, edge, size], and zero where `present` [message, edge] is false."""
        return projected[:, :0]

    def fill(self, projected: Array, sources: Array, states: Array, work: Array) -> None:
        """`advance` for one message after another, compiled."""

    def unroll(self, inputs: Tensor, edges: Tensor, sweeps: int) -> Tensor:
        """The states of whole chunks. `inputs` is [chunk, message, width]; `edges` [chunk, message, edge], -1 for none.

        The values are exact. They are found step by step without a graph, and then recomputed `sweeps` times for all
        messages at once, so gradients reach back that many edges, at a fraction of the cost of a graph of each step.
        """
        if not self.size:
            return inputs[..., :0]
        chunks, length, _ = inputs.shape
        projected, present = self.project(inputs.flatten(0, 1)), (edges >= 0).flatten(0, 1)
        firsts = torch.arange(0, chunks * length, length, device=edges.device)[:, None, None]
        sources = (edges + firsts).flatten(0, 1).where(present, -1)  # the last state stays zero
        found = np.zeros((chunks * length + 1, self.size), np.float32)
        self.fill(_on_host(projected), _on_host(sources), found, np.zeros((2, 10 * self.hidden + LANES), np.float32))
        states = torch.from_numpy(found).to(inputs.device)
        for _ in range(sweeps if torch.is_grad_enabled() else 0):
            children = take(states, sources % len(states))
            states = nn.functional.pad(self.advance(projected, children, present), (0, 0, 0, 1))
        return states[:-1].view(chunks, length, self.size)


class DagLstm(Cell):
    """Pappadopulo et al. 2021, A.1. A state is its hidden half, and then its cell. With one edge it is a plain LSTM."""

    def __init__(self, width: int, hidden: int, edges: int) -> None:
        super().__init__()
        self.size, self.hidden, self.edges = 2 * hidden, hidden, edges
        self.from_input = nn.Linear(width, 4 * hidden)  # u, i, o, f
        self.from_children = nn.Linear(edges * hidden, (3 + edges) * hidden, bias=False)  # u, i, o, and f per edge

    def project(self, inputs: Tensor) -> Tensor:
        return self.from_input.forward(inputs)

    def advance(self, projected: Tensor, children: Tensor, present: Tensor) -> Tensor:
        hidden, cells = children.chunk(2, dim=2)
        own = projected.view(-1, 4, self.hidden)
        carried = self.from_children.forward(hidden.flatten(1)).view(-1, 3 + self.edges, self.hidden)
        update, enter, leave = (own[:, :3] + carried[:, :3]).unbind(dim=1)
        gated = (own[:, 3:] + carried[:, 3:]).sigmoid() * cells  # [message, edge, hidden]
        # The max, since a sum would grow with every path through the DAG.
        kept = gated.where(present[..., None], -torch.inf).amax(dim=1).nan_to_num(neginf=0.0)
        cell = kept + enter.sigmoid() * update.tanh()  # eq. 5
        return torch.cat([leave.sigmoid() * cell.tanh(), cell], dim=1)  # eq. 6

    def fill(self, projected: Array, sources: Array, states: Array, work: Array) -> None:
        kernels.unroll_dag(pack(_on_host(self.from_children.weight)), projected, sources, states, work)


class ThreadGru(Cell):
    """Pappadopulo et al. 2021, 2.3. Its one edge leads to the message before in the same thread."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.size = self.hidden = hidden
        self.gru = nn.GRUCell(width, hidden)

    def project(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, self.gru.weight_ih, self.gru.bias_ih)

    def advance(self, projected: Tensor, children: Tensor, present: Tensor) -> Tensor:
        before, own = children[:, 0], projected.view(-1, 3, self.size)  # r, z, n
        carried = nn.functional.linear(before, self.gru.weight_hh, self.gru.bias_hh).view(own.shape)
        reset, keep = (own[:, :2] + carried[:, :2]).sigmoid().unbind(dim=1)
        fresh = (own[:, 2] + reset * carried[:, 2]).tanh()
        return fresh + keep * (before - fresh)

    def fill(self, projected: Array, sources: Array, states: Array, work: Array) -> None:
        layer = pack(_on_host(self.gru.weight_hh), _on_host(self.gru.bias_hh))
        kernels.unroll_thread(layer, projected, sources, states, work)
