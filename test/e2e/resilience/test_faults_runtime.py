"""A runtime that answers wrongly or late, one that has no events, and an OOM storm."""

import time

import pytest

from faults.criproxy import BusyRuntime, CriProxy
from faults.puppets import Puppets, child_ooms, puppet
from faults.scene import Scene
from faults.usage import recorded_failures
from harness import wait_for


@pytest.mark.parametrize("watch", ["poll", pytest.param("events", marks=pytest.mark.full)])
def test_errors_an_empty_list_and_an_omitted_container_are_no_exits(node, watch):
    scene = Scene(node)
    podmend = scene.podmend.environment(PODMEND_RUNTIME_WATCH=watch, PODMEND_OOM_SOURCE="cgroup")
    omitted = scene.bystanders[0].container_id()

    def hide(hides):
        proxy.hides, proxy.failing = hides, False
        before = proxy.hidden
        wait_for(lambda: proxy.hidden >= before + 3, "podmend to be given three short lists")

    with CriProxy(node) as proxy, scene.load():
        scene.start_podmend()
        proxy.failing = True
        degraded = podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="runtime")
        assert "server is not initialized yet" in degraded["MESSAGE"]
        hide(lambda id: True)
        hide(lambda id: id == omitted)
        proxy.hides = lambda id: False
        scene.wait_restored()
        assert not scene.reported("ContainerFailed")
        assert not node.audit(verb="patch")

        scene.crash(*scene.counted, *scene.doomed)
        scene.wait_handled(*scene.counted, *scene.doomed)
        assert not {"StopContainer", "RemoveContainer", "StopPodSandbox"} & set(proxy.calls)
        scene.check()


def test_late_replies_of_any_size_are_read_to_the_end(node):
    # With gRPC's 5 bytes, the first two fill one frame of HTTP/2 and begin another. The last is the largest message.
    sizes = [16379, 16380, 20_000, 65_536, 1 << 20, 16 << 20]
    puppets = Puppets(node)
    pods = puppets.start(puppet("crasher", len(sizes)))

    with BusyRuntime(node) as runtime:
        node.podmend.start().wait_journal(PODMEND_EVENT="Started")
        for runtime.list_size, pod in zip(sizes, pods):
            puppets.crash(pod)
            wait_for(lambda: node.podmend.journal(PODMEND_EVENT="Degraded", PODMEND_REASON="runtime")
                     or recorded_failures(node, pod.uid), "the failure to be recorded")
            assert not node.podmend.journal(PODMEND_EVENT="Degraded", PODMEND_REASON="runtime"), runtime.list_size


def test_readings_events_and_a_restart_share_one_connection(node):
    puppets = Puppets(node)
    pod, = puppets.start(puppet("restarted"))
    node.podmend.configure("[Policy]\nAllowAnnotations=restart")

    with CriProxy(node) as proxy:
        node.podmend.start().wait_journal(PODMEND_EVENT="Started")
        pod.annotate({"podmend.io/restart": "1"})
        node.podmend.wait_journal(PODMEND_EVENT="Restarted")
        assert {"Version", "ListContainers", "Subscribe", "ContainerStatus", "StopContainer"} <= set(proxy.calls)
        assert proxy.n_connections == 1


@pytest.mark.full
@pytest.mark.parametrize("source", ["ebpf", "cgroup"])
def test_without_the_runtimes_events_exits_and_ooms_are_seen(node, source):
    scene = Scene(node, counted=3)
    scene.allow_child_ooms()
    hog, = scene.start(puppet("hog", memory="16Mi"))
    scene.podmend.environment(PODMEND_RUNTIME_WATCH="poll", PODMEND_OOM_SOURCE=source)

    with CriProxy(node) as proxy:
        scene.start_podmend()
        # With the kubelet still, the pod watch cannot give the exits away.
        kubelet = node.service("kubelet").freeze()
        scene.crash(*scene.counted, *scene.doomed)
        scene.ask(hog, child_ooms(1))
        scene.wait_counted(*scene.counted)
        scene.podmend.wait_journal(PODMEND_EVENT="OOMKilled", POD_UID=hog.uid)
        kubelet.thaw()
        scene.wait_handled(scene.counted[0], *scene.doomed)
        scene.crash(scene.counted[0])
        scene.wait_counted(scene.counted[0])
        assert "Subscribe" not in proxy.calls
        scene.check()


@pytest.mark.full
@pytest.mark.parametrize("source", ["ebpf", "cgroup"])
def test_a_thousand_oom_kills_are_counted_exactly_and_reported_briefly(node, source):
    scene = Scene(node)
    podmend = scene.podmend.environment(PODMEND_OOM_SOURCE=source)
    scene.allow_child_ooms()
    hog, = scene.start(puppet("hog", memory="16Mi"))
    scene.start_podmend()

    def reports():
        return podmend.journal(PODMEND_EVENT="OOMKilled")

    began = time.monotonic()
    scene.order(scene.counted[0], "sleep 2; exit 7")
    scene.crashes[scene.counted[0].uid] += 1
    kills = int(scene.ask(hog, child_ooms(1000), timeout=600))
    assert kills >= 1000
    wait_for(lambda: sum(int(entry["OOM_COUNT"]) for entry in reports()) >= kills, "every kill to be reported")
    seconds = time.monotonic() - began

    scene.crash(*scene.doomed)
    scene.wait_handled(*scene.counted, *scene.doomed)
    assert sum(int(entry["OOM_COUNT"]) for entry in reports()) == kills
    assert {entry["POD_UID"] for entry in reports()} == {hog.uid}
    assert len(reports()) <= 22 + seconds
    assert len(podmend.journal(SYSLOG_IDENTIFIER="podmend")) <= len(reports()) + 12
    assert 1 <= len(hog.events("OOMKilled")) <= 2
    assert len(node.audit(verb="patch", name=hog.name)) <= 2
    assert len(node.audit()) <= 40 + seconds / 2
    scene.check()
