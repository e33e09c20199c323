"""Installing and removing, by Helm and by the plain manifests."""

import json
import re

import pytest

from harness import pod, wait_for
from harness.chart import DROP_INS, FOLDER, PROGRAM, SYSTEM, journal, life, status, traces
from harness.installers import Deb, Rpm


def scrape(chart, node):
    return chart.first.run("curl", "-sSiL", f"http://{chart.installer(node).ip()}:9753/metrics", check=False).stdout


def test_helm_installs_and_removes_it(small_chart, node):
    small_chart.apply(presets=["recommended"]).wait_rollout()
    assert status(node)["configHash"] == json.loads(node.run(PROGRAM, "check-config", "--json").stdout)["configHash"]
    assert "FailureLimit=" in node.read(f"{DROP_INS}/10-recommended.chart.conf")
    small_chart.helm("uninstall", "podmend")
    assert not traces(node)


@pytest.mark.full
def test_an_installation_reports_serves_and_repairs_itself(chart, cluster):
    first, second, third = cluster.nodes
    third.run("mount", "-o", "remount,bind,ro", "/usr")
    # As saved on Windows.
    config = "\ufeff[Agent] \r\n ClusterDeleteLimit = 7/1min\r\n"
    chart.apply(presets=["10-recommended"], config=config).wait_rollout()
    hashes, daemons = chart.hashes(), chart.daemons()
    assert len(set(hashes.values())) == 1
    for node in cluster.nodes:
        assert node.sh("systemctl is-enabled podmend") == "enabled"
        assert "\nClusterDeleteLimit=7/1min\n" in node.run(PROGRAM, "check-config").stdout
        assert not any(journal(node, PODMEND_EVENT=event) for event in ("InvalidPolicy", "ConfigWarning"))
        checks = json.loads(node.run(PROGRAM, "doctor", "--json").stdout)["checks"]
        assert {check["name"]: check["result"] for check in checks}["shared-state"] == "ok"

    crasher = cluster.create(pod("crasher", "exit 7", restartPolicy="Never", nodeName=third.name))
    entry, = wait_for(lambda: journal(third, PODMEND_EVENT="ContainerFailed", POD_UID=crasher.uid), "the failure")
    chart.wait_says(third, entry["MESSAGE"])
    wait_for(lambda: "\npodmend_container_failures_total 1\n" in scrape(chart, third), "the metric", interval=1)
    assert re.search(r"(?im)^content-type: text/plain;version=0.0.4", scrape(chart, third))

    old = chart.installer(second)
    cluster.kubectl("delete", "pod", "-n", SYSTEM, old.name)
    assert chart.installer(second).wait_ready() != old
    assert chart.daemons() == daemons

    second.sh("rm -r /etc/podmend; find /etc/systemd/system -name 'podmend*' -delete")
    second.sh("systemctl stop podmend; systemctl daemon-reload")
    wait_for(lambda: second.service("podmend").active(), "the daemon to be back", interval=1)
    assert chart.hashes() == hashes and second.sh("systemctl is-enabled podmend") == "enabled"
    assert "hold-labels" in second.sh("systemctl cat kubelet")
    chart.installer(second).wait_ready()

    # To stop the daemon is a brake, which the installer must not release.
    third.service("podmend").stop()
    installer = chart.wait_says(third, "does not start a daemon that was stopped")
    wait_for(lambda: not installer.ready(), "the installer to be unready")
    assert not third.service("podmend").active() and "podmend_up" not in scrape(chart, third)
    third.service("podmend").start()
    installer.wait_ready()
    assert life(first, "podmend") == daemons[first.name]


