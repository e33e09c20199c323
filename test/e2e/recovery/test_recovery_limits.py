"""Escalation, and the limits and brakes that keep it from becoming a storm."""

import pytest

from harness import HOG, IDLE, container, deployment, pod, statefulset, wait_for
from harness.holding import label_for_kubelet
from harness.recovery import (
    ANNOTATIONS_RULE, CRASH, NEVER_READY, answer, crash_once, evicted, evictions, first_pod, kill, launch, policy,
    request_restart, runs, said, seconds, shared_lines, spare_oom_survivors, start, wait_answer, wait_blocked,
    wait_evicted, wait_said)


def test_a_pod_restarts_in_place_until_its_failure_limit_and_is_replaced_once(node):
    start(node, "[Policy]\nFailureLimit=3/5min\n[Policy]\nSelector=app=sparse\nFailureLimit=3/5s\n")
    flaky = launch(node, deployment("flaky", runs(CRASH, CRASH, CRASH, IDLE, log="flaky")))
    sparse = first_pod(launch(node, deployment("sparse", runs(CRASH, "sleep 6; exit 1", CRASH, IDLE))))
    # What the first container leaves in the volume counts against the pod's memory until the pod is gone.
    fill, work = "dd if=/dev/zero of=/cache/full bs=1M count=44", "dd if=/dev/zero of=/dev/null bs=32M count=1"
    full = launch(node, deployment(
        "full", runs(f"{fill}; exec {work}", f"{work} || exit; {IDLE}", log="full"), memory="64Mi",
        volumes=[{"name": "cache", "emptyDir": {"medium": "Memory"}}],
        app={"volumeMounts": [{"name": "cache", "mountPath": "/cache"}]}))

    old = {workload: first_pod(workload) for workload in (flaky, full)}
    for workload, reason in (flaky, "Crashed"), (full, "OOMKilled"):
        wait_said(old[workload], "Deleted", PODMEND_REASON="FailureLimit")
        assert [(entry["PODMEND_REASON"], entry["PODMEND_ACTION"]) for entry in said(old[workload], "ContainerFailed")
                ] == [(reason, "none"), (reason, "none"), (reason, "delete")]
    wait_said(sparse, "ContainerFailed", 3, PODMEND_ACTION="none")
    for workload in flaky, full:
        new, = workload.wait_pods(ready=True)
        assert new != old[workload] and new.restart_count() == 0 and len(shared_lines(node, workload.name)) == 4
    assert sorted(evicted(node)) == sorted(each.uid for each in old.values())


def test_deletions_slow_down_per_owner_across_a_restart(node):
    start(node, "[Policy]\nRecovery=Delete\n")
    node.create(statefulset("db", initContainers=[container("init", CRASH)]))
    node.podmend.wait_journal(2, PODMEND_EVENT="Deleted")
    kill(node)
    other = first_pod(launch(node, deployment("other", crash_once("other"))))
    wait_evicted(other)
    assert not said(other, "ActionBlocked")

    requests = wait_for(lambda: len(found := evictions(node, name="db-0", code=201)) >= 3 and found, "three evictions")
    first, second, third = map(seconds, requests[:3])
    assert second - first >= 10 and third - second >= 20
    assert node.podmend.journal(PODMEND_EVENT="ActionBlocked", PODMEND_REASON="OwnerBackoff", POD_NAME="db-0")


def test_the_node_limit_holds_across_owners_and_none_starves(node):
    start(node, "[Agent]\nDeleteLimit=3/10s\n[Policy]\nRecovery=Delete\n")
    node.podmend.cli("pause")  # so that all ten are in the queue before any replacement
    # Each crashes once, since a pod that the kubelet is just starting again lets the next one go first.
    workloads = [launch(node, deployment(f"web{n}", runs(CRASH, IDLE), app=NEVER_READY)) for n in range(10)]
    originals = [first_pod(workload) for workload in workloads]
    for each in originals:
        wait_blocked(each, "Paused")
    node.podmend.cli("resume")

    wait_for(lambda: len(evicted(node)) >= 12, "twelve evictions")
    assert set(evicted(node)[:9]) < {each.uid for each in originals} < set(evicted(node)[:12])
    times = [seconds(request) for request in evictions(node, code=201)]
    assert min(fourth - first for first, fourth in zip(times, times[3:])) >= 10
    assert "DeleteLimit=" in node.podmend.journal(PODMEND_REASON="DeleteLimit")[0]["MESSAGE"]


# Each automatic action: the name of its workload, its setting, and the cause that podmend gives.
DELETIONS = [("crash", "Recovery=Delete", "ContainerFailed"), ("limit", "FailureLimit=1/1h", "FailureLimit"),
             ("oom", "OnOOM=Delete", "OOMKilled"), ("start", "StartDeadlineSec=2s", "StartDeadlineExceeded"),
             ("unready", "UnreadyDeadlineSec=1s", "UnreadyDeadlineExceeded"),
             ("drift", "OnDrift=Delete", "AffinityDrift")]
