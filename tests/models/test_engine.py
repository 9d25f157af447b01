import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import chain

import pytest
import torch

from tests.models.running import assign, parents, store
from unbraid.models import Disentangler, Engine, checkpoint
from unbraid.models.backends.batched import TorchBackend
from unbraid.models.interface import Job
from unbraid.models.links import Links
from unbraid.models.network.build import build_network
from unbraid.schema import Message


@pytest.fixture(scope="module")
def together(engine, logs):
    return assign(engine, *logs)


def test_a_channel_alone_gets_what_it_gets_among_others(engine, logs, together):
    assert [assign(engine, messages)[0] for messages in logs] == together


def test_native_links_give_the_same_in_one_call_as_message_by_message(engine, modern):
    for messages in modern:
        channel = Disentangler(engine)
        singly = [channel.add_many([message])[0] for message in messages]
        assert Disentangler(engine).add_many(messages) == singly
        assert sum(one.source == "reply" for one in singly) > 50


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"members": 2, "network": {"kind": "shortlist", "width": 40, "heads": 2, "shortlist": 19, "pair_size": 20}},
        {"network": {"kind": "shortlist", "context_size": 0, "thread_size": 0, "layers": 0, "blind_to": ["@history"]}},
    ],
    ids=["default", "odd sizes", "ablated"],
)
def test_the_compiled_network_scores_as_the_torch_one_does(engine, logs, modern, changes):
    if changes:
        torch.manual_seed(0)
        config = engine.config.model_copy(update=changes)
        engine = Engine(config, checkpoint.weights_of(build_network(config)))
    chats = [logs[0][:160], modern[1][:120]]
    by_torch = assign(Engine(engine.config, engine.weights, backend=TorchBackend(engine.network)), *chats)
    for one, other in zip(chain(*by_torch), chain(*assign(engine, *chats)), strict=True):
        assert (one.parent_id, one.confidence) == (other.parent_id, pytest.approx(other.confidence, abs=3e-4))
        assert [each.probability for each in one.alternatives[:1]] == pytest.approx(
            [each.probability for each in other.alternatives[:1]], abs=3e-4
        )


def test_a_cpu_runs_default_without_torch():
    program = (
        "import sys, unbraid; unbraid.Disentangler.load(device='cpu').add('a', 'b'); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_channels_on_several_threads_share_an_engine(engine, logs, together):
    with ThreadPoolExecutor(4) as threads:
        assert [own for [own] in threads.map(lambda messages: assign(engine, messages), logs)] == together


def edited(engine, messages, line, text):
    state, links = engine.restore({}), Links()
    stored = Disentangler(engine).add_many(messages)[line]
    engine.assign([Job(state, messages, links)])
    store(rows := {}, state)
    before = dict(rows)
    addressees = engine.amend(state, stored.model_copy(update={"text": text or stored.text}))
    store(rows, state)
    return before, rows, addressees


@pytest.mark.parametrize("model", ["default", "dag-lstm"])
def test_an_edit_leaves_the_row_that_its_new_text_would_have(model):
    engine = Engine.load(model, "cpu")
    said = [("ana", "my wifi died"), ("lee", "ana: which card?"), ("ana", "lee: a hunter2 card"), ("kim", "hello")]
    messages = [Message(id=n, author=author, text=text, timestamp=n) for n, (author, text) in enumerate(said)]
    before, after, addressees = edited(engine, messages, 2, "lee: a broadcom card")
    messages[2].text = "lee: a broadcom card"
    written_so, *_ = edited(engine, messages, 2, None)
    assert [name for name in after if after[name] != before[name]] == ["m2"]
    assert after["m2"] == written_so["m2"]
    assert addressees == ["lee"]


def test_an_edit_to_a_message_beyond_the_window_changes_no_row(engine):
    messages = [Message(id=n, author=f"user{n % 3}", text=f"line {n}", timestamp=n) for n in range(200)]
    before, after, addressees = edited(engine, messages, 0, "user1: hello")
    assert (after, addressees) == (before, ["user1"])


@pytest.mark.parametrize(("lines", "year"), [([100], 2100), ([100, 101, 102], 2100), ([0], 2100), ([100], 2024)])
def test_messages_stamped_far_ahead_do_not_spoil_the_later_ones(engine, logs, lines, year):
    messages = [message for message in logs[0] if message.kind != "system"]
    [expected], misdated = assign(engine, messages), list(messages)
    for line in lines:
        misdated[line] = messages[line].model_copy(update={"timestamp": datetime(year, 1, 1, tzinfo=UTC)})
    [found] = assign(engine, misdated)
    assert not any(one.warnings for one in found)
    assert sum(a != b for a, b in zip(parents(found), parents(expected), strict=True)) <= 4


def test_channels_of_unequal_length_share_a_call(engine, logs, together):
    lengths = (200, 0, 37, 120)
    found = assign(engine, *(messages[:length] for messages, length in zip(logs, lengths, strict=True)))
    assert list(map(parents, found)) == [parents(whole[:n]) for whole, n in zip(together, lengths, strict=True)]


def test_stored_rows_alone_carry_a_channel_on(engine, logs, together):
    rows, links, found = {}, Links(), []
    for start in range(0, len(logs[0]), 7):
        state = engine.restore(rows)
        found += engine.assign([Job(state, logs[0][start : start + 7], links)])[0]
        store(rows, state)
    assert found == assign(engine, logs[0])[0]


def test_a_message_writes_only_its_own_rows(engine, logs):
    state, links = engine.restore({}), Links()
    engine.assign([Job(state, logs[0], links)])
    state.take_changes()
    engine.assign([Job(state, [Message(id="new", author="ana", text="hello", timestamp=1e9)], links)])
    changes = state.take_changes()
    assert sorted(name[0] for name in changes) == ["c", "m", "p"]
    assert sum(map(len, changes.values())) < 2000
    assert state.take_changes() == {}


def test_a_state_rebuilt_from_stored_messages_goes_on_the_same(engine, logs, together):
    stored = Disentangler(engine).add_many(logs[1][:200])
    links = Links({message.id: message.thread_id for message in stored})
    [rest] = engine.assign([Job(engine.rebuild(stored), logs[1][200:], links)])
    assert parents(rest) == parents(together[1][200:])


def test_state_stays_bounded_however_many_people_speak(engine):
    def chatter(start, stop):
        text = "user{}: about @ghost{} and item{}"
        return [
            Message(id=n, author=f"user{n}", text=text.format(n - 1, n, n), timestamp=1e9 + n)
            for n in range(start, stop)
        ]

    state, links, rows, sizes = engine.restore({}), Links(), {}, []
    for start in (1000, 1400):
        engine.assign([Job(state, chatter(start, start + 400), links)])
        store(rows, state)
        sizes.append((len(rows), sum(map(len, rows.values()))))
    assert sizes[0][0] == sizes[1][0]
    assert sizes[1][1] < min(1.02 * sizes[0][1], 300_000)
