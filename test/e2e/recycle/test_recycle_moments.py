"""Releases that meet the kubelet's own work: a tenant's crash is the usual reason for one."""

import collections
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CommandError, pod, wait_for
from harness.pool import POOL_POLICY, litter, pooled, ready_pods, release, traces, wait_outcome
from harness.recovery import request_restart, said, start, wait_restarts, wait_said

LOUD = {"script": "cat /disk/words 2>/dev/null; exec sleep 9999",
        "app": {"terminationMessagePolicy": "FallbackToLogsOnError"}}
LEAVE_WORDS = "echo secret | tee /disk/words >/proc/1/fd/1"
PATIENCE = 600  # seconds: longer than podmend itself waits for a slow runtime


def crash(target):
    target.kill()


def crash_and_wait_for_the_next_run(target):
    old = target.container_id()
    target.kill()
    wait_for(lambda: target.node.sh("ctr -n k8s.io containers ls -q \"$1\"",
                                    f'labels."io.kubernetes.pod.uid"=={target.uid},'
                                    'labels."io.kubernetes.container.name"==app').split() not in ([], [old]),
             "the kubelet to create the next run", interval=0.05)


def restart(target):
    request_restart(target, str(random.random()))


def serve_tenants(node, number, count):
    """Returns what has become of each release. Every other pod shows the end of its log in its status."""
    def new_pod():
        options = pooled(sidecar=number % 3 == 2, **(LOUD if number % 2 else {}))
        return node.create(pod(f"pod-{number}-{len(results)}", **options)).wait_ready()

    results = []
    target = new_pod()
    for _ in range(count):
        litter(target)
        target.exec(LEAVE_WORDS + ("" if number % 2 else "; echo secret >/dev/termination-log"))
        random.choice([crash, crash, crash_and_wait_for_the_next_run, restart])(target)
        time.sleep(2 * random.random())
        results.append(wait_outcome(target, release(target), timeout=PATIENCE, interval=0.3))
        if results[-1] == "deleted":
            print(wait_said(target, "Deleted")["MESSAGE"])
            target = new_pod()
        else:
            assert "secret" not in json.dumps(target.status()) and traces(target) == [], f"{target} is dirty"
    return results


@pytest.mark.parametrize("size, releases, hogs", [(3, 6, 0), pytest.param(10, 500, 4, marks=pytest.mark.full)])
def test_a_release_just_after_a_crash_or_a_restart_is_cleaned(node, size, releases, hogs):
    start(node, POOL_POLICY)
    for number in range(hogs):
        node.run("systemd-run", f"--unit=hog-{number}", "--collect", "sh", "-c", "while :; do :; done")
    try:
        with ThreadPoolExecutor(size) as threads:
            results = threads.map(lambda number: serve_tenants(node, number, releases // size), range(size))
            tally = collections.Counter(result for each in results for result in each)
    finally:
        node.systemctl("stop", "hog-*")

    print(dict(tally))
    assert tally["Cleaned"] >= releases - releases // 500


def test_the_wipe_replaces_the_files_that_the_kubelet_mounts_and_reads(node):
    """The runtime would make a directory of a missing /etc/hosts, and the pod would never start again. For a missing
    termination message, the kubelet would show the tenant's log."""
    node.podmend.environment(PODMEND_CRASH_AT="wiped")
    start(node, POOL_POLICY + "DeleteOwners=\n")
    target, = ready_pods(node, target=pooled(**LOUD))
    target.exec(LEAVE_WORDS)
    inventory = ["find", f"/var/lib/kubelet/pods/{target.uid}", "-type", "f", "-printf", "%p %i\\n"]
    before = dict(map(str.split, node.run(*inventory).stdout.splitlines()))
    node.service("kubelet").freeze()
    try:
        release(target)
        wait_for(lambda: node.exists("/run/podmend/crashed-wiped"), "the end of the wipe")
        after = dict(map(str.split, node.run(*inventory).stdout.splitlines()))
    finally:
        node.service("kubelet").thaw()
    mounted = [path for path in before if "/containers/" in path or path.endswith("/etc-hosts")]
    assert len(mounted) == 2 and all(after.get(path, before[path]) != before[path] for path in mounted)
    last = wait_for(lambda: target.container_status()["lastState"].get("terminated"), "the kill to show")
    assert last["message"] == "Ended by a recycle."


def test_the_end_of_a_tenants_log_leaves_the_status(node):
    start(node, POOL_POLICY)
    target, = ready_pods(node, target=pooled(**LOUD))
    for crashes in False, True, False:
        target.exec(LEAVE_WORDS)
        if crashes:
            target.kill()
            wait_for(lambda: "secret" in json.dumps(target.status()), "the kubelet to show the log")
        assert wait_outcome(target, release(target)) == "Cleaned"
        assert "secret" not in json.dumps(target.status())


@pytest.mark.full
def test_the_next_tenant_inherits_no_back_off(node):
    """The control has had the same crashes, and no release."""
    def crash_when_running(target):
        old = wait_for(lambda: target.running() and target.container_id(), "a run", 200)
        try:
            target.kill()
        except CommandError:
            return crash_when_running(target)
        wait_for(lambda: target.container_id() != old or not target.running(), "the exit to show")

    start(node, POOL_POLICY)
    recycled, control = pods = ready_pods(node, recycled=pooled(), control=pooled())
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda each: [crash_when_running(each) for _ in range(4)], pods))
    assert wait_outcome(recycled, release(recycled)) == "Cleaned"
    wait_restarts(control, 4)

    crash_when_running(control)
    old = recycled.container_id()
    crash_when_running(recycled)
    wait_for(lambda: recycled.container_id() != old and recycled.running(), "the next run")
    assert not control.running() and control.restart_count() == 4
    assert "earlier tenant" in wait_said(recycled, "Restarted")["MESSAGE"] and not said(control, "Restarted")
