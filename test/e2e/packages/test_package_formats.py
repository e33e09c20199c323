"""The RPM and the archive, each on a node that has nothing else of podmend, and what the linters make of packages."""

import json
import subprocess

import pytest

from harness import HOG, REPOSITORY, pod, wait_for
from harness.holding import HOLD, label_for_kubelet
from harness.installers import (
    BAD_DROP_IN, Archive, Deb, Rpm, check_offline_installation, check_upgrades_fail_aloud, wait_healthy)

CONFIG = "/etc/podmend/podmend.conf"
DIST = REPOSITORY / "build/dist"


def files(node):
    return node.sh("find /etc /opt /srv /run/podmend* 2>/dev/null | sort").splitlines()


def wait_oom_report(node):
    hog = node.create(pod("hog", HOG, restartPolicy="Never"))
    wait_for(lambda: node.sh('journalctl -q PODMEND_EVENT=OOMKilled POD_UID="$1"', hog.uid), "the OOM kill's report")


def check_removal_ends_a_hold(installer):
    """Needs HoldLabels=yes. The kubelet is left stopped."""
    node = installer.node
    label_for_kubelet(node, {"disk": "ssd"})
    db = node.create(pod("db", nodeSelector={"disk": "ssd"})).wait_ready()
    wait_for(lambda: node.sh('grep -rl "$1" /var/lib/podmend/pods || true', db.uid), "podmend to know the pod")
    node.label({"disk": "nvme"})
    wait_for(lambda: node.sh('journalctl -q PODMEND_EVENT=AffinityDrift POD_UID="$1"', db.uid), "the drift's report")
    node.service("kubelet").stop()
    node.run(installer.program, "hold-labels")
    assert node.labels()["disk"] == "ssd" and node.cordoned()

    api_server = node.service("kube-apiserver").freeze()
    refused = installer.remove(check=False)
    api_server.thaw()
    assert refused.returncode != 0 and "label hold could not be ended" in refused.stderr
    assert node.service("podmend").active() and node.sh("systemctl is-enabled podmend") == "enabled"

    installer.remove()
    assert node.labels()["disk"] == "nvme" and not node.cordoned()
    assert "podmend" not in node.sh("systemctl cat kubelet; systemctl list-units --state=active 'podmend*'")


@pytest.mark.full
def test_the_rpm_installs_upgrades_and_removes(packages, own_node):
    node, rpm = own_node, Rpm(own_node, packages)
    daemon, kubelet_pid, before = node.service("podmend"), node.service("kubelet").pid(), files(node)
    check_offline_installation(rpm)

    assert not rpm.failed(rpm.install())
    assert daemon.active() and node.sh("systemctl is-enabled podmend") == "enabled"
    wait_healthy(rpm)
    wait_oom_report(node)
    assert "the RPM is installed" in Archive(node, packages).install(check=False).stderr

    node.write(CONFIG, HOLD)
    check_upgrades_fail_aloud(rpm)
    assert node.sh("rpm -q --queryformat '%{RELEASE}' podmend") == "2" and node.read(CONFIG) == HOLD
    assert node.sh("systemctl is-enabled podmend") == "enabled"
    daemon.stop()
    rpm.install(release=3)
    assert not daemon.active() and node.service("kubelet").pid() == kubelet_pid

    daemon.start()
    check_removal_ends_a_hold(rpm)
    assert set(files(node)) - set(before) == {"/etc/podmend", f"{CONFIG}.rpmsave",
                                              "/etc/systemd/system/podmend.service.d"}
    assert not node.exists("/usr/libexec/podmend") and node.exists("/var/lib/podmend/node")


