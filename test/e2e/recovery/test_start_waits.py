"""Which waits count against a deadline, and which time: only what podmend has watched."""

import time

import pytest

from faults.registry import Registry
from harness import IDLE, deployment, wait_for
from harness.recovery import (
    ANNOTATIONS_RULE, NEVER_READY, evicted, first_pod, launch, policy, probed, runs, said, seconds, shared_path,
    shell_hook, start, tell, until_told, wait_evicted, wait_kept, wait_restarts, wait_said, wait_seen_ready, wait_state,
    wait_witness, waiting_reason)

SETTLED = 12  # a pod is healthy after ten seconds, and the status has whole seconds


def fragile(node, name, script=IDLE, **options):
    """A pod that is ready unless it is made sick."""
    return first_pod(launch(node, deployment(name, script, app=probed(f"[ ! -e /shared/{name}.sick ]"), **options)))


def sicken(target):
    tell(target.node, f"{target.labels()['app']}.sick")
    wait_for(lambda: not target.ready(), f"{target} to be unready")


def heal(target):
    target.node.remove(shared_path(target.node, f"{target.labels()['app']}.sick"))
    target.wait_ready()


def wait_long_ready(*pods):
    for each in pods:
        since = seconds(each.wait_ready().condition("Ready")["lastTransitionTime"])
        wait_for(lambda: time.time() >= since + SETTLED, f"{each} to have been ready for a while")


def test_a_pod_whose_post_start_hook_hangs_is_replaced_at_the_deadline(node):
    hook = shell_hook(f"if mkdir /shared/hanging; then {until_told('go')}; fi", "postStart")
    try:
        web = launch(node, deployment("web", app=hook))
        hung, = web.wait_pods()
        wait_for(lambda: node.exists(shared_path(node, "hanging")), "the hook to run")
        wait_for(lambda: waiting_reason(hung) == "ContainerCreating", "the status to show the wait")

        hung.label({"hung": "yes"})
        covered = time.time()
        start(node, "[Policy]\nSelector=hung\nStartDeadlineSec=8s\n")
        assert seconds(wait_evicted(hung)) >= covered + 8
        wait_said(hung, "Deleted", PODMEND_REASON="StartDeadlineExceeded")
        assert web.wait_pods(ready=True) != [hung]
    finally:
        tell(node, "go")  # the kubelet does nothing else for the pod until the hook has ended


def test_a_pull_in_progress_and_one_queued_behind_it_are_waited_for(node):
    def has_sandbox(each):
        return node.sh('ctr -n k8s.io containers list -q "$1"', f'labels."io.kubernetes.pod.uid"=={each.uid}')

    with Registry(node) as registry:
        registry.flowing.clear()
        pulling, = node.create(deployment("pulling", app=registry.image("large"))).wait_pods()
        wait_for(lambda: registry.asked_for("large"), "the pull to begin")
        queued, = node.create(deployment("queued", app=registry.image("small"))).wait_pods()
        wait_for(lambda: has_sandbox(queued) and queued.events("Pulling"), "the second pull to be due", interval=0.5)

        start(node, "[Agent]\nDeleteLimit=off\n[Policy]\nStartDeadlineSec=5s\n")
        for each in pulling, queued:
            assert "IgnoreBlocks=" in wait_kept(each, "WaitingForImage")["MESSAGE"]
            assert waiting_reason(each) == "ContainerCreating"
        assert not registry.asked_for("small")

        # To delete a pod just as its image has arrived would waste the wait.
        registry.flowing.set()
        for each in pulling, queued:
            wait_for(lambda: said(each, "Recovered") or not each.alive(), f"{each} to recover", interval=0.5)
        assert not evicted(node)


@pytest.mark.full
def test_a_pod_that_was_ready_before_podmend_came_has_no_start_deadline(node):
    never = first_pod(node.create(deployment("never", app=NEVER_READY)))
    before, after = fragile(node, "before"), fragile(node, "after")
    wait_long_ready(before, after)
    sicken(before)

    start(node, "[Agent]\nDeleteLimit=off\n[Policy]\nStartDeadlineSec=5s\n")
    wait_seen_ready(after)
    sicken(after)
    witness = first_pod(node.create(deployment("witness", app=NEVER_READY)))

    for each in never, witness:
        wait_evicted(each)
    assert [each.name for each in (before, after) if said(each, "StartDeadlineExceeded") or not each.alive()] == []


@pytest.mark.full
def test_trouble_that_ended_while_podmend_was_down_is_not_held_against_a_pod(node):
    deadline = 15
    start(node, ANNOTATIONS_RULE + "UnreadyDeadlineSec=1h\n")
    relapsed = fragile(node, "relapsed")
    mended, broken = (fragile(node, name, runs(IDLE), annotations=policy(recovery="Delete"))
                      for name in ("mended", "broken"))
    wait_state("Healthy", relapsed, mended, broken)
    sicken(relapsed)
    wait_state("Unready", relapsed)

    node.podmend.stop()
    heal(relapsed)
    sicken(broken)
    for each in mended, broken:
        each.kill()
    for each in mended, broken:
        wait_restarts(each, 1)
    wait_long_ready(relapsed, mended)
    sicken(relapsed)

    back = time.time()
    start(node, ANNOTATIONS_RULE + f"[Policy]\nSelector=app=relapsed\nUnreadyDeadlineSec={deadline}s\n"
                                   "[Policy]\nSelector=app=witness\nRecovery=Delete\n")
    wait_said(broken, "Deleted", PODMEND_REASON="ContainerFailed")
    wait_witness(node)
    waited = seconds(wait_evicted(relapsed)) - back
    assert (mended.alive(), waited >= deadline) == (True, True), waited
