"""Fixtures for tests on a real node. harness/__init__.py introduces the API.

Each pytest-xdist worker boots its own node, once. RIG_KIND=vm runs the tests that take `node` on the VM, and the
rig's other variables (KUBE_VERSION, CONTAINERD_VERSION) apply too. PODMEND_BUILD names the build to test.
"""

import contextlib
import os

import pytest

from harness import Cluster, Node
from harness.package import Packages
from harness.report import describe, format_journal
from harness.reset import Baseline, stop_podmend


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "vm_node" in item.fixturenames:
            item.add_marker("vm")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call":
        for node in {value for value in item.funcargs.values() if isinstance(value, Node)}:
            report.sections.extend(describe(node))


def crash_report(node):
    """Stops podmend. Returns the lines to fail the test with, or none."""
    crashed = stop_podmend(node)
    return [f"podmend crashed on {node.name}: {crashed[0]}", *format_journal(node)] if crashed else []


class Nodes:
    """This worker's nodes, one of each kind, booted when first needed."""

    def __init__(self):
        self._running = {}

    def lend(self, kind):
        if kind not in self._running:
            stack = contextlib.ExitStack()
            self._running[kind] = stack, Baseline(stack.enter_context(Node.boot(RIG_KIND=kind)))
        _, baseline = self._running[kind]
        baseline.begin()
        yield baseline.node
        try:
            report = crash_report(baseline.node)
            baseline.restore()
        except BaseException:
            self.close(kind)  # so that the next test gets a new node, not this one's trouble
            raise
        if report:
            pytest.fail("\n".join(report), False)

    def close(self, *kinds):
        for kind in kinds or list(self._running):
            self._running.pop(kind)[0].close()


@pytest.fixture(scope="session")
def nodes():
    with contextlib.closing(Nodes()) as nodes:
        yield nodes


@pytest.fixture
def node(nodes):
    """A node with no pods, a fresh namespace, and podmend stopped, unconfigured and without state."""
    yield from nodes.lend(os.environ.get("RIG_KIND") or "namespace")


@pytest.fixture
def cluster(node):
    """That node and two new workers, node2 and node3, which are thrown away after the test."""
    with Cluster.around(node) as cluster:
        yield cluster
        report = [line for worker in cluster.workers for line in crash_report(worker)]
    if report:
        pytest.fail("\n".join(report), False)


@pytest.fixture
def vm_node(nodes):
    """The same on the VM: cgroup v2, the systemd cgroup driver, reboot() and power_cut()."""
    yield from nodes.lend("vm")


@pytest.fixture
def own_node(nodes):
    """A node that has nothing of podmend, and is thrown away after the test."""
    nodes.close()
    with Node.boot() as node:
        yield node


@pytest.fixture(scope="session")
def package_store(tmp_path_factory):
    """A folder that all workers of this run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def packages(package_store):
    """What packaging/build makes of the working tree."""
    return Packages(package_store)


@pytest.fixture
def package(packages):
    """The content of the Debian package."""
    return packages.read(".deb")
