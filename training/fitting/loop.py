"""The training loop: seeded, stopped early on dev, and resumable after every epoch."""

import copy
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from math import inf
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from ...models.checkpoint import write_whole
from ...models.network.build import Network
from ...schema import UnbraidError
from ..data.batches import Chunk, stack
from ..progress import Progress
from .losses import hits, total_loss
from .muon import Muon
from .recipe import Fitting

Epochs = Callable[[int, np.random.Generator], list[Chunk]]
"""Gives the chunks of an epoch."""

_WARM_UP = 0.05


@dataclass
class Standing:
    epochs: int = 0
    best_epoch: int = 0
    best_score: float = -inf
    seconds: float = 0.0


def _optimisers(network: Network, fitting: Fitting) -> list[torch.optim.Optimizer]:
    """Only matrices decay. Muon takes those of the hidden layers, and leaves tables and output rows to AdamW."""
    rate, decay = fitting.learning_rate, fitting.weight_decay
    tables = {id(module.weight) for module in network.modules() if isinstance(module, nn.Embedding)}
    hidden, matrices, vectors = (list[nn.Parameter]() for _ in range(3))
    for weight in network.parameters():
        orthogonal = fitting.optimiser == "muon" and weight.ndim == 2 and len(weight) > 2 and id(weight) not in tables
        (hidden if orthogonal else matrices if weight.ndim > 1 else vectors).append(weight)
    groups = [{"params": matrices, "weight_decay": decay}, {"params": vectors, "weight_decay": 0.0}]
    adam = torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), fused=True)
    return [adam, Muon(hidden, rate, decay)] if hidden else [adam]


class Fit:
    def __init__(self, network: Network, fitting: Fitting, seed: int, device: str, progress: Progress) -> None:
        self.network, self.fitting, self.seed = network.to(device), fitting, seed
        self.device, self.progress = device, progress
        self.best = copy.deepcopy(network)
        self.standing = Standing()
        self.optimisers = _optimisers(network, fitting)

    def run(self, epochs: Epochs, dev: Callable[[], Sequence[Chunk]], saved: Path) -> Network:
        """Goes on from `saved` if it is there, and gives the network of the best epoch."""
        if saved.is_file():
            self._resume(saved)
            self.progress.say(f"resuming after epoch {self.standing.epochs}")
        standing, fitting = self.standing, self.fitting
        while standing.epochs < fitting.epochs and standing.epochs - standing.best_epoch < fitting.patience:
            started = time.process_time()
            loss = self._epoch(epochs)
            dev_loss, accuracy = self.judge(self.network, dev())
            score = {"accuracy": accuracy, "loss": -dev_loss, "last": standing.epochs}[fitting.judge_by]
            standing.epochs += 1
            standing.seconds += time.process_time() - started
            if score >= standing.best_score:
                standing.best_epoch, standing.best_score = standing.epochs, score
                self.best.load_state_dict(self.network.state_dict())
            self._save(saved)
            figures = f"loss {loss:.4f}, dev loss {dev_loss:.4f}, dev accuracy {accuracy:.2f}"
            self.progress.say(
                f"epoch {standing.epochs} of {fitting.epochs}: {figures} ({standing.seconds:.0f} s of CPU)"
            )
        return self.best.eval()

    def _epoch(self, epochs: Epochs) -> float:
        fitting, number = self.fitting, self.standing.epochs
        # Seeding each epoch anew makes a resumed run the same as an unbroken one.
        random = np.random.default_rng([self.seed, number])
        torch.manual_seed(random.integers(2**62))
        chunks = epochs(number, random)
        order = random.permutation(len(chunks))
        self.network.train()
        total, questions = 0.0, 0
        for start in self.progress.track(range(0, len(chunks), fitting.chunks), f"epoch {number + 1}"):
            batch = stack([chunks[index] for index in order[start : start + fitting.chunks]], fitting, self.device)
            loss = total_loss(self.network(batch.chunks, fitting.sweeps), batch, fitting.loss)
            self._update(loss / (fitting.chunk * fitting.chunks), (number + start / len(chunks)) / fitting.epochs)
            total, questions = total + loss.item(), questions + len(batch.gold_parents)
        if not np.isfinite(total):
            raise UnbraidError("the loss is no longer finite: lower fitting.learning_rate, or set fitting.clip_norm")
        return total / questions

    def _update(self, loss: Tensor, done: float) -> None:
        fitting, weights = self.fitting, list(self.network.parameters())
        cycle = min((done + 1e-3) / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        for group in (group for optimiser in self.optimisers for group in optimiser.param_groups):
            group["lr"] = fitting.learning_rate * (cycle if fitting.schedule == "one-cycle" else 1.0)
        self.network.zero_grad()
        torch.autograd.backward(loss)
        if fitting.clip_norm:
            nn.utils.clip_grad_norm_(weights, fitting.clip_norm)
        if fitting.clip_value:
            nn.utils.clip_grad_value_(weights, fitting.clip_value)
        for optimiser in self.optimisers:
            optimiser.step()

    @torch.no_grad()
    def judge(self, network: Network, chunks: Sequence[Chunk]) -> tuple[float, float]:
        """The mean loss, and the percentage of questions whose likeliest candidate is right."""
        network.eval()
        total, right = 0.0, []
        for start in range(0, len(chunks), self.fitting.chunks):
            batch = stack(chunks[start : start + self.fitting.chunks], self.fitting, self.device)
            outputs = network(batch.chunks)
            total += total_loss(outputs, batch, self.fitting.loss).item()
            right += hits(outputs["link"], batch).tolist()
        return total / len(right), 100 * sum(right) / len(right)

    def _networks(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "best": self.best})

    def _save(self, path: Path) -> None:
        tensors = dict(self._networks().state_dict())
        for which, optimiser in enumerate(self.optimisers):
            for number, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser.{which}.{number}.{name}": value for name, value in state.items()}
        tensors = {name: value.cpu().clone() for name, value in tensors.items()}
        write_whole(path, safetensors.torch.save(tensors, {"standing": json.dumps(asdict(self.standing))}))

    def _resume(self, path: Path) -> None:
        with safetensors.safe_open(path, "pt") as file:
            self.standing = Standing(**json.loads(file.metadata()["standing"]))
        tensors, states = safetensors.torch.load_file(path), [each.state_dict() for each in self.optimisers]
        for key in [key for key in tensors if key.startswith("optimiser.")]:
            _, which, number, name = key.split(".")
            states[int(which)]["state"].setdefault(int(number), {})[name] = tensors.pop(key)
        self._networks().load_state_dict(tensors)
        for optimiser, state in zip(self.optimisers, states, strict=True):
            optimiser.load_state_dict(state)