RESTARTS = [("together", "Recovery=RestartPod", "ContainerFailed"), ("survivor", "OnOOM=Restart", "OOMKilled"),
            ("capped", "MaxRestartDelaySec=1s", "MaxRestartDelay")]
EVERY_RULE = "[Agent]\nDeleteLimit=off\n" + "".join(
    f"[Policy]\nSelector=app={name}\n{setting}\n" for name, setting, _ in DELETIONS + RESTARTS)


def provoke_every_action(node):
    """Returns the pods by the names of their workloads. None of them recovers by itself."""
    label_for_kubelet(node, {"color": "red"})
    child_oom = runs(f"{HOG}; {IDLE}", IDLE)
    workloads = [launch(node, manifest) for manifest in [
        deployment("unready", runs(CRASH, IDLE, CRASH)),
        deployment("crash", runs(CRASH, IDLE), app=NEVER_READY),
        deployment("limit", runs(CRASH, IDLE), app=NEVER_READY),
        deployment("oom", child_oom, app=NEVER_READY),
        deployment("start", app=NEVER_READY),
        deployment("drift", nodeSelector={"color": "red"}),
        deployment("together", containers=[container("helper", **NEVER_READY), container("app")]),
        deployment("survivor", child_oom, app=NEVER_READY),
        deployment("capped", CRASH)]]
    pods = {workload.name: first_pod(workload) for workload in workloads}
    pods["together"].wait_running("helper").wait_running("app").kill("app")
    pods["drift"].wait_ready()
    node.label({"color": "blue"})
    for name, event in [("crash", "ContainerFailed"), ("limit", "ContainerFailed"), ("oom", "OOMKilled"),
                        ("start", "StartDeadlineExceeded"), ("drift", "AffinityDrift"), ("survivor", "OOMKilled"),
                        ("together", "ContainerFailed"), ("capped", "ContainerFailed"), ("unready", "Recovered")]:
        wait_said(pods[name], event)
    pods["unready"].kill()
    wait_said(pods["unready"], "UnreadyDeadlineExceeded")
    return pods


@pytest.mark.parametrize("brake", ["Recovery=None", "DryRun=yes", pytest.param("pause", marks=pytest.mark.full)])
def test_a_brake_stops_every_automatic_action(node, brake):
    spare_oom_survivors(node)
    start(node, EVERY_RULE + ("" if brake == "pause" else f"[Policy]\n{brake}\n"))
    if brake == "pause":
        node.podmend.cli("pause")
        kill(node)
    pods = provoke_every_action(node)
    for name, _, cause in DELETIONS + RESTARTS:
        if brake == "pause":
            wait_blocked(pods[name], "Paused", PODMEND_CAUSE=cause)
        elif brake == "DryRun=yes":
            event = "Deleted" if name in [each[0] for each in DELETIONS] else "Restarted"
            wait_said(pods[name], event, PODMEND_REASON=cause, PODMEND_DRY_RUN=1)

    assert not evictions(node)
    assert [pods[name].restart_count() for name in ("together", "survivor")] == [0, 0]
    assert not [entry for entry in node.podmend.journal(PODMEND_EVENT="Restarted") if "PODMEND_DRY_RUN" not in entry]
    assert not [request for request in node.audit(verb="patch") if "podmend.io/sync" in str(request["requestObject"])]

    # It was the brake that held them back.
    if brake == "pause":
        node.podmend.cli("resume")
    else:
        node.podmend.configure(EVERY_RULE).reload()
    for name, _, _ in DELETIONS:
        wait_evicted(pods[name])
    # Under Recovery=None, the moment for a restart after a failure or an OOM has passed for good.
    for name, _, cause in RESTARTS[-1:] if brake == "Recovery=None" else RESTARTS:
        wait_for(lambda: [entry for entry in said(pods[name], "Restarted", PODMEND_REASON=cause)
                          if "PODMEND_DRY_RUN" not in entry], f"{name} to be restarted")


def test_the_node_annotation_pauses_requests_too(node):
    node.annotate({"podmend.io/paused": ""})
    start(node, ANNOTATIONS_RULE + "Recovery=Delete\n")
    asked = node.create(pod("asked", annotations=policy(recovery="None")))
    crasher = first_pod(launch(node, deployment("crasher", crash_once("crasher"), app=NEVER_READY)))
    request_restart(asked.wait_ready())
    for each in asked, crasher:
        wait_blocked(each, "Paused")
    kill(node)
    node.podmend.cli("resume", check=False)  # which lifts only its own pause
    wait_blocked(first_pod(launch(node, deployment("later", crash_once("later")))), "Paused")
    assert not evictions(node) and not answer(asked) and asked.restart_count() == 0

    node.annotate({"podmend.io/paused": None})
    wait_evicted(crasher)
    wait_answer(asked)
