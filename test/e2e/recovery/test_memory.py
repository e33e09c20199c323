"""RestartAtMemory=, on cgroup v1 and v2. A leak here stops short of its limit, so that no test depends on a speed."""

import os
import re

import pytest

from harness import IDLE, container, deployment, pdb, pod, wait_for
from harness.recovery import (evictions, launch, on_term, recipe, said, seconds, shared_lines, shell_hook, start,
                              status_of, tell, until_told, wait_blocked, wait_said, wait_seen_ready)

RECIPE = "Restart a leak before its limit"
PATIENCE = 900  # for the VM
LEAKY = {"labels": {"app": "leaky"}, "memory": "100Mi"}
FILES = {"volumes": [{"name": "files", "emptyDir": {"medium": "Memory"}}],
         "app": {"volumeMounts": [{"name": "files", "mountPath": "/files"}]}}


@pytest.fixture(params=["v1", pytest.param("v2", marks=[pytest.mark.vm, pytest.mark.full])])
def each_node(request, nodes):
    yield from nodes.lend("vm" if request.param == "v2" else os.environ.get("RIG_KIND") or "namespace")


def paced(mib, step_kib=1024, pause=0.2):
    """A script that writes so much, step by step. It has only builtins in its loop, since forks are slow on the VM."""
    return (f"[ -p /tmp/silent ] || mkfifo /tmp/silent; for step in $(seq {mib * 1024 // step_kib}); do "
            f"printf %{step_kib * 1024}s; read -t {pause} _ <>/tmp/silent; done")


def growing_to(mib):
    """Only the last part needs to be slow enough for the samples."""
    return f"head -c {mib - 20}m /dev/zero; {paced(20)}"


def keeping(script):
    """A script that leaves a process whose memory is all that this one writes."""
    return f"(({script}; sleep 9999) | tail) </dev/null >/dev/null 2>&1 &"


def holding(mib):
    return keeping(f"head -c {mib}m /dev/zero")


def filled(mib):
    """The same, and it says so in /shared/filled."""
    return keeping(f"head -c {mib}m /dev/zero; echo $HOSTNAME >>/shared/filled")


def run_to_end(target, script):
    """On the VM it can take longer than a command may."""
    target.exec(f"({script}; touch /tmp/done) </dev/null >/dev/null 2>&1 &")
    wait_for(lambda: target.exec("rm /tmp/done", check=False).returncode == 0, f"{script} to end", PATIENCE, interval=2)


def wait_grown_up(*pods):
    """A run that has been healthy is past its first ten seconds."""
    for each in pods:
        wait_for(lambda: status_of(each).get("healthy"), f"{each} to be healthy", PATIENCE, interval=0.5)


def wait_restarted(target, count=1):
    restarted = wait_said(target, "Restarted", count, timeout=PATIENCE)
    assert restarted["PODMEND_REASON"] == "MemoryThreshold"
    assert not said(target, "OOMKilled")
    return restarted["MESSAGE"]


def test_a_leak_is_restarted_gracefully(each_node):
    node = each_node
    start(node, recipe(RECIPE))
    leaky = launch(node, pod("leaky", on_term("echo term >>/shared/leaky; exit 0"), **LEAKY,
                             terminationGracePeriodSeconds=30, app=shell_hook("echo hook >>/shared/leaky")))
    cached = node.create(pod("cached", **LEAKY))
    wait_grown_up(leaky)

    # Only the VM has a disk, and so a page cache.
    if node.is_vm:
        run_to_end(cached, "dd if=/dev/zero of=/tmp/file bs=1M count=120 conv=fsync")
    leaky.exec(keeping(growing_to(94)), check=False)
    assert "of 100 MiB, threshold 80%" in wait_restarted(leaky)
    assert shared_lines(node, "leaky")[-2:] == ["hook", "term"]
    assert not said(leaky, "ContainerFailed") and not said(cached, "Restarted") and not said(cached, "ActionBlocked")
    assert leaky.alive() and not leaky.condition("DisruptionTarget")


@pytest.mark.full
def test_a_steady_leak_is_restarted_each_time_and_what_only_needs_much_is_not(each_node):
    node = each_node
    scripts = {
        "plateau": filled(86),
        "warming": keeping(f"{until_told('go')}; {paced(84, 2048, 0.3)}"),
        "spiky": f"{filled(73)} while sleep 60; do (head -c 9m /dev/zero; sleep 3) | tail >/dev/null; done &",
        "sawtooth": f"{filled(50)} while :; do ({paced(34, 2048, 1)}) | tail >/dev/null; done &",
    }
    others = [launch(node, pod(name, f"{script} {IDLE}", **LEAKY)) for name, script in scripts.items()]
    # On a slow machine, getting there would itself be minutes of steady growth.
    wait_for(lambda: len(shared_lines(node, "filled")) == 3, "the pods to hold their memory", PATIENCE, interval=2)
    start(node, recipe(RECIPE))
    tell(node, "go")
    leaky = node.create(pod("leaky", f"{keeping(paced(95, 1024, 1))} {IDLE}", **LEAKY))

    wait_restarted(leaky, 3)
    for each in others[:2]:
        wait_blocked(each, "NotLeaking", timeout=PATIENCE)
    assert not any(said(each, "OOMKilled") for each in others)
    assert others[0].restart_count() == others[2].restart_count() == 0
    # On a slow machine their first rise can outlast the 75 s in which a run is on trial.
    assert others[1].restart_count() <= 1 and others[3].restart_count() <= 1


