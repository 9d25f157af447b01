"""The two recurrences over a channel: the DAG-LSTM, and the GRU along each thread."""

import numpy as np
import torch
from torch import Tensor, nn

from ..backends.compiler import kernel
from ..network.ops import Values, linear, pick
from ..network.wiring import advance_dag, advance_thread
from ..state.pool import Array
from ..step.kernels import put


class Cell(nn.Module):
    """A state of `size` numbers that starts with the `hidden` ones which other layers read."""

    size: int
    hidden: int

    def project(self, inputs: Tensor) -> Tensor:
        """The part of a step that needs no earlier state."""
        return inputs

    def advance(self, projected: Tensor, children: Tensor, present: Tensor) -> Tensor:
        """`children` is [message, edge, size], and zero where `present` [message, edge] is false."""
        raise NotImplementedError

    def fill(self, states: Array, projected: Array, sources: Array) -> None:
        """`advance` for one message after another, compiled. `sources` are rows of `states`, which start at 1."""
        raise NotImplementedError

    def unroll(self, inputs: Tensor, edges: Tensor, sweeps: int) -> Tensor:
        """The states of whole chunks. `inputs` is [chunk, message, width]; `edges` [chunk, message, edge], -1 for none.

        The values are exact. They are found step by step without a graph, and then recomputed `sweeps` times for all
        messages at once, so gradients reach back that many edges, at a fraction of the cost of a graph of each step.
        """
        chunks, length, _ = inputs.shape
        projected, present = self.project(inputs.flatten(0, 1)), (edges >= 0).flatten(0, 1)
        # Row 0 stays zero, for absent edges.
        firsts = torch.arange(1, chunks * length + 1, length, device=edges.device)[:, None, None]
        sources = (edges + firsts).flatten(0, 1) * present
        found = np.zeros((1 + chunks * length, self.size), np.float32)
        self.fill(found, _on_host(projected), _on_host(sources))
        states = torch.from_numpy(found).to(inputs.device)
        for _ in range(sweeps if torch.is_grad_enabled() else 0):
            states = nn.functional.pad(self.advance(projected, take(states, sources), present), (0, 0, 1, 0))
        return states[1:].view(chunks, length, self.size)


def _on_host(tensor: Tensor) -> Array:
    return tensor.detach().cpu().contiguous().numpy()


@kernel
def _fill_dag(states: Array, projected: Array, sources: Array, from_children: Array) -> None:
    for row in range(len(projected)):
        own, children = projected[row : row + 1], pick(states, sources[row])
        put(states[1 + row], advance_dag(from_children, own, children, sources[row] > 0))


@kernel
def _fill_thread(states: Array, projected: Array, sources: Array, weight: Array, bias: Array) -> None:
    for row in range(len(projected)):
        put(states[1 + row], advance_thread(weight, bias, projected[row : row + 1], pick(states, sources[row])))


def take(rows: Tensor, indexes: Tensor) -> Tensor:
    """`rows[indexes]`, several times faster in both directions."""
    return rows.index_select(0, indexes.flatten()).view(*indexes.shape, rows.shape[1])


class DagLstm(Cell):
    """Pappadopulo et al. 2021, A.1. With one edge it is a plain LSTM."""

    def __init__(self, width: int, hidden: int, edges: int) -> None:
        super().__init__()
        self.size, self.hidden, self.edges = 2 * hidden, hidden, edges
        self.from_input = nn.Linear(width, 4 * hidden)  # u, i, o, f
        self.from_children = nn.Linear(edges * hidden, (3 + edges) * hidden, bias=False)  # u, i, o, and f per edge

    def project(self, inputs: Tensor) -> Values:
        return linear(inputs, self.from_input.weight.T, self.from_input.bias)

    def advance(self, projected: Tensor, children: Tensor, present: Tensor) -> Values:
        return advance_dag(self.from_children.weight.T, projected, children, present)

    def fill(self, states: Array, projected: Array, sources: Array) -> None:
        _fill_dag(states, projected, sources, _on_host(self.from_children.weight.T))


class ThreadGru(Cell):
    """Pappadopulo et al. 2021, 2.3. Its one edge leads to the message before in the same thread."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.size = self.hidden = hidden
        self.gru = nn.GRUCell(width, hidden)

    def project(self, inputs: Tensor) -> Values:
        return linear(inputs, self.gru.weight_ih.T, self.gru.bias_ih)

    def advance(self, projected: Tensor, children: Tensor, present: Tensor) -> Values:
        return advance_thread(self.gru.weight_hh.T, self.gru.bias_hh, projected, children[:, 0])

    def fill(self, states: Array, projected: Array, sources: Array) -> None:
        _fill_thread(states, projected, sources, _on_host(self.gru.weight_hh.T), _on_host(self.gru.bias_hh))


class NoCell(Cell):
    """Stands in for a recurrence that a model goes without."""

    size = hidden = 0

    def advance(self, projected: Tensor, children: Tensor, present: Tensor) -> Tensor:
        return projected[:, :0]

    def unroll(self, inputs: Tensor, edges: Tensor, sweeps: int) -> Tensor:
        return inputs[..., :0]
