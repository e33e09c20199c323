"""Groups that are restarted or deleted together, on whichever nodes their members are."""

import json
import random
import time

import pytest

from harness import HOG, IDLE, container, pdb, pod, wait_for
from harness.clock import fake_wall_clock, set_clock_offset
from harness.fleet import (
    MANIFEST, RESTART_GROUP, accepted, block_of, group, journal, mesh, noted, on_all, records, run_group, start_all,
    wait_at_rest, wait_noted)
from harness.recovery import (CRASH, evicted_uid, launch, on_term, runs, said, seconds, shared_lines,
                              spare_oom_survivors, start, tell, until_told, wait_blocked, wait_said, wait_state)

DELETE_GROUP = f"{RESTART_GROUP}Recovery=DeleteGroup\nIgnoreBlocks=OrderedStart\n"


def identities(members):
    return [(member.get()["metadata"]["uid"], member.ip()) for member in members]


def assert_ran_anew_once(members, before):
    wait_at_rest(members)
    assert identities(members) == before
    assert [member.exec("cat /scratch/starts").stdout for member in members] == ["start\nstart\n"] * len(members)


def wait_for_incidents_to_end(place):
    wait_for(lambda: all(record["quiet_until"] / 1e6 + 2 < time.time() for record in records(place).values()),
             "the incident to end")


def explained(member):
    return json.loads(member.node.podmend.cli("explain", "--json", f"{member.namespace}/{member.name}").stdout)


def restarted(cluster):
    """The pods that podmend has restarted itself."""
    return sorted(entry["POD_NAME"] for entry in journal(cluster, "Restarted", PODMEND_REASON="GroupFailure"))


def test_one_kill_restarts_each_member_once_also_on_a_node_that_was_down(cluster):
    away = cluster.nodes[2]
    cluster.apply(MANIFEST)
    start_all(cluster, RESTART_GROUP)
    calm, tied = run_group(cluster, group("calm")), run_group(cluster, mesh("tied"))
    wait_noted(tied, 1, "met")
    before = {"calm": identities(calm), "tied": identities(tied)}
    assert {member.node for member in calm} == {member.node for member in tied} == set(cluster.nodes)

    away.podmend.stop()
    victim = random.choice([member for member in calm if member.node is not away])
    victim.kill()
    wait_noted([member for member in calm if member.node is not away], 2)
    assert [noted(member) for member in tied + [each for each in calm if each.node is away]] == [1] * 8

    # These exit by themselves as soon as one is gone, and the kubelets start them again.
    random.choice(tied).kill()
    wait_noted(tied, 2, "met")
    wait_for(lambda: len(records(cluster)) == 2, "the second group's incident")
    away.podmend.start()
    wait_noted(calm, 2)

    assert_ran_anew_once(calm, before["calm"])
    assert_ran_anew_once(tied, before["tied"])
    assert [name for name in restarted(cluster) if "calm" in name] == [each.name for each in calm if each != victim]
    assert [len(record["restarts"]) for record in records(cluster).values()] == [1, 1]
    assert said(victim, "GroupIncident") and not accepted(cluster)
    assert f"(pod {victim.name}; " in said(next(each for each in calm if each.node is away), "Restarted")[0]["MESSAGE"]


def test_a_group_that_always_crashes_slows_down_and_is_deleted_within_the_limits(cluster):
    cluster.apply(MANIFEST)
    start_all(cluster, f"{RESTART_GROUP}FailureLimit=3/10min\nIgnoreBlocks=OrderedStart\nOwnerDeleteLimit=2/1h\n")
    script = f"[ $HOSTNAME = bad-0 ] && {{ {until_told('break')}; sleep 1; {CRASH}; }}; {IDLE}"
    members = run_group(cluster, group("bad", script, size=3))
    tell(cluster.nodes[0], "break")

    wait_for(lambda: len(accepted(cluster)) >= 2, "two deletions")
    survivor, = [member for member in members if member.uid not in map(evicted_uid, accepted(cluster))]
    assert "(pod bad-0; " in wait_blocked(survivor, "OwnerDeleteLimit")["MESSAGE"]
    incidents = journal(cluster, "GroupIncident", POD_UID=members[0].uid)[:3]
    assert [entry["PODMEND_ACTION"] for entry in incidents] == ["restart", "restart", "delete"]
    for member in members[1:]:
        first, second, *_ = (seconds(entry) for entry in said(member, "Restarted"))
        assert second - seconds(incidents[0]) >= 9 and first < second
    assert survivor.alive() and len(accepted(cluster)) == 2


