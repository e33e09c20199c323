"""Running pods outlive a restart of the kubelet after the node's labels have changed."""

import json

from harness import wait_for
from harness.holding import (
    HOLD, HOLD_FILE, assert_untouched, drifted_pod, kubelet_held_back, label_for_kubelet, preflight, requiring,
    run_pods, shown, start_podmend, wait_killed, wait_released)


def node_patches(node):
    return [patch for patch in node.audit(verb="patch", resource="nodes") if "dryRun" not in patch["requestURI"]]


def test_without_a_hold_the_kubelet_kills_the_pod(node):
    victim, = drifted_pod(node, "[Agent]\nHoldLabels=no")
    node.service("kubelet").restart()
    assert wait_killed(victim) == "NodeAffinity"
    assert node.audit() == []
    assert not node.exists("/var/lib/podmend")


def test_changed_removed_and_added_labels_are_held_through_every_kind_of_restart(node):
    kubelet, podmend = node.service("kubelet"), node.podmend
    label_for_kubelet(node, {"pool": "old", "disk": "ssd", "rack": "7", "unrelated": "old"})
    pods = run_pods(node, changed={"nodeSelector": {"pool": "old"}}, removed={"nodeSelector": {"disk": "ssd"}},
                    either={"affinity": requiring("pool", "In", "older", "old")},
                    exists={"affinity": requiring("disk", "Exists")}, less={"affinity": requiring("rack", "Lt", "10")},
                    added={"affinity": requiring("spot", "NotIn", "yes")}, plain={})
    start_podmend(node, HOLD)

    kubelet.restart()
    assert (node_patches(node), node.exists(HOLD_FILE)) == ([], False), "nothing has drifted yet"
    node.wait_kubelet()

    node.label({"pool": "new", "disk": None, "rack": "12", "spot": "yes", "unrelated": "new"})
    operators = shown(node)
    podmend.wait_journal(6, PODMEND_EVENT="AffinityDrift")
    assert preflight(node) == (0, {each.name: (False, True, "Held") for each in pods} |
                               {"plain": (True, True, "Matches")})

    kubelet.restart()
    podmend.wait_journal(PODMEND_EVENT="LabelsReleased", PODMEND_REASON="Admitted")
    wait_released(node, operators)
    assert_untouched(node, pods)
    hold, release = (patch["requestObject"] for patch in node_patches(node) if patch["code"] == 200)
    assert hold["metadata"]["labels"] == {"pool": "old", "disk": "ssd", "rack": "7", "spot": None}
    assert hold["spec"] == {"unschedulable": True}
    assert hold["metadata"]["resourceVersion"] and release["metadata"]["resourceVersion"]
    wait_for(lambda: node.object.events("LabelsHeld") and node.object.events("LabelsReleased"), "the Node's Events")

    for restart in (kubelet.kill, lambda: kubelet.restart().restart()):
        restart()
        wait_released(node, operators)
        assert_untouched(node, pods)

    with kubelet_held_back(node):
        releaser = node.service("podmend-release")
        wait_for(releaser.pid, "the release to be waiting")
        podmend.kill()
        releaser.kill()
        assert shown(node)["labels"]["pool"] == "old"
    wait_released(node, operators)
    assert_untouched(node, pods)

    assert len(podmend.journal(PODMEND_EVENT="AffinityDrift")) == 6
    assert not podmend.journal(PODMEND_EVENT="AffinityRestored"), "held labels were taken for true ones"

    podmend.stop()
    kubelet.restart()
    wait_released(node, operators)
    assert_untouched(node, pods)
    assert not podmend.journal(PODMEND_EVENT="HoldFailed")


def test_installed_after_the_drift_it_saves_the_pods_whose_terms_leave_one_choice(node):
    label_for_kubelet(node, {"pool": "old", "disk": "ssd", "gpu": "a100"})
    pods = run_pods(node, selector={"nodeSelector": {"pool": "old"}}, one={"affinity": requiring("disk", "In", "ssd")},
                    added={"affinity": requiring("spot", "DoesNotExist")})
    lost, = run_pods(node, vague={"affinity": requiring("gpu", "Exists")})
    node.label({"pool": "new", "disk": None, "spot": "yes", "gpu": None})
    operators = shown(node)
    start_podmend(node, HOLD)

    assert preflight(node) == (1, {each.name: (False, True, "Held") for each in pods} |
                               {"vague": (False, False, "UnknownValue")})
    node.service("kubelet").restart()
    wait_released(node, operators)
    assert wait_killed(lost) == "NodeAffinity"
    assert_untouched(node, pods)


