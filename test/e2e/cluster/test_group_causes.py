"""A group's action beside the member's other causes: neither hides the other."""

import pytest

from harness import HOG, IDLE, pod, wait_for
from harness.fleet import MANIFEST, RESTART_GROUP, accepted, group, records, run_group, wait_at_rest, wait_noted
from harness.recovery import (CRASH, NEVER_READY, evicted_uid, launch, on_term, runs, said, start, tell, until_told,
                              wait_blocked, wait_evicted, wait_said, wait_state)

DELETABLE = "DeleteOwners=ReplicaSet StatefulSet none\nIgnoreBlocks=OrderedStart\n"
MEMBER = {"labels": {"app": "x"}}


def test_a_member_without_shared_state_keeps_its_own_restarts(node):
    start(node, f"{RESTART_GROUP}RestartAtMemory=80%\nMaxRestartDelaySec=1s")
    member = launch(node, pod("member", runs(CRASH, CRASH, on_term("exit 0")), memory="100Mi", **MEMBER))
    wait_blocked(member, "SharedState")
    wait_said(member, "Restarted", PODMEND_REASON="MaxRestartDelay")

    wait_state("Healthy", member)
    member.exec("((head -c 74m /dev/zero; for step in $(seq 20); do head -c 1m /dev/zero; sleep 0.2; done; "
                "sleep 9999) | tail) </dev/null >/dev/null 2>&1 &", check=False)
    wait_said(member, "Restarted", PODMEND_REASON="MemoryThreshold")
    assert not said(member, "GroupIncident")


@pytest.mark.full
def test_a_member_that_dies_of_an_oom_kill_tells_its_group_before_it_is_deleted(node):
    node.apply(MANIFEST)
    start(node, f"{RESTART_GROUP}{DELETABLE}OnOOM=Delete")
    peers = run_group(node, group("x", size=1))
    victim = launch(node, pod("victim", f"{until_told('hog')}; exec {HOG}", memory="32Mi", **MEMBER)).wait_ready()
    wait_at_rest(peers)

    tell(node, "hog")
    assert wait_said(victim, "Deleted")["PODMEND_REASON"] == "OOMKilled"
    assert said(victim, "GroupIncident")
    wait_noted(peers, 2)
    assert len(accepted(node)) == 1


@pytest.mark.full
def test_a_reload_to_delete_group_applies_to_a_failure_that_has_not_healed(node):
    node.apply(MANIFEST)
    base = f"[Agent]\nDeleteLimit=off\n[Policy]\nGroupBy=app\n{DELETABLE}"
    start(node, base)
    peer = node.create(pod("peer", **MEMBER)).wait_ready()
    failed = launch(node, pod("failed", runs(CRASH, IDLE), app=NEVER_READY, **MEMBER))
    wait_said(failed, "ContainerFailed")
    wait_for(lambda: failed.restart_count() == 1, "the kubelet to start it again")

    node.podmend.configure(f"{base}[Rule]\nAction=DeleteGroup").reload()
    wait_evicted(failed)
    wait_evicted(peer)


@pytest.mark.full
def test_a_rule_for_groups_leaves_a_pod_in_no_group_to_the_kubelet(node):
    node.apply(MANIFEST)
    start(node, f"[Policy]\nGroupBy=run\nFailureLimit=2/1h\n{DELETABLE}[Rule]\nExitCodes=1\nAction=RestartGroup")
    stray, control = (launch(node, pod(name, runs(script, script, IDLE)))
                      for name, script in (("stray", CRASH), ("control", "exit 2")))
    wait_evicted(control)
    assert wait_said(stray, "ContainerFailed", 2)["PODMEND_ACTION"] == "none"
    wait_said(stray, "Recovered")
    assert list(map(evicted_uid, accepted(node))) == [control.uid] and not records(node)
