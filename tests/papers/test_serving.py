from random import Random

import httpx
import pytest

from tests.papers.parts import assign, batch_of, chat, untrained
from tests.serving import serve
from unbraid.models import Disentangler, Engine, checkpoint
from unbraid.models.catalog import CheckpointError
from unbraid.models.interface import Job
from unbraid.models.links import Links
from unbraid.schema import Message
from unbraid.training.data import corpora
from unbraid.training.data.logs import labelled_stretch
from unbraid.training.evaluation.metrics import score
from unbraid.training.evaluation.predict import predict
from unbraid.training.evaluation.run import run_model

MESSAGES = chat(120)
SHIPPED = ["dag-lstm", "pointer"]


def parents(assignments):
    return [assignment.parent_id for assignment in assignments]


@pytest.mark.parametrize(
    "recipe", [*SHIPPED, "dag-lstm-bidirectional", "bilstm", "pointer-no-text", "pointer-as-printed", "feed-forward"]
)
def test_a_step_gives_the_probabilities_that_training_computes(recipe):
    engine = untrained(recipe)
    assignments = assign(engine, MESSAGES)
    chosen = [int(assignment.parent_id or line) for line, assignment in enumerate(assignments)]
    probabilities = engine.network(batch_of(engine, MESSAGES, chosen).chunks)["link"].softmax(dim=1).tolist()
    compared = 0
    for line, (assignment, row) in enumerate(zip(assignments, probabilities, strict=True)):
        assert row[line - chosen[line]] == pytest.approx(max(row), abs=1e-4)
        for other in assignment.alternatives:
            assert other.probability == pytest.approx(row[line - int(other.parent_id or line)], abs=1e-4)
            compared += 1
    assert compared > 2 * len(MESSAGES)


@pytest.mark.parametrize("model", SHIPPED)
def test_a_channel_restored_from_its_rows_before_each_message_gets_the_same_parents(model):
    engine, rows, links, assignments = Engine.load(model, "cpu"), {}, Links(), []
    for message in MESSAGES:
        state = engine.restore(rows)
        assignments += engine.assign([Job(state, [message], links)])[0]
        rows = {name: row for name, row in (rows | state.take_changes()).items() if row is not None}
    assert assignments == assign(engine, MESSAGES)


@pytest.mark.parametrize("model", SHIPPED)
def test_neither_other_channels_nor_later_messages_change_a_parent(model):
    engine = Engine.load(model, "cpu")
    jobs = [Job(engine.restore({}), messages, Links()) for messages in (chat(30, 1), MESSAGES, chat(90, 2))]
    assert parents(engine.assign(jobs)[1][:80]) == parents(assign(engine, MESSAGES[:80]))


@pytest.mark.parametrize("model", SHIPPED)
def test_a_channels_state_stays_under_a_megabyte_with_many_people_and_long_words(model):
    chance, engine = Random(0), Engine.load(model, "cpu")
    people = [f"участник{number}" for number in range(400)]

    def text(line):
        names = [f"@{name}" for name in chance.sample(people, 16)]
        return " ".join(names + [f"{line}{'語' * 20}{number}" for number in range(40)])

    messages = [Message(id=str(n), timestamp=n, author=people[n % 400], text=text(n)) for n in range(300)]
    state = engine.restore({})
    engine.assign([Job(state, messages, Links())])
    assert sum(len(name) + len(row) for name, row in state.take_changes().items() if row) < 1_000_000
    assert state.nbytes < 1_000_000


@pytest.mark.parametrize("model", SHIPPED)
def test_a_reply_to_a_name_with_spaces_in_any_script_finds_its_question(model):
    threads = Disentangler.load(model, "cpu")
    question = threads.add(author="Анна Петрова", text="wifi が動かない、どうすればいい？", timestamp=0)
    threads.add(author="okonkwo", text="how do I resize a partition?", timestamp=10)
    threads.add(author="thaddeus", text="", timestamp=20)
    assert threads.add(author="李雷", text="Анна Петрова: 再起動してみて", timestamp=30).parent_id == question.id


def test_a_model_that_looks_ahead_is_refused_with_the_reason_but_can_be_evaluated(tmp_path):
    engine = untrained("dag-lstm-bidirectional")
    checkpoint.save(tmp_path, engine.config, engine.network)
    with pytest.raises(CheckpointError, match="looks ahead: it reads later messages"):
        Engine.load(tmp_path, "cpu")
    loaded = run_model(str(tmp_path), "cpu", served=False).model
    assert assign(loaded, MESSAGES[:30])[-1].alternatives != assign(loaded, MESSAGES[:40])[29].alternatives
    assert parents(assign(loaded, [Message(id="0", author="*", text="joined", kind="system")])) == [None]


def test_the_pointer_served_from_redis_gives_the_parents_that_it_gives_in_process():
    bodies = [message.model_dump(mode="json", exclude_defaults=True) for message in MESSAGES[:70]]
    with serve("--model", "pointer") as url, httpx.Client(base_url=url, timeout=120) as client:
        stored = [client.post("/channels/help/messages", json=body).json() for body in bodies]
    expected = assign(Engine.load("pointer", "cpu"), MESSAGES[:70])
    assert [(each["parent_id"], each["model"]) for each in stored] == [(e.parent_id, e.model) for e in expected]


@pytest.mark.parametrize(("model", "link", "vi"), [("dag-lstm", 73, 92), ("pointer", 72, 92)])
def test_the_shipped_models_are_as_accurate_as_promised(shared, model, link, vi):
    logs = list(map(labelled_stretch, corpora.load(shared / "corpora", "test")))
    scores = score(logs, [each.parents for each in predict(Engine.load(model, "cpu"), logs, served=True)])
    assert scores.link.f1 >= link
    assert scores.vi >= vi
    assert scores.exact.f1 >= 39
