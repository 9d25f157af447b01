"""The seeded fault run. The seed fixes the logs, the batches, the faults and their victims, though not the timing."""

import random
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

from tests import redis_servers
from tests.faults.fleet import Fleet
from tests.faults.witness import Witness
from tests.redis_servers import until
from tests.store.chat import calm_run

SERVERS = {"single": redis_servers.single, "sentinel": redis_servers.sentinel, "cluster": redis_servers.cluster}


@dataclass
class Report:
    messages: int = 0
    recoveries: list[tuple[str, float]] = field(default_factory=list)
    """Each fault, and the seconds from it until every channel had been served again."""
    violations: list[str] = field(default_factory=list)


def fault_run(folder, servers, faults, logs, seed, model=None, lease_seconds=4):
    """Each log is a channel, and must outlast the faults."""
    chance, report = random.Random(seed), Report()
    with ExitStack() as stack:
        deployment = stack.enter_context(SERVERS[servers](folder))
        fleet = stack.enter_context(Fleet(deployment, folder, model, lease_seconds))
        fleet.settle()
        witnesses = [
            stack.enter_context(closing(Witness(f"room{number}", log, fleet.hosts, chance.random())))
            for number, log in enumerate(logs)
        ]
        for fault in chance.sample(faults, len(faults)):
            _until_all_are_served(witnesses)
            struck = time.monotonic()
            for _ in fault(fleet, chance):
                _until_all_are_served(witnesses)
                report.recoveries.append((fault.__name__, time.monotonic() - struck))
            fleet.settle()
        _until_all_are_served(witnesses)
        for witness in witnesses:
            witness.stop_posting()
        engine = _load(model)
        for witness in witnesses:
            with suppress(TimeoutError):
                until(lambda witness=witness: len(witness.frames) >= len(witness.answers), "the feed")
            report.messages += len(witness.answers)
            report.violations += [
                f"{witness.channel}: {each}" for each in violations(witness, witness.stored(), engine)
            ]
    return report


def _load(model):
    if model is None:
        return None
    from unbraid.models import Engine

    return Engine.load(model, "cpu")


def _until_all_are_served(witnesses):
    since = time.monotonic()
    until(lambda: all(witness.last_served > since for witness in witnesses), "every channel to be served", seconds=120)


def violations(witness, stored, model=None):
    posted = witness.log[: len(witness.answers)]
    if [(each["seq"], each["id"], each["text"]) for each in stored] != [
        (seq, message.id, message.text) for seq, message in enumerate(posted, 1)
    ]:
        yield "the acknowledged messages are not all there, once each and in order"
    if [(each.get("parent_id"), each.get("thread_id")) for each in stored] != calm_run(posted, model):
        yield "the parents are not those of a calm run"
    if any(
        answer["status"] == "assigned" and answer != now for answer, now in zip(witness.answers, stored, strict=False)
    ):
        yield "a message has changed since it was answered"
    if [frame.get("message") for frame in witness.frames] != stored:
        yield "the feed did not show just the stored messages"
    if unexpected := set(witness.refusals) - {503}:
        yield f"posts were refused with {sorted(unexpected)}"
