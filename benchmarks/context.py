"""How much of the labelled thread a bot's prompt holds: `context` against the channel's last twenty lines.

A prompt is built for each labelled message, and `context` is given as many characters as those lines take. The message
itself, system lines, and lines whose labelled thread is unknown take no part in the counts.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from benchmarks.command import heading, row
from benchmarks.labelled_runs import run_from_arguments
from unbraid.schema import StoredMessage
from unbraid.threads.retrieval.context import LAST_LINES, Surroundings, choose, transcript
from unbraid.training.data.graphs import threads_of
from unbraid.training.data.logs import Log
from unbraid.training.evaluation.predict import Prediction


def measure(log: Log, prediction: Prediction) -> Iterator[dict[str, tuple[int, int, int, int]]]:
    """For each prompt: its characters, the earlier lines of the labelled thread, those in the prompt, and both."""
    threads, labelled = threads_of(prediction.parents), set(log.labelled)
    spoken: dict[int, StoredMessage] = {}
    members, gold_members = defaultdict(list), defaultdict(set)
    for line, said in enumerate(log.messages):
        if said.kind == "system":
            continue
        fields = {"author": said.author, "text": said.text, "timestamp": datetime.now(UTC), "source": "model"}
        key = str(threads.get(line, line))
        message = StoredMessage(channel="", seq=line, id=str(line), thread_id=key, status="assigned", **fields)
        if line in labelled:
            last = list(islice(reversed(spoken.values()), LAST_LINES - 1))[::-1]
            parents = [spoken[each] for each in prediction.parents.get(line, ()) if each in spoken][:1]
            others = list(islice((each for each in reversed(spoken.values()) if each.thread_id != key), LAST_LINES))
            prompts = {"the last twenty lines": choose(Surroundings(message, [], last), LAST_LINES, None, False, True)}
            size = len(transcript(prompts["the last twenty lines"]))
            for name, recent, limit in (("context", [], 20), ("context, with recent", others, 100)):
                prompts[name] = choose(
                    Surroundings(message, parents, members[key][:1] + members[key][1:][-limit:], recent),
                    limit,
                    size,
                    False,
                    True,
                )
            gold = gold_members[log.threads[line]]
            held = {name: {m.seq for m in (*each.messages, *each.recent)} - {line} for name, each in prompts.items()}
            yield {
                name: (len(transcript(prompts[name])), len(gold), len(lines & labelled), len(lines & gold))
                for name, lines in held.items()
            }
            gold.add(line)
        spoken[line] = message
        members[key].append(message)


def main() -> None:
    prompts = [prompt for log, prediction in run_from_arguments(__doc__) for prompt in measure(log, prediction)]
    heading("", "characters", "of the thread's messages, %", "holds all of them, %", "its lines in the thread, %")
    for name in prompts[0]:
        counts = [prompt[name] for prompt in prompts]
        size, gold, held, both = map(sum, zip(*counts, strict=True))
        whole = [wanted == found for _, wanted, _, found in counts if wanted]
        row(name, size // len(counts), 100 * both / gold, 100 * sum(whole) / len(whole), 100 * both / held)


if __name__ == "__main__":
    main()
