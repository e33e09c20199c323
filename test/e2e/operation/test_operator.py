"""The unit, the commands that talk to the daemon, and the metrics."""

import json
import re
import socket

import pytest

from harness import HOG, IDLE, REPOSITORY, deployment, holds_for, pod, wait_for
from harness.holding import label_for_kubelet

DROP_IN = "/etc/podmend/podmend.conf.d/test.conf"
SOCKET = "/run/podmend/control"
TEXTFILES = "/var/lib/prometheus/node-exporter"
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def start(node, configuration=""):
    node.podmend.configure(configuration).start().wait_journal(PODMEND_EVENT="Started")
    return node.podmend


def explain(subject):
    result = subject.node.podmend.cli("explain", f"{subject.namespace}/{subject.name}", "--json", check=False)
    return json.loads(result.stdout or "{}")


def wait_next(subject, **fields):
    return wait_for(lambda: [item for item in explain(subject).get("next", []) if fields.items() <= item.items()],
                    f"{subject} to have {fields} ahead", interval=0.3)[0]


def members(value):
    """The keys at all levels, except for the names of sources and policy keys."""
    if isinstance(value, list):
        return {key for item in value for key in members(item)}
    if isinstance(value, dict):
        return set(value) | members([list(item.values()) if key in ("sources", "policy") else item
                                     for key, item in value.items()])
    return set()


def test_the_unit_is_valid_and_hardened(node):
    podmend = start(node)
    verdict = node.run("systemd-analyze", "verify", "podmend.service", "podmend-release.path",
                       "podmend-release.service", "kubelet.service")
    assert verdict.stdout + verdict.stderr == ""
    report = node.run("systemd-analyze", "security", "--offline=true", "/usr/lib/systemd/system/podmend.service").stdout
    assert float(re.search(r"exposure level for podmend.service: ([\d.]+)", report)[1]) <= 3.5

    process = dict(re.findall(r"(\w+):\s+(.*)", node.read(f"/proc/{podmend.pid()}/status")))
    numbers = {"chown": 0, "dac_override": 1, "fowner": 3, "fsetid": 4, "kill": 5, "sys_ptrace": 19, "perfmon": 38,
               "bpf": 39}
    assert int(process["CapEff"], 16) == sum(1 << number for number in numbers.values())
    assert (process["NoNewPrivs"], process["Seccomp"]) == ("1", "2")
    writable = node.run("nsenter", "-t", podmend.pid(), "-m", "find", "/etc", "/usr", "/var/lib/kubelet",
                        "/var/lib/podmend", "/var/lib/containerd", "-maxdepth", "0", "-writable").stdout.split()
    assert writable == ["/var/lib/kubelet", "/var/lib/podmend"]
    assert all(source["up"] for source in podmend.status()["sources"].values())


