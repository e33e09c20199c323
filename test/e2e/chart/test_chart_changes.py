"""New policies and new versions, good and bad."""

import json
import subprocess

import pytest

from harness import holds_for, pod, wait_for
from harness.chart import DROP_INS, PROGRAM, journal, life, status
from harness.package import pack_cluster
from harness.recovery import answer, launch, request_restart, shared_lines, shell_hook, tell, until_told, wait_line

pytestmark = pytest.mark.full
REQUESTS = "[Policy]\nAllowAnnotations=restart\n"


def wait_first_to_refuse(chart, old_pods, words):
    """Returns the one node whose pod was replaced, once it has said so and the rollout has stood still."""
    def replaced():
        return [name for name, each in old_pods.items() if not each.alive()]

    name, = wait_for(replaced, "the rollout to begin")
    node = chart.cluster.peers[name]
    wait_for(old_pods[name].gone, "the old pod to go")
    installer = chart.wait_says(node, words)
    holds_for(lambda: replaced() == [name] and not installer.ready(), "the rollout stands still", 15, interval=1)
    return node


def test_a_new_policy_is_reloaded_and_a_bad_one_stops_at_the_first_node(chart, cluster):
    for node in cluster.nodes:
        node.write(f"{DROP_INS}/own.conf", "[Agent]\nEvidenceMaxUse=32M\n")
    chart.apply(presets=["recommended", "knative"]).wait_rollout()
    daemons, first_hashes = chart.daemons(), chart.hashes()

    chart.apply(presets=["recommended"], config=REQUESTS + "# $(reboot) $(PODMEND_MODE) {{ x }} é\n").wait_rollout()
    hashes = chart.hashes()
    assert len(set(hashes.values())) == 1 and hashes != first_hashes
    files = chart.first.sh(f"tail -n 100 {DROP_INS}/*")
    assert "$(reboot) $(PODMEND_MODE) {{ x }} é" in files and "own.conf" in files and "knative.chart" not in files

    old_pods = chart.installers()
    chart.apply(presets=["cautious"], config="[Policy]\nRecovry=None\n")
    node = wait_first_to_refuse(chart, old_pods, f"{DROP_INS}/95-config.chart.conf:2")
    assert chart.hashes() == hashes and status(node)["reloadOk"]
    assert node.sh(f"tail -n 100 {DROP_INS}/*") == files
    row, = [line for line in chart.plugin("nodes").stdout.splitlines() if "not-ready" in line]
    assert row.split()[0] == node.name

    chart.helm("rollback", "podmend")
    chart.wait_rollout()
    assert chart.hashes() == hashes and chart.daemons() == daemons


def test_an_upgrade_and_a_rollback_finish_the_action_in_flight(chart, cluster):
    node = cluster.workers[0]
    chart.apply(config=REQUESTS).wait_rollout()
    chart.bring(release=2).load_image(release=2)
    hook = shell_hook(f"echo hook >>/shared/$HOSTNAME; {until_told('$HOSTNAME.go')}")
    changes = {"up": lambda: chart.apply(release=2, config=REQUESTS), "back": lambda: chart.helm("rollback", "podmend")}

    for name, change in changes.items():
        victim = launch(cluster, pod(name, app=hook, nodeName=node.name, terminationGracePeriodSeconds=900))
        request_restart(victim.wait_ready())
        wait_line(node, name, "hook")
        daemons = chart.daemons()

        change()
        chart.wait_rollout()
        assert not set(chart.daemons().values()) & set(daemons.values())
        parts = json.loads(node.read("/opt/podmend/share/podmend/podmend.spdx.json"))
        assert parts["packages"][0]["versionInfo"].endswith("-2" if name == "up" else "-1")

        tell(node, f"{name}.go")
        wait_for(lambda: answer(victim) == "1" and victim.restart_count() and victim.ready(), "the restart to be done")
        assert victim.restart_count() == 1 and shared_lines(node, name) == ["hook"]
        assert len(journal(node, PODMEND_EVENT="Restarted", POD_UID=victim.uid)) == 1


def test_a_version_whose_daemon_does_not_start_is_taken_back(chart, cluster, packages, tmp_path):
    chart.apply(config=REQUESTS).wait_rollout()
    daemons, hashes, old_pods = chart.daemons(), chart.hashes(), chart.installers()
    broken = tmp_path / packages.path(".tar.gz", 2).name
    subprocess.run(["sh", "-ec", """tar -xf "$1"; sed -i 's/podmend run$/podmend run --broken/' */units/podmend.service
                                    echo >>"$(echo */files/bin/podmend)"; tar -czf "$2" podmend-*""",
                    "sh", packages.path(".tar.gz", 2), broken], cwd=tmp_path, check=True)
    chart.bring(2, pack_cluster(broken, tmp_path / "dist", 2)).load_image(release=2)

    chart.apply(release=2, presets=["recommended"])
    node = wait_first_to_refuse(chart, old_pods, "old version and configuration are back")
    assert chart.hashes() == hashes and "--broken" not in node.sh("systemctl cat podmend")
    assert node.sh(f"readlink /proc/{node.service('podmend').pid()}/exe") == PROGRAM
    assert all(life(other, "podmend") == daemons[other.name] for other in cluster.nodes if other is not node)

    chart.helm("rollback", "podmend")
    assert chart.wait_rollout().hashes() == hashes