@pytest.mark.full
def test_incidents_are_spaced_like_crashes_and_the_whole_group_goes_at_the_limit(cluster):
    cluster.apply(MANIFEST)
    start_all(cluster, f"{RESTART_GROUP}FailureLimit=5/10min\nIgnoreBlocks=OrderedStart\n")
    members = run_group(cluster, group("bad"))
    for count in 2, 3, 4, 5:
        members[count].kill()
        wait_noted(members, count)
        wait_at_rest(members)
        wait_for_incidents_to_end(cluster)

    dues = [seconds(entry) for entry in said(members[0], "Restarted")]
    began = seconds(journal(cluster, "GroupIncident")[0])
    assert all(due - began >= least for due, least in zip(dues, (0, 9, 29, 69), strict=True))
    members[1].kill()
    wait_for(lambda: all(member.gone() for member in members), "the group to be deleted")
    wait_at_rest(wait_for(lambda: len(new := cluster.pods(ready=True)) == 6 and new, "its replacement"))
    assert len(accepted(cluster)) == 6


@pytest.mark.full
def test_members_that_exit_at_once_make_one_incident_whatever_the_clocks_say(cluster):
    cluster.apply(MANIFEST)
    on_all(cluster, fake_wall_clock)
    start_all(cluster, RESTART_GROUP)
    tied, other = run_group(cluster, mesh("tied")), run_group(cluster, mesh("other"))
    wait_noted(tied + other, 1, "met")
    wait_at_rest(tied)
    before = identities(tied)
    for node, hours in zip(cluster.nodes, (0, 2, 4)):
        set_clock_offset(node, hours * 3600)

    random.choice(tied).kill()
    wait_noted(tied, 2, "met")
    assert_ran_anew_once(tied, before)
    assert [noted(member) for member in other] == [1] * 6
    assert [len(record["restarts"]) for record in records(cluster).values()] == [1]


@pytest.mark.full
def test_a_failure_on_a_node_that_was_down_restarts_the_others_when_it_is_back(cluster):
    cluster.apply(MANIFEST)
    start_all(cluster, RESTART_GROUP)
    members = run_group(cluster, group("calm"))
    wait_at_rest(members)
    before, victim = identities(members), members[0]
    victim.node.podmend.stop()
    victim.kill()
    wait_for(lambda: victim.restart_count() == 1 and victim.ready(), "the kubelet to restart it")
    victim.node.podmend.start()
    wait_noted(members, 2)
    assert_ran_anew_once(members, before)


@pytest.mark.full
def test_a_member_that_is_held_back_is_reported_and_catches_up(cluster):
    _, paused, cut = cluster.nodes
    cluster.apply(MANIFEST)
    start_all(cluster, RESTART_GROUP)
    members = run_group(cluster, group("calm"))
    wait_at_rest(members)
    before = identities(members)
    on = {node: [member for member in members if member.node is node] for node in cluster.nodes}

    paused.podmend.cli("pause")
    with cut.cut_off():
        on[cluster.nodes[0]][0].kill()
        for member in on[paused]:
            wait_blocked(member, "Paused")
        # The kubelet starts this one again, after the incident, so it needs no further restart.
        on[paused][0].kill()
        wait_noted(on[cluster.nodes[0]] + on[paused][:1], 2)
        wait_at_rest(on[cluster.nodes[0]])
        assert [noted(member) for member in on[cut] + on[paused][1:]] == [1] * 3
    paused.podmend.cli("resume")
    wait_for(lambda: all(noted(member) >= 2 for member in members), "the others to catch up", timeout=240)
    assert_ran_anew_once(members, before)
    assert len(journal(cluster, "GroupIncident")) == 1


@pytest.mark.full
def test_a_slow_stop_keeps_the_incident_open_for_the_peers_that_miss_it(node):
    node.apply(MANIFEST)
    start(node, RESTART_GROUP)
    scripts = {"victim": IDLE, "slow": on_term("sleep 15; touch /shared/gone; exit 0"),
               "peer": runs(IDLE, f"{until_told('gone')}; {CRASH}", IDLE)}
    victim, slow, peer = members = [
        launch(node, pod(name, script, labels={"app": "x"}, terminationGracePeriodSeconds=30)).wait_ready()
        for name, script in scripts.items()]
    victim.kill()
    wait_said(peer, "ContainerFailed")
    wait_said(slow, "Restarted")
    wait_at_rest(members)
    assert [member.restart_count() for member in members] == [1, 1, 2]
    assert len(node.podmend.journal(PODMEND_EVENT="GroupIncident")) == 1


