"""No test needs a GPU but the last. Torch's CPU device stands in, under a name that the engine takes for a card's."""

import logging

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.models.running import assign, parents
from tests.papers.parts import batch_of, chat, untrained
from tests.store.chat import conversation, open_chat
from unbraid.cli import gpu as command
from unbraid.models import Disentangler, Engine
from unbraid.models.backends import batched, devices, gpu
from unbraid.models.backends.batched import TorchBackend
from unbraid.models.interface import DeviceError, Job
from unbraid.models.links import Links
from unbraid.schema import UnbraidError
from unbraid.service.worker.worker import Worker

CARD = "cpu:0"
STICKY = RuntimeError("CUDA error: an illegal memory access was encountered\nCompile with TORCH_USE_CUDA_DSA")


@pytest.fixture(autouse=True)
def card(monkeypatch):
    """It is taken to be the faster from two channels on."""
    monkeypatch.setattr("unbraid.models.engine.resolve", lambda device: "cpu" if device == "cpu" else CARD)
    monkeypatch.setattr(gpu, "_WIDTHS", (2, 8))
    monkeypatch.setattr(gpu, "_WORTH_IT", 1e6)


@pytest.fixture(scope="module")
def chats(logs, modern):
    return [logs[0][:130], modern[0][:110], logs[1][:20], logs[2][:150]]


@pytest.fixture(scope="module")
def expected(engine, chats):
    return list(map(parents, assign(engine, *chats)))


def spoil(monkeypatch, fault, after=0):
    """From some step on, `fault` is raised, or is called with the logits. Gives the widths of the steps."""
    score, widths = TorchBackend.score, []

    def spoilt(self, batch, tasks):
        score(self, batch, tasks)
        widths.append(len(tasks))
        if len(widths) > after:
            if isinstance(fault, Exception):
                raise fault
            fault(batch.first(len(tasks)).logits)

    monkeypatch.setattr(TorchBackend, "score", spoilt)
    return widths


def test_the_device_takes_the_wide_steps_and_gives_the_cpus_parents(monkeypatch, chats, expected):
    engine = Engine.load("default", "cuda")
    widths = spoil(monkeypatch, lambda _: None)
    assert list(map(parents, assign(engine, *chats))) == expected
    assert (engine.device, max(widths)) == (CARD, 4)
    assert 100 < len(widths) <= 130


def test_a_device_that_is_slower_scores_nothing(monkeypatch, chats):
    monkeypatch.setattr(gpu, "_WORTH_IT", 0)
    engine = Engine.load("default", "cuda")
    widths = spoil(monkeypatch, STICKY)
    assign(engine, *chats)
    assert (widths, engine.width) == ([], 1)


def test_a_lone_channel_without_an_encoder_does_not_wait_for_a_trial():
    assert Disentangler.load().engine.gpu is None


def test_only_changed_vectors_are_sent_whichever_side_changed_them(monkeypatch, logs):
    engine, sent, upload = Engine.load("default", "cuda"), [], batched._upload
    monkeypatch.setattr(batched, "_upload", lambda arrays, to: sent.append(arrays[-1]) or upload(arrays, to))
    spoken = [[each for each in log if each.kind != "system"] for log in logs[:2]]
    jobs = [Job(engine.restore({}), messages[:3], Links()) for messages in spoken]
    engine.assign(jobs)
    engine.assign([Job(jobs[0].state, spoken[0][3:6], jobs[0].links)])  # alone, so on the CPU
    sent.clear()
    [found, _] = engine.assign([Job(job.state, own[6:9], job.links) for job, own in zip(jobs, spoken, strict=True)])
    assert [len(vectors) for vectors in sent[::3]] == [1 + 3 + 1, 2, 2]
    alone = assign(engine, spoken[0][:9])[0][6:]
    assert [each.confidence for each in found] == pytest.approx([each.confidence for each in alone], abs=3e-4)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (torch.OutOfMemoryError("CUDA out of memory."), "out of memory"),
        (RuntimeError("CUDA error: no kernel image is available\nfor this device"), "no kernel image is available$"),
        (lambda logits: logits.fill(0), "differs from the CPU's"),
        (lambda logits: logits.fill(np.nan), "not finite"),
    ],
)
def test_a_device_that_fails_its_trial_is_named_in_one_line(monkeypatch, caplog, fault, reason):
    spoil(monkeypatch, fault)
    with pytest.raises(DeviceError, match=f"^{CARD} did not pass its trial: .*{reason}"):
        Engine.load("default", "cuda")
    assert Engine.load("default", "auto").device == "cpu"
    assert [(each.levelno, "going on with the CPU" in each.message) for each in caplog.records] == [
        (logging.WARNING, 1)
    ]


