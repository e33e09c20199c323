"""From an OOM kill to the journal, beside a bare reader of the same BPF program that sees the same kills."""

import subprocess

import common
from common import Row
from faults.puppets import Puppets, child_ooms
from harness import Node


def measure(node: Node) -> list[Row]:
    common.start(node, common.size.pods, settle=False)
    puppets, stored, bare = Puppets(node), [], []
    victims = common.unharmed(node)
    command = common.install_program(node, "bench-ring-reader")
    with node.popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as reader:
        assert reader.stdout.readline() == "ready\n"
        for pod in victims:
            common.wait_random_moment()
            puppets.order(pod, child_ooms(1))
            entry = node.podmend.wait_journal(PODMEND_EVENT="OOMKilled", POD_NAME=pod.name)
            # The reader sees every kill on the machine, and a group kill once per process.
            killed, read = next(map(int, line.split()[:2]) for line in reader.stdout
                                if entry["CONTAINER_ID_FULL"] in line)
            bare.append((read - killed) / 1e6)
            stored.append(int(entry["__MONOTONIC_TIMESTAMP"]) / 1e3 - killed / 1e6)

    return [common.compare(f"OOM kill to journal entry, {common.size.pods} pods", stored, "a bare ring-buffer reader",
                           bare, "ms", 2)]