def test_preflight_names_exactly_the_pods_that_no_hold_saves(node):
    role = "node-role.kubernetes.io/worker"
    label_for_kubelet(node, {"pool": "old", "tier": "gold", role: "", "rack": "1"})
    saved = run_pods(node, one={"nodeSelector": {"pool": "old"}}, two={"nodeSelector": {"pool": "old"}})
    lost = run_pods(node, role={"nodeSelector": {role: ""}}, gold={"nodeSelector": {"tier": "gold"}})
    label_for_kubelet(node, {"pool": "middle", "tier": "silver"})
    lost |= run_pods(node, outvoted={"nodeSelector": {"pool": "middle"}})
    saved |= run_pods(node, silver={"nodeSelector": {"tier": "silver"}})
    node.label({"pool": "new", role: None})
    operators = shown(node)
    start_podmend(node, HOLD)

    assert preflight(node) == (1, {
        "one": (False, True, "Held"), "two": (False, True, "Held"), "silver": (True, True, "Matches"),
        "role": (False, False, "RestrictedLabel"), "gold": (False, False, "Conflict"),
        "outvoted": (False, False, "Conflict")})
    for each in lost:
        node.podmend.wait_journal(PODMEND_EVENT="PodAtRisk", POD_UID=each.uid)
    node.write("/run/node.json", node.kubectl("get", "node", node.name, "-o", "json").stdout)
    node.write("/run/pods.json", node.kubectl("get", "pods", "-A", "-o", "json").stdout)
    assert preflight(node, "--node", "/run/node.json", "--pods", "/run/pods.json") == preflight(node)

    node.service("kubelet").restart()
    wait_released(node, operators)
    assert [wait_killed(each) for each in lost] == ["NodeAffinity"] * 3
    assert_untouched(node, saved)
    assert not node.podmend.journal(PODMEND_EVENT="Recovered")
    assert "/role" in node.podmend.wait_journal(PODMEND_EVENT="HoldFailed", PODMEND_REASON="RestrictedLabel")["MESSAGE"]


def test_preflight_names_the_pod_that_a_taint_fails(node):
    node.podmend.configure(HOLD)
    toleration = {"key": "repair", "operator": "Equal", "value": "soon", "effect": "NoExecute"}
    saved = run_pods(node, tolerant={"tolerations": [toleration]}, any={"tolerations": [{"operator": "Exists"}]})
    lost = run_pods(node, plain={}, value={"tolerations": [{**toleration, "value": "late"}]},
                    effect={"tolerations": [{**toleration, "effect": "NoSchedule"}]})
    node.service("kube-controller-manager").stop()  # or it would evict them before the kubelet has its say
    node.taint("repair", "NoExecute", "soon")
    node.taint("other", "NoSchedule")

    assert preflight(node) == (1, {each.name: (True, True, "Matches") for each in saved} |
                               {each.name: (True, False, "NoExecuteTaint") for each in lost})
    node.service("kubelet").restart()
    assert [wait_killed(each) for each in lost] == ["TaintToleration"] * 3
    assert_untouched(node, saved)


def test_a_pod_admitted_during_a_hold_gets_none_of_its_own(node):
    pods = drifted_pod(node)
    operators = shown(node)
    with kubelet_held_back(node):
        assert json.loads(shown(node)["hold"])["labels"] == {"pool": {"original": "new", "held": "old"}}
        assert preflight(node) == (0, {"drifted": (False, True, "Held")})
        late = node.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "late"},
                            "spec": next(iter(pods)).get()["spec"]})
    late.wait_running()
    wait_released(node, operators)

    next(iter(pods)).delete(grace=0)
    assert preflight(node) == (1, {"late": (False, False, "AdmittedDuringHold")})
    node.service("kubelet").restart()
    assert wait_killed(late) == "NodeAffinity"
    assert len(node.podmend.journal(PODMEND_EVENT="LabelsHeld")) == 1
