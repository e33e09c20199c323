"""simulate. test/e2e/recovery/test_simulate_agreement.py holds it against the daemon."""

import json
import os
import subprocess
import textwrap

import pytest
import yaml

from harness import PROGRAM, REPOSITORY, Rig, container, daemonset, deployment, job, pod, statefulset

FILE = "/etc/podmend/podmend.conf"
WEB = deployment("web")
DELETE = "[Policy]\nRecovery=Delete"
ROLLOUT = {**deployment("canary"), "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
LWS = "leaderworkerset.sigs.k8s.io"


def leader_worker_set(**group):
    return {"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet", "metadata": {"name": "llm"},
            "spec": {"leaderWorkerTemplate": {"workerTemplate": WEB["spec"]["template"], **group}}}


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
    ("ReplicaSet", {"web", "set", "owned", "canary"}), ("StatefulSet", {"db", "llm-0"}), ("DaemonSet", {"agent"}),
    ("ReplicationController", {"old"}), ("Job", {"once", "nightly"}), ("none", {"bare"})])
def test_each_workload_has_the_owner_that_its_pods_would(verdicts, owner, names):
    once, owned = job("once", restartPolicy="OnFailure"), pod("owned")
    owned["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "r", "uid": "1", "controller": True}]
    objects = [
        WEB, {**deployment("set"), "kind": "ReplicaSet"}, statefulset("db"), daemonset("agent"), once, pod("bare"),
        {**deployment("old"), "apiVersion": "v1", "kind": "ReplicationController"}, owned,
        {"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {"jobTemplate": {"spec": once["spec"]}}},
        ROLLOUT, leader_worker_set()]
    found = verdicts(f"{DELETE}\nDeleteOwners=\nDeleteOwners={owner}", objects)
    assert len(found) == 11 and names <= found.keys()
    if_listed = "NotRecreated" if owner == "Job" else None
    assert found == {name: ("delete", 2, if_listed if name in names else "OwnerKind") for name in found}


def test_a_rollouts_pod_has_its_hash_and_not_a_deployments(verdicts):
    assert verdicts(f"{DELETE}\nSelector=rollouts-pod-template-hash,!pod-template-hash", [ROLLOUT, WEB]) == {
        "canary": ("delete", 2, None), "web": ("none", "default", None)}


@pytest.mark.parametrize("selector, names", [
    (f"{LWS}/name=llm,{LWS}/group-key,{LWS}/group-index=0", {"llm-0", "llm-0-1"}),
    (f"{LWS}/worker-index=0,app=leader,statefulset.kubernetes.io/pod-name=llm-0", {"llm-0"}),
    (f"{LWS}/worker-index=1,app=web,statefulset.kubernetes.io/pod-name=llm-0-1", {"llm-0-1"})])
def test_a_leader_worker_set_stands_for_a_leader_and_a_worker(verdicts, selector, names):
    both = leader_worker_set(size=4, leaderTemplate=deployment("leader")["spec"]["template"])
    assert verdicts(f"{DELETE}\nSelector={selector}", [both]) == {
        name: ("delete", 2, None) if name in names else ("none", "default", None) for name in ("llm-0", "llm-0-1")}


def test_the_preset_for_leader_worker_set_covers_its_pods(verdicts):
    preset = (REPOSITORY / "systemd/presets/90-leaderworkerset.conf").read_text()
    found = verdicts(f"{DELETE}\n{preset}", [leader_worker_set(size=2), WEB])
    assert {name: row[0] for name, row in found.items()} == {"llm-0": "none", "llm-0-1": "none", "web": "delete"}


@pytest.mark.parametrize("general", ["10-recommended.conf", "10-cautious.conf"])
def test_no_general_preset_keeps_a_leader_worker_set_from_new_pods(verdicts, general):
    presets = [(REPOSITORY / "systemd/presets" / name).read_text()
               for name in (general, "80-leaderworkerset-in-place.conf")]
    template = deployment("llm", volumes=[{"name": "cache", "emptyDir": {}}])["spec"]["template"]
    found = verdicts("\n".join([*presets, "[Policy]\nRecovery=DeleteGroup"]),
                     [leader_worker_set(size=2, workerTemplate=template)])
    assert [blocked for _, _, blocked in found.values()] == [None, None]


def test_whatever_is_left_out_is_named(simulate):
    objects = [
        {"kind": "Service"}, WEB, {"kind": "ConfigMap", "data": {"containers": ""}}, {"kind": "Service"},
        {**ROLLOUT, "spec": {"workloadRef": {"kind": "Deployment", "name": "web"}, "template": {"spec": {}}}},
        {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "\x1b", "namespace": "ml"},
         "spec": {"tasks": [{"template": WEB["spec"]["template"]}]}}]
    result = simulate(DELETE, objects, "--json")
    assert (result.returncode, [row["name"] for row in json.loads(result.stdout)["pods"]]) == (0, ["web"])
    assert [line.removeprefix("podmend simulate: left out ") for line in result.stderr.splitlines()] == [
        "default/canary (Rollout): its pod template is in the object that spec.workloadRef names",
        "ml/\\x1b (Job): podmend does not know what pods this kind makes; give it a saved pod",
        "what has no pod template: 2 Service, 1 ConfigMap"]


def test_what_is_left_out_past_the_limits_is_counted(simulate):
    objects = [WEB, *[{**WEB, "kind": "CloneSet"}] * 1002, *({"kind": f"Kind{n}"} for n in range(103))]
    *named, more, others = simulate(DELETE, "\n".join(map(json.dumps, objects))).stderr.splitlines()
    assert len(named) == 1000 and more.endswith("left out 2 more such workloads")
    assert others.endswith("1 Kind99, 3 of further kinds")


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


@pytest.fixture(scope="module")
def kubectl_reads():
    """The object that the real kubectl makes of a text, or None if it refuses it. It asks no server."""
    kubectl = Rig()("fetch", "kubernetes") + "/kubectl"

    def run(text):
        result = subprocess.run([kubectl, "annotate", "--local", "-f", "-", "-o", "json", "seen=yes"], input=text,
                                text=True, capture_output=True, env={**os.environ, "KUBECONFIG": os.devnull})
        return json.loads(result.stdout) if result.returncode == 0 else None

    return run


def labelled(labels):
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
anchors: [&other {{tier: b, k: other}}, &third {{tier: c, k: third, z: third}}, &both [*other, *third], &key tier]
spec: {{template: {{spec: {{containers: [{{name: app}}]}}, metadata: {{labels: {labels}}}}}}}
"""


@pytest.mark.parametrize("labels", [
    "{tier: a, <<: *other}", "{<<: *other, tier: a}", "{<<: [*other, *third]}", "{tier: a, <<: [*third, *other]}",
    "{<<: *other, <<: *third}", "{<<: {tier: a, <<: *other}, k: own}", "{tier: a, !!merge <<: *other}",
    "{tier: a, <<: []}", "{tier: a, tier: d}", "{*key : a}", "{&own tier: a, k: *own}", "{on: a, 0x10: b, 1.50: c}",
    "{tier: ! 12, k: !own true, z: 1e}",
])
def test_labels_are_those_that_kubectl_reads(verdicts, kubectl_reads, labels):
    expected = kubectl_reads(labelled(labels))["spec"]["template"]["metadata"]["labels"]
    selector = [f"{key}={value}" for key, value in expected.items()]
    selector += [f"!{key}" for key in ("tier", "k", "z", "on") if key not in expected]
    assert verdicts(f"{DELETE}\nSelector={','.join(selector)}", labelled(labels)) == {"web": ("delete", 2, None)}


@pytest.mark.parametrize("labels, message", [
    ("{<<: null}", "<< takes a mapping"), ("{<<: [[*other]]}", "<< takes a mapping"),
    ("{<<: *both}", "<< takes a mapping"), ("{~: a}", "a key must be text"), ("{*other : a}", "a key must be text")])
def test_yaml_that_kubectl_refuses_is_refused(simulate, kubectl_reads, labels, message):
    assert kubectl_reads(labelled(labels)) is None
    result = simulate(DELETE, labelled(labels))
    assert result.returncode == 1 and f"pods.yaml:5: {message}" in result.stderr


def test_a_value_needs_quotes_where_it_does_for_kubectl(simulate, kubectl_reads):
    values = ["1_000", "1__", "_1", "0b11", "-0b1", "0b", "0b2", "0o17", "-0O7", "017", "09", "0X1F", "0x_1f", "0x",
              "0x1p3", "0xffffffffffffffff", "0x1ffffffffffffffff", "1e3", "1e", "1E400", "1234e56", ".5", "._5", "1.",
              "1.2.3", "+1", "+", "1:30", "2001-01-01", "y", "Off", "oN", '!!int "3"', '!!bool "yes"', "!!str 3"]
    typed = kubectl_reads(labelled(f"[{', '.join(values)}]"))["spec"]["template"]["metadata"]["labels"]
    assert {value: "needs quotes" in simulate(DELETE, labelled(f"{{a: {value}}}")).stderr for value in values} == {
        value: not isinstance(read, str) for value, read in zip(values, typed)}


def typed_list(kind, *items):
    """As the API server gives it, with the kind only on the list."""
    return {"kind": f"{kind}List", "items": [{"metadata": item["metadata"], "spec": item["spec"]} for item in items]}


LISTS = [typed_list("DaemonSet"), typed_list("Deployment", WEB, deployment("db")), typed_list("Pod", pod("bare"))]
LOG = "logs for container app of pod default/bare ====\n"


@pytest.mark.parametrize("write", [
    pytest.param(yaml.safe_dump, id="yaml"),
    pytest.param(lambda data: json.dumps(data, sort_keys=True) + "\n", id="json"),
    pytest.param(lambda data: yaml.safe_dump(data, sort_keys=False), id="kind-first")])
@pytest.mark.parametrize("between", [
    pytest.param("---\n", id="documents"),
    pytest.param(f"==== START {LOG}---\nkind: Pod\n\0\x1b==== END of day\nno break==== END {LOG}---\n", id="logs"),
    pytest.param("", id="joined")])
def test_items_have_the_kind_of_their_list_wherever_that_is_named(verdicts, write, between):
    assert list(verdicts(DELETE, between.join(map(write, LISTS))).items()) == [
        ("web", ("delete", 2, None)), ("db", ("delete", 2, None)), ("bare", ("delete", 2, "OwnerKind"))]


def test_45_mappings_of_10000_keys_are_read(verdicts):
    """test/unit/test-manifest.c counts the work."""
    keys = "".join(f"  key{n}: x\n" for n in range(10000))
    text = yaml.safe_dump(WEB) + "".join(f"mapping{n}:\n{keys}" for n in range(45))
    assert verdicts(DELETE, text) == {"web": ("delete", 2, None)}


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
    (f"{yaml.safe_dump(WEB)}==== START {LOG}a line\n", "", 1, "pods.yaml ends within a container's log"),
    (f"==== START {LOG}a line\n==== END {LOG}items:\n- metadata: {{name: a}}\nkind: JobList\n", "", 1,
     "Job a: it has no spec.template.spec.containers (line 5)"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_is_named_and_gives_no_result(simulate, objects, options, status, message):
    result = simulate(DELETE, objects, *options.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_bad_configuration_gives_no_result(simulate):
    result = simulate("[Policy]\nRecovery=Evict\nDryRun=2", [WEB])
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (78, "", 2)
