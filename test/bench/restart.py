"""How soon a pod runs again after its third crash in a row, with MaxRestartDelaySec=1s and with the kubelet alone."""

import random

import common
from harness import IDLE, Node, pod, wait_for
from harness.recovery import launch, runs, shared_lines, start

PODS = 10
# The containers note the machine's uptime themselves, so neither side's reporting is part of the figure.
NOTE = "cut -d' ' -f1 /proc/uptime >>/shared/$HOSTNAME.times"
LIFETIME = 2


def outage(node: Node, name: str) -> float:
    """Seconds from the third exit to the fourth start."""
    wait_for(lambda: len(shared_lines(node, f"{name}.times")) >= 2, f"{name} to run again", interval=1)
    exited, started = map(float, shared_lines(node, f"{name}.times")[:2])
    return started - exited


def measure(node: Node) -> list[common.Row]:
    start(node, "[Policy]\nSelector=side=capped\nMaxRestartDelaySec=1s\n")
    pods = {"capped": [], "alone": []}
    for number in range(PODS):
        for side, members in pods.items():
            # Random lifetimes spread the exits over the kubelet's one-second cycle, and keep the pods out of step.
            live = f"sleep {LIFETIME + random.uniform(0, 5):.2f}"
            script = runs(f"{live}; exit 1", f"{live}; exit 1", f"{live}; {NOTE}; exit 1", f"{NOTE}; {IDLE}")
            members.append(launch(node, pod(f"{side}-{number}", script, labels={"side": side})))

    ours, theirs = ([outage(node, each.name) for each in members] for members in pods.values())
    for each in pods["capped"] + pods["alone"]:
        each.delete()
        wait_for(each.gone, f"{each} to go")
    node.podmend.stop()
    return [common.compare(f"Third crash in a row to running again, MaxRestartDelaySec=1s, {PODS} samples", ours,
                           "the kubelet alone", theirs, "s", 1)]
