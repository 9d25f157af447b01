import numpy as np
import pytest
import torch

from unbraid.models import Disentangler, checkpoint
from unbraid.models.catalog import HINDSIGHT, shipped
from unbraid.review.catalog import load_reviewer
from unbraid.review.files import review_messages
from unbraid.review.hindsight import Hindsight
from unbraid.training.data.batches import cut, stack
from unbraid.training.data.corpora import load
from unbraid.training.data.logs import excerpt
from unbraid.training.data.trace import Recorder
from unbraid.training.evaluation.metrics import score
from unbraid.training.evaluation.predict import predict, review
from unbraid.training.fitting.recipe import Fitting


@pytest.fixture(scope="module")
def hindsight():
    return Hindsight.load()


@pytest.mark.parametrize(("corpus", "gain"), [("ubuntu", 0.3), ("modern", 0), ("discord", 2)])
def test_it_finds_more_whole_conversations_and_no_fewer_parents(engine, shared, corpus, gain):
    logs = load(shared / "corpora", "dev", [corpus])
    online = predict(engine, logs)
    reviewed = review(load_reviewer("hindsight"), logs, online)
    before, after = (score(logs, [each.parents for each in predictions]) for predictions in (online, reviewed))
    assert after.exact.f1 > before.exact.f1 + gain
    assert after.link.f1 >= before.link.f1


def test_it_scores_as_it_was_trained(engine, hindsight, shared):
    log = excerpt(load(shared / "corpora", "dev")[0], range(1000, 1150))
    config, weights = checkpoint.read(HINDSIGHT)
    trace = Recorder(config, weights, None).record([log], None, 0)
    with torch.no_grad():
        outputs = checkpoint.network_of(config, weights)(stack(cut(trace, 200), Fitting(), "cpu").chunks)
    spoken = [each for each in Disentangler(engine).add_many(log.messages) if each.kind != "system"]
    scores = hindsight._second_look(spoken, list(range(len(spoken))))
    assert len(scores) == len(trace.candidates) > 100
    for line, options in scores.items():
        trained = dict(zip(trace.candidates[line].tolist(), outputs["link"][line].tolist(), strict=True))
        assert [logit for _, logit in options] == pytest.approx([trained[option] for option, _ in options], abs=0.01)
    assert (outputs["link"] - outputs["first"]).abs().max() > 1


def test_a_link_depends_on_the_next_dozen_messages_and_on_no_later_one(engine, hindsight, logs):
    spoken = [each for each in Disentangler(engine).add_many(logs[0]) if each.kind != "system"]
    whole, cut_short = (np.array([p for _, p in hindsight.relink(some)[:150]]) for some in (spoken, spoken[:150]))
    assert cut_short[:138] == pytest.approx(whole[:138], abs=2e-3)
    assert cut_short[138:] != pytest.approx(whole[138:], abs=2e-3)


def test_native_links_hold_and_every_parent_is_earlier(engine, modern):
    for messages in modern:
        online = Disentangler(engine).add_many(messages)
        reviewed = list(review_messages(online, load_reviewer("hindsight")))
        places = {message.id: at for at, message in enumerate(reviewed)}
        assert any(message.source == "review" for message in reviewed)
        for before, after in zip(online, reviewed, strict=True):
            assert places.get(after.parent_id, -1) < places[after.id]
            assert after.source == before.source or before.source == "model"


def test_odd_windows_keep_their_links(engine, hindsight):
    room = Disentangler(engine)
    joined, alone = room.add("ana", "joined", kind="system"), room.add("ana", "hi")
    gone = room.add("bo", "ana: hi").model_copy(update={"deleted": True, "text": ""})
    for window in ([], [joined], [joined, alone], [alone, gone]):
        assert [parent for parent, _ in hindsight.relink(window)] == [message.parent_id for message in window]


def test_it_is_not_offered_as_a_model_to_serve():
    assert "hindsight" not in shipped()
