"""A brake holds up to the last moment, and the limits hold whatever answers an eviction."""

import threading
import time

import pytest

from faults.apiproxy import ApiProxy, too_many_requests
from faults.usage import STATE
from faults.webhook import EvictionWebhook
from harness import IDLE, container, deployment, pdb, pod, wait_for
from harness.recovery import (
    ANNOTATIONS_RULE, CRASH, NEVER_READY, answer, evicted, first_pod, launch, on_term, policy, request_restart, runs,
    said, seconds, shared_lines, shell_hook, start, tell, until_told, wait_answer, wait_blocked, wait_evicted,
    wait_line, wait_restarts, wait_said, wait_seen_ready, wait_witness)

ONE_DELETION = "[Agent]\nDeleteLimit=1/1h\n[Policy]\nRecovery=Delete\n"
SPARE_VICTIM = "[Policy]\nSelector=app=victim\nRecovery=None\n"


class Stall:
    """Has the API server ask for a rest just before the last read that confirms an eviction is answered."""

    def __init__(self, node):
        self._node_path = node.object.path
        self._confirming = threading.Event()
        self.resting = threading.Event()
        self.braked = False
        self.late = []

    def __call__(self, request):
        if request.path.endswith("/eviction"):
            if not self.braked:  # on a machine so slow that the rest is over by now
                return too_many_requests(12)
            self.late.append(request.path)
        elif self.resting.is_set():
            pass
        elif request.path.endswith("/events"):
            self._confirming.wait(10)
            threading.Timer(0.5, self.resting.set).start()
            return too_many_requests(12)
        elif request.path == self._node_path:
            self._confirming.set()
            self.resting.wait(10)
        return None


@pytest.mark.parametrize("brake", [pytest.param("pause", marks=pytest.mark.full), "reload"])
def test_an_eviction_that_waits_in_the_queue_is_never_sent_after_a_brake(node, brake):
    podmend = node.podmend
    victim = first_pod(node.create(deployment("victim", app=NEVER_READY))).wait_running()
    marker = node.create(pod("marker"))
    with ApiProxy(node) as proxy:
        start(node, ONE_DELETION)
        wait_seen_ready(marker)
        proxy.intercept = stall = Stall(node)
        victim.kill()
        wait_for(lambda: victim.uid in node.read(f"{STATE}/node"), "the eviction to be charged")

        if brake == "pause":
            podmend.cli("pause")
        else:
            podmend.configure(ONE_DELETION + SPARE_VICTIM).reload()
        stall.braked = True

        # This event joins the queue behind the eviction.
        marker.annotate(policy(look="now"))
        wait_for(lambda: marker.events("InvalidPolicy"), "the queue to move again")
        assert stall.resting.is_set() and stall.late == [] and victim.alive()

        if brake == "pause":
            wait_blocked(victim, "Paused")
            podmend.configure(ONE_DELETION + SPARE_VICTIM).reload()
            podmend.cli("resume")
        # The one deletion of this hour is still to be had.
        witness = wait_witness(node)
        assert evicted(node) == [witness.uid] and not said(victim, "Deleted")


def hooked(name, script=None, **fields):
    """A container that logs to /shared/NAME, and whose hook lasts until tell("go")."""
    return container(name, runs(script or on_term(f"echo term >>/shared/{name}; exit 0"), log=name),
                     **shell_hook(f"echo hook >>/shared/{name}; {until_told('go')}"), **fields)


def wait_cancelled(target, name, reason):
    node = target.node
    wait_for(lambda: said(target, "ActionCancelled") or "term" in shared_lines(node, name), "the restart to end")
    assert shared_lines(node, name) == ["start", "hook"]
    assert [entry["PODMEND_REASON"] for entry in said(target, "ActionCancelled")] == [reason]


def test_a_reload_during_the_hook_calls_the_restart_off(node):
    restart_pod = ANNOTATIONS_RULE + "Recovery=RestartPod\n"
    hands_off = restart_pod + "Recovery=None\n"
    start(node, restart_pod)
    automatic, dry, asked = pods = [
        launch(node, pod(name, containers=[*others, hooked(name)], labels={"app": name},
                         terminationGracePeriodSeconds=300))
        for name, others in (("automatic", [container()]), ("dry", []), ("asked", []))]
    wait_seen_ready(*pods)
    automatic.kill("app")
    request_restart(dry)
    request_restart(asked)
    for each in pods:
        wait_line(node, each.name, "hook")

    node.podmend.configure(hands_off + "[Policy]\nSelector=app=dry\nDryRun=yes\n").reload()
    tell(node, "go")
    wait_answer(asked)
    wait_line(node, "asked", "start", 2)
    assert shared_lines(node, "asked") == ["start", "hook", "term", "start"] and not said(asked, "ActionCancelled")
    wait_cancelled(automatic, "automatic", "NotWanted")
    wait_cancelled(dry, "dry", "DryRun")
    assert not answer(dry)

    node.podmend.configure(hands_off).reload()
    wait_answer(dry)
    wait_line(node, "dry", "start", 2)
    assert shared_lines(node, "dry") == ["start", "hook", "hook", "term", "start"]
    assert shared_lines(node, "automatic") == ["start", "hook"] and not said(automatic, "Restarted")


