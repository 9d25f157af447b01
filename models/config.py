"""A checkpoint's `config.json`: everything about a model but its weights."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT = 1


class StrictModel(BaseModel):
    """A misspelt setting is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Reach(StrictModel):
    """The caps that bound a channel's state, in training as in service."""

    window: int = Field(default=50, ge=1, le=1000)
    """Recent messages that can be a parent."""
    older: int = Field(default=50, ge=0, le=1000)
    """Messages kept beyond the window. Each person's latest stays longest: it holds their DAG-LSTM state."""
    older_are_candidates: bool = False
    people: int = Field(default=256, ge=1)
    tokens: int = Field(default=32, ge=2)
    """Tokens of a message that the network reads."""
    system_lines: bool = False
    """Whether joins and quits take places in the window, as they do in the papers."""
    keep_words: bool = False
    """Whether the window keeps words as text, for features that compare spellings."""

    @property
    def rows(self) -> int:
        return 1 + self.window + self.older

    @property
    def candidates(self) -> int:
        """The message itself is the first."""
        return self.rows if self.older_are_candidates else 1 + self.window


class Decoding(StrictModel):
    rule: Literal["thread", "link"] = "link"
    """`thread` takes the likeliest thread and then its best parent; `link` takes the likeliest parent."""
    self_factor: float = Field(default=1.0, gt=0)
    """Scales the probability of starting a thread."""
    theta: float = 0.0
    """A self-link less probable than this gives way to the runner-up."""
    delta: float = 0.0
    """A self-link that leads by less than this is predicted together with the runner-up."""
    calibration: tuple[float, float] = (1.0, 0.0)
    """Slope and intercept that turn the log-odds of the chosen thread into those of `confidence`."""


class Config(StrictModel):
    format: int = FORMAT
    name: str
    network: dict[str, Any]
    """`kind`, and that network's own settings."""
    members: int = Field(default=1, ge=1, le=64)
    """Networks whose scores are averaged. They are trained with consecutive seeds."""
    reach: Reach = Reach()
    message_features: list[str] = Field(default_factory=list)
    pair_features: list[str] = Field(default_factory=list)
    """Names of features, or in a recipe of whole groups of them."""
    encoder: str | None = None
    """A pretrained sentence encoder: its name on Hugging Face, or its folder."""
    encoder_reads: Literal["tokens", "text"] = "tokens"
    """A message's lower-case tokens, or its text as written. Names are taken out of both."""
    pooling: Literal["mean", "cls"] | None = None
    """How the encoder's states became one vector in training."""
    word_pieces: int = Field(default=0, ge=0, le=128)
    """How many dimensions of the shipped word-piece vectors the network reads. With none, it has topic vectors."""
    meaning_size: int = Field(default=0, ge=0)
    """The width of a message's meaning vector: the encoder's, or else that of the word-piece or topic vectors."""
    decoding: Decoding = Decoding()
    vocabulary: dict[str, float] = Field(default_factory=dict)
    """Each known word, with its rarity from 0 to 1."""

    @model_validator(mode="after")
    def _pieces_make_the_meaning(self) -> Self:
        if self.word_pieces and not self.encoder and self.meaning_size > self.word_pieces:
            raise ValueError("without an encoder, meaning_size can be word_pieces at most")
        return self

    @property
    def topic_size(self) -> int:
        return 0 if self.encoder or self.word_pieces else self.meaning_size

    @property
    def text_size(self) -> int:
        """The meaning, and then the word pieces of each end of the message."""
        return self.meaning_size + 2 * self.word_pieces
