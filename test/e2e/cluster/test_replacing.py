"""Whether replacing helps, where the next pod goes, what that says about a node, and restarts that take turns."""

import pytest

from harness import IDLE, deployment, holds_for, pdb, wait_for
from harness.fleet import MANIFEST, NO_LOCAL_LIMIT, accepted, journal, spread, start_all
from harness.recovery import (launch, on_term, request_restart, shared_lines, shell_hook, start, tell, until_told,
                              wait_answer, wait_seen_ready)

FAILS_HERE = "podmend.io/PodsFailHere"
ELSEWHERE = f"{NO_LOCAL_LIMIT}[Policy]\nRecovery=Delete\nReplaceElsewhere=yes\n"
BROKEN = "/var/tmp/broken"
PATIENCE = 400


def drawn_to(node, name):
    """A workload that the scheduler sends to that node if it may, and that fails on any node that has BROKEN."""
    there = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node.name]}]}
    return deployment(
        name, f"[ ! -e /host/broken ] || exit 1; {IDLE}",
        volumes=[{"name": "host", "hostPath": {"path": "/var/tmp"}}],
        app={"volumeMounts": [{"name": "host", "mountPath": "/host"}]},
        affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 100, "preference": there}]}})


def wait_uncordoned(node):
    __tracebackhide__ = True
    wait_for(lambda: not node.cordoned() and "podmend.io/hold" not in node.annotations(), "the cordon to end")


def blamed(cluster):
    return [node.name for node in cluster.nodes if node.object.condition(FAILS_HERE, status="True")]


def test_pods_leave_a_node_that_they_fail_on_and_its_condition_says_so_until_it_is_mended(cluster):
    bad = cluster.workers[0]
    cluster.apply(MANIFEST)
    start_all(cluster, ELSEWHERE)
    bad.write(BROKEN, "")
    workloads = [cluster.create(drawn_to(bad, name)) for name in ("a", "b", "c")]

    wait_for(lambda: blamed(cluster), "the Node's condition", PATIENCE, interval=1)
    assert blamed(cluster) == [bad.name]
    assert all(f"{cluster.namespace}/{each.name}" in bad.object.condition(FAILS_HERE)["message"] for each in workloads)
    assert all(each.wait_pods(ready=True)[0].node != bad for each in workloads)
    wait_uncordoned(bad)

    bad.podmend.stop()
    assert not blamed(cluster)
    bad.podmend.start()
    wait_for(lambda: blamed(cluster), "the condition to be back")

    bad.remove(BROKEN)
    workloads[0].pods()[0].delete()
    wait_for(lambda: bad.object.condition(FAILS_HERE, status="False"), "the condition to clear")
    assert {entry["_HOSTNAME"] for entry in journal(cluster, "PodsFailHere")} == {bad.name}


@pytest.mark.full
@pytest.mark.parametrize("ends", [False, True], ids=["bad-release", "outage"])
def test_trouble_on_all_nodes_blames_none(cluster, ends):
    cluster.apply(MANIFEST)
    start_all(cluster, ELSEWHERE)
    for node in cluster.nodes:
        node.write(BROKEN, "")
    workloads = [cluster.create(drawn_to(cluster.workers[0], name)) for name in ("a", "b", "c")]
    wait_for(lambda: len({entry["POD_NAME"][0] for entry in journal(cluster, "ActionBlocked", PODMEND_REASON="GaveUp")})
             == 3, "podmend to give up on each", PATIENCE, interval=1)
    assert len(accepted(cluster)) == 9

    for node in cluster.nodes if ends else []:
        node.remove(BROKEN)
    for each in workloads if ends else []:
        wait_for(lambda: each.pods()[0].condition("podmend.io/ContainerHealthy", status="True"), f"{each} to recover",
                 PATIENCE)
    # A node reads its owners' records anew at its start, and judges within seconds.
    start_all(cluster, ELSEWHERE)
    holds_for(lambda: not blamed(cluster), "no node is blamed", 20, interval=1)
    assert not journal(cluster, "PodsFailHere") and not any(node.object.condition(FAILS_HERE) for node in cluster.nodes)


