"""What a daemon shows to the fleet: the Node's annotation podmend.io/status, and the names of its metrics."""

import json
import re

import pytest

from faults.apiproxy import ApiProxy, Reply, too_many_requests
from harness import IDLE, REPOSITORY, holds_for, pod, wait_for
from harness.monitoring import alert_queries, dashboard_queries, exported_labels, unknown_names, unknown_values
from harness.recovery import HEALTHY, launch, probed, runs, start, tell, until_told, wait_state

ANNOTATION = "podmend.io/status"
PUBLISH = "[Agent]\nPublishStatus=yes\n"
METRICS = "/var/lib/node_exporter/podmend.prom"
# A write that is planned at all is sent within 12 s.
QUIET_SECONDS = 15


def published(node):
    return json.loads(node.annotations().get(ANNOTATION, "{}"))


def wait_published(node, **members):
    return wait_for(lambda: (status := published(node)).items() >= members.items() and status,
                    f"a status with {members}")


def writes(node):
    return node.audit(verb="patch", resource="nodes")


def expect_no_more_writes(node, count):
    holds_for(lambda: len(writes(node)) <= count, f"the Node has had {count} writes", QUIET_SECONDS)
    assert len(writes(node)) == count


def test_the_line_from_the_manual_and_the_queries_find_what_the_daemon_shows(node):
    node.run("mkdir", "-p", "/var/lib/node_exporter")
    podmend = node.podmend.configure(PUBLISH + f"MetricsFile={METRICS}")
    podmend.start()
    wait_published(node, state="active")

    line, = re.findall(r"(?m)^kubectl get nodes .*status.*$", (REPOSITORY / "docs/monitoring.md").read_text())
    _, row = node.control_plane.sh(line).splitlines()
    name, status = row.split()
    own = podmend.status()
    assert name == own["node"]
    assert json.loads(status) == {"version": own["version"], "configHash": own["configHash"], "state": "active",
                                  "reloadOk": True, "sourcesDown": [], "podsAtRisk": 0}

    node.create(pod("broken", "exit 1"))
    broken = f'podmend_workload_unhealthy_pods{{namespace="{node.namespace}",kind="Pod",workload="broken"}} 1'
    wait_for(lambda: node.exists(METRICS) and broken in node.read(METRICS), "the metrics to name the pod")
    exported = exported_labels(node.read(METRICS))
    for query in alert_queries() + dashboard_queries():
        assert not unknown_names(query, exported), query
        assert not unknown_values(query, exported), query

    podmend.configure("[Agent]\nPublishStatus=no").reload()
    wait_for(lambda: not published(node) and len(writes(node)) >= 2, "the annotation to be removed")
    assert [(write["code"], write["user"]["username"]) for write in writes(node)] == [(200, f"system:node:{name}")] * 2


def test_a_daemon_that_is_stopped_leaves_nothing_false(node):
    def shown():
        return [(condition["status"], condition["reason"]) for each in pods if (condition := each.condition(HEALTHY))]

    start(node, PUBLISH)
    gate = {"readinessGates": [{"conditionType": HEALTHY}]}
    script = runs("exit 1", f"{until_told('well')}; touch /tmp/well; {IDLE}")
    pods = [launch(node, pod(name, script, app=probed("[ -e /tmp/well ]"), **options))
            for name, options in [("plain", {}), ("gated", gate)]]
    wait_published(node, state="active")
    wait_for(lambda: shown() == [("False", "Crashed")] * 2, "both conditions to turn False")

    before = len(node.audit(verb="patch"))
    node.podmend.restart()
    assert len(node.audit(verb="patch")) == before
    wait_state("Crashed", *pods)
    node.podmend.stop()
    assert shown() == [("Unknown", "NotWatched"), ("True", "NotWatched")] and published(node)["state"] == "stopped"
    tell(node, "well")
    for each in pods:
        each.wait_ready()

    node.podmend.start()
    wait_for(lambda: shown() == [("True", "Recovered")] * 2, "the next daemon to take over")