@pytest.mark.full
def test_nodes_that_have_a_package_or_cannot_take_a_unit(chart, cluster, packages):
    first, with_deb, with_rpm = cluster.nodes
    Deb(with_deb, packages).install()
    Rpm(with_rpm, packages).install()
    first.sh("mount --bind -o ro /etc/systemd/system /etc/systemd/system")
    daemons = chart.daemons()
    chart.apply(presets=["recommended"])

    installer = chart.wait_says(first, "cannot take a systemd unit")
    wait_for(lambda: any("cannot take a systemd unit" in event["message"] for event in installer.events("Unhealthy")),
             "the reason to show in the pod's Events")
    assert not installer.ready() and not traces(first)
    for node in with_deb, with_rpm:
        assert not chart.wait_says(node, "has podmend from a package").ready()
        assert not node.sh(f"ls {DROP_INS}") and not node.exists(PROGRAM)
    assert "bystander" in chart.plugin("explain", "-n", cluster.namespace, next(
        each.name for each in cluster.pods() if each.node is with_deb)).stdout

    first.sh("umount /etc/systemd/system; mount --bind /dev/null $(readlink -f /bin/sh)")
    chart.wait_says(first, "it has no shell")
    first.run("bash", "-c", "umount $(readlink -f /bin/sh)")
    cluster.kubectl("label", "node", with_deb.name, with_rpm.name, "podmend.io/install=no")
    wait_for(lambda: list(chart.installers()) == [first.name], "the labelled nodes to be passed by")
    chart.wait_rollout()

    cluster.kubectl("label", "node", with_deb.name, with_rpm.name, "podmend.io/install-")
    chart.helm("uninstall", "podmend")
    assert not traces(first)
    assert all(life(node, "podmend") == daemons[node.name] for node in cluster.workers)


@pytest.mark.full
def test_a_removal_names_the_node_that_is_cut_off(chart, cluster):
    first, deselected, away = cluster.nodes
    chart.apply(presets=["recommended"]).wait_rollout()
    cluster.kubectl("label", "node", first.name, away.name, "pool=a")
    chart.apply(presets=["recommended"], nodeSelector={"pool": "a"}, removal={"timeoutSeconds": 60}).wait_rollout()
    wait_for(lambda: deselected.name not in chart.installers(), "the pod of the other pool to go")
    assert deselected.service("podmend").active()
    # It has forgotten its units, and has no pod that would repair that.
    deselected.sh("find /etc/systemd/system -name 'podmend*' -delete")

    with away.cut_off():
        wait_for(lambda: away.object.get()["spec"].get("taints"), "the node to count as unreachable")
        result = chart.helm("uninstall", "podmend", check=False)
        assert result.returncode != 0
        assert re.findall(r"node\d", result.stderr) == [away.name], result.stderr
        assert not traces(first) and not traces(deselected) and away.service("podmend").active()
    wait_for(lambda: not traces(away), "the node to be cleaned once it is back", timeout=300, interval=1)

    chart.helm("uninstall", "podmend")
    wait_for(lambda: not cluster.kubectl("get", "-n", SYSTEM, "daemonsets,jobs,pods,roles,rolebindings", "-o",
                                         "name").stdout, "the chart's objects to go", interval=1)
    assert not any(map(traces, cluster.nodes))
    wait_for(lambda: all(each.ready() for each in cluster.pods()), "the kubelet to report its pods again")


@pytest.mark.full
def test_the_plain_manifests_install_and_remove_it(chart, cluster):
    first = chart.first
    manifests = first.sh(f"echo {FOLDER}/*.yaml")

    def edit_and_apply(old, new):
        assert old in first.read(manifests)
        first.write(manifests, first.read(manifests).replace(old, new))
        first.run("kubectl", "apply", "-f", manifests)
        chart.wait_rollout()

    edit_and_apply('chart.podmend.io/presets: ""', 'chart.podmend.io/presets: " recommended, 50-knative.conf"')
    for node in cluster.nodes:
        assert node.sh(f"ls {DROP_INS}").split() == [
            "00-settings.chart.conf", "10-recommended.chart.conf", "50-knative.chart.conf"]
        assert status(node)["reloadOk"]
    edit_and_apply("chart.podmend.io/mode: install", "chart.podmend.io/mode: remove")
    first.run("kubectl", "delete", "-f", manifests)
    assert not any(map(traces, cluster.nodes))
