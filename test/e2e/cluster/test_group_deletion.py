"""A group is deleted as a whole or not at all, and only for its own, present failures."""

import json
import re

import pytest

from harness import REPOSITORY, pdb, wait_for
from harness.fleet import RECORDS, RESTART_GROUP, accepted, journal, on_all, start_all, wait_at_rest
from harness.groups import (BE_READY, Group, counted, explained, generations, group_records, identities, incidents,
                            set_up)
from harness.recovery import evicted_uid, seconds, tell, until_told, wait_blocked, wait_said, wait_witness

DELETE_GROUP = f"{RESTART_GROUP}Recovery=DeleteGroup\nIgnoreBlocks=OrderedStart\n"
KEEP = "karpenter.sh/do-not-disrupt"
# In a pod that has had a run before, job-0 never looks for its peers. Only a new pod helps.
SPOILED = {"first": "[ $HOSTNAME != job-0 ] || mkdir /dev/shm/used || { sleep 2147483647 & wait; }"}


def evicted(cluster):
    return sorted(map(evicted_uid, accepted(cluster)))


def uids(*groups):
    return sorted(member.uid for members in groups for member in members)


def assert_restarted_instead(job, members, formations):
    before = identities(members)
    assert identities(job.wait_settled(formations)) == before


def test_one_kept_member_keeps_all_and_without_it_all_go(cluster):
    set_up(cluster, f"{DELETE_GROUP}[Agent]\nDeleteLimit=1/1h\nClusterDeleteLimit=1/1h\n")
    job = Group.launch(cluster, "job", size=4)
    victim, *_, kept = members = job.wait_whole()
    kept.annotate({KEEP: "true"})

    victim.kill()
    wait_blocked(kept, "KeepAnnotation")
    assert job.wait_whole(2) == members
    # The deletion is not put off, but dropped.
    kept.annotate({KEEP: None})
    assert job.wait_settled(2) == members and not accepted(cluster)

    victim.kill()
    job.wait_replaced(members)
    assert evicted(cluster) == uids(members)


@pytest.mark.full
def test_the_example_of_the_manual_restarts_four_times_and_then_deletes_all(cluster):
    example = re.search(r"(?s)```ini\n(.*?)```", (REPOSITORY / "docs/groups.md").read_text())[1]
    set_up(cluster, example.replace("Namespaces=training", f"Namespaces={cluster.namespace}"))
    job = Group.launch(cluster, "job", size=6, labels={"example.com/run": "1"})
    members = job.wait_settled()
    for formation in range(2, 6):
        members[formation].kill()
        assert job.wait_settled(formation) == members
    assert generations(members) == {"4"}

    members[0].kill()
    new = job.wait_replaced(members)
    assert evicted(cluster) == uids(members) and len(generations(new)) == 1
    formed = len(job.formations())
    new[0].kill()
    assert job.wait_settled(formed + 1) == new and counted(cluster) == 1


@pytest.mark.full
def test_a_group_that_always_crashes_slows_down_and_is_deleted_at_the_limit(cluster):
    set_up(cluster, f"{RESTART_GROUP}FailureLimit=4/10min\nIgnoreBlocks=OrderedStart\n")
    crash = f"[ $HOSTNAME != job-0 ] || {{ {until_told('break')}; sleep 2; exit 1; }}"
    job = Group.launch(cluster, "job", first=crash)
    wait_for(lambda: len(job.log()) == 3, "the members to start")
    members = job.pods()
    tell(cluster.nodes[0], "break")

    wait_for(lambda: all(member.gone() for member in members), "all members to be deleted", timeout=240)
    reports = [entry for entry in incidents(cluster) if entry["POD_UID"] in uids(members)]
    assert [(entry["POD_NAME"], entry["PODMEND_ACTION"]) for entry in reports] == [
        ("job-0", action) for action in ("restart", "restart", "restart", "delete")]
    first, second, third = map(seconds, journal(cluster, "Restarted", POD_UID=members[1].uid))
    broke = seconds(journal(cluster, "ContainerFailed")[0])
    assert broke < first and second - broke >= 9 and third - broke >= 29
    assert set(uids(members)) <= set(evicted(cluster))


@pytest.mark.full
def test_an_ordered_set_that_needs_a_quorum_is_restarted_instead(cluster):
    set_up(cluster, f"{RESTART_GROUP}Recovery=DeleteGroup\n")
    # Only while the set is founded is a member ready without its peers.
    job = Group.launch(cluster, "job", first=f"[ -e /shared/founded ] || {{ sleep 1; {BE_READY} }}",
                       workload_spec={"podManagementPolicy": "OrderedReady"})
    members = job.wait_settled()
    tell(cluster.nodes[0], "founded")
    members[0].kill()
    assert_restarted_instead(job, members, 2)
    assert journal(cluster, "ActionBlocked", PODMEND_REASON="OrderedStart") and not accepted(cluster)


@pytest.mark.full
@pytest.mark.parametrize("limit, block", [
    ("[Agent]\nDeleteLimit=1/1h", "DeleteLimit"), ("[Agent]\nClusterDeleteLimit=1/1h", "ClusterDeleteLimit"),
    ("OwnerDeleteLimit=1/1h", "OwnerDeleteLimit"), ("ReplaceLimit=1", "GaveUp")],
    ids=["node", "cluster", "owner", "replace"])
def test_a_limit_of_one_has_room_for_one_whole_group(cluster, limit, block):
    set_up(cluster, f"{DELETE_GROUP}{limit}\n")
    job = Group.launch(cluster, "job", size=6)
    old = job.wait_settled()
    old[0].kill()
    new = job.wait_replaced(old)

    formed = len(job.formations())
    new[0].kill()
    assert_restarted_instead(job, new, formed + 1)
    assert journal(cluster, "ActionBlocked", PODMEND_REASON=block) and evicted(cluster) == uids(old)