def test_status_and_explain(node):
    label_for_kubelet(node, {"disk": "ssd"})
    podmend = start(node, """
        [Policy]
        AllowAnnotations=delete-delay
        Recovery=Delete
        [Policy]
        Selector=app=slow
        StartDeadlineSec=1h
    """)
    calm = node.create(pod("calm", nodeSelector={"disk": "ssd"}, annotations={"podmend.io/recovery": "None"}))
    bare = node.create(pod("bare", "exit 3"))
    slow = node.create(pod("slow", labels={"app": "slow"}, app={"readinessProbe": {"exec": {"command": ["false"]}}}))
    web = node.create(deployment("web", annotations={"podmend.io/delete-delay": "1h"},
                                 script=f"[ ! -e /dev/shm/bad ] || exit 1; {IDLE}"))
    delayed, = web.wait_pods(ready=True)
    delayed.exec("touch /dev/shm/bad")
    delayed.kill()
    calm.wait_ready()
    node.label({"disk": "nvme"})

    assert 3300 < wait_next(delayed, what="delete", rule=f"{DROP_IN}:3", blocked=None)["inSeconds"] <= 3600
    assert 3300 < wait_next(slow, what="deadline", reason="StartDeadlineExceeded")["inSeconds"] <= 3600
    assert wait_next(bare, what="delete", blocked="OwnerKind")["inSeconds"] is None
    wait_for(lambda: explain(calm)["healthy"] and explain(calm)["atRisk"], "calm to be healthy and at risk")

    details = explain(delayed)
    assert details["policy"]["Recovery"] == {"value": "Delete", "origin": f"{DROP_IN}:3"}
    assert details["policy"]["DeleteDelaySec"] == {"value": "1h", "origin": "podmend.io/delete-delay"}
    assert details["policy"]["StartDeadlineSec"] == {"value": "off", "origin": "default"}
    assert details["owner"].startswith("ReplicaSet/web-") and details["journal"][0]["event"] == "ContainerFailed"
    text = podmend.cli("explain", f"{node.namespace}/bare").stdout
    assert re.search(rf"Recovery=Delete +\({DROP_IN}:3\)", text) and "add its kind" in text and "code 3" in text
    text = podmend.cli("explain", f"{node.namespace}/calm").stdout
    assert "podmend.io/recovery is ignored" in text and "A kubelet restart would kill it" in text

    running, = explain(calm)["containers"]
    assert (running["id"], running["exitCode"], running["exitSecondsAgo"]) == (calm.container_id(), None, None)

    status = podmend.status()
    assert (status["node"], status["paused"]) == (node.name, False)
    assert [(row["name"], row["state"], row["drifted"], row["failures"] > 0) for row in status["pods"]] == [
        ("bare", "Crashed", False, True), ("calm", "Healthy", True, False), ("slow", "Starting", False, False),
        (delayed.name, "Crashed", False, True)]
    text = podmend.cli("status").stdout
    assert re.search(r"bare +Crashed +\d+ +0 +admitted +delete blocked by OwnerKind\n", text), text
    assert re.search(r"calm +Healthy +0 +0 +at-risk +-\n", text), text
    documented = set(re.findall(r"`(\w+)`", (REPOSITORY / "docs/internals/formats.md").read_text()))
    assert members(status) | members(details) <= documented
    completion = ". /usr/share/bash-completion/completions/podmend; COMP_WORDS=(podmend explain $0) COMP_CWORD=2; " \
                 "_podmend; echo $COMPREPLY"
    assert node.run("bash", "-c", completion, f"{node.namespace}/c").stdout == f"{node.namespace}/calm\n"

    # The pod goes, and its story stays. An entry from another user is no part of it.
    delayed.annotate({"podmend.io/delete-delay": "0"})
    wait_for(lambda: explain(delayed)["present"] is False, "the pod to be gone", interval=0.3)
    node.run(*AS_NOBODY, "logger", "--journald",
             input=f"SYSLOG_IDENTIFIER=podmend\nPOD_NAMESPACE={node.namespace}\nPOD_NAME={delayed.name}\nMESSAGE=no\n")
    assert podmend.journal(MESSAGE="no")
    story = explain(delayed)["journal"]
    assert {entry["uid"] for entry in story} == {delayed.uid}
    assert [entry["rule"] for entry in story if entry["event"] == "Deleted"] == [f"{DROP_IN}:3"]
    assert "The API server accepted its eviction" in node.run("journalctl", "-x", f"POD_UID={delayed.uid}").stdout

    unknown = podmend.cli("explain", f"{node.namespace}/never", check=False)
    assert unknown.returncode == 1 and "there is no pod" in unknown.stderr
    podmend.stop()
    offline = podmend.cli("explain", f"{node.namespace}/{delayed.name}", check=False)
    assert offline.returncode == 1 and "not running" in offline.stderr and "Deleted the pod" in offline.stdout


def test_presets_cover_their_own_pods(node):
    podmend = node.podmend
    node.sh("ln -s /usr/share/podmend/presets/* /etc/podmend/podmend.conf.d/")
    start(node)
    expected = {
        "other": ("DeleteOwners", "ReplicaSet DaemonSet"),
        "serving.knative.dev/revision": ("StartDeadlineFrom", "serving.knative.dev/progress-deadline"),
        "sandbox.opensandbox.io/pool-name": ("OnRelease", "Restart"),
        "modelserving.volcano.sh/name": ("Recovery", "None"),
        "leaderworkerset.sigs.k8s.io/name": ("Recovery", "None"),
    }
    pods = {label: node.create(pod(f"p{n}", labels={label: "x"})) for n, label in enumerate(expected)}
    wait_for(lambda: len(podmend.status()["pods"]) == len(pods), "the pods to be seen")
    other = explain(pods["other"])["policy"]
    for label, (key, value) in expected.items():
        assert explain(pods[label])["policy"][key]["value"] == value
        assert label == "other" or other[key]["origin"] == "default"


def test_reload_and_pause(node):
    podmend = node.podmend
    for verb in "status", "reload":
        result = podmend.cli(verb, check=False)
        assert result.returncode == 1 and "not running" in result.stderr
    assert "applies when it starts" in podmend.cli("pause").stdout
    start(node, "[Policy]\nRecovery=Delete")
    victim, = node.create(deployment("web", "exit 1")).wait_pods()
    wait_next(victim, what="delete", blocked="Paused")
    assert "PAUSED" in podmend.cli("status").stdout

    podmend.configure("[Policy]\nRecovery=Delte")
    result = podmend.cli("reload", check=False)
    assert result.returncode == 78 and f"{DROP_IN}:2" in result.stderr
    assert podmend.reload(check=False).returncode != 0
    assert not podmend.status()["reloadOk"] and explain(victim)["policy"]["Recovery"]["value"] == "Delete"
    podmend.configure("[Policy]\nDryRun=no\nRecovery=Delete").reload()
    assert podmend.status()["reloadOk"] and explain(victim)["policy"]["Recovery"]["origin"] == f"{DROP_IN}:3"

    node.annotate({"podmend.io/paused": ""})
    wait_for(lambda: podmend.status()["pausedByAnnotation"], "the annotation to be seen")
    assert "Still paused" in podmend.cli("resume").stdout
    podmend.cli("pause")
    node.annotate({"podmend.io/paused": None})
    wait_for(lambda: not podmend.status()["pausedByAnnotation"], "the annotation to go")
    assert podmend.status()["paused"] and victim.alive()
    assert podmend.cli("resume").stdout == "Resumed.\n" and not podmend.status()["paused"]
    podmend.wait_journal(PODMEND_EVENT="Deleted", POD_UID=victim.uid)


