"""Beam search over a log's thread assignments, against the online pass. It looks ahead, as a reviewer does."""

from dataclasses import dataclass

import numpy as np

from benchmarks.command import flags, heading, row
from unbraid.models import Engine
from unbraid.models.backends.compiled import CompiledBackend
from unbraid.models.links import Placement
from unbraid.models.state.channel import ChannelState
from unbraid.models.step.stepper import Turn
from unbraid.training.data import corpora
from unbraid.training.data.logs import Log, labelled_stretch
from unbraid.training.evaluation.metrics import score
from unbraid.training.evaluation.predict import predict


@dataclass
class Hypothesis:
    state: ChannelState
    parents: dict[int, set[int]]
    log_probability: float = 0.0


def _copy(engine: Engine, state: ChannelState) -> ChannelState:
    copy = engine.restore({})
    for array in engine.stepper.allocator.pool:
        array[copy.place] = array[state.place]
    copy.ids, copy.thread_ids = list(state.ids), list(state.thread_ids)
    return copy


def search(engine: Engine, log: Log, width: int) -> dict[int, set[int]]:
    """Each hypothesis grows by each likely thread's best parent, and gains that thread's probability."""
    backend, stepper, heard = CompiledBackend(engine.config, engine.weights), engine.stepper, engine.restore({})
    beam = [Hypothesis(engine.restore({}), {line: {line} for line in log.labelled})]

    def step(turns: list[Turn]) -> list[list[tuple[str | None, str, float]]]:
        return [result.ranked for result in stepper.step_each(backend.members[0], turns)]

    for line, message in enumerate(log.messages):
        if not engine.reader.takes(message):
            continue
        utterance, grown = engine.reader.read(message, heard.people, heard.clock), []
        trials = step([Turn(_copy(engine, each.state), utterance, Placement(), True) for each in beam])
        for hypothesis, ranked in zip(beam, trials, strict=True):
            ids, threads = hypothesis.state.ids, hypothesis.state.thread_ids
            if message.reply_to in ids:
                ranked = [(message.reply_to, threads[ids.index(message.reply_to)], 1.0)]
            for thread in dict.fromkeys(thread for _, thread, _ in ranked):
                own = [option for option in ranked if option[1] == thread]
                total = hypothesis.log_probability + np.log(sum(option[2] for option in own))
                grown.append((total, hypothesis, own[0][0], thread))
        best = sorted(grown, key=lambda each: -each[0])[:width]
        beam = [
            Hypothesis(_copy(engine, old.state), old.parents | {line: {int(parent or line)}}, total)
            for total, old, parent, _ in best
        ]
        placements = [Placement(thread, parent, fixed=True) for _, _, parent, thread in best]
        step([Turn(each.state, utterance, placed, False) for each, placed in zip(beam, placements, strict=True)])
    return beam[0].parents


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--width", type=int, default=8, help="hypotheses kept")
    options = parser.parse_args()
    engine = Engine.load(options.model, "cpu")
    heading("dev set", "decoding", "link F1", "ARI", "exact F1")
    for corpus in ("ubuntu", "modern"):
        logs = [labelled_stretch(log) for log in corpora.load(options.data, "dev", [corpus])]
        online = [each.parents for each in predict(engine, logs, served=True)]
        for name, parents in {"online": online, "beam": [search(engine, log, options.width) for log in logs]}.items():
            scores = score(logs, parents)
            row(corpus, name, scores.link.f1, scores.ari, scores.exact.f1)


if __name__ == "__main__":
    main()
