"""simulate. test/e2e/recovery/test_simulate_agreement.py holds it against the daemon."""

import json
import subprocess
import textwrap

import pytest
import yaml

from harness import PROGRAM, container, daemonset, deployment, job, pod, statefulset

FILE = "/etc/podmend/podmend.conf"
WEB = deployment("web")
DELETE = "[Policy]\nRecovery=Delete"


@pytest.fixture
def simulate(tmp_path):
    (tmp_path / "etc/podmend").mkdir(parents=True)

    def run(configuration, objects, *options):
        (tmp_path / FILE[1:]).write_text(configuration)
        text = objects if isinstance(objects, str) else yaml.safe_dump_all(objects)
        (tmp_path / "pods.yaml").write_bytes(text.encode())
        return subprocess.run([PROGRAM, "simulate", "--root", tmp_path, "--pods", "pods.yaml", *options], cwd=tmp_path,
                              text=True, capture_output=True)

    return run


@pytest.fixture
def verdicts(simulate):
    """By the pod's name: the action, the rule's line or name, and the block."""
    def line(rule):
        return int(rule.removeprefix(f"{FILE}:")) if rule and rule.startswith("/") else rule

    def run(configuration, objects, options=""):
        result = simulate(configuration, objects, "--json", *options.split())
        assert (result.returncode, result.stderr) == (0, "")
        return {row["name"]: (row["action"], line(row["rule"]), row["blocked"])
                for row in json.loads(result.stdout)["pods"]}

    return run


def test_the_json_names_the_rule_as_the_node_would(simulate):
    system = {**WEB, "metadata": {"name": "dns", "namespace": "kube-system"}}
    assert json.loads(simulate(DELETE, [WEB, system], "--json").stdout) == {"pods": [
        {"namespace": "default", "name": "web", "action": "delete", "rule": f"{FILE}:2", "blocked": None},
        {"namespace": "kube-system", "name": "dns", "action": "delete", "rule": f"{FILE}:2",
         "blocked": "ProtectedNamespace"}]}


@pytest.mark.parametrize("owner, names", [
    ("ReplicaSet", {"web", "set", "owned"}), ("StatefulSet", {"db"}), ("DaemonSet", {"agent"}),
    ("ReplicationController", {"old"}), ("Job", {"once", "nightly"}), ("none", {"bare"})])
