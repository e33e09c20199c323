"""The preset and the example Pool, against a stand-in for OpenSandbox's controller."""

import collections
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from faults.opensandbox import Pool
from harness import REPOSITORY, holds_for, wait_for
from harness.pool import in_background
from harness.recovery import start

GUARD = "podmend-guard"
LITTER = "for place in /work /tmp /dev/shm; do echo secret >$place/secret; done"
TRACES = "find /work /tmp /dev/shm -name 'secre[t]'; grep -ls 'secre[t]' /proc/[0-9]*/cmdline; true"
CRASH_POINTS = ["before-wipe", "frozen", "after-wipe", "before-stop-sandbox", "after-remove"]


class Trial:
    """Each round gives every pod to a tenant, and takes it back."""

    def __init__(self, node, size):
        start(node, (REPOSITORY / "systemd/presets/50-opensandbox.conf").read_text())
        self.node, self.podmend, self.pool = node, node.podmend, Pool(node)
        self.pods = [self.pool.add_pod() for _ in range(size)]
        self.pods = self.each(self.pool.hand_out)
        self.crash_points = itertools.cycle(CRASH_POINTS)
        self.outcomes = collections.Counter()

    def each(self, work):
        with ThreadPoolExecutor(len(self.pods)) as threads:
            return list(threads.map(work, self.pods))

    def use(self, pod):
        pod.exec(LITTER)
        in_background(pod, f"while :; do {LITTER}; sleep 0.2; done")
        assert pod.exec(TRACES).stdout

    def take_back(self, pod):
        if not self.pool.release(pod):
            pod = self.pool.add_pod()
        return self.check(pod)

    def check(self, pod):
        pod = self.pool.hand_out(pod)
        assert pod.exec(TRACES).stdout == "", f"{pod} was handed out dirty"
        return pod

    def running(self):
        return self.each(self.take_back)

    def tenant_exits(self):
        for pod in self.pods:
            pod.kill()
        wait_for(lambda: all(pod.restart_count() > 0 or not pod.running() for pod in self.pods), "the exits to show")
        return self.running()

    def while_away(self, leave, come_back, meanwhile=lambda: None):
        leave()
        with ThreadPoolExecutor(1) as controller:
            pods = controller.submit(self.running)
            try:
                wait_for(lambda: not any(map(self.pool.would_hand_out, self.pods)), "the guards to end")
                meanwhile()
                holds_for(lambda: not any(map(self.pool.would_hand_out, self.pods)), "no dirty pod is Ready", 5, 0.02)
            finally:
                come_back()
            return pods.result()

    def paused(self):
        return self.while_away(lambda: self.podmend.cli("pause"), lambda: self.podmend.cli("resume"))

    def stopped(self):
        return self.while_away(self.podmend.stop, self.podmend.start)

    def stopped_with_kubelet_restart(self):
        return self.while_away(self.podmend.stop, self.podmend.start, self.node.service("kubelet").restart)

    def killed(self):
        self.podmend.environment(PODMEND_CRASH_AT=next(self.crash_points)).restart()
        pid = self.podmend.pid()
        pods = self.running()
        assert self.podmend.pid() != pid
        return pods

    def round(self, how):
        self.each(self.use)
        old, self.pods = self.pods, getattr(self, how)()
        self.outcomes.update((how, "reused" if new == pod else "replaced") for pod, new in zip(old, self.pods))


def test_a_released_pod_is_cleaned_before_it_is_ready(node):
    trial = Trial(node, 1)
    trial.round("running")
    assert trial.outcomes == {("running", "reused"): 1}


def kill_sandbox(pod):
    sandboxes = pod.node.sh("ctr -n k8s.io containers ls -q 'labels.\"io.cri-containerd.kind\"==sandbox,"
                            f"labels.\"io.kubernetes.pod.uid\"=={pod.uid}'")
    sandbox, = set(sandboxes.split()) & set(pod.node.sh("ctr -n k8s.io tasks ls -q").split())
    pod.node.run("ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", sandbox)


def reboot(pod):
    node = pod.node
    started = len(node.podmend.journal(PODMEND_EVENT="Started"))
    node.systemctl("enable", "podmend")
    try:
        node.reboot()
    finally:
        node.systemctl("disable", "podmend")
    node.podmend.wait_journal(started + 1, PODMEND_EVENT="Started")


@pytest.mark.full
@pytest.mark.parametrize("kind, end", [
    pytest.param("node", kill_sandbox, id="sandbox"),
    pytest.param("node", lambda pod: pod.kill(GUARD, "TERM"), id="signal"),
    pytest.param("vm_node", reboot, id="reboot", marks=pytest.mark.vm)])
def test_no_other_end_of_the_guard_wipes_a_tenant(request, kind, end):
    trial = Trial(request.getfixturevalue(kind), 1)
    trial.round("running")
    pod, = trial.pods
    trial.use(pod)
    guard = pod.container_id(GUARD)
    end(pod)
    wait_for(lambda: pod.container_id(GUARD) != guard and trial.pool.would_hand_out(pod), "the pod to serve again",
             timeout=400)
    assert "/work/secret" in pod.exec(TRACES).stdout

    trial.round("running")
    assert trial.outcomes == {("running", "reused"): 2}


@pytest.mark.full
def test_a_release_while_the_guard_is_down_is_not_missed(node):
    trial = Trial(node, 1)
    pod, = trial.pods
    trial.use(pod)
    first = pod.container_id(GUARD)
    pod.kill(GUARD)
    wait_for(lambda: pod.container_id(GUARD) != first and pod.running(GUARD), "the guard's second run")
    pod.kill(GUARD)
    wait_for(lambda: not pod.running(GUARD), "the kubelet's back-off")
    assert trial.take_back(pod) == pod


@pytest.mark.full
def test_a_kubelet_restart_does_not_make_a_released_pod_ready(node):
    trial = Trial(node, 1)
    trial.round("stopped_with_kubelet_restart")
    assert trial.outcomes.total() == 1


@pytest.mark.full
def test_no_dirty_pod_is_handed_out_in_50_releases(node):
    trial = Trial(node, 2)
    for how in ["running", "paused", "killed", "stopped", "tenant_exits"] * 5:
        trial.round(how)
    print(trial.outcomes)
    assert trial.outcomes.total() == 50 and trial.outcomes["running", "reused"] == 10
