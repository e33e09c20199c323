"""CPU per exit on a node with more real pods than the kubelet allows by default."""

import common
import exits
from common import Row, ratio
from harness import Node


def measure(node: Node) -> list[Row]:
    few, many = common.size.pods, common.size.pods * 250 // 110
    base = exits.cpu_per_exit.get(few) or exits.sample(node, few)[1]
    common.fill(node, many)
    _, cpu = exits.sample(node, many)
    return [(f"CPU per exit, {many} pods", f"{cpu:.1f} ms", f"{base:.1f} ms at {few} pods", ratio(cpu, base))]
