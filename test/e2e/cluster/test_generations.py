"""A failure restarts its group once and as a whole, whatever the members do when they lose a peer."""

import pytest

from harness import container, wait_for
from harness.clock import fake_wall_clock, set_clock_offset
from harness.fleet import RESTART_GROUP, accepted, journal, on_all
from harness.groups import (EXIT, READY_PROBE, Group, counted, generations, identities, incidents, is_frozen, openers,
                            phase, set_up)
from harness.recovery import on_term, said, tell, until_told, wait_said, waiting_reason

# The workers keep a session with one run of the leader, and exit 15 s after they have lost it.
NEED_LEADER = f"case $peer in *-0.*) sleep 15; {EXIT};; esac"
SLOW_TO_STOP = {"on_term": f"[ $HOSTNAME != job-2 ] || {until_told('stop')}", "terminationGracePeriodSeconds": 600}


def test_the_first_to_die_is_named_and_all_are_restarted_once(cluster):
    set_up(cluster, f"{RESTART_GROUP}FailureLimit=2/1h\nIgnoreBlocks=OrderedStart\n")
    job = Group.launch(cluster, "job", lost=EXIT)
    *peers, victim = members = job.wait_settled()
    before = identities(members)
    assert {member.node for member in members} == set(cluster.nodes) and generations(members) == {None}

    victim.kill()
    assert identities(job.wait_settled(2)) == before
    incident, = incidents(cluster)
    assert f"(pod {victim.name} " in incident["MESSAGE"] and "SIGKILL" in incident["MESSAGE"]
    assert [entry["POD_NAME"] for entry in [incident, *journal(cluster, "ContainerFailed")]] == [victim.name] * 2
    assert all(said(peer, "ContainerStopped", PODMEND_REASON="PeerLost") for peer in peers)
    assert [len(said(member, "Restarted", PODMEND_REASON="GroupFailure")) for member in members] == [1] * 3
    assert counted(cluster) == 1 and generations(members) == {"1"} and not accepted(cluster)


@pytest.mark.full
def test_the_kubelet_alone_leaves_a_group_stuck_or_backs_off(cluster):
    """The controls: without podmend, these workloads behave as the other tests assume."""
    session, crashed, deleted = groups = [Group.launch(cluster, "session", lost=NEED_LEADER),
                                          Group.launch(cluster, "crashed"), Group.launch(cluster, "deleted")]
    for group in groups:
        group.wait_whole()
    worker = session.pods()[1]
    worker.kill()
    crashed.pods()[1].kill()
    deleted.pods()[1].delete()
    for group in groups:
        wait_for(lambda: len(group.met()) == 4 and len(group.pods(ready=True)) == 3, f"{group.name} to be ready")
        assert not group.whole()

    # One restart has cured this one, since the worker has joined the leader that runs.
    leader_run, = session.runs(session.pods()[0])
    assert leader_run in session.met()[session.runs(worker)[-1]]
    wait_for(lambda: worker.restart_count() == 1 and worker.ready(), "the status to show the worker's new run")
    worker.kill()
    wait_for(lambda: waiting_reason(worker) == "CrashLoopBackOff", "the kubelet to back off")


@pytest.mark.full
def test_a_worker_that_exits_long_after_its_leader_makes_one_incident(cluster):
    set_up(cluster, RESTART_GROUP)
    job = Group.launch(cluster, "job", lost=NEED_LEADER)
    _, worker, _ = job.wait_settled()
    worker.kill()
    # In a whole group no run has lost its leader, so no exit is still to come.
    job.wait_settled(2)
    assert openers(cluster) == [worker.name] and counted(cluster) == 1


@pytest.mark.full
def test_a_crash_just_after_a_restart_or_between_two_restarts_the_group_again(cluster):
    set_up(cluster, RESTART_GROUP)
    job = Group.launch(cluster, "job")
    first, second, third = members = job.wait_settled()
    first.kill()
    job.wait_whole(2)
    second.kill()
    job.wait_whole(3)
    assert openers(cluster) == [first.name, second.name] and generations(members) == {"2"}

    # These runs are young, so the next restart waits. The other crash comes within that wait.
    first.kill()
    wait_said(first, "ContainerFailed", 2)
    third.node.run("ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", third.container_id(), check=False)
    job.wait_settled(4)
    assert counted(cluster) == 3


