"""What fitting lowers, and the dev score that it stops by."""

from collections.abc import Mapping

from torch import Tensor
from torch.nn import functional

from ...models.network.layers import MASKED
from ..data.batches import Minibatch
from .recipe import Loss


def _surprise(log_probabilities: Tensor, gold: Tensor) -> Tensor:
    """-log of the probability on any gold candidate; 0 for a question whose answer is out of reach."""
    return -log_probabilities.where(gold, MASKED).logsumexp(dim=1) * gold.any(dim=1)


def _pointing(logits: Tensor, batch: Minibatch, weights: Loss) -> Tensor:
    # A start that is made to look less likely here is learnt as more likely.
    handicap = functional.pad(batch.start_weights.log()[:, None], (0, logits.shape[1] - 1))
    log_probabilities = (logits - handicap).log_softmax(dim=1)
    loss = weights.link * _surprise(log_probabilities, batch.gold_parents)
    if weights.thread:
        # Where only threads are labelled, the thread's loss stands in for the link's too.
        weight = weights.thread + weights.link * ~batch.gold_parents.any(dim=1)
        loss = loss + weight * _surprise(log_probabilities, batch.gold_thread)
    return loss.sum()


def total_loss(outputs: Mapping[str, Tensor], batch: Minibatch, weights: Loss) -> Tensor:
    """Summed over the batch's questions."""
    loss = _pointing(outputs["link"], batch, weights)
    if weights.rough and "rough" in outputs:
        loss = loss + weights.rough * _pointing(outputs["rough"], batch, weights)
    if weights.first and "first" in outputs:
        loss = loss + weights.first * _pointing(outputs["first"], batch, weights)
    if weights.pair and "pair" in outputs:  # Yu and Joty 2020, eq. 14
        earlier, same = batch.chunks.options.possible[:, 1:], batch.gold_thread[:, 1:].float()
        each = functional.binary_cross_entropy_with_logits(outputs["pair"][:, 1:], same, reduction="none") * earlier
        loss = loss + weights.pair * (each.sum(dim=1) / earlier.sum(dim=1).clamp(min=1)).sum()
    return loss


def hits(logits: Tensor, batch: Minibatch) -> Tensor:
    """Whether the likeliest candidate is a gold parent or, where only threads are labelled, in the gold thread."""
    gold = batch.gold_parents.where(batch.gold_parents.any(dim=1, keepdim=True), batch.gold_thread)
    return gold.gather(1, logits.argmax(dim=1, keepdim=True))[:, 0]
