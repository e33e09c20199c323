"""Members that come, go or fall silent. None of that is a failure, and none of it leaves a group stuck."""

import contextlib

import pytest

from harness import container, deployment, statefulset, wait_for
from harness.fleet import RESTART_GROUP, accepted, journal, wait_at_rest
from harness.groups import EXIT, Group, counted, generations, identities, incidents, openers, record, set_up
from harness.recovery import said, tell, until_told, wait_blocked, wait_said, wait_witness

pytestmark = pytest.mark.full

# A single incident that counts would delete the group.
STRICT = f"{RESTART_GROUP}FailureLimit=1/1h\nIgnoreBlocks=OrderedStart\n"
WITNESSED = f"{STRICT}[Policy]\nSelector=app=witness\nGroupBy=\nRecovery=Delete\n"


def on_a_worker(cluster, members):
    """One that is not on the control plane's node, and the rest."""
    chosen = next(member for member in members if member.node is cluster.workers[-1])
    return chosen, [member for member in members if member != chosen]


def lose_node(cluster, member):
    """What the cluster sees of a machine that dies, and is then removed."""
    node = member.node
    node.podmend.stop()
    node.service("kubelet").stop()
    member.kill()
    cluster.api.delete(node.object.path)
    member.delete(grace=0)


def all_have_answered(cluster):
    group = record(cluster)
    return all(seat["heard"] >= group.get("asked", 0) for seat in group["seats"])


def assert_restarted_for_a_replacement(cluster, job, rest, before):
    members = job.wait_settled(2, timeout=180)
    new, = set(members) - set(rest)
    assert identities(rest) == before
    assert all(said(member, "Restarted", PODMEND_REASON="GroupFailure") for member in rest)
    assert [entry["POD_UID"] for entry in incidents(cluster)] == [new.uid]
    assert counted(cluster) == 0 and not accepted(cluster)


@pytest.mark.parametrize("kind", [statefulset, deployment])
def test_a_deleted_member_restarts_the_rest_with_its_replacement(cluster, kind):
    set_up(cluster, STRICT)
    job = Group.launch(cluster, "job", kind=kind)
    gone, *rest = job.wait_settled()
    before = identities(rest)
    gone.delete()
    assert_restarted_for_a_replacement(cluster, job, rest, before)


@pytest.mark.parametrize("kind", [statefulset, deployment])
def test_a_member_that_is_lost_with_its_node_restarts_the_rest_with_its_replacement(cluster, kind):
    set_up(cluster, STRICT)
    job = Group.launch(cluster, "job", kind=kind)
    lost, rest = on_a_worker(cluster, job.wait_settled())
    before = identities(rest)
    lose_node(cluster, lost)
    assert_restarted_for_a_replacement(cluster, job, rest, before)


def test_the_rest_is_not_restarted_until_a_drained_member_has_a_place(cluster):
    set_up(cluster, WITNESSED)
    job = Group.launch(cluster, "job")
    drained, rest = on_a_worker(cluster, job.wait_settled())
    before = identities(rest)
    cluster.kubectl("drain", drained.node.name)
    # The members must be on three nodes.
    wait_for(lambda: (new := cluster.pod(drained.name)) and new.condition("PodScheduled", status="False"),
             "its replacement to wait for a node")
    witness = wait_witness(cluster.nodes[0])
    assert [len(job.runs(member)) for member in rest] == [1, 1] and not incidents(cluster)

    drained.node.cordon(False)
    job.wait_settled(2)
    assert identities(rest) == before and openers(cluster) == [drained.name] and counted(cluster) == 0
    assert [entry["POD_UID"] for entry in journal(cluster, "Deleted")] == [witness.uid]


def test_a_rolling_update_of_pods_that_need_each_other_deletes_nothing(cluster):
    set_up(cluster, STRICT)
    job = Group.launch(cluster, "job", size=4, lost=EXIT)
    old = job.wait_settled()
    job.workload.patch({"spec": {"template": {"metadata": {"annotations": {"example.com/version": "2"}}}}})

    for member in reversed(old):
        wait_for(member.gone, f"{member} to be updated")
    wait_at_rest(job.wait_whole(2))
    assert job.whole() and counted(cluster) == 0 and not accepted(cluster)
    assert not journal(cluster, "ContainerFailed")


@pytest.mark.parametrize("kind", [statefulset, deployment])
def test_a_slow_first_start_and_a_removal_open_no_incident(cluster, kind):
    set_up(cluster, WITNESSED)
    # The first pod to be created is the last to start.
    gate = container("gate", f"! mkdir /shared/first || {until_told('go')}")
    job = Group.launch(cluster, "job", kind=kind, lost=EXIT, replicas=1, initContainers=[gate],
                       on_term="sleep 3", terminationGracePeriodSeconds=30)
    late, = job.workload.wait_pods()
    late.wait_running("gate")
    for count in 2, 3:
        job.workload.scale(count)
        wait_for(lambda: len(job.log()) == count - 1 and len(record(cluster)["seats"]) == count, f"member {count}")
        wait_for(lambda: all_have_answered(cluster), "any roll call to end")
    tell(cluster.nodes[0], "go")
    members = job.wait_settled()
    wait_for(lambda: all_have_answered(cluster), "any roll call to end")
    assert [len(job.runs(member)) for member in members] == [1] * 3 and generations(members) == {None}

    # One by one, so that the others lose a peer while nobody has deleted them.
    for count in 2, 1, 0:
        job.workload.scale(count)
        wait_for(lambda: sum(member.exists() for member in members) == count, f"{count} members to be left")
    wait_witness(cluster.nodes[0])
    assert not incidents(cluster) and not journal(cluster, "Restarted") and len(accepted(cluster)) == 1


@contextlib.contextmanager
def down(node):
    node.podmend.stop()
    yield
    node.podmend.start()


@contextlib.contextmanager
def paused(node):
    node.podmend.cli("pause")
    yield
    node.podmend.cli("resume")


def cut_off(node):
    return node.cut_off()


@pytest.mark.parametrize("absence", [down, paused, cut_off])
def test_an_absent_node_holds_nobody_up_and_the_group_is_made_whole_when_it_is_back(cluster, absence):
    set_up(cluster, f"{RESTART_GROUP}FailureLimit=2/1h\nIgnoreBlocks=OrderedStart\n")
    job = Group.launch(cluster, "job")
    absent, (victim, peer) = on_a_worker(cluster, members := job.wait_settled())
    before = identities(members)

    with absence(absent.node):
        # The second failure would be the last, if it counted.
        for count in 1, 2:
            victim.kill()
            assert f"without pod {absent.name}" in wait_said(peer, "Restarted", count)["MESSAGE"]
            wait_at_rest([victim, peer])
        assert len(job.runs(absent)) == 1 and not job.whole()
        if absence is paused:
            wait_blocked(absent, "Paused")

    assert identities(job.wait_settled(2, timeout=240)) == before
    assert openers(cluster) == [victim.name, victim.name, absent.name]
    assert counted(cluster) <= 1 and not accepted(cluster)


def test_a_failure_on_a_node_that_was_down_restarts_the_others_when_it_is_back(cluster):
    set_up(cluster, RESTART_GROUP)
    job = Group.launch(cluster, "job")
    victim, *_ = members = job.wait_settled()
    before = identities(members)
    with down(victim.node):
        victim.kill()
        wait_for(lambda: victim.restart_count() == 1 and victim.ready(), "the kubelet to restart it")
        assert not job.whole()
    assert identities(job.wait_settled(2)) == before and openers(cluster) == [victim.name]
