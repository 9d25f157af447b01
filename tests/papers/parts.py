"""Made-up chat, and the papers' models with random weights."""

from datetime import UTC, datetime
from random import Random

import torch

from unbraid.models.checkpoint import weights_of
from unbraid.models.engine import Engine
from unbraid.models.network.build import build_network
from unbraid.models.step.features import PAIR_GROUPS, select
from unbraid.schema import Message
from unbraid.training.data.batches import Chunk, stack
from unbraid.training.data.graphs import threads_of
from unbraid.training.data.logs import Log
from unbraid.training.data.trace import Recorder, gold_guesses
from unbraid.training.evaluation.predict import predict
from unbraid.training.fitting.recipe import Fitting, load_recipe

PEOPLE = ("marisol", "okonkwo", "thaddeus", "yevgenia", "ubottu")
WORDS = ("wifi", "driver", "the", "reboot", "kernel", "is", "try", "grub", "thanks", "disk", "sound", "log")


def chat(size, seed=0):
    """Whoever is addressed has spoken, and is named in full at the start."""
    chance, time, messages = Random(seed), 1_700_000_000, []
    for number in range(size):
        author = chance.choice(PEOPLE)
        others = sorted({message.author for message in messages} - {author})
        address = f"{chance.choice(others)}: " if others and chance.random() < 0.5 else ""
        time += chance.choice((0, 5, 30, 70, 200, 700, 4000))
        text = address + " ".join(chance.choices(WORDS, k=chance.randrange(9)))
        messages.append(Message(id=str(number), author=author, text=text, timestamp=datetime.fromtimestamp(time, UTC)))
    return messages


def addressee(message):
    name, colon, _ = message.text.partition(":")
    return name if colon else None


def untrained(recipe, *settings):
    """Its weights are larger than a new network's, so that every part moves the scores."""
    model = load_recipe(recipe, settings).model
    features = select(model.pair_features, PAIR_GROUPS)
    config = model.model_copy(update={"pair_features": features, "vocabulary": dict.fromkeys(WORDS, 0.5)})
    torch.manual_seed(0)
    network = build_network(config)
    for weight in network.parameters():
        weight.data *= 2
    return Engine(config, weights_of(network))


def assign(engine, messages):
    return predict(engine, [as_log(messages, range(len(messages)))])[0].assignments


def as_log(messages, parents):
    links = {line: {parent} for line, parent in enumerate(parents)}
    return Log("made-up", "ubuntu", messages, links, threads_of(links), list(links))


def trace_of(engine, messages, parents=None):
    log = as_log(messages, parents or range(len(messages)))
    return Recorder(engine.config, {"topics": engine.weights["topics"]}, None).record(
        [log], [gold_guesses(log)], context=0
    )


def batch_of(engine, messages, parents):
    """The whole chat as one chunk, as training sees it."""
    return stack([Chunk(trace_of(engine, messages, parents), slice(0, len(messages)))], Fitting(), "cpu")
