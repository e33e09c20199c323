"""The alerts for the fleet and the dashboard's queries, on series for many nodes."""

import subprocess

import pytest
import yaml

from harness import Rig
from harness.monitoring import ALERTS, DASHBOARD, GROUPS, exported_labels, unknown_names, unknown_values

RULES = {rule["alert"]: rule for rules in GROUPS.values() for rule in rules}
DELETED = {"action": "delete", "reason": "ContainerFailed", "result": "done"}
WEB = {"namespace": "shop", "kind": "Deployment", "workload": "web"}


def braces(labels):
    return "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def series(metric, values, nodes, **labels):
    """The same values on each of the nodes n0, n1 and so on: a count, or their numbers."""
    return [{"series": f"podmend_{metric}{braces({'instance': f'n{n}', **labels})}", "values": values}
            for n in (range(nodes) if isinstance(nodes, int) else nodes)]


def query_test(query, time, samples):
    return {"expr": query, "eval_time": time,
            "exp_samples": [{"labels": braces(labels), "value": value} for labels, value in samples]}


@pytest.fixture
def promtool(tmp_path):
    def run(test, interval="1m", rule_files=()):
        path = tmp_path / "test.yml"
        path.write_text(yaml.safe_dump({"rule_files": [*map(str, rule_files)], "evaluation_interval": interval,
                                        "tests": [{"interval": interval, **test}]}))
        result = subprocess.run([Rig()("fetch", "prometheus") + "/promtool", "test", "rules", path], text=True,
                                capture_output=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


def deletions(per_minute, nodes, **labels):
    return series("actions_total", f"0+{per_minute}x30", nodes, **DELETED | labels)


def degraded(down, failed, of, **labels):
    """A daemon that has failed leaves only podmend_up."""
    return (series("up", "1x30", range(failed, of), **labels) + series("up", "0x30", failed, **labels)
            + series("source_up", "0x30", range(failed, failed + down), source="pods", **labels)
            + series("source_up", "0x30", range(failed, failed + down), source="node", **labels)
            + series("source_up", "1x30", range(failed, of), source="runtime", **labels))


def builds(nodes, values="1x160", version="0.3.0", config_hash="a", **labels):
    return series("build_info", values, nodes, version=version, config_hash=config_hash, oom_source="ebpf", **labels)


def blocked(reason, values="1+60x40"):
    return (series("blocked_oldest_seconds", values, 3, reason=reason)
            + series("blocked_oldest_seconds", "0x40", range(3, 9), reason=reason))


# The alert, its series, a time at which all is quiet, one at which it alone fires, and its summary.
FIRING = [
    ("PodmendFleetDeletingOften", deletions(0.2, 500), "0m", "30m",
     "podmend has deleted 3000 pods in 30 minutes. To stop it, run kubectl annotate nodes --all "
     "podmend.io/paused=yes."),
    ("PodmendFleetDegraded", degraded(down=0, failed=3, of=20), "4m", "6m",
     "podmend cannot act on 3 nodes. Look for one cause, such as the API server or a rollout."),
    ("PodmendFleetVersionsDiffer", builds(9) + builds([9], version="0.2.0"), "23h", "25h",
     "Nodes have run different versions of podmend for a day; there are 2 now."),
    ("PodmendFleetConfigsDiffer", builds(9) + builds([9], config_hash="b"), "23h", "25h",
     "Nodes have had different configurations of podmend for a day; there are 2 now."),
    ("PodmendSharedStateUnavailable", blocked("SharedState"), "4m", "40m",
     "Actions on 3 node(s) wait for podmend's shared state. Run podmend status on one."),
    ("PodmendClusterDeleteLimitReached", blocked("ClusterDeleteLimit"), "4m", "40m",
     "ClusterDeleteLimit= holds back deletions on 3 node(s). Many pods are failing at once."),
    ("PodmendOwnerDeleteLimitReached", blocked("OwnerDeleteLimit"), "14m", "40m",
     "OwnerDeleteLimit= holds back deletions on 3 node(s). Run podmend status on one."),
]


def interval_for(time):
    return "10m" if time.endswith("h") else "1m"


def test_every_alert_for_the_fleet_is_tested():
    assert [case[0] for case in FIRING] == [rule["alert"] for rule in GROUPS["podmend-fleet"]]


@pytest.mark.parametrize("alert, inputs, quiet, firing, summary", FIRING, ids=[case[0] for case in FIRING])
def test_one_alert_fires_for_many_nodes(promtool, alert, inputs, quiet, firing, summary):
    everything = 'count by (alertname) (ALERTS{alertstate="firing"})'
    promtool({
        "input_series": inputs,
        "promql_expr_test": [query_test(everything, quiet, []),
                             query_test(everything, firing, [({"alertname": alert}, 1)])],
        "alert_rule_test": [{"alertname": alert, "eval_time": firing, "exp_alerts": [
            {"exp_labels": RULES[alert]["labels"], "exp_annotations": {"summary": summary}}]}],
    }, interval_for(firing), [ALERTS])


@pytest.mark.parametrize("inputs, time, expected", [
    pytest.param(deletions(0.1, 33), "30m", [], id="99 deletions"),
    pytest.param(deletions(0.1, 34), "30m", ["PodmendFleetDeletingOften"], id="102 deletions"),
    pytest.param(deletions(9, 9, reason="Released") + deletions(9, 9, result="dry_run")
                 + deletions(9, 9, action="restart"), "30m", [], id="releases, dry runs and restarts"),
    pytest.param(series("actions_total", "900x15 0x15", 9, **DELETED), "30m", [], id="daemons that restart"),
    pytest.param(deletions(0.1, 30, cluster="a") + deletions(0.1, 30, cluster="b"), "30m", [], id="two clusters"),
    pytest.param(degraded(2, 0, of=3), "30m", [], id="two nodes degraded"),
    pytest.param(degraded(9, 1, of=100), "30m", [], id="a tenth degraded"),
    pytest.param(degraded(10, 1, of=100), "30m", ["PodmendFleetDegraded"], id="more than a tenth degraded"),
    pytest.param(degraded(3, 0, of=9, cluster="a") + degraded(0, 0, of=90, cluster="b"), "30m",
                 ["PodmendFleetDegraded"], id="a small cluster beside a large one"),
    pytest.param(builds(9) + builds([9], "1x100 stale", "0.2.0", "b") + builds([9], "_x101 1x60"), "25h", [],
                 id="a rollout that ends"),
    pytest.param(builds(3, cluster="a") + builds(3, version="0.2.0", config_hash="b", cluster="b"), "25h", [],
                 id="clusters that differ"),
    pytest.param([each for reason in ("SharedState", "ClusterDeleteLimit", "OwnerDeleteLimit")
                  for each in blocked(reason, "1 61 121 0x30")], "20m", [], id="short blocks"),
    pytest.param(blocked("DeleteLimit"), "20m", [], id="another block"),
])
def test_the_thresholds_of_the_alerts_for_the_fleet(promtool, inputs, time, expected):
    names = "|".join(rule["alert"] for rule in GROUPS["podmend-fleet"])
    query = f'count by (alertname) (ALERTS{{alertstate="firing", alertname=~"{names}"}})'
    promtool({"input_series": inputs,
              "promql_expr_test": [query_test(query, time, [({"alertname": name}, 1) for name in expected])]},
             interval_for(time), [ALERTS])


def workload(nodes, labels, **values):
    return [each for name in ("unhealthy_pods", "recent_failures", "recent_restarts", "recent_deletions",
                              "recent_group_incidents")
            for each in series(f"workload_{name}", values.get(name, "0x30"), nodes, **labels)]


@pytest.mark.parametrize("labels", [WEB, WEB | {"namespace": "monitoring", "exported_namespace": "shop"}])
@pytest.mark.parametrize("values, broken_node, expected", [
    pytest.param({"unhealthy_pods": "1x30"}, False, ["PodmendWorkloadFailing"], id="a bad release"),
    pytest.param({"recent_failures": "5x30"}, False, ["PodmendWorkloadFailing"], id="crashes between recoveries"),
    pytest.param({"recent_group_incidents": "2x30"}, False, ["PodmendWorkloadRepairedOften"], id="a group"),
    pytest.param({"recent_deletions": "1x30"}, True, ["PodmendPodsFailOnNode"], id="a broken node"),
    pytest.param({"unhealthy_pods": "1x3 0x30", "recent_failures": "2x30", "recent_deletions": "1x30"}, False, [],
                 id="a crash that is mended"),
])
def test_an_alert_names_the_workload(promtool, labels, values, broken_node, expected):
    query = 'count by (alertname, namespace, kind, workload) (ALERTS{alertstate="firing"})'
    promtool({"input_series": workload(2, labels, **values) + series("pods_fail_here", f"{int(broken_node)}x30", 1),
              "promql_expr_test": [query_test(query, "20m", [({"alertname": name, **WEB}, 1) for name in expected])]},
             rule_files=[ALERTS])


@pytest.mark.parametrize("has_stopped", [False, True])
def test_a_new_pod_of_the_exporter_is_no_daemon_that_has_stopped(promtool, has_stopped):
    def scraped(pod, values, has_metrics):
        up = {"series": f'up{{instance="n0",pod="{pod}"}}', "values": values}
        return [up, *(series("up", values, 1, pod=pod) + series("paused", values.replace("1x", "0x"), 1, pod=pod)
                      if has_metrics else [])]

    inputs = scraped("old", "1x5 stale", True) + scraped("new", "_x6 1x30", not has_stopped)
    promtool({"input_series": inputs, "promql_expr_test": [query_test(
        'count(ALERTS{alertname="PodmendDown", alertstate="firing"})', "30m", [({}, 1)] * has_stopped)]},
        rule_files=[ALERTS])


# n0 is well, n1 is in trouble, n2 has failed and n3 hangs.
FLEET = [
    *series("up", "1x10", [0, 1, 3]), *series("up", "0x10", [2]),
    *series("heartbeat_timestamp_seconds", "0+60x10", 2), *series("heartbeat_timestamp_seconds", "0x10", [3]),
    *series("source_up", "1x10", [0], source="pods"), *series("source_up", "1x10", 2, source="runtime"),
    *series("source_up", "0x10", [1], source="pods"), *series("source_up", "0x10", [1], source="node"),
    *series("config_reload_ok", "1x10", [0, 3]), *series("config_reload_ok", "0x10", [1]),
    *series("paused", "0x10", [0]), *series("paused", "1x10", [1, 3]),
    *series("pods_at_risk", "0x10", [0]), *series("pods_at_risk", "4x10", [1]),
    *series("label_hold_seconds", "0x10", [0]), *series("label_hold_seconds", "7x10", [1]),
    *series("blocked_oldest_seconds", "0x10", [0], reason="DeleteLimit"),
    *series("blocked_oldest_seconds", "90x10", [1], reason="DeleteLimit"),
    *series("container_failures_total", "0+30x10", 2), *series("oom_kills_total", "0+15x10", [1]),
    *deletions(0, [0]), *deletions(15, [1]), *deletions(30, [0], reason="Released"),
    *deletions(0, 2, reason="OOMKilled"), *deletions(60, 2, result="blocked"), *deletions(0, 2, result="failed"),
    *deletions(120, 2, action="restart"),
    *builds([0, 3]), *builds([1], config_hash="b"),
    *series("workload_unhealthy_pods", "1x10", 2, **WEB), *series("workload_recent_failures", "4x10", 2, **WEB),
]
N1 = {"instance": "n1"}
BUILD = {"version": "0.3.0", "oom_source": "ebpf"}
# For each query of each panel, its samples.
PANELS = {
    "Running": [[({}, 2)]],
    "Failed": [[({}, 1)]],
    "Degraded": [[({}, 1)]],
    "Reload failed": [[({}, 1)]],
    "Paused": [[({}, 2)]],
    "Pods at risk": [[({}, 4)]],
    "Deletions per minute": [[({"reason": "ContainerFailed"}, 15), ({"reason": "Released"}, 30)]],
    "Restarts per minute": [[({"reason": "ContainerFailed"}, 240)]],
    "Actions not taken, per minute": [[({"action": "delete", "result": "blocked"}, 120)]],
    "Failures per minute": [[({}, 60)], [({}, 15)]],
    "Nodes with a blocked action": [[({"reason": "DeleteLimit"}, 1)]],
    "Nodes with a source down": [[({"source": "pods"}, 1), ({"source": "node"}, 1), ({"source": "runtime"}, 0)]],
    "Versions and configurations": [[(BUILD | {"config_hash": "a"}, 2), (BUILD | {"config_hash": "b"}, 1)]],
    "Most deletions": [[(N1, 120)]],
    "Longest blocked": [[(N1 | {"reason": "DeleteLimit"}, 90)]],
    "Sources that are down": [[(N1 | {"source": "pods"}, 1), (N1 | {"source": "node"}, 1)]],
    "Nodes with pods at risk": [[(N1, 4)]],
    "Label holds": [[(N1, 7)]],
    "Workloads with unhealthy pods": [[(WEB, 2)]],
    "Workloads that have failed in the last half hour": [[(WEB, 8)]],
}


def expand(query, **chosen):
    """As Grafana does, with All for each variable that is not chosen."""
    values = {variable["name"]: variable.get("allValue") for variable in DASHBOARD["templating"]["list"]}
    for name, value in (values | {"__rate_interval": "4m", "__range": "8m"} | chosen).items():
        query = query.replace(f"${name}", str(value))
    assert "$" not in query
    return query


def test_every_query_of_the_dashboard(promtool):
    assert [panel["title"] for panel in DASHBOARD["panels"]] == list(PANELS)
    tests = []
    for panel in DASHBOARD["panels"]:
        for target, samples in zip(panel["targets"], PANELS[panel["title"]], strict=True):
            tests += [query_test(expand(target["expr"]), "10m", samples),
                      query_test(expand(target["expr"], instance="another"), "10m", []),
                      query_test(expand(target["expr"], cluster="another"), "10m", [])]
    promtool({"input_series": FLEET, "promql_expr_test": tests})


def test_the_variables_of_the_dashboard_offer_every_cluster_and_its_nodes(promtool):
    offered = {"cluster": ["a", "b"], "instance": ["n0", "n1"]}
    tests = []
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = variable["query"].removeprefix("label_values(").removesuffix(")").rsplit(", ", 1)
            tests.append(query_test(f"group by ({label}) ({expand(selector, cluster='a')})", "0m",
                                    [({label: value}, 1) for value in offered.pop(variable["name"])]))
    assert not offered
    promtool({"input_series": series("up", "1", 2, cluster="a") + series("up", "1", [2], cluster="b"),
              "promql_expr_test": tests})


def test_the_panels_do_not_overlap_and_use_the_chosen_data_source():
    panels = DASHBOARD["panels"]
    cells = [(x, y) for box in (panel["gridPos"] for panel in panels)
             for x in range(box["x"], box["x"] + box["w"]) for y in range(box["y"], box["y"] + box["h"])]
    assert len(set(cells)) == len(cells) and max(x for x, _ in cells) < 24
    assert len({panel["id"] for panel in panels}) == len(panels)
    assert {panel["datasource"]["uid"] for panel in panels} == {"${datasource}"}


def test_a_misspelt_name_in_a_query_is_found():
    exported = exported_labels('# TYPE podmend_a gauge\npodmend_a{b="c"} 1\n')
    assert not unknown_names('sum by (b, instance) (podmend_a{b="c"}) {{b}}', exported)
    assert unknown_names('sum by (b, w) (podmend_a{x!="c"} + podmend_v) {{y}} {{ $labels.z }}', exported) == {
        "podmend_v", "w", "x", "y", "z"}
    assert unknown_values('podmend_a{b=~"c|d", instance="e"}', exported) == {("b", "d")}
