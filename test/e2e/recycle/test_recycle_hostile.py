"""Recycling against a tenant that works against it, and with podmend killed along the way."""

import pytest

from harness import pod, wait_for
from harness.pool import POOL_POLICY, disk_of, in_background, litter, pooled, release, traces, wait_outcome

CRASH_POINTS = ["before-wipe", "frozen", "wiped", "after-wipe", "before-stop-sandbox", "after-stop-sandbox",
                "before-remove", "after-remove", "before-sync", "after-sync", "before-answer", "after-answer"]

ROOTS = "stat -c '%n %a %u %g' /disk /memory /sub-disk /sub-memory /etc/hosts"
ODD_TREE = r"""
cd /disk; mkdir -p "$(printf 'a\n\377')/..."; mkfifo fifo; ln -s / root; ln -s loop loop
for i in $(seq 40); do mkdir -p top/$(seq -s / 100); [ $i = 1 ] || mv deep top/$(seq -s / 100); mv top deep; done
mkdir wide; cd wide; seq 3000 | xargs touch; chmod 0 . /disk/deep
chown 7:7 /disk /memory /etc/hosts; chmod 1703 /disk /memory /sub-disk /etc/hosts
"""
ATTRIBUTES = """
import os, sys
for path in sys.argv[2:]:
    if sys.argv[1] == "set":
        os.setxattr(path, "user.note", b"secret")
    print(*(name for name in os.listxattr(path) if name.startswith("user.")))
"""
SWAP = """
while :; do for name in 1 2 3 4; do
  mkdir -p $name/sub; touch $name/sub/file; mv $name old; ln -s /var/tmp/precious $name; rm -rf old
  ln -sfn /var/tmp/precious/sub link-$name; rm $name
done; done
"""


@pytest.fixture(params=["node", pytest.param("vm_node", marks=[pytest.mark.vm, pytest.mark.full])])
def any_node(request):
    node = request.getfixturevalue(request.param)
    node.podmend.configure(POOL_POLICY)
    return node


def host_pid(node, target):
    tasks = map(str.split, node.sh("ctr -n k8s.io tasks ls").splitlines())
    wanted = target.container_id()
    return next(task[1] for task in tasks if task[0] == wanted)


def frozen_cgroups(node):
    return node.sh(r"""find /sys/fs/cgroup/ \( -name freezer.self_freezing -o -name cgroup.freeze \) \
                       -exec grep -l 1 {} + 2>/dev/null || true""").split()


def test_nothing_reaches_the_next_tenant(any_node):
    node = any_node
    node.podmend.start()
    options = pooled(init="cat /proc/sys/kernel/random/uuid | tee -a /disk/seed >>/sub-memory/seed", sidecar=True,
                     script="exec sleep 9999", terminationGracePeriodSeconds=600)
    pods = [node.create(pod("plain", **options)),
            node.create(pod("grouped", **options, securityContext={"fsGroup": 2000}, shareProcessNamespace=True))]

    for each in pods:
        each.wait_ready()
        roots, seed = each.exec(ROOTS).stdout, each.exec("cat /disk/seed").stdout
        each.exec(ODD_TREE)
        node.run("/usr/bin/python3", "-c", ATTRIBUTES, "set", disk_of(each))
        node.run("nsenter", "--ipc", "--target", host_pid(node, each), "ipcmk", "--shmem", "4096")
        for container in "app", "sidecar":
            litter(each, container, busy=True)
            assert len(traces(each, container)) > 6

        assert wait_outcome(each, release(each)) == "Cleaned"

        assert traces(each, "app") == traces(each, "sidecar") == []
        assert each.exec("find /disk /memory -mindepth 1 | sort").stdout.split() == [
            "/disk/seed", "/disk/sub", "/disk/sub/path", "/memory/sub", "/memory/sub/seed"]
        first, second = each.exec("cat /disk/seed /memory/sub/seed").stdout.split()
        assert first == second != seed.strip()
        assert each.exec(ROOTS).stdout == roots
        assert each.exec("tail -n +2 /proc/sysvipc/shm").stdout == ""
        assert node.run("/usr/bin/python3", "-c", ATTRIBUTES, "list", disk_of(each)).stdout.strip() == ""
        each.wait_ready()

    assert frozen_cgroups(node) == []
    assert node.podmend.journal(PODMEND_EVENT="ContainerFailed") == []


def test_links_to_the_host_cost_it_nothing(node):
    node.podmend.configure(POOL_POLICY).start()
    node.sh("mkdir -p /var/tmp/precious/sub; cd /var/tmp/precious; echo 1 >file; echo 2 >sub/file; chmod 750 . sub")
    inventory = "find /var/tmp/precious -printf '%p %m %u %g %s %C@\n' | sort"
    before = node.sh(inventory)
    inside, outside = [node.create(pod(name, **pooled())) for name in ("inside", "outside")]

    inside.wait_ready()
    for _ in range(3):
        for volume in "/disk", "/memory":
            in_background(inside, f"cd {volume}; {SWAP}")
        wait_for(lambda: node.exists(f"{disk_of(inside)}/link-4"), "the tenant's links")
        assert wait_outcome(inside, release(inside)) == "Cleaned"
        assert node.sh(inventory) == before

    # The freezer stops the tenant, so only a process outside the pod can swap links during the wipe itself.
    outside.wait_ready().exec("cd /disk; for i in $(seq 300); do echo d$i/sub/sub; done | xargs mkdir -p")
    swap = """
import ctypes, os, sys
os.chdir(sys.argv[1])
while True:
    for i in range(1, 301):
        try:
            os.symlink("/var/tmp/precious", f"l{i}")
        except OSError:
            pass
        ctypes.CDLL(None).renameat2(-100, b"l%d" % i, -100, b"d%d" % i, 2)
"""
    node.run("systemd-run", "--unit=swapper", "--collect", "/usr/bin/python3", "-c", swap, disk_of(outside))
    try:
        wait_for(lambda: node.sh('ls "$1"', disk_of(outside)).count("l") >= 300, "the links")
        wait_outcome(outside, release(outside))
    finally:
        node.systemctl("stop", "swapper", check=False)
    assert node.sh(inventory) == before


@pytest.mark.full
def test_killed_at_each_step_the_pod_ends_clean_or_deleted(any_node):
    node = any_node
    node.podmend.start()
    pods = {point: node.create(pod(point, **pooled())) for point in CRASH_POINTS}
    for each in pods.values():
        each.wait_ready()
    outcomes = {}

    for point, each in pods.items():
        node.podmend.environment(PODMEND_CRASH_AT=point).restart()
        litter(each, busy=True)
        outcomes[point] = wait_outcome(each, release(each))
        wait_for(lambda: node.exists(f"/run/podmend/crashed-{point}"), f"the crash at {point}")
        if outcomes[point] == "deleted":
            wait_for(each.gone, "the pod to go, which it cannot while it is frozen")
        else:
            assert (outcomes[point], traces(each)) == ("Cleaned", []), point
        assert frozen_cgroups(node) == [], point

    # A wipe leaves a doubt until its end is on disk, which the steps after it do not wait for.
    assert outcomes["frozen"] == outcomes["wiped"] == "deleted"
    assert outcomes["before-answer"] == outcomes["after-answer"] == "Cleaned"
