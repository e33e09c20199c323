"""Init containers, sidecars, Jobs, static pods and per-container rules are treated as the kubelet treats them."""

import pytest

from harness import IDLE, container, deployment, job, pod, wait_for
from harness.recovery import (
    ANNOTATIONS_RULE, CRASH, NEVER_READY, evicted, evictions, first_pod, launch, policy, request_restart, runs, said,
    shared_lines, sharing, start, wait_answer, wait_blocked, wait_health, wait_restarts, wait_said)

FAILS_ON_SIGTERM = "trap 'exit 1' TERM; sleep 9999 & wait"


def failed_containers(each):
    return [entry["POD_CONTAINER"] for entry in said(each, "ContainerFailed")]


def test_init_containers_sidecars_and_ephemeral_containers(node):
    start(node)
    eager = policy(recovery="RestartPod", max_restart_delay="1s")
    retried = launch(node, pod("retried", annotations=eager, initContainers=[
        container("first", runs("true", log="first")), container("second", runs(CRASH, CRASH, "true"))]))
    plain = launch(node, pod("plain", initContainers=[
        container("init", runs("true")), container("sidecar", restartPolicy="Always")])).wait_ready()

    node.api.patch(f"{plain.path}/ephemeralcontainers",
                   {"spec": {"ephemeralContainers": [container("debug", CRASH)]}}, "strategic")
    wait_for(lambda: "terminated" in plain.container_status("debug").get("state", {}), "the debugger to end")
    request_restart(plain, restart_containers="init")
    wait_blocked(plain, "RestartPolicy")
    request_restart(plain, "2", restart_containers="sidecar")
    wait_answer(plain, "2")
    wait_restarts(plain, 1, "sidecar")
    assert not failed_containers(plain)

    plain.exec("kill 1", "sidecar", check=False)  # it is meant to run, so a clean exit is a failure too
    wait_said(plain, "ContainerFailed", POD_CONTAINER="sidecar", EXIT_CODE=0)
    assert plain.restart_count("app") == 0 and shared_lines(node, "plain") == ["start"]

    retried.wait_ready()
    assert failed_containers(retried) == ["second", "second"]
    assert not said(retried, "Restarted") and shared_lines(node, "first") == ["start"]


def test_jobs(node):
    start(node, ANNOTATIONS_RULE + "Recovery=Delete\nMaxRestartDelaySec=1s\n"
                                   "[Policy]\nSelector=app!=retried\nDeleteOwners=Job\n")
    jobs = {manifest["metadata"]["name"]: launch(node, manifest) for manifest in [
        job("done", "sleep 1", initContainers=[container("sidecar", FAILS_ON_SIGTERM, restartPolicy="Always")]),
        job("failed", CRASH, workload_spec={"backoffLimit": 0}),
        job("retried", runs(CRASH, CRASH, "true"), restartPolicy="OnFailure"),
        job("listed", runs(CRASH, IDLE), restartPolicy="OnFailure")]}
    done, failed, retried, listed = map(first_pod, jobs.values())

    wait_blocked(listed, "NotRecreated")
    wait_blocked(retried, "OwnerKind")
    wait_health(failed, "False", "Crashed")
    for name, outcome in ("done", "Complete"), ("failed", "Failed"), ("retried", "Complete"):
        wait_for(lambda: jobs[name].condition(outcome, status="True"), f"the job {name} to be {outcome}")
    wait_health(retried, "True", "Recovered")

    assert done.container_status("sidecar")["state"]["terminated"]["exitCode"] != 0
    assert [failed_containers(each) for each in (done, failed, retried)] == [[], ["app"], ["app", "app"]]
    assert not evicted(node) and not node.podmend.journal(PODMEND_EVENT="Restarted")
    assert [len(shared_lines(node, retried.name)), failed.restart_count()] == [3, 0]


def test_a_static_pod_is_restarted_but_never_deleted(node):
    start(node, ANNOTATIONS_RULE + "Recovery=Delete\nDeleteOwners=Node none\n")
    mirror = node.create_static_pod(sharing(node, pod("static", runs(IDLE), app=NEVER_READY))).wait_running()
    mirror.kill()
    wait_said(mirror, "ContainerFailed", POD_NAME=mirror.name, EXIT_CODE=137)
    wait_blocked(mirror, "OwnerKind")
    wait_health(mirror, "False", "Crashed")
    wait_restarts(mirror, 1)

    request_restart(mirror)
    wait_answer(mirror)
    wait_restarts(mirror, 2)
    assert mirror.alive() and not evictions(node)
    assert failed_containers(mirror) == ["app"] and len(shared_lines(node, mirror.name)) == 3


@pytest.mark.full
def test_a_containers_own_restart_rules_come_before_the_pods(node):
    """Needs Kubernetes 1.34 or later."""
    start(node)
    retry_42 = {"restartPolicy": "Never", "restartPolicyRules": [
        {"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}]}
    eager = policy(recovery="RestartPod", max_restart_delay="1s")
    always = launch(node, pod("always", runs("exit 0", IDLE), restartPolicy="Never", app={"restartPolicy": "Always"}))
    one_shot = first_pod(launch(node, deployment("one-shot", annotations=policy(recovery="Delete"), containers=[
        container("app"), container("task", runs("true"), restartPolicy="Never")])))
    matching, other = [
        launch(node, pod(name, annotations=eager, containers=[
            container("app"), container("task", runs(f"sleep 2; exit {code}", IDLE), **retry_42)]))
        for name, code in [("matching", 42), ("other", 43)]]

    wait_said(always, "ContainerFailed", EXIT_CODE=0)
    wait_restarts(always, 1)
    request_restart(always)
    wait_answer(always)
    request_restart(one_shot.wait_running(), restart_containers="task")
    wait_blocked(one_shot, "RestartPolicy")

    wait_said(matching, "Restarted", POD_CONTAINER="app")
    wait_said(other, "ContainerFailed", EXIT_CODE=43)
    # A container that has ended for good does not keep its pod from being healthy.
    wait_said(other, "Recovered")
    assert other.restart_count("app") == 0 and not said(other, "Restarted")
    assert [len(shared_lines(node, each.name)) for each in (one_shot, matching, other)] == [1, 2, 1]
    assert not failed_containers(one_shot) and not evictions(node)
