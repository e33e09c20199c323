"""LogLevel=, and a journald that does not read."""

import json

import pytest

from harness import deployment, holds_for, pod, wait_for
from harness.recovery import start, wait_evicted, wait_restarts, wait_said

METRICS = "/run/podmend/podmend.prom"
WATCHDOG_SEC = 5


def test_the_level_applies_at_the_start_and_on_a_reload(node):
    podmend = node.podmend
    victim = node.create(pod("victim")).wait_running()
    start(node, "[Agent]\nLogLevel=debug")
    debug = podmend.journal(PRIORITY=7, SYSLOG_IDENTIFIER="podmend")
    assert [entry for entry in debug if entry["MESSAGE"].startswith("libbpf: ")]
    assert not [entry for entry in debug if "PODMEND_EVENT" in entry or "MESSAGE_ID" in entry]

    podmend.configure(f"[Agent]\nLogLevel=3\nMetricsFile={METRICS}").reload()
    victim.kill()
    wait_for(lambda: victim.events("ContainerFailed"), "the Event")
    wait_for(lambda: node.exists(METRICS) and "\npodmend_container_failures_total 1\n" in node.read(METRICS),
             "the failure to be counted")
    assert not podmend.journal(PODMEND_EVENT="Reloaded") and not podmend.journal(PODMEND_EVENT="ContainerFailed")

    wait_restarts(victim, 1)
    podmend.configure("").reload()
    victim.kill()
    wait_said(victim, "ContainerFailed")

    # More of them than explain shows entries, so that they would also push the failure out.
    fields = f"POD_NAMESPACE={victim.namespace}\nPOD_NAME={victim.name}\nPOD_UID={victim.uid}\n"
    node.sh('for i in $(seq 120); do printf %s "$1" | logger --journald; done',
            f"SYSLOG_IDENTIFIER=podmend\nPRIORITY=7\nMESSAGE=it waits\n{fields}")
    podmend.wait_journal(120, MESSAGE="it waits")
    shown = json.loads(podmend.cli("explain", f"{victim.namespace}/{victim.name}", "--json").stdout)["journal"]
    events = [entry["event"] for entry in shown]
    assert "ContainerFailed" in events and all(events)


def test_at_debug_the_journal_says_why_a_pod_waits(node):
    start(node, "[Agent]\nLogLevel=debug\n[Policy]\nRecovery=Delete\nDeleteDelaySec=1h")
    victim, = node.create(deployment("web")).wait_pods(ready=True)
    kubelet = node.service("kubelet").freeze()
    victim.kill()
    for why in "for the pod's status to show the exit of app", "to delete until it is due (/etc/podmend/":
        wait_for(lambda: [entry for entry in node.podmend.journal(PRIORITY=7, POD_UID=victim.uid)
                          if f"Waiting {why}" in entry["MESSAGE"]], f"the journal to say: {why}")
        kubelet.thaw()


@pytest.mark.full
def test_work_goes_on_while_journald_is_stopped(node):
    podmend, journald = node.podmend, node.service("systemd-journald")
    victim, = node.create(deployment("web")).wait_pods(ready=True)
    podmend.drop_in(f"[Service]\nWatchdogSec={WATCHDOG_SEC}")
    start(node, f"[Agent]\nMetricsFile={METRICS}\n[Policy]\nRecovery=Delete")
    pid = podmend.pid()
    # systemd raises the length to 512 where it may.
    rounds = max(int(node.read("/proc/sys/net/unix/max_dgram_qlen")), 512) // 2

    journald.freeze()
    try:
        node.sh('for i in $(seq "$1"); do podmend pause; podmend reload; podmend resume; done', rounds)
        victim.kill()
        wait_evicted(victim)
        holds_for(lambda: podmend.pid() == pid, "the watchdog leaves the daemon alone", WATCHDOG_SEC + 2, 1)
    finally:
        journald.thaw()

    wait_said(victim, "Deleted")
    events = [entry["PODMEND_EVENT"] for entry in podmend.journal() if "PODMEND_EVENT" in entry]
    assert events == ["Started", *["Paused", "Reloaded", "Resumed"] * rounds, "ContainerFailed", "Deleted"]
    assert "\npodmend_journal_entries_dropped_total 0\n" in node.read(METRICS)

    journald.restart()
    podmend.reload()
    podmend.wait_journal(rounds + 1, PODMEND_EVENT="Reloaded")
    assert podmend.pid() == pid
