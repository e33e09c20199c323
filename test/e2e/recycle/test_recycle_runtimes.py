"""Where a pod's processes are decides whether it can be recycled, and its RuntimeClass does not."""

from harness import pod, wait_for
from harness.deaths import main_pid, on_v2
from harness.manifests import runtime_class
from harness.pool import POOL_POLICY, answers, litter, pooled, ready_pods, release, traces, wait_outcome
from harness.recovery import start, wait_said

MOVE_ASIDE = """
aside=$(dirname "$(find "$1" -type d -name "*$2*")")/aside
mkdir "$aside"
echo "$3" >"$aside/cgroup.procs"
"""

# Like NVIDIA's, it adds a device for a variable, after containerd has written the container's spec.
ADDING_RUNTIME = """#!/usr/bin/python3
import json, os, sys
if "create" in sys.argv:
    path = sys.argv[sys.argv.index("--bundle") + 1] + "/config.json"
    spec = json.load(open(path))
    if "VISIBLE_DEVICES=all" in spec["process"].get("env", []):
        spec["linux"].setdefault("devices", []).append({"path": "/dev/gpu/0", "type": "c", "major": 240, "minor": 0})
        with open(path, "w") as file:
            json.dump(spec, file)
os.execvp("runc", ["runc", *sys.argv[1:]])
"""


def test_a_token_and_a_device_that_no_spec_shows_are_doubts_until_accepted(node):
    start(node, POOL_POLICY + "[Policy]\nSelector=accepted\nAcceptDoubts=serviceAccountToken /dev/gpu*")
    node.write("/var/tmp/wrapped-runtime", ADDING_RUNTIME, 0o755)
    node.create(runtime_class("wrapped"))
    node.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "tenant"}})
    # As admission adds it, which the test node has switched off.
    account = {"serviceAccountName": "tenant",
               "volumes": [{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}]}
    gpu = {"runtimeClassName": "wrapped", "app": {"env": [{"name": "VISIBLE_DEVICES", "value": "all"}]}}
    token, device, accepted = pods = ready_pods(
        node, token=pooled(**account), device=pooled(**gpu),
        accepted=pooled(labels={"accepted": ""}, **account, **gpu))
    device.exec("test -c /dev/gpu/0 && rm -r /dev/gpu")
    accepted.exec("mknod /dev/made-up c 240 1")

    tokens = [release(each) for each in pods]
    assert list(map(wait_outcome, pods, tokens)) == ["deleted", "deleted", "Cleaned"]
    assert "it has serviceAccountToken," in wait_said(token, "Deleted")["MESSAGE"]
    assert "it has /dev/gpu/0," in wait_said(device, "Deleted")["MESSAGE"]
    assert answers(token) == answers(device) == []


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