@pytest.mark.full
def test_a_disruption_budget_with_room_for_one_keeps_all(cluster):
    set_up(cluster, DELETE_GROUP)
    job = Group.launch(cluster, "job")
    budget = cluster.create(pdb("job", maxUnavailable=1))
    members = job.wait_settled()
    wait_for(lambda: budget.status().get("disruptionsAllowed") == 1, "the budget to have room")
    members[0].kill()
    assert_restarted_instead(job, members, 2)
    assert journal(cluster, "ActionBlocked", PODMEND_REASON="DisruptionBudget") and not accepted(cluster)

    budget.patch({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})
    members[0].kill()
    job.wait_replaced(members)
    assert evicted(cluster) == uids(members)


@pytest.mark.full
def test_a_silent_member_keeps_all(cluster):
    set_up(cluster, DELETE_GROUP)
    job = Group.launch(cluster, "job")
    victim, peer, silent = members = job.wait_settled()
    silent.node.podmend.stop()
    victim.kill()
    assert f"without pod {silent.name}" in wait_said(peer, "Restarted")["MESSAGE"]
    silent.node.podmend.start()
    assert_restarted_instead(job, members, 2)
    assert not accepted(cluster)


@pytest.mark.full
def test_a_delayed_deletion_is_dropped_if_the_group_recovers(cluster):
    set_up(cluster, f"{RESTART_GROUP}FailureLimit=1/1h\nDeleteDelaySec=45s\nIgnoreBlocks=OrderedStart\n")
    cured, spoiled = Group.launch(cluster, "cured"), Group.launch(cluster, "job", **SPOILED)
    kept, doomed = cured.wait_settled(), spoiled.wait_settled()
    kept[0].kill()
    cured.wait_whole(2)
    doomed[0].kill()

    # This one was due later.
    spoiled.wait_replaced(doomed)
    assert cured.wait_settled(2) == kept and evicted(cluster) == uids(doomed)


@pytest.mark.full
@pytest.mark.parametrize("leave, come_back", [({"run": None}, {"run": "1"}), ({"hands": "off"}, {"hands": None})],
                         ids=["label", "policy"])
def test_a_member_that_was_away_is_not_deleted_for_an_old_incident(cluster, leave, come_back):
    set_up(cluster, f"{RESTART_GROUP}GroupBy=run\nFailureLimit=1/1h\nDeleteDelaySec=30s\nIgnoreBlocks=OrderedStart\n"
                    "[Policy]\nSelector=hands=off\nRecovery=None\n"
                    "[Policy]\nSelector=app=witness\nGroupBy=\nRecovery=Delete\nDeleteDelaySec=0\n")
    job = Group.launch(cluster, "job", labels={"run": "1"}, **SPOILED)
    *doomed, away = job.wait_settled()
    doomed[0].kill()
    wait_said(away, "Restarted")
    away.label(leave)
    wait_for(lambda: all(member.gone() for member in doomed), "the others to be deleted")
    wait_at_rest(wait_for(lambda: len(pods := job.pods(ready=True)[:2]) == 2 and away not in pods and pods,
                          "their replacements"))

    away.label(come_back)
    wait_for(lambda: explained(away)["group"] == explained(job.pods()[0])["group"], "it to be back")
    witness = wait_witness(cluster.nodes[0])
    assert away.alive() and evicted(cluster) == uids(doomed, [witness])
    assert not [step for step in explained(away)["next"] if step["what"] == "delete"]


@pytest.mark.full
def test_a_namespace_that_is_made_again_starts_with_a_count_of_zero(cluster):
    set_up(cluster, f"{RESTART_GROUP}FailureLimit=2/1h\nIgnoreBlocks=OrderedStart\n")
    for formation in 1, 3:
        namespace, = cluster.apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: made-again}\n")
        job = Group.launch(cluster, "job", namespace=namespace.name)
        members = job.wait_settled(formation)
        assert generations(members) == {None}
        members[0].kill()
        assert job.wait_settled(formation + 1) == members
        assert generations(members) == {"1"} and counted(cluster) == 1
        namespace.delete()
        wait_for(namespace.gone, "the namespace to go")


@pytest.mark.full
def test_an_incident_in_a_record_of_format_1_still_counts(cluster):
    configuration = f"{RESTART_GROUP}FailureLimit=2/1h\nIgnoreBlocks=OrderedStart\n"
    set_up(cluster, configuration)
    job = Group.launch(cluster, "job")
    members = job.wait_settled()
    members[0].kill()
    job.wait_settled(2)

    # The same incident, as the release that wrote this format would have left it.
    name, = group_records(cluster)
    on_all(cluster, lambda node: node.podmend.stop())
    fixture = json.loads((REPOSITORY / "test/fixtures/shared-v1/group.json").read_text())["data"]["record"]
    shift = int(seconds(journal(cluster, "ContainerFailed")[0])) * 10**6 - json.loads(fixture)["began"]
    old = json.loads(re.sub(r"\b18\d{14}\b", lambda stamp: str(int(stamp[0]) + shift), fixture))
    del old["condemned"]
    cluster.api.patch(f"{RECORDS}/{name}", {"data": {"record": json.dumps({**old, "opener": members[0].name})}})
    on_all(cluster, lambda node: node.sh("rm -r /var/lib/podmend/*"))
    start_all(cluster, configuration)

    assert job.wait_settled(2) == members
    members[1].kill()
    job.wait_replaced(members)
    assert evicted(cluster) == uids(members)
