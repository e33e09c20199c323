"""RestartAtMemory=, on cgroup v1 and v2."""

import pytest

from harness import deployment, pdb, pod, wait_for
from harness.recovery import (evictions, launch, on_term, recipe, said, seconds, shared_lines, shell_hook, start,
                              status_of, wait_blocked, wait_said, wait_seen_ready)

RECIPE = "Restart a leak before its limit"
PATIENCE = 600  # for the VM


def holding(mib):
    """A script that leaves a process with so much memory."""
    return f"((head -c {mib}m /dev/zero; sleep 9999) | tail) </dev/null >/dev/null 2>&1 &"


def leak(target, until):
    """Grows by 2 MiB at a time, while podmend lets it."""
    target.exec(f"(for step in $(seq {until // 2}); do head -c 2m /dev/zero; sleep 0.1; done; sleep 9999) "
                "</dev/null 2>&1 | tail >/dev/null 2>&1 &", check=False)


def wait_grown_up(target):
    """A run that has been healthy is past its first ten seconds."""
    wait_for(lambda: status_of(target).get("healthy"), f"{target} to be healthy", PATIENCE, interval=0.5)


def check_the_recipe(node):
    start(node, recipe(RECIPE))
    options = {"labels": {"app": "leaky"}, "memory": "100Mi", "terminationGracePeriodSeconds": 30}
    leaky = launch(node, pod("leaky", on_term("echo term >>/shared/leaky; exit 0"), **options,
                             app=shell_hook("echo hook >>/shared/leaky")))
    cached = node.create(pod("cached", **options))
    wait_grown_up(leaky)

    # Only the VM has a disk, and so a page cache.
    if node.is_vm:
        cached.exec("head -c 150m /dev/zero | dd of=/tmp/file bs=1M conv=fsync; cat /tmp/file >/dev/null")
    leak(leaky, 86)
    restarted = wait_said(leaky, "Restarted", timeout=PATIENCE)
    assert restarted["PODMEND_REASON"] == "MemoryThreshold" and "of 100 MiB, threshold 80%" in restarted["MESSAGE"]
    assert shared_lines(node, "leaky")[-2:] == ["hook", "term"]
    assert not said(leaky, "OOMKilled") and not said(leaky, "ContainerFailed") and not said(cached, "Restarted")
    assert leaky.alive() and not leaky.condition("DisruptionTarget")


def test_a_leak_is_restarted_gracefully(node):
    check_the_recipe(node)


@pytest.mark.full
def test_the_same_on_cgroup_v2_where_the_page_cache_does_not_count(vm_node):
    check_the_recipe(vm_node)


@pytest.mark.full
def test_a_resize_is_followed_and_a_big_start_is_no_leak(node):
    start(node, recipe(RECIPE))
    options = {"labels": {"app": "leaky"}, "memory": "100Mi"}
    big = node.create(pod("big", f"{holding(84)} sleep 9999", **options))
    shrunk = node.create(pod("shrunk", **options))
    wait_blocked(big, "NotLeaking")

    wait_grown_up(shrunk)
    shrunk.exec(holding(60))
    node.api.patch(f"{shrunk.path}/resize", {"spec": {"containers": [
        {"name": "app", "resources": {"limits": {"memory": "72Mi"}, "requests": {"memory": "72Mi"}}}]}}, "strategic")
    assert "of 72 MiB" in wait_said(shrunk, "Restarted")["MESSAGE"]
    assert big.restart_count() == 0


@pytest.mark.full
def test_replicas_wait_for_their_budget_and_for_each_other(node):
    start(node, recipe(RECIPE))
    budget = node.create(pdb("leaky", minAvailable=2))
    pods = node.create(deployment("leaky", replicas=2, memory="100Mi")).wait_pods(2, ready=True)
    for each in pods:
        wait_grown_up(each)
        leak(each, 84)
    for each in pods:
        wait_blocked(each, "DisruptionBudget")
    assert not any(each.restart_count() for each in pods)

    budget.patch({"spec": {"minAvailable": 0}})
    first, second = sorted(pods, key=lambda each: seconds(wait_said(each, "Restarted")))
    wait_seen_ready(*pods)
    assert seconds(first.container_status()["state"]["running"]["startedAt"]) <= seconds(
        evictions(node, code=201, name=second.name)[-1])
    assert all("dryRun=All" in request["requestURI"] for request in evictions(node))
    assert first.alive() and second.alive()
