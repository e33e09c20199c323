"""A daemon that is dead, blind or out of date does not look well."""

import re

from harness import wait_for
from harness.recovery import start

METRICS = "/run/podmend/podmend.prom"
DROP_INS = "/etc/podmend/podmend.conf.d"


def metrics(node):
    return dict(re.findall(r"(?m)^(podmend_\S+) (\S+)$", node.read(METRICS))) if node.exists(METRICS) else {}


def build_info(node):
    return next((name for name in metrics(node) if name.startswith("podmend_build_info")), "")


def test_the_metrics_say_what_runs_and_that_it_is_dead(node):
    podmend = node.podmend
    start(node, f"[Agent]\nMetricsFile={METRICS}\n[Policy]\nRecovery=Delete")
    status = podmend.status()
    assert wait_for(lambda: build_info(node), "the metrics") == (
        f'podmend_build_info{{version="{status["version"]}",config_hash="{status["configHash"]}",oom_source="ebpf"}}')
    assert metrics(node)["podmend_up"] == "1" and int(metrics(node)["podmend_heartbeat_timestamp_seconds"]) > 0

    podmend.configure(f"# The same\n\n[Agent]\nMetricsFile = {METRICS}\n[Policy]\nRecovery=delete").reload()
    assert podmend.status()["configHash"] == status["configHash"]
    podmend.configure("[Policy]\nOnOOM=Restart", "more").reload()
    wait_for(lambda: status["configHash"] not in build_info(node), "another hash")

    podmend.drop_in("[Service]\nRestart=no").signal("KILL")
    wait_for(lambda: podmend.show("ActiveState") == {"ActiveState": "failed"}, "the unit to give up")
    assert metrics(node) == {"podmend_up": "0"}
    node.run("promtool", "check", "metrics", input=node.read(METRICS))

    # A stop removes the file, and the start that fails brings it back.
    podmend.configure("", "more").start()
    wait_for(lambda: metrics(node).get("podmend_up") == "1", "the metrics to be back")
    podmend.drop_in("[Service]\nRestart=no\nExecStartPre=/bin/false")
    assert node.systemctl("restart", "podmend", check=False).returncode != 0
    wait_for(lambda: metrics(node) == {"podmend_up": "0"}, "the failed start to show")

    podmend.configure("[Agent]\nMetricsFile=", "zz").drop_in("[Service]").start()
    wait_for(lambda: not node.exists(METRICS), "the file of the old setting to go")


def test_status_and_doctor_say_what_is_not_loaded(node):
    def assert_both_say(words):
        sentence, = podmend.status()["notLoaded"]
        assert words in sentence and sentence in podmend.cli("status").stdout
        assert sentence in podmend.cli("doctor", check=False).stdout

    podmend = node.podmend
    start(node)
    node.write(f"{DROP_INS}/old.conf.bak", "")
    assert podmend.status()["notLoaded"] == []

    podmend.configure("[Policy]\nRecovery=None", "more")
    assert_both_say("has changed and is not loaded; run systemctl reload podmend")
    podmend.configure("[Policy]\nRecovery=Nome", "more")
    assert_both_say("more.conf:2: Recovery=Nome")
    podmend.configure("[Policy]\nRecovery=None", "more").reload()
    node.write(f"{DROP_INS}/policy.cfg", "[Policy]\n")
    assert_both_say("policy.cfg is not loaded")
    podmend.cli("doctor")


def test_doctor_fails_for_a_daemon_that_sees_nothing(node):
    podmend = node.podmend.drop_in("[Service]\nInaccessiblePaths=/run/containerd /etc/kubernetes").start()
    result = podmend.cli("doctor", check=False)
    failed, = (line for line in result.stdout.splitlines() if line.startswith("FAILED"))
    assert result.returncode == 1 and all(f'"{name}" is down' in failed for name in ("runtime", "pods", "node"))
    assert "A source is down, so actions wait" in podmend.cli("status").stdout
