"""preflight from saved kubectl output, which needs no node."""

import json
import os
import subprocess

import pytest

from harness import REPOSITORY, pod
from holding import ANNOTATION, HOLD, requiring, rows

NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1", "labels": {"pool": "new"}}}


def saved_pod(name, phase="Running", nodeName="n1", **spec):
    data = pod(name, nodeName=nodeName, **spec)
    data["metadata"].update(namespace="default", uid="5e1f0000-0000-4000-8000-" + name.encode().hex()[:12].zfill(12))
    return {**data, "status": {"phase": phase}}


def listing(*items):
    return {"apiVersion": "v1", "kind": "List", "items": items}


DRIFTED = saved_pod("drifted", nodeSelector={"pool": "old"})
VAGUE = saved_pod("vague", affinity=requiring("gpu", "Exists"))
HELD = {"drifted": (False, True, "Held")}


@pytest.fixture
def preflight(tmp_path):
    program = REPOSITORY / os.environ.get("PODMEND_BUILD", "build/release") / "podmend"
    (tmp_path / "etc/podmend").mkdir(parents=True)

    def run(node, pods, configuration=HOLD, options=("--json",)):
        (tmp_path / "etc/podmend/podmend.conf").write_text(configuration)
        for name, content in ("node.json", node), ("pods.json", pods):
            with open(tmp_path / name, "wb") as file:
                if isinstance(content, int):
                    file.truncate(content)
                else:
                    file.write(content if isinstance(content, bytes) else json.dumps(content).encode())
        return subprocess.run([program, "preflight", "--root", tmp_path, "--node", "node.json", "--pods", "pods.json",
                               *options], cwd=tmp_path, text=True, capture_output=True)

    return run


def answer(result):
    assert result.stderr == ""
    return result.returncode, rows(result.stdout)


def test_the_exit_code_is_the_worst_answer(preflight):
    pending = saved_pod("pending", "Pending", nodeSelector={"pool": "other"})
    unknown = {"vague": (False, None, "UnknownValue")}
    assert answer(preflight(NODE, listing())) == (0, {})
    assert answer(preflight(NODE, listing(DRIFTED))) == (0, HELD)
    assert answer(preflight(NODE, listing(DRIFTED, VAGUE))) == (2, HELD | unknown)
    assert answer(preflight(NODE, listing(VAGUE, pending))) == (1, unknown | {"pending": (False, False, "NotRunning")})
    assert answer(preflight(NODE, listing(VAGUE), "")) == (1, {"vague": (False, False, "HoldLabelsOff")})


def test_only_the_unfinished_pods_of_the_node_count(preflight):
    others = [saved_pod("far", nodeName="n2"), saved_pod("unbound", nodeName=None), saved_pod("done", "Succeeded"),
              saved_pod("failed", "Failed")]
    assert answer(preflight(NODE, listing(*others, DRIFTED))) == (0, HELD)


def test_lists_and_single_objects_read_alike(preflight):
    bare = {key: value for key, value in DRIFTED.items() if key not in ("kind", "apiVersion")}
    assert answer(preflight(listing(NODE), DRIFTED)) == (0, HELD)
    assert answer(preflight(NODE, {"kind": "PodList", "items": [bare]})) == (0, HELD)


def test_a_node_saved_during_a_hold_is_judged_by_its_true_labels(preflight):
    hold = json.dumps({"labels": {"pool": {"original": "new", "held": "old"}}})
    node = {**NODE, "metadata": {"name": "n1", "labels": {"pool": "old"}, "annotations": {ANNOTATION: hold}}}
    assert answer(preflight(node, DRIFTED)) == (0, HELD)


def test_the_text_names_the_pods_and_the_hold(preflight):
    result = preflight(NODE, listing(DRIFTED, saved_pod("fine"), saved_pod("role", nodeSelector={"k8s.io/a": "b"})),
                       options=())
    assert result.stdout.splitlines() == [
        "default/drifted survives (Held): a label hold saves it",
        "default/role would be killed (RestrictedLabel): it needs a label that the hold may not set; "
        "see HoldKubeconfig=",
        "The hold would be: pool=old",
        "A kubelet restart on n1 would kill 1 of 3 pods."]


@pytest.mark.parametrize("save", [
    pytest.param(lambda text: text.replace("\n", "\r\n") + "\r\n", id="crlf"),
    pytest.param(lambda text: "\ufeff" + text + "\n", id="bom"),
    pytest.param(lambda text: text.replace("    ", "\t") + "\n", id="tabs"),
    pytest.param(lambda text: "\n  " + text.replace("\n", "  \n") + " \n\n", id="spaces"),
    pytest.param(lambda text: text, id="no-final-newline"),
])
def test_files_read_the_same_however_they_were_saved(preflight, save):
    files = (save(json.dumps(data, indent=4)).encode() for data in (NODE, listing(DRIFTED)))
    assert answer(preflight(*files)) == (0, HELD)


@pytest.mark.parametrize("node, pods, message", [
    (listing(DRIFTED), NODE, "node.json: expected kind Node, found Pod"),
    (NODE, NODE, "pods.json: expected kind Pod, found Node"),
    (NODE, {"kind": "\x1b[2J"}, "found \\x1b[2J"),
    (NODE, [], "pods.json: expected kind Pod, found none"),
    (NODE, {"kind": "List"}, 'pods.json: the list has no array "items"'),
    (listing(NODE, NODE), DRIFTED, "node.json holds 2 Nodes"),
    ({"kind": "Node"}, DRIFTED, "node.json: the Node has no valid metadata.name"),
    (NODE, listing(DRIFTED, {"kind": "Pod"}), "pods.json: pod number 2: it has no spec"),
    (NODE, b"", "pods.json is empty"),
    (NODE, b"apiVersion: v1\nkind: List\n", "pods.json:1: not valid JSON"),
    (NODE, b'{\n"kind": "List",\n"items": [', "pods.json:3: not valid JSON"),
    (NODE, json.dumps(DRIFTED).encode("utf-16"), "UTF-16"),
    (NODE, 256 * 2**20 + 1, "larger than"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_is_an_error_that_names_the_cause(preflight, node, pods, message):
    result = preflight(node, pods)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_bad_configuration_means_that_it_cannot_tell(preflight):
    result = preflight(NODE, DRIFTED, "[Agent]\nHoldLabels=perhaps\n")
    assert result.returncode == 2 and "podmend.conf:2" in result.stderr
