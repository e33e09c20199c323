"""preflight from saved kubectl output."""

import json
import os
import random
import resource
import signal
import subprocess

import pytest
import yaml

from harness import PROGRAM, pod
from harness.holding import ANNOTATION, HOLD, requiring, rows

NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1", "labels": {"pool": "new"}}}


def saved_pod(name, phase="Running", nodeName="n1", **spec):
    data = pod(name, nodeName=nodeName, **spec)
    data["metadata"].update(namespace="default", uid="5e1f0000-0000-4000-8000-" + name.encode().hex()[:12].zfill(12))
    return {**data, "status": {"phase": phase}}


def saved_node(name, taints=(), **labels):
    return {**NODE, "metadata": {"name": name, "labels": labels}, "spec": {"taints": list(taints)}}


def listing(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


DRIFTED = saved_pod("drifted", nodeSelector={"pool": "old"})
VAGUE = saved_pod("vague", affinity=requiring("gpu", "Exists"))
HELD = {"drifted": (False, True, "Held")}
FLEET = listing(saved_node("n3", [{"key": "repair", "effect": "NoExecute"}]), NODE, saved_node("n2", pool="old"))


@pytest.fixture
def preflight(tmp_path):
    (tmp_path / "etc/podmend").mkdir(parents=True)

    def run(node, pods, configuration=HOLD, options=("--json",), **more):
        (tmp_path / "etc/podmend/podmend.conf").write_text(configuration)
        for name, content in ("node.json", node), ("pods.json", pods):
            with open(tmp_path / name, "wb") as file:
                content = content() if callable(content) else content
                file.write(content if isinstance(content, bytes) else json.dumps(content).encode())
        return subprocess.run([PROGRAM, "preflight", "--root", tmp_path, "--node", "node.json", "--pods", "pods.json",
                               *options], cwd=tmp_path, text=True, capture_output=True, **more)

    return run


def answer(result):
    assert result.stderr == ""
    return result.returncode, rows(result.stdout)


def little_memory():
    # AddressSanitizer maps terabytes.
    if b"libasan" in subprocess.check_output(["ldd", PROGRAM]):
        return None
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (16 * 2**20, 16 * 2**20))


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
    assert answer(preflight(NODE, {"items": [bare], "kind": "PodList"})) == (0, HELD)
    assert answer(preflight(NODE, listing(listing(DRIFTED)))) == (0, HELD)


def test_a_dump_of_the_cluster_serves_as_both_files(preflight):
    lists = [{"items": [{key: item[key] for key in item if key != "kind"}], "kind": f"{item['kind']}List"}
             for item in (NODE, {"kind": "Service", "spec": {}}, DRIFTED)]
    dump = yaml.safe_dump_all(lists).encode()
    assert answer(preflight(dump, dump)) == (0, HELD)


def test_yaml_reads_like_json(preflight):
    pods = [DRIFTED, VAGUE, saved_pod("far", nodeName="n2")]
    expected = answer(preflight(NODE, listing(*pods)))
    for text in yaml.safe_dump(listing(*pods)), yaml.safe_dump_all(pods), yaml.safe_dump(
            listing(*pods), default_flow_style=True, explicit_start=True):
        assert answer(preflight(yaml.safe_dump(NODE).encode(), text.encode())) == expected