def test_each_workload_has_the_owner_that_its_pods_would(verdicts, owner, names):
    once, owned = job("once", restartPolicy="OnFailure"), pod("owned")
    owned["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "r", "uid": "1", "controller": True}]
    objects = [
        WEB, {**deployment("set"), "kind": "ReplicaSet"}, statefulset("db"), daemonset("agent"), once, pod("bare"),
        {**deployment("old"), "apiVersion": "v1", "kind": "ReplicationController"}, owned,
        {"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {"jobTemplate": {"spec": once["spec"]}}},
        {"kind": "Service", "metadata": {"name": "passed-over"}},
        {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "custom"}, "spec": {}}]
    found = verdicts(f"{DELETE}\nDeleteOwners=\nDeleteOwners={owner}", objects)
    assert len(found) == 9 and names <= found.keys()
    assert found == {name: ("delete", 2, None if name in names else "OwnerKind") for name in found}


RULES = """\
[Policy]
FailureLimit=3/10min
[Rule]
ExitCodes=0 75
Action=RestartNow
[Rule]
Signals=SEGV
Action=Delete
[Rule]
Containers=log-*
Action=Ignore
[Rule]
OOMScope=node
Action=Delete
[Rule]
ExitCodes=64
Action=RestartPod
[Rule]
Shadow=yes
ExitCodes=1
Action=Delete
"""


@pytest.mark.parametrize("options, expected", [
    ("", ("none", "default", None)),
    ("--exit app=75", ("restart", 3, None)),
    ("--exit app=SIGSEGV", ("delete", 6, None)),
    ("--exit app=139", ("none", "default", None)),
    ("--exit app=64", ("restart", 15, None)),
    ("--exit log-tail=SEGV --times 5", ("none", 9, None)),
    ("--exit app=1 --times 2", ("none", "default", None)),
    ("--exit app=1 --times 3", ("delete", 2, None)),
    ("--exit init=75", ("restart", 3, "RestartPolicy")),
    ("--exit init=0", ("none", None, None)),
    ("--oom app=node", ("delete", 12, None)),
    ("--oom app=node --exit app=none", ("delete", 12, None)),
    ("--oom app=container", ("none", "default", None)),
])
def test_rules_decide(verdicts, options, expected):
    web = deployment("web", containers=[container(), container("log-tail")], initContainers=[container("init")])
    assert verdicts(RULES, [web], options) == {"web": expected}


@pytest.mark.parametrize("settings, workload, options, expected", [
    ("OnOOM=Restart", WEB, "--oom app=pod --exit app=none", ("restart", 2, None)),
    ("OnOOM=Delete\nDeleteDelaySec=1h", WEB, "--oom app=pod --exit app=none", ("delete", 2, None)),
    ("Recovery=Delete\nDryRun=yes", WEB, "", ("delete", 2, "DryRun")),
    ("Recovery=Delete\nDeleteDelaySec=1h", pod("web"), "", ("delete", 2, "OwnerKind")),
    ("Recovery=Delete\nDeleteOwners=Job", job("web"), "--times 3", ("none", 2, None)),
    ("Recovery=Delete\nKeepAnnotations=keep", deployment("web", annotations={"keep": ""}), "",
     ("delete", 2, "KeepAnnotation")),
    ("Recovery=Delete\nKeepLocalData=yes", deployment("web", volumes=[{"name": "data"}], app={
        "volumeMounts": [{"name": "data", "mountPath": "/data"}]}), "", ("delete", 2, "LocalData")),
    ("OnDrift=Delete", deployment("web", nodeSelector={"pool": "a"}), "", ("none", "default", None)),
    ("AllowAnnotations=yes", deployment("web", annotations={"podmend.io/recovery": "Delete"}), "",
     ("delete", "podmend.io/recovery", None)),
    ("Selector=job-name=web\nRecovery=None", job("web", restartPolicy="OnFailure"), "", ("none", 3, None)),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_policy_and_the_guards_apply(verdicts, settings, workload, options, expected):
    assert verdicts(f"[Policy]\n{settings}", [workload], options) == {"web": expected}


def test_a_saved_pod_is_judged_as_a_new_one(verdicts):
    saved = {**pod("web"), "status": {"phase": "Failed"}}
    saved["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert verdicts(f"{DELETE}\nDeleteOwners=none", [saved]) == {"web": ("delete", 2, None)}


def test_the_text_shows_the_policy_and_escapes_the_pod(simulate):
    configuration = f"{DELETE}\nMaxRestartDelaySec=5\n[Rule]\nShadow=yes\nAction=Ignore\n[Rule]\nExitCodes=9\n" \
        "Action=Kubelet"
    result = simulate(configuration, [pod("bare", annotations={"podmend.io/\x1b[2J": ""}),
                                      pod("other", app={"name": "main"})], "--exit", "app=2")
    first, second = (part.splitlines() for part in result.stdout.split("\n\n"))
    assert first[0] == f"default/bare (Pod): delete, blocked by OwnerKind [{FILE}:2]"
    assert "code 2" in first[1] and "DeleteOwners=" in first[2]
    assert first[3:] == [
        f"  Meanwhile: restart [{FILE}:3]",
        f"  Shadow:  restart [{FILE}:3]",
        f"  Policy:  Recovery=Delete [{FILE}:2]",
        f"  Policy:  MaxRestartDelaySec=5s [{FILE}:3]",
        f"  Rule:    ExitCodes=9 Action=Kubelet [{FILE}:7]",
        "  Annotation podmend.io/\\x1b[2J is ignored: there is no such annotation"]
    assert second[:2] == ["default/other (Pod): none", "  The pod has no container app."]


BY_HAND = textwrap.dedent("""\
    # A comment, and an empty document
    ---
    ---
    kind: Deployment
    metadata: {name: web, labels: &labels {app: web, tier: "1"}}
    spec:
      template:
        metadata:
          labels:
            <<: *labels
            app: !!str 2
        spec:
          containers:
          - name: app
            volumeMounts: [{name: data, readOnly: yes}]
          volumes: [{name: data, emptyDir: {}}]
    """)


@pytest.mark.parametrize("save", [
    pytest.param(lambda text: text, id="plain"),
    pytest.param(lambda text: text.replace("\n", "\r\n"), id="crlf"),
    pytest.param(lambda text: "\ufeff" + text, id="bom"),
    pytest.param(lambda text: "\n" + text.replace("\n", "  \n").rstrip(), id="spaces"),
])
def test_yaml_reads_as_kubectl_reads_it(verdicts, save):
    configuration = f"{DELETE}\nSelector=app=2,tier=1\nKeepLocalData=yes"
    assert verdicts(configuration, save(BY_HAND)) == {"web": ("delete", 2, None)}
    assert verdicts(configuration, save(BY_HAND.replace("yes", "no"))) == {"web": ("delete", 2, "LocalData")}


def test_standard_input_and_several_json_documents(tmp_path):
    emoji = deployment("db", annotations={"note": "\U0001f600"})
    text = json.dumps(WEB) + "\n---\n" + json.dumps({"items": [emoji], "kind": "List"}) + json.dumps(pod("bare"))
    result = subprocess.run([PROGRAM, "simulate", "--root", tmp_path, "--pods", "-", "--json"], input=text, text=True,
                            capture_output=True, check=True)
    assert [row["name"] for row in json.loads(result.stdout)["pods"]] == ["web", "db", "bare"]
    assert "warning" in result.stderr and "no configuration under it" in result.stderr


@pytest.mark.parametrize("objects, options, status, message", [
    ([WEB], "--exit app", 64, "--exit takes CONTAINER=CODE"),
    ([WEB], "--exit app=256", 64, "from 0 to 255"),
    ([WEB], "--exit app=none", 64, "from 0 to 255"),
    ([WEB], "--exit app=1 --exit app=2", 64, "only once"),
    ([WEB], "--oom app=cgroup", 64, "container, pod or node"),
    ([WEB], "--oom app=pod --exit other=1", 64, "the same container"),
    ([WEB], "--times 101", 64, "from 1 to 100"),
    ([WEB], "--times", 64, "--times needs a value"),
    ([WEB], "--root /nowhere", 64, "--root needs a directory"),
    ([WEB], "more.yaml", 64, 'does not take "more.yaml"'),
    ([WEB], "--exit ap=1", 1, 'no pod in the file has a container "ap"'),
    ([{"kind": "Service"}], "", 1, "holds no pod"),
    ([WEB, {"replicas": 1}], "", 1, "expected a Kubernetes object"),
    ([WEB, {**WEB, "kind": "deployment"}], "", 1, "the kind deployment is spelt Deployment"),
    ([WEB, {"kind": "Job", "metadata": {"name": "\x1b"}}], "", 1, "Job \\x1b: it has no spec.template.spec.containers"),
    ([deployment("web", labels={"canary": True})], "", 1, "the value of canary in its labels needs quotes"),
    ("kind: Pod\nmetadata:\n  name: {{ .Values.name }}\n", "", 1, "pods.yaml:3: a key must be text"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_is_named_and_gives_no_result(simulate, objects, options, status, message):
    result = simulate(DELETE, objects, *options.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_bad_configuration_gives_no_result(simulate):
    result = simulate("[Policy]\nRecovery=Evict\nDryRun=2", [WEB])
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (78, "", 2)
