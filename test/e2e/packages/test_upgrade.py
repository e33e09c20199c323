"""A busy node is upgraded by package from the first release, and loses nothing."""

import pytest

from harness import IDLE, deployment, pod, wait_for
from harness.holding import label_for_kubelet, preflight, run_pods, shown, wait_released
from harness.package import build_release
from harness.podmend import Podmend
from harness.pool import RECYCLED, litter, outcome, pooled, release, traces, wait_outcome
from harness.recovery import (
    CRASH, NEVER_READY, answer, crash_once, evicted, first_pod, launch, on_term, policy, request_restart, runs, said,
    shared_lines, shell_hook, start, status_of, tell, until_told, wait_answer, wait_blocked, wait_evicted, wait_line,
    wait_restarts, wait_said)

FIRST_RELEASE = "463bb2d"
CONFIGURATION = """
[Agent]
HoldLabels=yes
DeleteLimit={}/1h
[Policy]
AllowAnnotations=yes
OnRelease=Restart
KeepVolumes=shared
DeleteOwners=ReplicaSet none
"""


@pytest.fixture
def old_package(package_store):
    return build_release(FIRST_RELEASE, package_store)


def test_an_upgrade_keeps_counts_budget_drift_and_actions_in_flight(old_package, package, own_node):
    node = own_node
    podmend = node.installed_podmend = Podmend(node, old_package)
    podmend.wait_journal(PODMEND_EVENT="Started")
    start(node, CONFIGURATION.format(1))

    label_for_kubelet(node, {"pool": "old"})
    counted = first_pod(launch(node, deployment("counted", runs(CRASH, CRASH, IDLE, log="counted"), app=NEVER_READY,
                                                annotations=policy(failure_limit="3/1h"))))
    spent = first_pod(launch(node, deployment("spent", crash_once("spent"), annotations=policy(recovery="Delete"))))
    in_hook = launch(node, pod("in-hook", runs(IDLE), terminationGracePeriodSeconds=600,
                               app=shell_hook(f"echo hook >>/shared/in-hook; {until_told('go')}")))
    stopping = launch(node, pod(
        "stopping", runs(on_term(f"echo term >>/shared/stopping; {until_told('go')}; exit 0")),
        terminationGracePeriodSeconds=600, app=shell_hook("echo hook >>/shared/stopping")))
    recycled = launch(node, pod("recycled", **pooled(init=runs("true", until_told("go")))))
    (drifted, drifted_container), = run_pods(node, drifted={"nodeSelector": {"pool": "old"}}).items()

    wait_evicted(spent)
    wait_for(spent.gone, "the deleted pod to go")
    wait_restarts(counted, 2)
    wait_said(counted, "ContainerFailed", 2)
    node.label({"pool": "new"})
    wait_said(drifted, "AffinityDrift")
    litter(recycled.wait_ready())
    for each in in_hook, stopping:
        request_restart(each.wait_ready())
    wait_line(node, "in-hook", "hook")
    wait_line(node, "stopping", "term")
    token = release(recycled)
    wait_line(node, "recycled", "start", 2)

    old_pid, starts = podmend.pid(), len(podmend.journal(PODMEND_EVENT="Started"))
    podmend.install_package(package)
    podmend.wait_journal(starts + 1, PODMEND_EVENT="Started")
    assert podmend.pid() != old_pid
    assert status_of(counted)["failures"] == 2 and status_of(drifted)["drifted"]
    assert not outcome(recycled, token) and recycled.condition(RECYCLED, status="False") and not answer(stopping)

    tell(node, "go")
    assert wait_outcome(recycled, token) == "Cleaned" and traces(recycled) == []
    assert shared_lines(node, "recycled") == ["start", "start"]
    for each in in_hook, stopping:
        wait_answer(each)
        wait_restarts(each, 1)
        wait_line(node, each.name, "start", 2)
        assert shared_lines(node, each.name).count("hook") == 1 and each.restart_count() == 1
        wait_said(each, "Restarted", PODMEND_REASON="Requested")

    # One new failure reaches the limit, and the one deletion of this hour has been made.
    counted.kill()
    wait_blocked(counted, "DeleteLimit", PODMEND_CAUSE="FailureLimit")
    assert status_of(counted)["failures"] == 3 and evicted(node) == [spent.uid]
    podmend.configure(CONFIGURATION.format(2)).reload()
    wait_said(counted, "Deleted", PODMEND_REASON="FailureLimit")

    assert preflight(node)[1]["drifted"] == (False, True, "Held")
    operators = shown(node)
    node.service("kubelet").restart()
    podmend.wait_journal(PODMEND_EVENT="LabelsReleased", PODMEND_REASON="Admitted")
    wait_released(node, operators)
    assert drifted.exec("echo alive").stdout == "alive\n" and drifted.container_id() == drifted_container

    assert len(said(drifted, "AffinityDrift")) == 1 and len(said(counted, "ContainerFailed")) == 3
    assert [len(said(each, "Restarted")) for each in (in_hook, stopping)] == [1, 1]
    assert not any(said(each, "ContainerFailed") for each in (in_hook, stopping, recycled, drifted))
    assert not podmend.crashes()
