"""The state folder, its contents or one file is removed under the running daemon."""

import pytest

from harness import deployment, pod, wait_for
from harness.recovery import (
    NEVER_READY, evicted, kill, policy, start, wait_blocked, wait_evicted, wait_restarts, wait_said)

STATE = "/var/lib/podmend"
RULES = "[Policy]\nAllowAnnotations=yes\n[Agent]\nDeleteLimit=1/1h\n"


def losses(node):
    return [entry["MESSAGE"] for entry in node.podmend.journal(PODMEND_EVENT="Degraded", PODMEND_REASON="state")]


def failures(node, subject):
    return next(each["failures"] for each in node.podmend.status()["pods"] if each["uid"] == subject.uid)


def wait_files(node, *names):
    wait_for(lambda: all(node.exists(f"{STATE}/{name}") for name in names), f"{names} to be written")


@pytest.mark.full
def test_counts_the_budget_and_a_pause_outlast_each_removal(node):
    podmend = node.podmend
    start(node, RULES)
    workloads = [node.create(deployment(name, annotations=policy(recovery="Delete"), app=NEVER_READY))
                 for name in ("first", "second")]
    counted = node.create(pod("counted")).wait_running()
    first, second = (workload.wait_pods()[0].wait_running() for workload in workloads)
    first.kill()
    wait_evicted(first)
    counted.kill()
    wait_restarts(counted, 1)
    podmend.cli("pause")
    files = "node", "paused", f"pods/{counted.uid}", f"pods/{second.uid}"
    # Once it has recovered, nothing but the check writes its file again.
    wait_said(counted, "Recovered")

    for count, path in enumerate([f"{STATE}/pods/{counted.uid}", f"{STATE}/*", STATE], 1):
        wait_files(node, *files)
        pid, starts = podmend.pid(), len(podmend.journal(PODMEND_EVENT="Started"))
        node.sh(f"rm -r {path}")
        podmend.wait_journal(count, PODMEND_EVENT="Degraded", PODMEND_REASON="state")
        if path == STATE:
            podmend.wait_journal(starts + 1, PODMEND_EVENT="Started")
        wait_files(node, *files)
        assert (podmend.pid() != pid) == (path == STATE)

        kill(node)
        assert podmend.status()["pausedByCommand"] and failures(node, counted) == 1
        assert len(losses(node)) == count and "were removed" in losses(node)[0]
    assert not podmend.journal(PODMEND_EVENT="Resumed") and not node.sh("find /run/podmend -name 'rescue*'")

    podmend.cli("resume")
    second.kill()
    wait_blocked(second, "DeleteLimit")
    # A budget that was merely lost would count as used up at any limit.
    podmend.configure(RULES + "DeleteLimit=2/1h").reload()
    wait_evicted(second)
    assert evicted(node) == [first.uid, second.uid]

    podmend.cli("pause")
    podmend.stop()
    node.remove(STATE)
    start(node, RULES)
    assert not podmend.status()["paused"] and len(losses(node)) == 3


def test_a_failed_write_finds_the_removal_and_the_action_follows(node):
    start(node, RULES)
    victim, = node.create(deployment("web", annotations=policy(recovery="Delete"), app=NEVER_READY)).wait_pods()
    wait_files(node, f"pods/{victim.wait_running().uid}")
    node.remove(STATE)
    victim.kill()
    wait_evicted(victim)
    assert evicted(node) == [victim.uid]
    assert len(losses(node)) == 1 and "restarts" in losses(node)[0]


@pytest.mark.full
@pytest.mark.parametrize("path", [f"{STATE}/*", STATE], ids=["contents", "folder"])
@pytest.mark.parametrize("command, paused", [("reload", True), ("resume", False)])
def test_only_resume_ends_a_pause_just_after_a_removal(node, path, command, paused):
    podmend = node.podmend
    start(node, RULES)
    podmend.cli("pause")
    node.sh(f"rm -r {path}; podmend {command}")
    wait_files(node, "node")
    podmend.wait_journal(1 + (path == STATE), PODMEND_EVENT="Started")
    assert podmend.status()["paused"] == node.exists(f"{STATE}/paused") == paused


def test_with_a_bad_configuration_the_restart_keeps_the_one_that_is_loaded(node):
    podmend = node.podmend
    start(node, RULES)
    podmend.cli("pause")
    loaded = podmend.status()["configHash"]
    podmend.configure("[Agent]\nDeleteLimt=off")
    node.remove(STATE)
    podmend.wait_journal(2, PODMEND_EVENT="Started")
    status = podmend.status()
    assert status["paused"] and status["configHash"] == loaded and not status["reloadOk"]
