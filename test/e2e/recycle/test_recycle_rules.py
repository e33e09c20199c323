"""Action=Recycle is an automatic action like any other."""

import pytest

from harness import deployment
from harness.pool import answers, litter, pooled, ready_pods, traces
from harness.recovery import first_pod, said, seconds, start, wait_blocked, wait_evicted, wait_restarts, wait_said

RULE = "[Rule]\nAction=Recycle\n"


def test_the_guards_keep_a_pod_from_the_wipe_and_its_log_is_saved_before_one(node):
    start(node, f"[Policy]\nSelector=keeps\nKeepLocalData=yes\n{RULE}")
    local, marked, plain = pods = ready_pods(
        node, local=pooled(labels={"keeps": ""}), marked=pooled(annotations={"karpenter.sh/do-not-disrupt": "true"}),
        plain=pooled(script="echo last words; exec sleep 9999"))
    for each in pods:
        litter(each)
        each.kill()

    wait_said(plain, "Recycled")
    assert traces(plain) == [] and answers(plain) == []
    assert "last words" in node.podmend.cli("logs", f"{plain.namespace}/{plain.name}").stdout
    for each, block in (local, "LocalData"), (marked, "KeepAnnotation"):
        wait_blocked(each, block)
        wait_restarts(each, 1)
        assert any(path.startswith("/disk/") for path in traces(each.wait_ready())) and not said(each, "Recycled")


@pytest.mark.full
def test_a_loop_of_recycles_slows_down_and_ends_at_the_failure_limit(node):
    start(node, f"[Policy]\nFailureLimit=7/1h\n{RULE}")
    target = first_pod(node.create(deployment("loop", **pooled(script="sleep 5; exit 1"))))
    for number in range(1, 8):  # together, their back-offs outlast one wait
        wait_said(target, "ContainerFailed", number)
    wait_evicted(target)

    times = list(map(seconds, said(target, "Recycled")))
    assert len(times) < 7 and times[2] - times[0] >= 25
    assert wait_said(target, "Deleted")["PODMEND_REASON"] == "FailureLimit"
