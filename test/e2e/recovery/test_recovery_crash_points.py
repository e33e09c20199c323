"""podmend is killed at each step of an eviction and of a restart. The action is finished, and never doubled."""

import pytest

from harness import IDLE, container, deployment, pod, statefulset, wait_for
from harness.recovery import (
    ANNOTATIONS_RULE, CRASH, NEVER_READY, crash_once, evicted, evicted_uid, evictions, first_pod, launch, policy,
    request_restart, runs, said, shared_lines, start, wait_answer, wait_blocked, wait_evicted, wait_restarts, wait_said)

DELETE = ANNOTATIONS_RULE + "Recovery=Delete\n"


def arm(node, point, configuration=ANNOTATIONS_RULE):
    node.podmend.environment(PODMEND_CRASH_AT=point)
    start(node, configuration)


def wait_crash(node, point):
    wait_for(lambda: node.exists(f"/run/podmend/crashed-{point}"), f"podmend to die {point}")


@pytest.mark.parametrize("point", ["before-evict", "after-evict"])
def test_an_eviction_is_made_and_charged_once(node, point):
    arm(node, point, DELETE + "[Agent]\nDeleteLimit=1/1h\n")
    web = launch(node, deployment("web", crash_once("web"), app=NEVER_READY))
    victim = first_pod(web)
    wait_crash(node, point)
    wait_said(victim, "Deleted")
    wait_for(victim.gone, "the pod to go")

    wait_blocked(first_pod(launch(node, deployment("next", crash_once("next")))), "DeleteLimit")
    # If podmend dies before the reply, the server carries the eviction out and yet audits it as 504.
    assert [evicted_uid(request) for request in evictions(node)] == [victim.uid]
    assert len(said(victim, "Deleted")) == len(said(victim, "ContainerFailed")) == 1
    assert web.wait_pods() != [victim]


def test_a_recorded_eviction_spares_a_namesake(node):
    node.podmend.drop_in("[Service]\nRestart=no")
    arm(node, "before-evict", DELETE)
    db = launch(node, statefulset("db", crash_once("db"), app=NEVER_READY))
    old = first_pod(db)
    wait_crash(node, "before-evict")
    old.delete()
    wait_for(old.gone, "the old pod to go")
    namesake, = db.wait_pods()
    namesake.wait_running()

    node.podmend.environment()
    start(node, DELETE)
    witness = first_pod(launch(node, deployment("witness", crash_once("witness"))))
    wait_evicted(witness)
    assert namesake.alive() and evicted(node) == [witness.uid]


# How often the hook may have run: one that may have been started is never started again.
HOOK_RUNS = {"before-hook": {0, 1}, "during-hook": {0, 1}}


@pytest.mark.full
@pytest.mark.parametrize("points", [
    "before-hook during-hook after-hook", "before-stop during-stop after-stop", "before-remove after-remove",
    "before-sync after-sync", "before-answer after-answer"], ids=lambda points: points.rpartition("-")[2])
def test_a_requested_restart_is_made_once(node, points):
    # After a crash the kubelet backs off, so every step is needed. The step under test lasts long enough to be
    # interrupted, and a container that ignores SIGTERM ends only if its stop is seen through.
    command = "echo hook >>/shared/$HOSTNAME" + "; sleep 2" * ("hook" in points)
    hook = {"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", command]}}}}
    script = runs(CRASH, "exec sleep 9999" if "stop" in points else IDLE)
    pods = {point: launch(node, pod(point, script, app=hook, terminationGracePeriodSeconds=4))
            for point in points.split()}
    for each in pods.values():
        wait_restarts(each, 1)

    for point, each in pods.items():
        arm(node, point)
        request_restart(each)
        wait_crash(node, point)
        wait_answer(each)
        wait_restarts(each, 2)
        wait_for(lambda: "podmend.io/sync" not in each.annotations(), "podmend to tidy up")

    wait_said(node.create(pod("witness", CRASH)), "ContainerFailed")
    for point, each in pods.items():
        lines = shared_lines(node, point)
        assert (lines.count("start"), each.restart_count(), each.running()) == (3, 2, True), point
        assert lines.count("hook") in HOOK_RUNS.get(point, {1}), point
        assert len(said(each, "Restarted")) == 1 and not said(each, "ContainerFailed"), point


@pytest.mark.full
def test_an_automatic_restart_is_made_once(node):
    """Were podmend's own stop taken for a failure after the crash, RestartPod would go round in circles."""
    pods = {point: node.create(pod(point, containers=[container("app"), container("helper", "exec sleep 9999")],
                                   annotations=policy(recovery="RestartPod")))
            for point in ("before-stop", "during-stop", "after-stop")}
    for point, each in pods.items():
        each.wait_ready()
        arm(node, point)
        each.kill("app")
        wait_crash(node, point)
        wait_said(each, "Restarted")

    for point, each in pods.items():
        wait_said(each, "Recovered")
        assert [each.restart_count(name) for name in ("app", "helper")] == [1, 1], point
        assert len(said(each, "Restarted")) == len(said(each, "ContainerFailed")) == 1, point