def test_the_control_socket_is_for_root_and_cannot_hold_up_the_daemon(node):
    def connect(data=b""):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(120)
        client.connect(f"/proc/{node.rig.pid}/root{SOCKET}")
        client.sendall(data)
        return client

    podmend = start(node)
    pid = podmend.pid()
    assert node.sh(f"stat -c '%a %U' /run/podmend {SOCKET}") == "700 root\n600 root"
    for verb in "status", "reload", "pause":
        result = node.run(*AS_NOBODY, "podmend", verb, check=False)
        assert result.returncode == 1 and "root" in result.stderr
    node.sh(f"chmod 777 /run/podmend {SOCKET}")
    ask = ("curl", "-sm", "60", "--http0.9", "--unix-socket", SOCKET, "http://localhost/")
    assert "does not know this request" in node.run(*ask).stdout
    assert node.run(*AS_NOBODY, *ask, check=False).stdout == ""

    second = podmend.cli("run", check=False)
    assert second.returncode != 0 and "another podmend is running" in second.stderr

    if not node.is_vm:
        with connect(b"x" * 512) as long, connect(b"sta") as halting:
            assert b"too long" in long.recv(4096)
            assert podmend.status()["node"] == node.name
            halting.sendall(b"tus\n")
            assert json.loads(halting.makefile().read())["node"] == node.name
        connect(b"status\n").close()
        # More than it serves at once. All are sent away in turn, and the command behind them is answered.
        silent = [connect() for _ in range(12)]
        assert podmend.status()["node"] == node.name
        for client in silent:
            with client:
                assert client.recv(1) == b""
    assert podmend.pid() == pid and not podmend.status()["paused"]


@pytest.mark.full
def test_node_exporter_serves_the_metrics(node):
    def scrape():
        text = node.run("curl", "-fs", "http://127.0.0.1:9100/metrics", check=False).stdout
        return {name: float(value) for name, value in re.findall(r"(?m)^((?:podmend|node_textfile)_\S+) (\S+)$", text)}

    def stamp():
        return node.sh(f"exec <{path}; stat -c %y -; grep ^podmend_heartbeat").splitlines()

    def wait_metric(name, least=1):
        wait_for(lambda: scrape().get(name, -1) >= least, f"{name} to reach {least}", interval=0.5)

    path = f"{TEXTFILES}/podmend.prom"
    node.run("mkdir", "-p", TEXTFILES)
    node.run("systemd-run", "--collect", "--unit=exporter", "--uid=65534", "prometheus-node-exporter",
             "--web.listen-address=127.0.0.1:9100", "--collector.disable-defaults", "--collector.textfile",
             f"--collector.textfile.directory={TEXTFILES}")
    try:
        podmend = start(node, f"[Agent]\nMetricsFile={path}\n[Policy]\nOnOOM=Delete")
        for source in podmend.status()["sources"]:
            wait_metric(f'podmend_source_up{{source="{source}"}}')
        deleted = 'podmend_actions_total{action="delete",reason="OOMKilled",result="done"}'
        assert scrape()[deleted] == scrape()["podmend_oom_kills_total"] == scrape()["node_textfile_scrape_error"] == 0
        node.run("promtool", "check", "metrics", input=node.read(path))
        written = stamp()

        web = node.create(deployment("web", f"until [ -e /tmp/go ]; do sleep 0.2; done; {HOG}"))
        victim, = web.wait_pods(ready=True)
        holds_for(lambda: (now := stamp()) == written or now[1] != written[1], "no change, no write", 2, interval=0.5)
        victim.exec("touch /tmp/go", check=False)
        bare = node.create(pod("bare", HOG))
        wait_metric(deleted)
        wait_metric("podmend_oom_kills_total", 2)
        wait_metric("podmend_container_failures_total")
        blocked = 'podmend_blocked_oldest_seconds{reason="OwnerKind"}'
        wait_metric(blocked, 10)
        bare.delete()
        wait_for(lambda: scrape()[blocked] == 0, "nothing to be blocked", interval=0.5)
        podmend.cli("pause")
        wait_metric("podmend_paused")
        podmend.configure("[Agent]\nMetricsFile=relative").reload(check=False)
        wait_for(lambda: scrape()["podmend_config_reload_ok"] == 0, "the failed reload to show", interval=0.5)

        podmend.configure(f"[Agent]\nMetricsFile={TEXTFILES}/later/podmend.prom").reload()
        assert "later" in podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="metrics")["MESSAGE"]
        assert not node.exists(path)
        node.run("mkdir", f"{TEXTFILES}/later")
        podmend.wait_journal(PODMEND_EVENT="Restored", PODMEND_REASON="metrics")
        assert node.exists(f"{TEXTFILES}/later/podmend.prom")
        podmend.stop()
        assert not node.exists(f"{TEXTFILES}/later/podmend.prom")
    finally:
        node.systemctl("stop", "exporter", check=False)
        node.remove(TEXTFILES)
