"""Where a pod's processes are decides whether it can be recycled, and its RuntimeClass does not."""

from harness import pod, wait_for
from harness.deaths import main_pid, on_v2
from harness.manifests import runtime_class
from harness.pool import POOL_POLICY, answers, litter, pooled, release, traces, wait_outcome
from harness.recovery import start, wait_said

MOVE_ASIDE = """
aside=$(dirname "$(find "$1" -type d -name "*$2*")")/aside
mkdir "$aside"
echo "$3" >"$aside/cgroup.procs"
"""


def test_the_usual_runtime_under_another_name_is_recycled(node):
    start(node, POOL_POLICY)
    node.create(runtime_class("alias"))
    target = node.create(pod("target", **pooled(runtimeClassName="alias"))).wait_ready()
    litter(target, busy=True)
    assert traces(target)

    assert wait_outcome(target, release(target)) == "Cleaned"
    assert traces(target) == []


def test_a_process_that_the_kill_would_miss_is_a_doubt(node):
    start(node, POOL_POLICY)
    target = node.create(pod("target", **pooled())).wait_ready()
    node.sh(MOVE_ASIDE, "/sys/fs/cgroup/" if on_v2(node) else "/sys/fs/cgroup/freezer/", target.container_id(),
            main_pid(target))

    assert wait_outcome(target, release(target)) == "deleted"
    assert "processes outside its containers' cgroups, in aside" in wait_said(target, "Deleted")["MESSAGE"]
    wait_for(target.gone, "the pod to go")
    assert answers(target) == []