@pytest.mark.full
def test_a_directory_for_the_metrics_can_come_later(node):
    node.remove("/var/lib/node_exporter")
    start(node, f"[Agent]\nMetricsFile={METRICS}")
    node.podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="metrics")
    node.run("mkdir", "/var/lib/node_exporter")
    wait_for(lambda: node.exists(METRICS) and "\npodmend_up 1" in node.read(METRICS), "the metrics")


@pytest.mark.full
def test_the_status_follows_the_daemon(node):
    node.label({"pool": "old"})
    node.create(pod("drifted", nodeSelector={"pool": "old"})).wait_running()
    podmend = node.podmend.configure(PUBLISH).start()
    first = wait_published(node, state="active", podsAtRisk=0)

    node.label({"pool": "new"})
    wait_published(node, podsAtRisk=1)
    podmend.cli("pause", "--automatic")
    wait_published(node, state="paused-automatic")

    # A new daemon has a new allowance of writes.
    podmend.restart()
    node.annotate({"podmend.io/paused": "yes"})
    wait_published(node, state="paused")
    assert podmend.configure("[Agent]\nPublishStatus=perhaps").reload(check=False).returncode != 0
    wait_published(node, reloadOk=False, configHash=first["configHash"])
    podmend.configure(PUBLISH + "[Policy]\nDryRun=yes").reload()
    changed = wait_published(node, reloadOk=True, dryRun=True)
    assert changed["configHash"] == podmend.status()["configHash"] != first["configHash"]

    node.service("containerd").stop()
    wait_published(node, sourcesDown=["runtime"])
    node.service("containerd").start()
    wait_published(node, sourcesDown=[])


@pytest.mark.full
def test_nothing_is_written_without_a_lasting_change(node):
    podmend = node.podmend.start()
    podmend.wait_journal(PODMEND_EVENT="Started")
    expect_no_more_writes(node, 0)

    with ApiProxy(node) as proxy:
        podmend.configure(PUBLISH).restart()
        status = wait_published(node, state="active")
        podmend.restart().wait_journal(3, PODMEND_EVENT="Started")
        assert published(node) == status
        node.label({"another": "label"})
        podmend.reload()
        expect_no_more_writes(node, 1)

        # After an outage the Node's watch is back well before that of the pods.
        proxy.intercept = lambda request: Reply(503, [])
        proxy.drop_connections()
        for source in "pods", "node":
            podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON=source)
        proxy.intercept = lambda request: Reply(503, []) if request.path.endswith("/pods") else None
        podmend.wait_journal(PODMEND_EVENT="Restored", PODMEND_REASON="node")
        expect_no_more_writes(node, 1)


@pytest.mark.full
def test_an_annotation_that_is_removed_or_changed_is_put_back_at_a_limited_rate(node):
    node.podmend.configure(PUBLISH).start()
    status = wait_published(node, state="active")
    for value in None, "{}", None, "\x1b[2J not JSON":
        node.annotate({ANNOTATION: value})
        wait_for(lambda: node.annotations().get(ANNOTATION) not in (None, value), "the annotation to be put back")
        assert published(node) == status

    node.annotate({ANNOTATION: None})
    expect_no_more_writes(node, 5)


@pytest.mark.full
def test_a_write_that_fails_or_is_undone_is_reported_once_and_tried_again_later(node):
    def refuse_twice(request):
        if request.method != "PATCH" or "/nodes/" not in request.path:
            return None
        tries.append(request.arrived)
        if len(tries) == 2:
            request.body = b"{}"  # as after a webhook that strips the annotation
        return too_many_requests(10) if len(tries) == 1 else None

    tries = []
    with ApiProxy(node) as proxy:
        proxy.intercept = refuse_twice
        podmend = node.podmend.configure(PUBLISH).start()
        podmend.wait_journal(PODMEND_EVENT="Restored", PODMEND_REASON="status")

    assert published(node)["state"] == "active"
    complaint, = podmend.journal(PODMEND_EVENT="Degraded", PODMEND_REASON="status")
    assert "Too many requests" in complaint["MESSAGE"]
    first, second, third = tries
    assert second - first >= 10 + 5 and third - second >= 10