@pytest.mark.full
def test_the_archive_on_a_read_only_usr(packages, own_node):
    node, archive = own_node, Archive(own_node, packages)
    daemon, kubelet_pid = node.service("podmend"), node.service("kubelet").pid()
    node.sh("""mount -o remount,bind,ro /usr
               mkdir -p /srv/noexec /srv/open; mount -t tmpfs -o noexec,mode=755 tmpfs /srv/noexec; chmod 777 /srv/open
               touch /srv/file; mkdir -p /etc/systemd/system/podmend.service.d""")
    before = files(node)

    def refused(*arguments, **options):
        result = archive.install(*arguments, check=False, **options)
        assert result.returncode != 0
        return result.stderr

    for prefix, words in [
        ("opt", "absolute path"), ("/opt/a b", "absolute path"), ("/opt/../etc", "absolute path"), ("/", "cannot be /"),
        ("/tmp/podmend", "sandbox would hide"), ("/usr/podmend", "read-only"), ("/srv/noexec/podmend", "noexec"),
        ("/srv/open/podmend", "other than root"), ("/srv/file/podmend", "not a directory"),
    ]:
        assert words in refused("--prefix", prefix)
    assert "install [--prefix DIR]" in refused("--prefix")
    assert "this archive is for" in refused(wrapper=["linux32"])
    assert "not installed" in archive.remove(check=False).stderr
    node.write("/etc/systemd/system/podmend.slice", "[Slice]\n")
    assert "podmend.slice is not from this archive" in refused()
    node.remove("/etc/systemd/system/podmend.slice")
    check_offline_installation(archive)
    assert files(node) == before

    archive.install()
    assert daemon.active() and node.sh("systemctl is-enabled podmend") == "enabled"
    assert node.sh(f"readlink /proc/{daemon.pid()}/exe") == archive.program
    assert {"NoNewPrivs:\t1", "Seccomp:\t2"} <= set(node.read(f"/proc/{daemon.pid()}/status").splitlines())
    assert f"{archive.program} hold-labels" in node.service("kubelet").show("ExecStartPre")["ExecStartPre"]
    assert "/usr/bin/podmend" not in node.sh("systemctl cat kubelet podmend podmend-release")
    wait_healthy(archive)
    wait_oom_report(node)
    assert "to move it, run uninstall first" in refused("--prefix", "/srv/podmend")

    # A refused configuration is found before anything is replaced.
    inode = node.sh(f"stat -c %i {archive.program}")
    node.write(BAD_DROP_IN, "Nonsense\n")
    assert "nothing was changed" in refused() and node.sh(f"stat -c %i {archive.program}") == inode

    node.write(CONFIG, HOLD)
    node.write("/opt/podmend/bin/operators-own", "")
    node.sh("cd /opt/podmend/share/podmend; touch dropped; echo $PWD/dropped >>installed")
    check_upgrades_fail_aloud(archive)
    assert node.read(CONFIG) == HOLD and not node.exists("/opt/podmend/share/podmend/dropped")
    assert node.service("kubelet").pid() == kubelet_pid

    node.run("/opt/podmend/libexec/podmend/uninstall")
    assert not daemon.active() and "podmend" not in node.sh("systemctl cat kubelet")
    assert files(node) == sorted([*before, "/etc/podmend", CONFIG, "/opt/podmend", "/opt/podmend/bin",
                                  "/opt/podmend/bin/operators-own"])


@pytest.mark.full
def test_the_archive_under_another_prefix_and_beside_packages(packages, own_node):
    node, archive, deb = own_node, Archive(own_node, packages), Deb(own_node, packages)
    check_offline_installation(deb)
    deb.install()
    assert "the Debian package is installed" in archive.install(check=False).stderr
    deb.remove()

    archive.program = "/home/kubernetes/bin/podmend/bin/podmend"
    node.write(CONFIG, HOLD)
    archive.install("--prefix=/home/kubernetes/bin/podmend/")
    for package in deb, Rpm(node, packages):
        result = package.install(check=False)
        assert result.returncode != 0 and "Run its uninstall first" in result.stderr
    archive.install()
    assert node.sh(f"readlink /proc/{node.service('podmend').pid()}/exe") == archive.program
    wait_healthy(archive)
    check_removal_ends_a_hold(archive)
    assert not node.exists("/home") and node.read(CONFIG) == HOLD


@pytest.mark.full
def test_all_six_packages_are_sound(packages, tmp_path):
    def output(*command):
        result = subprocess.run(command, cwd=DIST, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def query(rpm, option):
        return output("rpm", "--dbpath", tmp_path, "--query", option, "--package", rpm)

    output(REPOSITORY / "test/setup", "package-lint", "registry")
    output(REPOSITORY / "packaging/build")
    assert output("sha256sum", "--check", "SHA256SUMS").count(": OK") == len(list(DIST.iterdir())) - 1 == 14
    debs, rpms = sorted(DIST.glob("*.deb")), sorted(DIST.glob("*.rpm"))
    output("lintian", "--fail-on", "error,warning", *debs)
    assert " 0 errors" in output("env", f"HOME={tmp_path}", "rpmlint", "--rpmlintrc",
                                 REPOSITORY / "packaging/rpm/podmend.rpmlintrc", *rpms)

    for deb, rpm, arch in zip(debs, reversed(rpms), ("amd64", "arm64")):
        linked = [line.split() for line in (REPOSITORY / f"build/portable/sysroot-{arch}/linked").open()]
        archive, = DIST.glob(f"*{arch}.tar.gz")
        notice = output("tar", "-xOf", archive, "--wildcards", "*/share/licenses/podmend/podmend")
        listings = [output("tar", "-tf", archive), output("dpkg-deb", "-c", deb), query(rpm, "--list")]
        assert len(linked) == 9
        image, = DIST.glob("*-image.tar")
        assert json.loads(output("skopeo", "--override-arch", arch, "inspect", f"oci-archive:{image}"))[
            "Architecture"] == arch
        for name, version, licence in linked:
            assert f"{name} {version} ({licence})" in notice
            assert f"{name} (= {version})" in output("dpkg-deb", "-f", deb, "Built-Using")
            assert f"bundled({name}) = {version}" in query(rpm, "--provides")
            assert all(f"licenses/podmend/{name}\n" in listing for listing in listings)
