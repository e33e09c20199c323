"""Pods that are huge, or carry text that is not fit to print."""

import json
import re

import pytest

from faults.apiproxy import ApiProxy, Request, ask_api_server
from faults.puppets import puppet
from faults.scene import STRICT, Scene
from harness import wait_for

MIB = 1 << 20
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def heavy(name, size):
    """The server stores "<" as one byte and sends it as six. The probe that holds them never runs."""
    probe = {"exec": {"command": ["<" * (size // 6)]}, "initialDelaySeconds": 1000000}
    return puppet(name, labels=STRICT, app={"livenessProbe": probe})


def size_as_sent(node, pod):
    return sum(map(len, ask_api_server(node, Request("GET", pod.path, {}, {}, b"")).chunks))


@pytest.mark.full
def test_a_large_pod_is_handled_and_one_past_the_limit_hides_no_other(node):
    scene = Scene(node, counted=2, doomed=2)
    podmend = scene.podmend
    scene.start_podmend()
    # The names put the giant between the others in a list.
    large, giant = scene.start(heavy("large", 3 * MIB // 2), heavy("ca-giant", 8 * MIB))
    assert size_as_sent(node, large) > 1.5 * MIB and size_as_sent(node, giant) > 8 * MIB

    def complaints():
        return [entry for entry in podmend.journal() if "8 MiB" in entry["MESSAGE"]]

    # First the watch brings it, and then a list.
    wait_for(complaints, "the limit to be named")
    scene.crash(scene.counted[0], scene.doomed[0])
    scene.wait_handled(scene.counted[0], scene.doomed[0])
    podmend.restart().wait_journal(2, PODMEND_EVENT="Started")
    scene.doomed.append(large)
    scene.order(giant, "exit 7")
    scene.crash(scene.counted[1], scene.doomed[1], large)
    scene.wait_handled(scene.counted[1], scene.doomed[1])
    podmend.wait_journal(PODMEND_EVENT="Deleted", POD_UID=large.uid)

    assert giant.alive(), "a pod that cannot be read is left alone"
    assert len(complaints()) <= 2 * 3, "each of the two daemons says it three times at most"
    assert len(node.audit(verb="list", resource="pods")) <= 4
    scene.check()


def test_odd_annotations_stay_text_and_block_only_their_own_pod(node):
    values = {
        "control": "Delete\nPODMEND_EVENT=Deleted\r\x1b[2J\x07\x7f\x9b%s%n",
        "nul": "Delete\x00None",
        "utf8": "Delete BROKEN",
        "huge": "\u00e9" * 100000,
    }
    scene = Scene(node)
    podmend = scene.podmend.configure("[Policy]\nAllowAnnotations=yes", "annotations")
    odd = scene.start(*(puppet(name, labels=STRICT, annotations={"podmend.io/recovery": value})
                        for name, value in values.items()))
    scene.bystanders[0].annotate({"note": "\x00\x1b BROKEN" + "x" * 200000})

    with ApiProxy(node) as proxy:
        # The real server mends broken UTF-8 on its way out.
        proxy.rewrite = lambda line: line.replace(b"BROKEN", b"\xff\xc0\xaf\xed\xa0\x80\xe2\x82")
        scene.start_podmend()
        scene.crash(*odd, *scene.counted, *scene.doomed)
        scene.wait_handled(*scene.counted, *scene.doomed)
        for pod in odd:
            podmend.wait_journal(PODMEND_EVENT="ActionBlocked", PODMEND_REASON="InvalidPolicy", POD_UID=pod.uid)
            event, = wait_for(lambda: pod.events("InvalidPolicy"), f"the event on {pod}")
            assert len(event["message"]) <= 1024 and not CONTROL_CHARACTERS.search(event["message"])
            explain = ["podmend", "explain", f"{pod.namespace}/{pod.name}"]
            text = node.run(*explain, binary=True).stdout.decode()
            assert len(text) < 8192 and not CONTROL_CHARACTERS.search(text.replace("\n", ""))
            assert json.loads(node.run(*explain, "--json", binary=True).stdout.decode())
            assert pod.alive()

        assert scene.reported("InvalidPolicy") == {pod.uid: 1 for pod in odd}
        for entry in podmend.journal(SYSLOG_IDENTIFIER="podmend"):
            assert len(entry["MESSAGE"]) < 2048 and not CONTROL_CHARACTERS.search(entry["MESSAGE"])
            assert "\ufffd" not in entry["MESSAGE"], "the harness decodes broken UTF-8 to this"
        scene.check()