@pytest.mark.full
def test_files_in_memory_are_no_leak_but_leave_less_room_for_one(each_node):
    node = each_node
    start(node, recipe(RECIPE))
    target = node.create(pod("files", **LEAKY, **FILES))
    wait_grown_up(target)
    run_to_end(target, f"head -c 50m /dev/zero >/files/kept; ({growing_to(44)}) >/dev/shm/more")
    wait_blocked(target, "NotLeaking", timeout=PATIENCE)
    assert not said(target, "Restarted")

    # The next run has a new cgroup, in which the files do not show.
    target.exec("rm /dev/shm/more; kill 1", check=False)
    wait_for(lambda: target.restart_count() == 1 and target.running(), "the next run", PATIENCE)
    wait_said(target, "ContainerFailed")
    wait_grown_up(target)
    target.exec(keeping(growing_to(44)), check=False)
    assert re.search(r"holds [34]\d[.\d]* MiB and its pod [.\d]+ MiB of 100 MiB", wait_restarted(target))


@pytest.mark.full
def test_under_a_limit_of_the_pod_only_the_container_that_grows_is_restarted(each_node):
    node = each_node
    start(node, recipe(RECIPE))
    target = node.create(pod("shared", labels=LEAKY["labels"], resources={"limits": {"memory": "100Mi"}},
                             containers=[container("app"), container("big", f"{holding(54)} {IDLE}")]))
    wait_grown_up(target)
    target.exec(keeping(growing_to(38)), check=False)
    assert re.search(r"Restarted app in place .* and its pod .* of 100 MiB", wait_restarted(target))
    assert target.restart_count("big") == 0


@pytest.mark.full
def test_swap_counts_as_room(vm_node):
    node = vm_node
    node.run("sh", "-ec", "fallocate -l 256M /var/swap; chmod 600 /var/swap; mkswap /var/swap; swapon /var/swap")
    try:
        node.configure_kubelet(memorySwap={"swapBehavior": "LimitedSwap"})
        start(node, recipe(RECIPE))
        resources = {"requests": {"memory": "199Mi"}, "limits": {"memory": "200Mi"}}
        target = node.create(pod("swapping", labels=LEAKY["labels"], app={"resources": resources}))
        wait_grown_up(target)
        limit = 200 + int(target.exec("cat /sys/fs/cgroup/memory.swap.max").stdout) / 2**20
        assert limit > 210

        target.exec(keeping(f"head -c 160m /dev/zero; {paced(int(limit * 0.96) - 160)}"), check=False)
        used, found = map(float, re.search(r"([.\d]+) MiB of ([.\d]+) MiB", wait_restarted(target)).groups())
        assert abs(found - limit) < 1 and used >= 0.8 * limit - 1
        target.delete()
    finally:
        node.run("sh", "-c", "swapoff /var/swap; rm /var/swap")


@pytest.mark.full
def test_a_resize_is_followed(each_node):
    node = each_node
    start(node, recipe(RECIPE))
    shrunk = node.create(pod("shrunk", f"{holding(58)} {IDLE}", **LEAKY))
    wait_grown_up(shrunk)
    node.api.patch(f"{shrunk.path}/resize", {"spec": {"containers": [
        {"name": "app", "resources": {"limits": {"memory": "72Mi"}, "requests": {"memory": "72Mi"}}}]}}, "strategic")
    assert "of 72 MiB" in wait_blocked(shrunk, "NotLeaking", timeout=PATIENCE)["MESSAGE"]

    shrunk.exec(keeping(paced(9, 512)), check=False)
    assert "of 72 MiB" in wait_restarted(shrunk)


@pytest.mark.full
def test_replicas_wait_for_their_budget_and_for_each_other(each_node):
    node = each_node
    start(node, recipe(RECIPE))
    budget = node.create(pdb("leaky", minAvailable=2))
    # A hook of unknown length makes the restart due long before the limit.
    pods = node.create(deployment("leaky", replicas=2, memory="100Mi", terminationGracePeriodSeconds=60,
                                  app=shell_hook("true"))).wait_pods(2, ready=True, timeout=PATIENCE)
    wait_grown_up(*pods)
    for each in pods:
        each.exec(keeping(f"head -c 84m /dev/zero; {paced(12, 256, 1)}"))
    for each in pods:
        wait_blocked(each, "DisruptionBudget", timeout=PATIENCE)
    assert not any(each.restart_count() for each in pods)

    budget.patch({"spec": {"minAvailable": 0}})
    first, second = sorted(pods, key=lambda each: seconds(wait_said(each, "Restarted", timeout=PATIENCE)))
    wait_seen_ready(*pods)
    assert seconds(first.container_status()["state"]["running"]["startedAt"]) <= seconds(
        evictions(node, code=201, name=second.name)[-1])
    assert all("dryRun=All" in request["requestURI"] for request in evictions(node))
    assert first.alive() and second.alive()
