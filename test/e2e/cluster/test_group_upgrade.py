"""A group whose nodes are upgraded one after the other."""

import pytest

from harness import wait_for
from harness.fleet import (MANIFEST, RESTART_GROUP, accepted, group, journal, noted, records, run_group, start_all,
                           wait_at_rest, wait_noted)
from harness.package import build_program
from harness.podmend import install
from harness.recovery import start, wait_blocked

LAST_RELEASE_WITHOUT_SEATS = "613520b"
DELETE_GROUP = f"{RESTART_GROUP}Recovery=DeleteGroup\nIgnoreBlocks=OrderedStart\n"


def upgrade(node, configuration):
    node.podmend.stop()
    install(node)
    start(node, configuration)


def wait_seated(cluster, count):
    wait_for(lambda: [len(record.get("seats", [])) for record in records(cluster).values()] == [count], "the seats")


@pytest.mark.full
def test_a_group_is_not_cut_in_half_while_its_nodes_are_upgraded(cluster, package_store):
    *first, last = cluster.nodes
    program = build_program(LAST_RELEASE_WITHOUT_SEATS, package_store)
    cluster.apply(MANIFEST)
    for node in cluster.nodes:
        node.podmend.stop()
        node.write("/usr/bin/podmend", program, 0o755)
    start_all(cluster, RESTART_GROUP)
    members = run_group(cluster, group("calm", size=3))
    on = {member.node: member for member in members}
    wait_at_rest(members)
    on[last].kill()
    wait_noted(members, 2)
    wait_at_rest(members)
    assert [(record["format"], len(record["restarts"])) for record in records(cluster).values()] == [(1, 1)]

    last.podmend.configure(DELETE_GROUP).reload()
    for node in first:
        upgrade(node, DELETE_GROUP)
    wait_seated(cluster, 2)
    assert [(record["format"], len(record["restarts"])) for record in records(cluster).values()] == [(2, 1)]
    on[first[0]].kill()
    wait_noted([on[node] for node in first], 3)
    assert "not upgraded yet" in wait_for(lambda: journal(cluster, "GroupIncident")[1:], "the incident")[0]["MESSAGE"]
    assert noted(on[last]) == 2

    on[last].kill()
    assert "newer format 2" in wait_blocked(on[last], "SharedState")["MESSAGE"]
    upgrade(last, DELETE_GROUP)
    wait_noted([on[node] for node in first], 4)
    wait_noted([on[last]], 3)
    wait_at_rest(members)
    assert not accepted(cluster)
