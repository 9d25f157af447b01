from types import SimpleNamespace

import pytest

from tests.faults import fleet
from tests.faults.run import fault_run, violations
from tests.store.chat import calm_run, conversation

RUNS = {
    "single": [fleet.kill_everything, fleet.stop_worker, fleet.freeze_worker, fleet.restart_redis],
    "cluster": [fleet.fail_over, fleet.kill_worker, fleet.kill_api, fleet.cut_connections],
}


@pytest.mark.parametrize("servers", RUNS)
def test_every_acknowledged_message_comes_through_the_faults_as_in_a_calm_run(tmp_path, servers):
    logs = [conversation(8000, seed) for seed in range(4)]
    report = fault_run(tmp_path, servers, RUNS[servers], logs, seed=1, lease_seconds=1.5)
    assert report.violations == []
    assert len(report.recoveries) == len(RUNS[servers])


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda stored, _: stored.pop(), "not all there"),
        (lambda stored, _: stored.append(stored[-1]), "once each"),
        (lambda stored, _: stored[4].update(parent_id="elsewhere"), "calm run"),
        (lambda _, witness: witness.answers[2].update(thread_id="elsewhere"), "changed since"),
        (lambda _, witness: witness.frames.insert(3, {"type": "gap"}), "the feed"),
        (lambda _, witness: witness.refusals.append(500), "500"),
    ],
)
def test_the_fault_run_notices_each_kind_of_harm(harm, named):
    log = conversation(8)
    stored = [
        {"seq": seq, "id": each.id, "text": each.text, "status": "assigned", "parent_id": parent, "thread_id": thread}
        for seq, (each, (parent, thread)) in enumerate(zip(log, calm_run(log), strict=True), 1)
    ]
    frames = [{"message": dict(message)} for message in stored]
    witness = SimpleNamespace(log=log, answers=list(map(dict, stored)), frames=frames, refusals=[503])
    assert list(violations(witness, stored)) == []
    harm(stored, witness)
    assert named in " ".join(violations(witness, stored))
