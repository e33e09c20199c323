"""Which pods and which failures the policy makes a group's."""

import pytest

from harness import HOG, IDLE, container, pod, wait_for
from harness.fleet import MANIFEST, RESTART_GROUP, accepted, group, noted, records, run_group, wait_at_rest
from harness.groups import explained
from harness.recovery import (CRASH, launch, runs, said, shared_lines, spare_oom_survivors, start, tell, until_told,
                              wait_blocked, wait_said)

pytestmark = pytest.mark.full


def test_a_pod_that_joins_is_spared_the_earlier_incidents_and_follows_the_next(node):
    node.apply(MANIFEST)
    start(node, RESTART_GROUP)
    spare = node.create(pod("spare")).wait_ready()
    first, second = members = run_group(node, group("calm", size=2))
    wait_at_rest(members)
    first.kill()
    wait_said(second, "Restarted")
    wait_at_rest(members)

    spare.label({"app": "calm"})
    wait_for(lambda: explained(spare)["group"] == explained(first)["group"], "the spare to join")
    wait_at_rest([spare])
    second.kill()
    wait_said(first, "Restarted", 2)
    wait_said(spare, "Restarted")
    wait_at_rest([*members, spare])
    assert len(said(spare, "Restarted")) == 1 and not accepted(node)
    assert [entry["POD_NAME"] for entry in node.podmend.journal(PODMEND_EVENT="GroupIncident")] == ["calm-0", "calm-1"]


def test_rules_choose_what_restarts_a_group(node):
    node.apply(MANIFEST)
    spare_oom_survivors(node)
    start(node, "[Policy]\nGroupBy=app\n[Rule]\nExitCodes=42\nAction=RestartGroup\n"
                "[Rule]\nOOMScope=container\nAction=RestartGroup")
    script = runs(f"{until_told('plain')}; {CRASH}", f"{until_told('fatal')}; exit 42", IDLE)
    init = [container("init", "echo ran >>/shared/init")]
    first = launch(node, pod("first", script, labels={"app": "x"})).wait_ready()
    second = launch(node, pod("second", runs(IDLE, f"{until_told('hog')}; {HOG}; {IDLE}", IDLE), labels={"app": "x"},
                              initContainers=init)).wait_ready()
    stray = launch(node, pod("stray")).wait_ready()
    assert "lacks a label" in wait_said(stray, "InvalidPolicy", PODMEND_REASON="NoGroup")["MESSAGE"]

    tell(node, "plain")
    wait_said(first, "Recovered")
    assert not said(first, "GroupIncident") and second.restart_count() == 0
    tell(node, "fatal")
    wait_said(second, "Restarted")
    wait_at_rest([first, second])
    tell(node, "hog")
    wait_said(second, "GroupIncident")
    for member in first, second:
        wait_said(member, "Restarted", 2)
    assert shared_lines(node, "init") == ["ran"] and stray.restart_count() == 0


def test_without_the_manifest_or_in_a_dry_run_no_member_is_touched(node):
    start(node, RESTART_GROUP)
    members = run_group(node, group("calm", size=2))
    degraded = node.podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="shared")
    assert "shared-state.yaml" in degraded["MESSAGE"]
    members[0].kill()
    assert "shared-state.yaml" in wait_blocked(members[0], "SharedState")["MESSAGE"]

    node.podmend.configure(f"{RESTART_GROUP}DryRun=yes").reload()
    node.apply(MANIFEST)
    wait_said(members[0], "Restarted", PODMEND_RESULT="dry_run")
    node.podmend.wait_journal(PODMEND_EVENT="Restored", PODMEND_REASON="shared")
    wait_at_rest(members)
    assert not records(node) and noted(members[1]) == 1