def test_a_pause_during_the_hook_calls_the_restart_off_and_the_next_has_its_whole_grace(node):
    grace = 20
    start(node)
    deaf = "trap 'echo term >>/shared/deaf' TERM; while :; do sleep 2147483647 & wait; done"
    target = launch(node, pod("target", containers=[hooked("deaf", deaf)], terminationGracePeriodSeconds=grace))
    wait_seen_ready(target)
    request_restart(target)
    wait_line(node, "deaf", "hook")
    began = time.time()

    node.podmend.cli("pause")
    tell(node, "go")
    wait_cancelled(target, "deaf", "Paused")
    wait_blocked(target, "Paused")
    wait_for(lambda: time.time() >= began + grace / 2, "half of the first grace period to pass")
    assert shared_lines(node, "deaf") == ["start", "hook"] and not answer(target)

    resumed = time.time()
    node.podmend.cli("resume")
    wait_answer(target)
    wait_restarts(target, 1)
    wait_line(node, "deaf", "start", 2)
    assert shared_lines(node, "deaf") == ["start", "hook", "hook", "term", "start"]
    assert seconds(wait_said(target, "Restarted")) >= resumed + grace - 1
    assert len(said(target, "Restarted")) == 1 and not said(target, "ContainerFailed")


def test_the_limit_holds_when_a_webhook_denies_evictions_and_removes_the_pods_itself(node):
    def roll():
        """The operator's part. Returns whether all has come to rest."""
        for each in node.pods():
            if each.name in webhook.denied and said(each, "ActionFailed"):
                each.delete()
                removed.append(each)
        pods = node.pods("app")
        return len(removed) > 2 or len(pods) == 4 and all(
            each.name not in webhook.denied and said(each, "ActionBlocked", PODMEND_REASON="DeleteLimit")
            for each in pods)

    removed = []
    start(node, "[Agent]\nDeleteLimit=2/10min\n[Policy]\nRecovery=Delete\n")
    with EvictionWebhook(node) as webhook:
        webhook.register(node.create(pod("bystander")))
        for number in range(4):
            node.create(deployment(f"web{number}", CRASH))
        wait_for(roll, "the limit to hold all pods back", interval=0.3)
        assert len(removed) == len(set(webhook.denied)) == 2
    assert not evicted(node)
    for each in removed:
        assert "deleted by someone else" in wait_said(each, "Deleted")["MESSAGE"]


@pytest.mark.full
def test_a_disruption_budget_bounds_neither_pending_pods_nor_unready_ones_that_it_always_allows(node):
    def guarded(name, budget, **options):
        pods = node.create(deployment(name, replicas=2, **options)).wait_pods(2)
        return pods, node.create(pdb(name, minAvailable=2, **budget))

    pending, allowed, bounded = groups = [
        guarded("pending", {}, initContainers=[container("init", IDLE)]),
        guarded("allowed", {"unhealthyPodEvictionPolicy": "AlwaysAllow"}, app=NEVER_READY),
        guarded("bounded", {}, app=NEVER_READY)]
    for pods, budget in groups:
        for each in pods:
            each.wait_running("init" if pods is pending[0] else "app").label({"original": "yes"})
        wait_for(lambda: budget.status().get("expectedPods") == 2, "the budget to be computed")
        assert budget.status()["disruptionsAllowed"] == 0
    assert [each.phase() for each in pending[0] + allowed[0]] == ["Pending", "Pending", "Running", "Running"]

    start(node, "[Agent]\nDeleteLimit=off\n[Policy]\nSelector=original\nStartDeadlineSec=3s\n")
    for each in pending[0] + allowed[0]:
        wait_evicted(each)
        assert not said(each, "ActionBlocked", PODMEND_REASON="DisruptionBudget")
    for each in bounded[0]:
        wait_blocked(each, "DisruptionBudget")
        assert each.alive()
    assert [budget.status()["disruptionsAllowed"] for _, budget in groups] == [0, 0, 0]