@pytest.mark.parametrize("syntax", ["json", pytest.param("yaml", marks=pytest.mark.full)])
def test_a_large_file_needs_little_memory(preflight, syntax):
    far = saved_pod("far", nodeName="n2", app={"env": [{"name": f"V{i}", "value": "x" * 200} for i in range(30)]})
    if syntax == "json":
        head, item, tail = '{"items": [', json.dumps(far) + ",\n", json.dumps(DRIFTED) + '], "kind": "List"}'
    else:
        head, item, tail = "items:\n", yaml.safe_dump([far]), yaml.safe_dump([DRIFTED]) + "kind: List\n"
    pods = head.encode() + item.encode() * (110 * 2**20 // len(item)) + tail.encode()
    assert answer(preflight(NODE, pods, preexec_fn=little_memory())) == (0, HELD)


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
    (listing(NODE, NODE), DRIFTED, "node.json holds 2 Nodes named n1"),
    (listing(), DRIFTED, "node.json holds 0 Nodes"),
    (lambda: listing(*(saved_node(f"n{n}") for n in range(20001))), DRIFTED, "more than 20000 Nodes"),
    (FLEET, saved_pod("far", nodeName="n9"), "no pod in pods.json is on a node in node.json"),
    (FLEET, listing(DRIFTED, {**saved_pod("bad", nodeName="n3"), "metadata": {}}), "pod number 2: a pod lacks"),
    (FLEET, lambda: listing(*[DRIFTED] * 10001), "10000 unfinished pods or more: n1"),
    ({"kind": "Node"}, DRIFTED, "node.json: the Node has no valid metadata.name"),
    (NODE, listing(DRIFTED, {"kind": "Pod"}), "pods.json: pod number 2: it has no spec"),
    (NODE, b"", "pods.json is empty"),
    (NODE, b"# nothing\n---\n", "pods.json is empty"),
    (NODE, listing(saved_pod("far", nodeName="n2")), "no pod in pods.json is on node n1"),
    (NODE, {"items": [{"spec": {}}], "kind": "NodeList"}, "pods.json: expected kind Pod, found Node"),
    (NODE, {"items": [{"spec": {}}], "kind": "List"}, "pods.json: expected kind Pod, found none"),
    (NODE, listing(DRIFTED, {**VAGUE, "kind": "pod"}), "pods.json: expected kind Pod, found pod"),
    (NODE, yaml.safe_dump({"items": [DRIFTED]}).encode(), "is it cut short?"),
    (NODE, {"items": [DRIFTED], "kind": "list"}, 'its kind "list" is no list'),
    (NODE, b"kind: Pod\nspec:\n\ta: b\n", "pods.json:3: not valid YAML: it is indented with a tab"),
    (NODE, b"kind: Pod\nspec: *base\n", "pods.json:2: not valid YAML: *base has no anchor"),
    (NODE, "kind: Pod\n\xa0\xa0spec: {}\n".encode(), "pods.json:2: it holds a no-break space"),
    (NODE, b"kind: P\xf6d\n", "not UTF-8 text at byte"),
    (NODE, b'{"items": [\n{\n"a": b}]}', "pods.json:3: not valid JSON"),
    (NODE, b'{\n"kind": "List",\n"items": [', "pods.json:3: not valid JSON"),
    (NODE, json.dumps(DRIFTED).encode("utf-16"), "UTF-16"),
    (NODE, b"kind: Pod\0", "NUL byte"),
    (NODE, lambda: {"a": "x" * 2**24}, "larger than the limit of 16 MiB"),
    (NODE, lambda: b"a: " + b"x" * (2**24 + 2**17), "larger than the limit of 16 MiB"),
    (NODE, lambda: {"a": [0] * 500001}, "more than 500000 values"),
    (NODE, b"a0: &a0 x\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)),
     "more than 500000 values"),
    (NODE, lambda: b"".join(b"k%d: 0\n" % n for n in range(10001)), "more than 10000 keys"),
    (NODE, b'{"a": ' + b"[" * 200, "more than 128 levels deep"),
    (NODE, b"a: " + b"[" * 200 + b"]" * 200, "more than 128 levels deep"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_is_an_error_that_names_the_cause(preflight, node, pods, message):
    result = preflight(node, pods)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_bad_configuration_means_that_it_cannot_tell(preflight):
    result = preflight(NODE, DRIFTED, "[Agent]\nHoldLabels=perhaps\n")
    assert result.returncode == 2 and "podmend.conf:2" in result.stderr


# Several nodes

def test_the_text_for_a_fleet_names_each_node(preflight):
    pods = listing(saved_pod("tainted", nodeName="n3"), DRIFTED, VAGUE,
                   saved_pod("fine", nodeName="n2", nodeSelector={"pool": "old"}))
    for files in (FLEET, pods), [yaml.safe_dump(data).encode() for data in (FLEET, pods)]:
        result = preflight(*files, options=())
        assert (result.returncode, result.stderr) == (1, "")
        assert result.stdout.splitlines() == [
            "n1: default/drifted survives (Held): a label hold saves it",
            "n1: default/vague may be killed (UnknownValue): the label values that it was admitted under are not known",
            "n1: The hold would be: pool=old",
            "n3: default/tainted would be killed (NoExecuteTaint): it does not tolerate a NoExecute taint",
            "A restart of every kubelet would kill 1 of 4 pods, on 1 of 3 nodes.",
            "For 1 more, on 1 node, only the node can tell: run podmend preflight there, as root."]


def test_the_exit_code_for_a_fleet_is_the_worst_of_its_nodes(preflight):
    far = saved_pod("far", nodeName="n2", nodeSelector={"pool": "new"})
    assert preflight(FLEET, listing(DRIFTED, far)).returncode == 0
    assert preflight(FLEET, listing(VAGUE, far)).returncode == 2
    result = preflight(FLEET, listing(DRIFTED, far), "")
    assert result.returncode == 1
    assert rows(result.stdout) == dict.fromkeys(("drifted", "far"), (False, False, "HoldLabelsOff"))


@pytest.mark.parametrize("seed", range(3))
def test_a_fleet_gets_the_answers_that_its_nodes_get_one_by_one(preflight, seed):
    choose = random.Random(seed).choice
    nodes = [saved_node(f"n{n}", pool=choose("ab"), disk=choose("ab")) for n in range(8)]
    pods = listing(*(saved_pod(f"p{n}", choose(["Running"] * 4 + ["Pending", "Succeeded"]), f"n{choose(range(8))}",
                               nodeSelector={choose(["pool", "disk", "gpu", "k8s.io/a"]): choose("abc")})
                     for n in range(120)))
    one_by_one = [row for node in nodes for row in json.loads(preflight(node, pods).stdout)["pods"]]
    assert {row["reason"] for row in one_by_one} == {"Matches", "Held", "Conflict", "NotRunning", "RestrictedLabel"}
    assert {(row["name"], row["node"]) for row in one_by_one} == {
        (item["metadata"]["name"], item["spec"]["nodeName"]) for item in pods["items"]
        if item["status"]["phase"] != "Succeeded"}
    assert json.loads(preflight(listing(*reversed(nodes)), pods).stdout) == {"pods": one_by_one}


def test_files_that_cover_different_nodes_get_a_warning(preflight):
    result = preflight(FLEET, listing(saved_pod("only", nodeName="n2"), saved_pod("far", nodeName="n9"),
                                      saved_pod("unbound", nodeName=None)))
    assert (result.returncode, list(rows(result.stdout))) == (0, ["only"])
    assert result.stderr.splitlines() == ["podmend preflight: pods left out, since their node is not in the file: 1",
                                          "podmend preflight: nodes that have no pod in the file: 2"]
    assert json.loads(preflight(FLEET, listing()).stdout) == {"pods": []}


def test_the_pods_of_a_large_fleet_need_little_memory(preflight):
    text = json.dumps(saved_pod("x", nodeName="NODE", nodeSelector={"pool": "old"}))
    pods = "\n".join(text.replace("NODE", f"n{n % 500}") for n in range(40000)).encode()
    result = preflight(listing(*(saved_node(f"n{n}") for n in range(500))), pods, preexec_fn=little_memory())
    assert (result.returncode, result.stderr, result.stdout.count('"Held"')) == (0, "", 40000)


def test_only_a_fleet_needs_a_temporary_file_and_none_is_left(preflight, tmp_path):
    def tiny_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    directory = tmp_path / "spool"
    environment = {**os.environ, "TMPDIR": str(directory)}
    assert answer(preflight(NODE, DRIFTED, env=environment)) == (0, HELD)
    result = preflight(FLEET, DRIFTED, env=environment)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"cannot make a temporary file in {directory}: No such file or directory; set TMPDIR" in result.stderr

    directory.mkdir()
    result = preflight(FLEET, DRIFTED, env=environment, preexec_fn=tiny_files)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"cannot write a temporary file in {directory}: File too large" in result.stderr
    assert rows(preflight(FLEET, DRIFTED, env=environment).stdout) == HELD
    assert not list(directory.iterdir())