def test_the_cordon_ends_without_the_daemon_and_an_operators_stays(node):
    def begin(name):
        node.create(drawn_to(node, name))
        wait_for(node.cordoned, "the cordon", interval=0.05)

    node.write(BROKEN, "")
    node.podmend.drop_in("[Service]\nRestart=no").environment(PODMEND_CRASH_AT="after-cordon")
    start(node, ELSEWHERE)
    begin("first")
    wait_for(lambda: not node.podmend.active(), "the daemon to be killed")
    wait_uncordoned(node)
    assert not node.podmend.active()

    node.created[-1].delete()
    wait_for(lambda: not node.pods(), "the first workload to go")
    node.podmend.environment()
    start(node, ELSEWHERE)
    begin("second")
    node.api.request("PATCH", node.object.path, {"apiVersion": "v1", "kind": "Node", "spec": {"unschedulable": True}},
                     "application/apply-patch+yaml", fieldManager="operator", force="true")
    wait_for(lambda: "podmend.io/hold" not in node.annotations(), "podmend's cordon to end")
    assert node.cordoned()
    node.remove(BROKEN)


def run_replicas(cluster, policy, hook_seconds, script="", **options):
    """Three on three nodes. They note each start and each hook in one file."""
    cluster.apply(MANIFEST)
    start_all(cluster, f"[Policy]\n{policy}\n")
    hook = shell_hook(f"echo hook $HOSTNAME >>/shared/log; sleep {hook_seconds}")
    web = launch(cluster, deployment("web", f"echo start $HOSTNAME >>/shared/log; {script} {on_term('exit 0')}",
                                     replicas=3, app=hook, terminationGracePeriodSeconds=30, **spread("web"),
                                     **options))
    cluster.create(pdb("web", maxUnavailable=1))
    pods = web.wait_pods(3, ready=True)
    wait_seen_ready(*pods)
    return pods


def check_one_at_a_time(cluster, count):
    lines = wait_for(lambda: len(log := shared_lines(cluster.nodes[0], "log")[3:]) >= 2 * count and log[:2 * count],
                     f"{count} restarts", 900, interval=0.5)
    assert [line.split()[0] for line in lines] == ["hook", "start"] * count
    assert [line.split()[1] for line in lines[::2]] == [line.split()[1] for line in lines[1::2]]


def test_requested_restarts_take_turns_over_all_nodes(cluster):
    pods = run_replicas(cluster, "AllowAnnotations=restart", 1)
    for each in pods:
        request_restart(each)
    check_one_at_a_time(cluster, 3)
    for each in pods:
        wait_answer(each)


@pytest.mark.full
def test_replicas_that_leak_alike_restart_one_at_a_time(cluster):
    # It stops short of the limit, so that no kill depends on the machine's speed.
    leak = (f"(({until_told('leak')}; for step in $(seq 190); do head -c 512k /dev/zero; sleep 1.5; done; sleep 9999)"
            " | tail) </dev/null >/dev/null 2>&1 &")
    run_replicas(cluster, "RestartAtMemory=80%", 15, leak, memory="100Mi")
    tell(cluster.nodes[0], "leak")
    check_one_at_a_time(cluster, 3)
    assert not journal(cluster, "OOMKilled")


@pytest.mark.full
@pytest.mark.parametrize("script, policy", [("exit 1", "FailureLimit=5/10min"),
                                            ("sleep 15; exit 1", "Recovery=Delete\nReplaceLimit=2")],
                         ids=["at-once", "after-15s"])
def test_a_bad_release_is_given_up_on(cluster, script, policy):
    cluster.apply(MANIFEST)
    start_all(cluster, f"{NO_LOCAL_LIMIT}[Policy]\n{policy}\n")
    web = cluster.create(deployment("web", script, workload_spec={"progressDeadlineSeconds": 120},
                                    app={"readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 2}}))
    wait_for(lambda: journal(cluster, "ActionBlocked", PODMEND_REASON="GaveUp"), "podmend to give up", 900, interval=2)
    assert len(accepted(cluster)) == (3 if script == "exit 1" else 2)
    if script == "exit 1":
        wait_for(lambda: web.condition("Progressing", reason="ProgressDeadlineExceeded"), "the rollout to fail", 600)