@pytest.mark.full
def test_delete_group_deletes_each_member_once_and_heeds_the_guards(cluster):
    cluster.apply(MANIFEST)
    start_all(cluster, f"{DELETE_GROUP}KeepAnnotations=example.com/keep\n")
    members, other = run_group(cluster, group("doomed")), run_group(cluster, group("other", size=3))
    *doomed, kept = members
    kept.annotate({"example.com/keep": "yes"})
    wait_at_rest(members)
    members[0].kill()

    wait_for(lambda: all(member.gone() for member in doomed), "the members to be deleted")
    assert f"(pod {members[0].name}; " in wait_blocked(kept, "KeepAnnotation")["MESSAGE"]
    new = wait_for(lambda: len(pods := cluster.pods("app=doomed", ready=True)) == 6 and pods, "their replacements")
    wait_at_rest([member for member in new if member != kept])
    assert sorted(map(evicted_uid, accepted(cluster))) == sorted(member.uid for member in doomed)
    assert [noted(member) for member in other] == [1] * 3

    # That is how an operator calls an incident off.
    name, = records(cluster)
    cluster.kubectl("delete", "configmap", "-n", "podmend", name)
    wait_said(kept, "ActionCancelled", PODMEND_ACTION="delete")
    assert not block_of(kept)


@pytest.mark.full
def test_a_group_whose_deletion_is_refused_is_still_restarted_and_spares_a_pod_that_joins(node):
    node.apply(MANIFEST)
    start(node, f"{RESTART_GROUP}FailureLimit=1/1h\nIgnoreBlocks=OrderedStart\nDeleteOwners=StatefulSet none\n")
    node.create(pdb("calm", maxUnavailable=0, selector={"matchLabels": {"guarded": "yes"}}))
    spare = node.create(pod("spare")).wait_ready()
    first, second = members = run_group(node, group("calm", size=2, labels={"guarded": "yes"}))
    wait_at_rest(members)

    first.kill()
    assert "have reached the limit 1/1h" in wait_blocked(second, "DisruptionBudget")["MESSAGE"]
    wait_said(second, "Restarted")
    wait_state("Healthy", *members)
    wait_for_incidents_to_end(node)
    spare.label({"app": "calm"})
    wait_for(lambda: explained(spare)["group"] == explained(first)["group"], "the spare to join")
    assert not explained(spare)["next"]

    second.kill()
    wait_noted(members, 3)
    wait_said(spare, "Restarted")
    assert spare.alive() and spare.restart_count() <= 1 and not accepted(node)


@pytest.mark.full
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
    assert not records(node) and second.restart_count() == 0
    tell(node, "fatal")
    wait_said(second, "Restarted")
    wait_at_rest([first, second])
    tell(node, "hog")
    wait_for(lambda: (noted(first), noted(second)) == (4, 3), "a kill that is survived to restart both")
    assert shared_lines(node, "init") == ["ran"] and stray.restart_count() == 0


@pytest.mark.full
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


KTHENA = "modelserving.volcano.sh/"
LWS = "leaderworkerset.sigs.k8s.io/"


@pytest.mark.full
@pytest.mark.parametrize("preset, common, key", [
    ("kthena", {f"{KTHENA}name": "m", f"{KTHENA}group-name": "m-0"}, f"{KTHENA}role-id"),
    ("leaderworkerset", {f"{LWS}name": "m"}, f"{LWS}group-key")])
def test_the_presets_restart_one_group_in_place(node, preset, common, key):
    node.apply(MANIFEST)
    node.sh('cd /usr/share/podmend/presets; ln -s $PWD/10-cautious.conf "$PWD/80-$1-in-place.conf" '
            '/etc/podmend/podmend.conf.d/', preset)
    start(node, "")
    leader, worker, other = pods = [node.create(pod(name, labels={**common, key: value})).wait_ready()
                                    for name, value in (("leader", "a"), ("worker", "a"), ("other", "b"))]
    wait_state("Settling Healthy", *pods)
    worker.kill()
    wait_said(leader, "Restarted")
    wait_at_rest(pods)
    assert [each.restart_count() for each in (leader, worker, other)] == [1, 1, 0]
