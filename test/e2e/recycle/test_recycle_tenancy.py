"""A recycle ends a tenancy whole, whatever else happens to the pod at that time."""

import pytest

from faults.webhook import EvictionWebhook
from harness import IMAGE, pod, wait_for
from harness.pool import (KEPT_VOLUME, POOL_POLICY, RECYCLED, RELEASE, RELEASED, SLOW_RETURN, answers, disk_of, litter,
                          outcome, pooled, ready_pods, release, traces, wait_outcome, wait_recycled)
from harness.recovery import (HEALTHY, answer, evictions, on_term, policy, request_restart, said, start, status_of,
                              wait_answer, wait_restarts, wait_said)

SLOW = pooled([KEPT_VOLUME], SLOW_RETURN)


def wait_other_restart(node):
    """Podmend has restarted another pod on request, so it has had the time to act on all that came before."""
    witness = node.create(pod("witness")).wait_ready()
    request_restart(witness)
    wait_answer(witness)


def release_and_hold_up(target):
    """Returns the token once the pod is wiped, and its init container waits for let_return()."""
    token = release(target)
    wait_for(lambda: target.running("init"), "the init container to run again")
    return token


def let_return(target):
    target.node.write(f"{disk_of(target, 'kept')}/go", "")


def test_the_last_tenants_requests_and_failures_end_with_the_release(node):
    start(node, POOL_POLICY + "FailureLimit=2/1h\n")
    asked, crashed, doomed = ready_pods(node, asked=pooled(), crashed=pooled(),
                                        doomed=pooled(annotations=policy(recovery="Delete", delete_delay="1h")))
    for each in crashed, doomed:
        each.kill()
    for each in crashed, doomed:
        wait_said(each, "ContainerFailed")
        wait_restarts(each, 1)

    tokens = {asked: release(asked, policy(restart="mine")), crashed: release(crashed), doomed: release(doomed)}
    containers = {}
    for each, token in tokens.items():
        assert wait_outcome(each, token) == "Cleaned"
        assert not each.condition(HEALTHY, status="False")
        containers[each] = each.container_id()
    assert answer(asked) == "mine"
    doomed.annotate(policy(delete_delay="0"))
    assert [status_of(each)["failures"] for each in tokens] == [0, 0, 0]

    crashed.kill()
    assert "(failure 1 of this pod; 1 failure," in wait_said(crashed, "ContainerFailed", 2)["MESSAGE"]
    node.podmend.kill()
    wait_other_restart(node)
    assert [each.container_id() for each in (asked, doomed)] == [containers[asked], containers[doomed]]
    assert not said(asked, "Restarted") and not evictions(node)


def test_a_release_takes_over_from_a_restart_that_would_last_an_hour(node):
    start(node, POOL_POLICY)
    deaf, = ready_pods(node, deaf=pooled(script=on_term("touch /disk/signalled") + "; exec sleep 9999",
                                         terminationGracePeriodSeconds=3600))
    litter(deaf)
    request_restart(deaf)
    wait_for(lambda: node.exists(f"{disk_of(deaf)}/signalled"), "the restart's SIGTERM")

    assert wait_outcome(deaf, release(deaf)) == "Cleaned"
    assert traces(deaf) == []
    wait_said(deaf, "ActionCancelled", PODMEND_REASON="Released")
    wait_answer(deaf)
    assert not said(deaf, "ContainerFailed") and not said(deaf, "ActionFailed")
    deaf.delete(grace=1)


@pytest.mark.full
def test_a_recycle_ends_without_its_token_or_its_label(node):
    start(node, "[Policy]\nKeepVolumes=kept\n[Policy]\nSelector=pool\nAllowAnnotations=release\nOnRelease=Restart")
    member = {**SLOW, "labels": {"pool": "a"}}
    untokened, unlabelled, early = ready_pods(node, untokened=member, unlabelled=member, early=member)
    for each in untokened, unlabelled:
        litter(each)
        release_and_hold_up(each)
    untokened.annotate({RELEASE: None})
    unlabelled.label({"pool": None})

    for each in untokened, unlabelled:
        let_return(each)
    for each in untokened, unlabelled:
        wait_recycled(each, "True", "Cleaned")
        assert traces(each.wait_ready()) == []

    node.podmend.cli("pause")
    release(early)
    wait_recycled(early, "False", "Paused")
    early.annotate({RELEASE: None})
    assert "Release it again" in wait_recycled(early, "False", "Withdrawn")


def test_a_pod_that_gains_an_ephemeral_container_is_never_reusable(node):
    start(node, POOL_POLICY + "KeepVolumes=kept\n")
    target, = ready_pods(node, target=SLOW)
    # No disruption budget would do: it bounds no pod whose init container runs.
    with EvictionWebhook(node) as webhook:
        webhook.register(target)
        token = release_and_hold_up(target)
        node.api.patch(f"{target.path}/ephemeralcontainers", {"spec": {"ephemeralContainers": [
            {"name": "debug", "image": IMAGE, "imagePullPolicy": "Never", "command": ["sleep", "9999"]}]}}, "strategic")
        assert "ephemeral container" in wait_said(target, "ActionFailed")["MESSAGE"]
        let_return(target)

        wait_for(lambda: target.condition("ContainersReady", status="True"), "the pod to be back")
        refusals = len(webhook.denied)
        wait_for(lambda: len(webhook.denied) > refusals, "another try")
        assert (outcome(target, token), answers(target)) == (None, [])
        assert target.condition(RECYCLED, status="False", reason="Released")


def test_only_the_ledger_says_that_a_release_is_done(node):
    start(node, POOL_POLICY)
    forged, unseen = ready_pods(node, forged=pooled(), unseen=pooled())
    litter(forged)
    litter(unseen)
    forged.annotate({RELEASED: "next"})
    wait_for(lambda: RELEASED not in forged.annotations(), "podmend to remove an answer that it has not given")

    node.podmend.stop()
    for each in forged, unseen:
        each.annotate({RELEASED: "next", RELEASE: "next"})
    node.podmend.start()
    for each in forged, unseen:
        wait_said(each, "Recycled")
        assert (outcome(each, "next"), traces(each)) == ("Cleaned", [])

    # The pod looks as it did during the recycle, like an older copy from a list.
    container = forged.container_id()
    node.podmend.stop()
    forged.annotate({RELEASED: None})
    node.api.patch(f"{forged.path}/status",
                   {"status": {"conditions": [{"type": RECYCLED, "status": "False", "reason": "Recycling"}]}},
                   "strategic")
    node.podmend.start()
    wait_other_restart(node)
    assert (forged.container_id(), len(said(forged, "Recycled"))) == (container, 1)


def test_a_release_that_is_not_taken_ends_the_condition(node):
    start(node, "[Policy]\nSelector=pool\nAllowAnnotations=release\nOnRelease=Restart")
    stranger, wordy = ready_pods(node, stranger=pooled(), wordy=pooled(labels={"pool": "a"}))
    release(stranger)
    wordy.annotate({RELEASE: "x" * 254})

    assert "AllowAnnotations=" in wait_recycled(stranger, "False", "NotAllowed")
    assert "too long" in wait_recycled(wordy, "False", "InvalidPolicy")
    assert answers(stranger) == answers(wordy) == []
    assert wait_outcome(wordy, release(wordy)) == "Cleaned"
