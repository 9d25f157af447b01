"""The model card that goes with a checkpoint."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...models.catalog import CARD
from ...models.engine import Engine
from ...review.hindsight import Hindsight
from ..data.training_data import TrainingData
from ..evaluation.metrics import Scores
from ..evaluation.predict import predict, review
from .tuning import by_corpus

CREDITS = {
    "ubuntu": "#ubuntu logs, labelled by Kummerfeld et al., ACL 2019 (CC BY 4.0).",
    "channel-two": "#linux logs from Elsner and Charniak 2008, with links by Kummerfeld et al. (CC BY 4.0).",
    "new-domains": "#rust, #mediawiki and #ubuntu-meeting, labelled by Gouravajhala et al., ALTA 2023 (CC BY 4.0).",
    "gitter": "Gitter rooms, labelled by the authors of github.com/LiveChat2021/LiveChat (MIT).",
    "modern": (
        "`modern`, which is model-labelled: a large language model linked stretches of freeCodeCamp's Gitter rooms"
        " (github.com/freeCodeCamp/gitter-history, BSD-3-Clause) and of a Telegram group (github.com/qaload/qa_load,"
        " Apache-2.0). Those licences are the repositories', and do not name the messages."
    ),
    "modern-more": (
        "More stretches of those rooms, of a Slack workspace (github.com/haskell-jp/slack-log) and of a Zulip"
        " organisation (github.com/NCAR/zulip-archive; both Apache-2.0), model-labelled in the same way."
    ),
    "discord": (
        "`discord`, which is model-labelled: PyScript's public channels (github.com/pyscript/discord-dump,"
        " whose MIT licence does not name the messages)."
    ),
    "made-up": "Made-up rooms about hardware, games, support and work, which a large model wrote and labelled.",
    "modern-requests": "Further stretches of those archives, in which only the requests are model-labelled.",
    "made-up-more": "More made-up rooms of the same make, in 17 languages.",
    "native-replies": "The native replies of a Telegram group (github.com/qaload/qa_load, Apache-2.0).",
    "native-threads": (
        "The native threads of a Slack workspace (github.com/haskell-jp/slack-log) and the topics of a Zulip"
        " organisation (github.com/NCAR/zulip-archive), both Apache-2.0."
    ),
}
_WORD_PIECES = "Multilingual word-piece vectors: see `checkpoints/vectors/README.md` for their source and licence."
_OWN_WORDS = (
    "It knows the words of its training data alone. In other languages it leans on who speaks, when and to whom."
)
_MANY_LANGUAGES = (
    "Its word pieces cover many languages, but most of the chat that it learnt from is in English, and it has been"
    " measured in few others."
)
_DEV_SETS = {name: f"{name} (model-labelled)" for name in ("modern", "modern-more", "discord")}


def _score_table(scores: Mapping[str, Scores]) -> list[str]:
    rows = ["| dev set | link F1 | start F1 | VI | ARI | exact F1 |", "|---|---|---|---|---|---|"]
    for corpus, own in scores.items():
        link = f"{own.link.f1:.1f}" if own.link.gold else "-"
        figures = [f"{value:.1f}" for value in (own.start.f1, own.vi, own.ari, own.exact.f1)]
        rows.append(f"| {' | '.join([_DEV_SETS.get(corpus, corpus), link, *figures])} |")
    return rows


def describe_trained(folder: Path, engine: Engine, data: TrainingData, command: str) -> list[str]:
    """Writes the card of a model that was trained on the corpora, and gives its table of dev scores."""
    settings, dev = data.recipe.data, data.dev
    note = "As served, on whole logs. These sets also chose the epoch and the thresholds."
    if engine.config.network.get("lookahead"):
        note = "`default`'s links on whole logs, after this review. It looks ahead. These sets also chose the epoch."
        online = predict(Engine.load("default", "cpu"), dev)
        predictions = review(Hindsight.load(folder), dev, online)
    else:
        predictions = predict(engine, dev, served=True)
    table = _score_table(by_corpus(dev, predictions))
    credits = [CREDITS[corpus] for corpus in settings.corpora if settings.repeats.get(corpus, 1)]
    credits += ["Rooms where strangers ask one helper, made from those threads."] * bool(settings.help_desks)
    credits += [_WORD_PIECES] * bool(engine.config.word_pieces)
    write_card(folder, engine, data.recipe.about, credits, command, [note, "", *table])
    return table


def write_card(folder: Path, engine: Engine, about: str, data: Sequence[str], command: str, scores: list[str]) -> None:
    reach = engine.config.reach
    older = f", or one of {reach.older} older ones kept for each person" if reach.older_are_candidates else ""
    limits = [
        f"A parent is one of the {reach.window} messages before{older}. Native replies have no such limit.",
        f"The network reads the first {reach.tokens} tokens of a message.",
        _MANY_LANGUAGES if engine.config.word_pieces else _OWN_WORDS,
        *["It looks ahead, so it can be evaluated and not served."] * engine.looks_ahead,
        *[f"It needs the sentence encoder {engine.config.encoder}."] * bool(engine.config.encoder),
    ]
    weights = sum(weight.numel() for weight in engine.network.parameters())
    sections = [
        f"# {engine.name}",
        f"{about} It has {weights:,} trained weights.".strip(),
        "## Data",
        "\n".join(f"- {line}" for line in data),
        "## Training",
        f"```\n{command}\n```",
        "## Scores",
        "\n".join(scores),
        "## Limits",
        "\n".join(f"- {line}" for line in limits),
    ]
    (folder / CARD).write_text("\n\n".join(sections) + "\n", encoding="utf-8")