@pytest.mark.parametrize(("fault", "device"), [(STICKY, "cpu"), (lambda logits: logits.fill(np.nan), CARD)])
def test_with_auto_the_cpu_finishes_what_the_device_fails_at(monkeypatch, chats, expected, fault, device):
    engine = Engine.load("default", "auto")
    spoil(monkeypatch, fault, after=10)
    assert list(map(parents, assign(engine, *chats))) == expected
    assert engine.device == device


class Encoder:
    def __init__(self, fault=None):
        self.fault, self.copy = fault, None

    def on(self, device):
        self.copy = Encoder()
        return self.copy

    def __call__(self, sentences, pieces=48):
        if isinstance(self.fault, Exception):
            raise self.fault
        return np.array([np.full(64, self.fault or len(each) / 500, np.float32) for each in sentences])


@pytest.mark.parametrize(("fault", "device"), [(STICKY, "cpu"), (np.inf, CARD)])
def test_the_cpu_encodes_what_the_device_cannot(engine, chats, fault, device):
    encoder = Encoder()
    engine = Engine(engine.config.model_copy(update={"encoder": "stand-in"}), engine.weights, encoder=encoder)
    on_cpu = assign(engine, chats[2])
    engine.use_device("auto")
    encoder.copy.fault = fault
    assert (assign(engine, chats[2]), engine.device) == (on_cpu, device)


async def test_with_cuda_a_worker_whose_device_fails_commits_nothing_and_ends(monkeypatch, engine):
    failing, log = Engine.load("default", "cuda"), conversation(6)
    spoil(monkeypatch, STICKY)
    async with open_chat("memory://failing-device", worker=False) as served:
        for channel in "abcdefghijklmnopq":  # more than there are partitions, so that some share a round
            await served.post(*log, channel=channel, wait=0)
        with pytest.raises(DeviceError, match=r"illegal memory access was encountered$"):
            await Worker(served.settings, failing).run()
        served.start_worker(engine)
        await served.get(log[-1].id, "q")
        for channel in "aq":
            await served.get(log[-1].id, channel)
            stored = await served.messages(channel)
            assert (parents(stored), any(each.warnings for each in stored)) == (parents(assign(engine, log)[0]), False)


@pytest.mark.parametrize("model", ["default", "dag-lstm", "pointer"])
def test_no_tensor_of_a_step_is_left_on_the_host(model, chats):
    """The meta device refuses the host's tensors as a card does, but has no values to give back at the end."""
    engine = Engine.load(model, "cpu")
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):
        engine.decide([Job(engine.restore({}), chats[2], Links())], TorchBackend(engine.network, "meta"))


def test_training_the_pointer_takes_no_outer_product_by_bmm():
    """On a GPU, torch compiles those with Triton, which needs a C compiler."""
    depths = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            depths.extend([args[0].shape[2]] if function is torch.ops.aten.bmm.default else [])
            return function(*args, **kwargs or {})

    engine = untrained("pointer")
    chunks = batch_of(engine, chat(12), range(12)).chunks
    with Watch():
        engine.network(chunks)["link"].sum().backward()
    assert min(depths) > 1


def test_the_command_checks_the_device_and_prints_its_rates(monkeypatch, capsys):
    monkeypatch.setattr(devices, "resolve", str)
    monkeypatch.setattr(command, "_SECONDS", 1e-9)
    monkeypatch.setattr(command, "_CHANNELS", (1, 2))
    command.gpu(["default"])
    verdict, *rates = capsys.readouterr().out.splitlines()
    assert verdict.endswith("cuda agrees with the CPU, and is the faster to score from 2 channels on.")
    assert [line.split(": ")[0] for line in rates] == [
        "  one core",
        "  with cuda, 1 channel",
        "  with cuda, 2 channels",
    ]


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "cuda:x"])
def test_a_device_that_is_not_there_is_named(device):
    with pytest.raises(UnbraidError, match=device):
        devices.resolve(device)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", ["default", "dag-lstm", "pointer"])
def test_cuda_gives_the_cpus_parents(monkeypatch, model, chats):
    monkeypatch.setattr("unbraid.models.engine.resolve", devices.resolve)
    on_gpu, on_cpu = (assign(Engine.load(model, device), *chats) for device in ("cuda", "cpu"))
    assert list(map(parents, on_gpu)) == list(map(parents, on_cpu))
