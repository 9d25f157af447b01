"""The engine as `unbraid evaluate` runs it: it tells more of each decision, and lets a network look ahead."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..schema import Assignment
from .backends.batched import TorchBackend
from .backends.compiled import Backend
from .engine import Engine
from .interface import Job
from .links import Placement
from .network.base import MessageInputs
from .state.channel import ChannelState
from .state.pool import Array, Step
from .step.stepper import StepResult, Turn


class Verdict(Assignment):
    """An assignment with what only evaluation needs."""

    also_starts: bool = False
    """The δ rule predicts a self-link as well as the parent."""
    runner_up: str | None = None
    """The likeliest parent other than the message itself."""


class ForesightBackend(TorchBackend):
    """Gives the network, with each message, what it made of the later ones on a first reading."""

    ahead: dict[int, list[Tensor]]
    """By the channel's place in the pool. The next is last."""

    def inputs(self, step: Step, tensors: Sequence[Tensor]) -> MessageInputs:
        ahead = torch.stack([self.ahead[place].pop() for place in step.channels.tolist()])
        return MessageInputs(tensors[0], tensors[1], tensors[2], ahead.to(tensors[0].device))


class EvaluationEngine(Engine):
    def _torch_backend(self, device: str) -> Backend:
        return (ForesightBackend if self.looks_ahead else TorchBackend)(self.network, device)

    def assign(self, jobs: Sequence[Job[ChannelState]]) -> list[list[Assignment]]:
        if self.looks_ahead:
            ahead = {job.state.place: self._foresee(job)[::-1] for job in jobs}
            for backend in (self._cpu, self._gpu):
                if isinstance(backend, ForesightBackend):
                    backend.ahead = ahead
        assigned = super().assign(jobs)
        return [[each if isinstance(each, Verdict) else Verdict(**dict(each)) for each in own] for own in assigned]

    @torch.inference_mode()
    def _foresee(self, job: Job[ChannelState]) -> list[Tensor]:
        state, step = self.restore({}), self.stepper.buffers(1)
        lines = np.full(self.config.reach.rows + 1, -1)  # by slot
        rows: list[tuple[Array, ...]] = []
        for message in filter(self.reader.takes, job.messages):
            utterance = self.reader.read(message, state.people, state.clock)
            self.stepper.observe(step, [Turn(state, utterance, Placement(), False)])
            lines[step.slots[0, 0]] = len(rows)
            rows.append((step.tokens.copy(), step.facts.copy(), step.meanings.copy(), lines[step.edges]))
        if not rows:
            return []
        tokens, facts, meanings, edges = (torch.from_numpy(np.concatenate(part)) for part in zip(*rows, strict=True))
        return list(
            self.network.foresee(self.network.encode(MessageInputs(tokens, facts, meanings))[None], edges[None])[0]
        )

    def _describe(self, decision: StepResult, turn: Turn) -> Verdict:
        runner_up, probability = next(((parent, p) for parent, _, p in decision.ranked if parent), (None, 0.0))
        rule = self.config.decoding
        # A self-link led the chosen parent, and passed θ but not δ.
        led = rule.rule == "link" and decision.own_probability * rule.self_factor >= max(probability, rule.theta)
        both = led and turn.placement.thread_id is None and decision.parent_id is not None
        return Verdict(**dict(super()._describe(decision, turn)), also_starts=both, runner_up=runner_up)
