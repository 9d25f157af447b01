"""How the papers' networks read a message: word vectors, and a BiLSTM over them."""

import torch
from torch import Tensor, nn

from ..text.tokens import UNKNOWN_WORD


class WordEmbedding(nn.Module):
    def __init__(self, words: int, size: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.embedding = nn.Embedding(words, size, padding_idx=0)

    def start(self, vectors: Tensor) -> None:
        """Takes as many of the given dimensions as there is room for."""
        given = vectors[:, : self.embedding.embedding_dim]
        self.embedding.weight.data.mul_(0.1)[:, : given.shape[1]] += given / given.std() * 0.5

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """[message, token, size], and which tokens are there. An empty message is one token, the padding."""
        present = tokens > 0
        if self.training and self.dropout:
            unknown = torch.rand(tokens.shape, device=tokens.device) < self.dropout
            tokens = tokens.masked_fill(unknown & present, UNKNOWN_WORD)
        present[:, 0] = True
        return self.embedding(tokens), present


class BiLstm(nn.Module):
    """Two one-way LSTMs, each with the padding last: on a CPU, packed sequences are several times slower."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.rightwards = nn.LSTM(width, hidden, batch_first=True)
        self.leftwards = nn.LSTM(width, hidden, batch_first=True)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        """[message, token, 2 * hidden]. The states of padding mean nothing."""
        messages, tokens = present.shape
        places = torch.arange(messages * tokens, device=present.device).view(messages, tokens)
        mirror = (2 * places[:, :1] + present.sum(dim=1, keepdim=True) - 1 - places).where(present, places).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(values.shape)

        return torch.cat([self.rightwards(vectors)[0], reverse(self.leftwards(reverse(vectors))[0])], dim=2)


def strongest(values: Tensor, present: Tensor) -> Tensor:
    """The elementwise max over each message's tokens."""
    return values.where(present[..., None], -torch.inf).max(dim=1).values


def mean(values: Tensor, present: Tensor) -> Tensor:
    return (values * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)
