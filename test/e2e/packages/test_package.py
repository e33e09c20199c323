"""The Debian package, on a node that has nothing else of podmend."""

import contextlib
import json

from harness import HOG, deployment, pod, wait_for
from harness.holding import label_for_kubelet
from harness.installers import Deb, check_upgrades_fail_aloud
from harness.journal import Journal
from harness.podmend import matching

METRICS = "/var/lib/podmend/podmend.prom"
CONFIGURATION = f"""
[Agent]
HoldLabels=yes
MetricsFile={METRICS}
[Policy]
AllowAnnotations=release
OnRelease=Restart
"""

# The daemon dies with a pod frozen, and nothing but the package is left to thaw it.
DIE_FROZEN = """
[Service]
Environment=PODMEND_CRASH_AT=frozen
ExecStopPost=
Restart=no
"""

COUNT_FROZEN = """
find /sys/fs/cgroup -path '*kubepods*' '(' -name freezer.self_freezing -o -name cgroup.freeze ')' \
  -exec grep -lx 1 '{}' + 2>/dev/null | wc -l
"""


def test_install_upgrade_remove_and_purge(packages, own_node):
    node, deb = own_node, Deb(own_node, packages)
    daemon, kubelet = node.service("podmend"), node.service("kubelet")
    kubelet_pid = kubelet.pid()

    def wait_entry(count=1, **fields):
        return wait_for(lambda: matching(log.entries(), fields)[count - 1:], f"journal entry {count} with {fields}")[0]

    with contextlib.closing(Journal(node)) as log:
        deb.install()
        assert daemon.active() and node.sh("systemctl is-enabled podmend") == "enabled"
        wait_entry(PODMEND_EVENT="Started")
        node.run("podmend", "doctor")
        assert node.sh("man -w podmend podmend.conf").split() == [
            "/usr/share/man/man8/podmend.8.gz", "/usr/share/man/man5/podmend.conf.5.gz"]

        label_for_kubelet(node, {"disk": "ssd"})
        hog = node.create(pod("hog", HOG, restartPolicy="Never"))
        db = node.create(pod("db", nodeSelector={"disk": "ssd"}))
        sandbox, = node.create(deployment("sandbox")).wait_pods(ready=True)
        assert wait_entry(PODMEND_EVENT="OOMKilled", POD_UID=hog.uid)["POD_CONTAINER"] == "app"
        wait_entry(PODMEND_EVENT="ContainerFailed", POD_UID=hog.uid)
        assert "Raise the memory limit" in " ".join(node.sh("journalctl -x POD_NAME=hog | tr -d '░-'").split())

        # An upgrade replaces the daemon, and keeps what it knew and what the operator wrote.
        node.write("/etc/podmend/podmend.conf", CONFIGURATION)
        check_upgrades_fail_aloud(deb)
        wait_entry(2, PODMEND_EVENT="Started")
        assert node.read("/etc/podmend/podmend.conf") == CONFIGURATION
        assert matching(json.loads(node.sh("podmend status --json"))["pods"], {"name": "hog", "ooms": 1, "failures": 1})
        daemon.stop()
        deb.install(release=2)
        assert not daemon.active() and kubelet.pid() == kubelet_pid

        daemon.drop_in(DIE_FROZEN).start()
        wait_for(lambda: node.exists(METRICS), "the metrics")
        db.wait_ready()
        node.label({"disk": "nvme"})
        wait_entry(PODMEND_EVENT="AffinityDrift", POD_UID=db.uid)
        sandbox.annotate({"podmend.io/release": "1"})
        wait_for(lambda: daemon.show("ActiveState")["ActiveState"] == "failed", "the daemon to die")
        assert node.sh(COUNT_FROZEN) == "1"
        kubelet.stop()
        node.run("podmend", "hold-labels")
        assert node.labels()["disk"] == "ssd" and node.cordoned()

        api_server = node.service("kube-apiserver").freeze()
        refused = node.run("dpkg", "-r", "podmend", check=False)
        api_server.thaw()
        assert refused.returncode != 0 and "label hold could not be ended" in refused.stderr
        assert node.exists(METRICS)
        node.run("dpkg", "-r", "podmend")
        assert not node.exists(METRICS)
        assert node.labels()["disk"] == "nvme" and not node.cordoned() and "podmend.io/hold" not in node.annotations()
        assert node.sh(COUNT_FROZEN) == "0"
        assert "podmend" not in node.sh("systemctl cat kubelet; systemctl list-units --state=active 'podmend*'")
        assert node.exists("/var/lib/podmend/node") and node.exists("/etc/podmend/podmend.conf")

        node.remove("/etc/systemd/system/podmend.service.d")
        deb.install(release=2)
        assert daemon.active()
        node.run("dpkg", "-P", "podmend")
        assert not daemon.active()
        assert node.sh("find /etc /usr/bin /usr/lib/systemd /usr/libexec /usr/share/podmend /var/lib/podmend "
                       "/run/podmend* -name '*podmend*' 2>/dev/null || true") == ""