@pytest.mark.full
def test_a_plain_exit_is_told_from_those_that_follow_it(cluster):
    set_up(cluster, RESTART_GROUP)
    job = Group.launch(cluster, "job", lost=EXIT)
    members = job.wait_settled()
    for formation, victim in enumerate(members, 2):
        victim.exec("kill -USR2 1", check=False)
        job.wait_settled(formation)
        assert f"(pod {victim.name} failed first: container app exited with code 7" in incidents(cluster)[-1]["MESSAGE"]
    assert openers(cluster) == [member.name for member in members] and counted(cluster) == 3
    assert [len(said(member, "ContainerFailed")) for member in members] == [1] * 3


@pytest.mark.full
def test_a_kill_makes_one_incident_of_its_own_group_whatever_the_clocks_say(cluster):
    on_all(cluster, fake_wall_clock)
    set_up(cluster, RESTART_GROUP)
    job, other = Group.launch(cluster, "job", lost=EXIT), Group.launch(cluster, "other", lost=EXIT)
    members, bystanders = job.wait_settled(), other.wait_settled()
    for node, hours in zip(cluster.nodes, (0, 2, 4)):
        set_clock_offset(node, hours * 3600)

    for formation, victim in enumerate(members, 2):
        victim.kill()
        job.wait_settled(formation)
    assert openers(cluster) == [member.name for member in members] and generations(members) == {"3"}
    assert [member.restart_count() for member in bystanders] == [0] * 3 and generations(bystanders) == {None}


@pytest.mark.full
def test_a_group_that_had_formed_is_not_slowed_like_a_crash_loop(cluster):
    """From the seventh kill on, the back-off of a crash loop is longer than any wait here."""
    set_up(cluster, RESTART_GROUP)
    job = Group.launch(cluster, "job")
    victim, *_ = members = job.wait_settled()
    for formation in range(2, 12):
        victim.kill()
        job.wait_settled(formation)
    assert openers(cluster) == [victim.name] * 10 and generations(members) == {"10"}


@pytest.mark.full
def test_sidecars_stop_last_and_start_first_also_in_the_failed_pod(cluster):
    set_up(cluster, RESTART_GROUP)
    note = "echo sidecar-{} $HOSTNAME. >>/shared/job.log".format
    sidecar = container("proxy", f"{note('start')}; {on_term(note('stop') + '; exit 0')}", restartPolicy="Always")
    job = Group.launch(cluster, "job", initContainers=[container("init", note("init")), sidecar],
                       on_term="sleep 2", terminationGracePeriodSeconds=30)
    victim, *_ = members = job.wait_settled()
    before = len(job.log())
    victim.kill()
    job.wait_settled(2)

    for member in members:
        words = [word for word, run, *_ in job.log()[before:] if run.startswith(f"{member.name}.")]
        assert words[-3:] == ["sidecar-start", "start", "met"] and "sidecar-init" not in words, job
        assert "sidecar-stop" in words if member == victim else words[:2] == ["stop", "sidecar-stop"], job


@pytest.mark.full
def test_no_new_run_works_while_an_old_one_lives_and_each_knows_its_generation(cluster):
    set_up(cluster, RESTART_GROUP)
    source = {"fieldRef": {"fieldPath": "metadata.annotations['podmend.io/generation']"}}
    job = Group.launch(cluster, "job", first="note generation $run $GENERATION", **SLOW_TO_STOP,
                       app={**READY_PROBE, "env": [{"name": "GENERATION", "valueFrom": source}]})
    victim, peer, slow = job.wait_settled()
    victim.kill()
    # It is reported without the slow member, which has then had several seconds to be overtaken.
    wait_said(victim, "GroupIncident")
    wait_for(lambda: is_frozen(victim) and is_frozen(peer), "the others to be held")
    assert phase(cluster) == "stopping"

    tell(cluster.nodes[0], "stop")
    job.wait_settled(2)
    log, new = job.log(), job.formations()[-1]
    last_stop = log.index(["stop", job.runs(slow)[0]])
    assert all(["generation", run, "1"] in log and log.index(["start", run]) > last_stop for run in new), job


@pytest.mark.full
def test_a_held_run_is_let_go_when_podmend_is_killed(cluster):
    set_up(cluster, RESTART_GROUP)
    job = Group.launch(cluster, "job", **SLOW_TO_STOP)
    victim, held, _ = job.wait_settled()
    held.node.podmend.drop_in("[Service]\nRestart=no")
    victim.kill()
    wait_for(lambda: is_frozen(held), "the peer to be held")
    before = len(job.runs(held))

    held.node.podmend.signal("KILL")
    wait_for(lambda: len(job.runs(held)) > before, "the kubelet to start it")
    assert not is_frozen(held) and not held.node.podmend.active()

    held.node.podmend.start()
    tell(cluster.nodes[0], "stop")
    job.wait_settled(2)
