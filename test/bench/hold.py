"""How long a full node shows held labels when its kubelet restarts, and what the drop-in adds to each start."""

import statistics

import common
from common import Row, ratio
from harness import Node
from harness.holding import HOLD, assert_untouched, label_for_kubelet, run_pods, shown, wait_released

RESTARTS = 5
AIM_SECONDS = 10


def start_delay(node: Node) -> float:
    """Milliseconds of `hold-labels`, timed on the node."""
    script = "start=$(date +%s%N); podmend hold-labels; echo $(($(date +%s%N) - start))"
    return statistics.median(int(node.sh(script)) / 1e6 for _ in range(common.size.samples))


def time_held(node: Node, number: int) -> float:
    operators = shown(node)
    node.service("kubelet").restart()
    held, released = (int(node.podmend.wait_journal(number, PODMEND_EVENT=event)["__MONOTONIC_TIMESTAMP"])
                      for event in ("LabelsHeld", "LabelsReleased"))
    wait_released(node, operators)
    return (released - held) / 1e6


def measure(node: Node) -> list[Row]:
    # The newest pod is the last that the kubelet takes back, so its hold is the longest.
    label_for_kubelet(node, {"pool": "old"})
    drifted = run_pods(node, drifted={"nodeSelector": {"pool": "old"}})
    try:
        node.podmend.configure("[Agent]\nHoldLabels=no")
        off = start_delay(node)
        node.podmend.configure(HOLD)
        common.start(node, common.size.pods, settle=False)
        undrifted = start_delay(node)

        node.label({"pool": "new"})
        seconds = []
        for number in range(1, min(RESTARTS, common.size.samples) + 1):
            seconds.append(time_held(node, number))
            assert_untouched(node, drifted)
    finally:
        node.label({"pool": None})

    median, pods = statistics.median(seconds), common.size.pods
    return [(f"Labels held over a kubelet restart, {pods} pods", f"{median:.1f} s (longest {max(seconds):.1f} s)",
             f"the aim, {AIM_SECONDS} s", ratio(median, AIM_SECONDS)),
            ("Kubelet start delayed, HoldLabels=no", f"{off:.0f} ms", "", ""),
            (f"Kubelet start delayed, HoldLabels=yes, {pods} pods, no drift", f"{undrifted:.0f} ms", "", "")]
