"""kubectl podmend, for a developer with the roles view and edit, and for an operator."""

import json
import re

import pytest

from harness import IDLE, container, deployment, pod, statefulset, wait_for
from harness.chart import status
from harness.recovery import launch, runs, tell, until_told

pytestmark = pytest.mark.full
POLICY = "[Policy]\nAllowAnnotations=restart\nEventLogLines=5\n[Policy]\nSelector=replace\nRecovery=Delete\n"
LAST_WORDS = r'printf "no \"database\" \$(touch /root/run) \033[2J\n"; exit 42'


def as_user(chart, role):
    """Runs the plugin with that role in the test's namespace, and with no program but kubectl."""
    cluster = chart.cluster
    cluster.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    chart.first.sh("mkdir -p /root/only; ln -sf /usr/bin/kubectl /usr/local/bin/kubectl-podmend /root/only")
    return lambda *arguments, **options: chart.first.run(
        "env", "PATH=/root/only", "kubectl", "podmend", *arguments, "-n", cluster.namespace, "--as", role, **options)


def is_plain(text):
    return all(character.isprintable() or character == "\n" for character in text)


def test_a_developer_and_an_operator_learn_why_a_pod_was_replaced(chart, cluster):
    chart.apply(config=POLICY).wait_rollout()
    view, node = as_user(chart, "view"), cluster.workers[1]
    script = runs(f"{until_told('fail')}; {LAST_WORDS}", IDLE, log="web")
    web = launch(cluster, deployment("web", script, labels={"replace": "yes"}, nodeName=node.name))
    gone, = web.wait_pods(ready=True)
    tell(node, "fail")
    other, = cluster.create(statefulset("web-cache", "exit 3")).wait_pods()
    wait_for(gone.gone, "the pod to be replaced")
    successor, = web.wait_pods(ready=True)
    deleted, = wait_for(lambda: gone.events("Deleted"), "the Event")
    wait_for(lambda: other.events("ContainerFailed"), "the other workload's Event")
    cluster.create({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "forged"}, "reason": "Odd\x1b[1m",
                    "involvedObject": {"kind": "Pod", "namespace": cluster.namespace, "name": successor.name,
                                       "uid": successor.uid},
                    "source": {"component": "podmend"},
                    "message": "a\tb\r\x1b]0;x\x07\x9b\u202e`touch /root/run` * %s"})

    sentences = re.split(r"\n|(?<=\.) ", deleted["message"])
    for target in "deployment/web", f"pod/{gone.name}":
        shown = view("why", target).stdout
        assert re.search(rf"{gone.name} \(gone\)  ContainerFailed", shown)
        assert len(re.findall(r"  Deleted\n", shown)) == 1 and "95-config.chart.conf:6]" in shown
        assert all(each in shown for each in sentences) and 'no "database"' in shown
        assert other.name not in shown and is_plain(shown)
    assert "`touch /root/run` * %s" in view("why", "deploy/web").stdout and not chart.first.exists("/root/run")
    wait_for(lambda: re.search(rf"{other.name}  on node\d.*\n +Crashed", view("why", "sts/web-cache").stdout),
             "the pod's condition to be shown", interval=1)
    in_bash = chart.first.run("bash", "--posix", "/root/only/kubectl-podmend", "why", gone.name, "-n", gone.namespace)
    assert all(each in in_bash.stdout for each in sentences)
    assert view("why", "deployment/typo", check=False).returncode == 1
    assert "forbidden" in view("restart", successor.name, check=False).stderr

    cluster.kubectl("create", "quota", "none", "--hard=pods=0")
    cluster.kubectl("scale", "deployment/web", "--replicas=2")
    wait_for(lambda: re.search("A new pod was refused .*quota", view("why", "deploy/web").stdout), "the refusal",
             interval=1)

    def operator(*arguments, **options):
        return chart.plugin(*arguments, "-n", cluster.namespace, **options)

    assert "Recovery=Delete" in re.sub(" +", "", operator("explain", successor.name).stdout)
    for _ in "by its Events", "by asking each node":
        explained, saved = operator("explain", gone.name).stdout, operator("logs", gone.name, "-c", "app").stdout
        assert explained.startswith(f"== {node.name}\n") and "Deleted" in explained
        assert 'no "database" $(touch /root/run)' in saved and is_plain(saved)
        cluster.kubectl("delete", "events", "--all")
    assert operator("logs", gone.name, "--node", "node1", check=False).returncode == 1

    assert gone.name in chart.plugin("journal", node.name).stdout
    assert json.loads(chart.plugin("on", node.name, "status", "--json").stdout)["node"] == node.name
    assert "kubelet" in chart.plugin("on", f"node/{node.name}", "doctor").stdout
    checked = chart.plugin("on", node.name, "check-config", "/dev/stdin", input="[Policy]\nDryRn=yes", check=False)
    assert checked.returncode == 78 and "did you mean DryRun=" in checked.stderr
    assert "is for operators" in view("logs", gone.name, check=False).stderr
    assert "no installer pod" in chart.plugin("on", "node9", "status", check=False).stderr

    def rows():
        return [line.split() for line in chart.plugin("nodes").stdout.splitlines()[1:]]

    wait_for(lambda: all(row[2] != "-" for row in rows()), "each node to publish its status", interval=1)
    assert rows() == [[each.name, "ready", status(each)["version"], status(each)["configHash"], "active", "-"]
                      for each in cluster.nodes]


def test_a_developer_restarts_a_pod_in_place_and_sees_what_holds_that_up(chart, cluster):
    chart.apply(presets=["10-recommended"]).wait_rollout()
    edit = as_user(chart, "edit")
    victim = cluster.create(pod("db", containers=[container("app"), container("proxy")])).wait_ready()
    address = victim.ip()

    def wait_restarts(*counts):
        wait_for(lambda: (victim.restart_count("app"), victim.restart_count("proxy")) == counts and victim.ready(),
                 f"the restart counts {counts}")

    edit("restart", "db", "-c", "proxy")
    wait_restarts(0, 1)
    edit("restart", "pod/db")
    wait_restarts(1, 2)
    assert victim.ip() == address
    assert "has no container typo" in edit("restart", "db", "-c", "typo", check=False).stderr
    assert edit("pause", check=False).returncode == 64

    chart.plugin("pause")
    assert "active" not in chart.plugin("nodes").stdout
    wait_for(lambda: status(victim.node)["paused"], "the pause")
    assert edit("restart", "db", "--timeout=1s", check=False).returncode == 1
    wait_for(lambda: all(words in edit("why", "db").stdout for words in ("ActionBlocked", "A restart was requested")),
             "the block to be shown", interval=1)
    chart.plugin("resume")
    wait_restarts(2, 3)
