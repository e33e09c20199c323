"""The emergency stop, and nodes that join later."""

import pytest

from harness import deployment, wait_for
from harness.chart import PROGRAM, journal, status

pytestmark = pytest.mark.full
DELETE = "[Policy]\nRecovery=Delete\n"


def join_with_a_failing_pod(chart):
    """The pod fails before the node has the image, so its deletion is due from the daemon's first moment."""
    node, = chart.cluster.grow(len(chart.cluster.nodes) + 1)
    victim, = chart.cluster.create(deployment(node.name, "exit 1", nodeName=node.name)).wait_pods()
    wait_for(victim.restart_count, "the pod to fail")
    chart.load_image(node)
    installer = chart.installer(node)
    if "BackOff" in str(installer.container_status()) or "ErrImage" in str(installer.container_status()):
        installer.delete()  # rather than wait for the next pull
    chart.wait_rollout()
    return node, victim


def check_never_acted(node, victim):
    wait_for(lambda: journal(node, PODMEND_EVENT="ActionBlocked", PODMEND_REASON="Paused", POD_UID=victim.uid),
             "the deletion to be blocked", interval=1)
    events = [entry.get("PODMEND_EVENT") for entry in journal(node, SYSLOG_IDENTIFIER="podmend")]
    assert events.index("Paused") < events.index("Started") and "Deleted" not in events and victim.alive()


def test_the_plugins_pause_covers_a_node_that_joins(small_chart):
    chart, first = small_chart, small_chart.first
    chart.apply(config=DELETE).wait_rollout()
    first.run(PROGRAM, "pause", "--automatic", "--for", "1d", "--reason", "a failover")
    chart.plugin("pause")
    wait_for(lambda: status(first)["pausedByAnnotation"], "the pause")

    second, victim = join_with_a_failing_pod(chart)
    check_never_acted(second, victim)
    chart.apply(config=DELETE + "DeleteDelaySec=1s\n").wait_rollout()
    assert status(second)["paused"] and victim.alive() and not status(first)["pause"]["onlyAutomatic"]

    second.annotate({"podmend.io/paused": "disk"})
    assert second.name in chart.plugin("resume").stdout
    wait_for(lambda: not status(second)["pausedByCommand"], "the installer to resume", interval=1)
    assert status(second)["pausedByAnnotation"] and victim.alive()
    own = wait_for(lambda: (pause := status(first)["pause"])["onlyAutomatic"] and pause, "its own pause", interval=1)
    assert own["reason"] == "a failover" and 0 < own["inSeconds"] <= 86400 and not status(first)["pausedByAnnotation"]
    second.annotate({"podmend.io/paused": None})
    wait_for(lambda: not victim.alive(), "the deletion")


def test_the_charts_pause_covers_a_node_that_joins_and_a_later_one_acts(small_chart):
    chart = small_chart
    chart.apply(config=DELETE).wait_rollout()
    chart.apply(config=DELETE, paused=True).wait_rollout()
    assert status(chart.first)["paused"]
    second, victim = join_with_a_failing_pod(chart)
    check_never_acted(second, victim)
    refused = chart.plugin("resume", check=False)
    assert refused.returncode == 1 and "helm upgrade" in refused.stderr

    chart.apply(config=DELETE).wait_rollout()
    wait_for(lambda: not victim.alive(), "the deletion")
    third, victim = join_with_a_failing_pod(chart)
    wait_for(lambda: journal(third, PODMEND_EVENT="Deleted", POD_UID=victim.uid), "the new node to act", interval=1)
    assert len(set(chart.hashes().values())) == 1
