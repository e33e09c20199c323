"""The chart's tests get nodes of their own, which have never had podmend."""

import contextlib

import pytest

from harness import Cluster
from harness.chart import SYSTEM, Bystanders, Chart


@pytest.fixture
def node(own_node):
    own_node.namespace = own_node.create_namespace()
    return own_node


@contextlib.contextmanager
def watched_chart(cluster, packages):
    chart = Chart(cluster, packages).load_image()
    bystanders = Bystanders(cluster)
    yield chart
    bystanders.check()


@pytest.fixture
def chart(packages, cluster):
    """Ready to be installed on three nodes. The test fails if a bystander, a kubelet or a runtime is restarted."""
    with watched_chart(cluster, packages) as chart:
        yield chart


@pytest.fixture
def small_chart(packages, node):
    """The same on node1 alone, which others can join."""
    with Cluster.around(node, 1) as cluster, watched_chart(cluster, packages) as chart:
        yield chart


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call" and (node := item.funcargs.get("node")):
        logs = node.kubectl("logs", "-n", SYSTEM, "-l", "app.kubernetes.io/name=podmend", "--prefix", "--tail=30",
                            check=False)
        report.sections.append(("the chart's pods", logs.stdout + logs.stderr))
