"""A pod that no longer matches the node is reported, and deleted only where the policy asks for that."""

from faults.usage import ledger
from harness import deployment, wait_for
from harness.holding import HOLD, assert_untouched, label_for_kubelet, preflight, run_pods, start_podmend, wait_killed


def test_drift_is_reported_once_across_a_kill_and_the_pod_runs_on(node):
    podmend = node.podmend
    label_for_kubelet(node, {"pool": "old", "disk": "ssd"})
    pods = run_pods(node, seen={"nodeSelector": {"pool": "old"}}, missed={"nodeSelector": {"disk": "ssd"}})
    seen, missed = pods
    start_podmend(node, "[Policy]\nRecovery=Delete\nDeleteOwners=none")

    node.label({"pool": "new"})
    message = podmend.wait_journal(PODMEND_EVENT="AffinityDrift", POD_UID=seen.uid)["MESSAGE"]
    assert "kubelet restart will kill it" in message and "HoldLabels=yes" in message
    wait_for(lambda: seen.events("AffinityDrift"), "the Event")
    wait_for(lambda: ledger(node, seen.uid).get("drift_since_usec"), "the drift to be on disk")

    podmend.freeze()
    node.label({"disk": None})
    podmend.kill()
    podmend.wait_journal(PODMEND_EVENT="AffinityDrift", POD_UID=missed.uid)
    assert preflight(node) == (1, dict.fromkeys(["seen", "missed"], (False, False, "HoldLabelsOff")))
    assert_untouched(node, pods)

    node.label({"pool": "old"})
    podmend.wait_journal(PODMEND_EVENT="AffinityRestored", POD_UID=seen.uid)
    assert len(podmend.journal(PODMEND_EVENT="AffinityDrift")) == 2
    assert not node.audit(subresource="eviction")


def test_on_drift_delete_replaces_the_pod_unless_it_matches_again_in_time(node):
    podmend = node.podmend
    label_for_kubelet(node, {"pool": "old", "disk": "ssd"})
    strict = node.create(deployment("strict", nodeSelector={"pool": "old"}))
    patient = node.create(deployment("patient", nodeSelector={"disk": "ssd"}))
    bare, = run_pods(node, bare={"nodeSelector": {"pool": "old"}})
    (victim,), (spared,) = strict.wait_pods(ready=True), patient.wait_pods(ready=True)
    start_podmend(node, HOLD + "[Policy]\nOnDrift=Delete\n[Policy]\nSelector=app=patient\nDeleteDelaySec=1h")

    node.label({"pool": "new", "disk": None})
    assert podmend.wait_journal(PODMEND_EVENT="Deleted", POD_UID=victim.uid)["PODMEND_RULE"].endswith("test.conf:4")
    podmend.wait_journal(PODMEND_EVENT="ActionBlocked", POD_UID=bare.uid, PODMEND_REASON="OwnerKind")
    podmend.wait_journal(PODMEND_EVENT="AffinityDrift", POD_UID=spared.uid)
    wait_for(victim.gone, "the drifted pod to go")
    successor, = strict.wait_pods()
    wait_for(lambda: successor.condition("PodScheduled", status="False"), "its successor to find no node")

    node.label({"disk": "ssd"})
    podmend.wait_journal(PODMEND_EVENT="AffinityRestored", POD_UID=spared.uid)
    podmend.configure(HOLD + "[Policy]\nOnDrift=Delete").reload()

    assert preflight(node) == (1, {"bare": (False, False, "OnDriftDelete"), spared.name: (True, True, "Matches")})
    node.service("kubelet").restart()
    assert wait_killed(bare) == "NodeAffinity"
    assert spared.alive() and not podmend.journal(PODMEND_EVENT="LabelsHeld")
