"""What one node asks of the API server when its connections are cut, and when it has to list everything anew."""

import collections
import time
from collections.abc import Callable

import common
from common import Row
from faults.relay import Relay
from harness import Node, wait_for
from idle import NODES


def measure(node: Node) -> list[Row]:
    def cost(what: str, cause: Callable[[], object]) -> Row:
        node.audit_log.forget()
        before = relay.bytes_sent + relay.bytes_received
        cause()
        wait_for(lambda: sum(request["stage"] == "ResponseStarted" for request in node.audit()) == 2, "both watches")
        time.sleep(1)  # for what the watches send first
        # The watches that were cut are logged once more as they end.
        verbs = collections.Counter(request["verb"] for request in node.audit()
                                    if request["verb"] != "watch" or request["stage"] == "ResponseStarted")
        kib = (relay.bytes_sent + relay.bytes_received - before) / 1024
        return (f"{what}, {common.size.pods} pods",
                ", ".join(f"{count} {verb}" for verb, count in sorted(verbs.items())) + f", {kib:.0f} KiB",
                f"{NODES} nodes at once: {verbs.total() * NODES} requests, {kib * NODES / 1024:.0f} MiB", "")

    with Relay(node) as relay:
        return [cost("API traffic at a start or an expired watch", lambda: common.start(node, 0, settle=False)),
                cost("API traffic at a reconnect", relay.drop_connections)]
