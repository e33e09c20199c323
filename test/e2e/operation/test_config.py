"""Drop-ins, reloads and check-config."""

import json

from harness import deployment, statefulset, wait_for
from harness.holding import drifted_pod, shown
from harness.recovery import NEVER_READY, evicted, kill, policy, start, wait_evicted, wait_kept, wait_said

DROP_INS = "/etc/podmend/podmend.conf.d"
METRICS = "/run/podmend/podmend.prom"
MONITORED = f"[Agent]\nPublishStatus=yes\nMetricsFile={METRICS}\n"
CRASH_ON_DEMAND = "trap 'exit 0' TERM; until [ -e /tmp/crash ]; do sleep 0.2; done; exit 1"


def test_a_reload_switches_the_policy_and_a_bad_one_keeps_it(node):
    podmend = node.podmend.start()
    workloads = [node.create(deployment(name, CRASH_ON_DEMAND)) for name in ("before", "after", "kept")]
    before, after, kept = (workload.wait_pods(ready=True)[0] for workload in workloads)
    pid = podmend.pid()

    def crash(pod):
        pod.exec("touch /tmp/crash", check=False)
        podmend.wait_journal(PODMEND_EVENT="ContainerFailed", POD_UID=pod.uid)

    crash(before)
    wait_for(before.restart_count, "the kubelet to restart it")
    assert not podmend.journal(PODMEND_EVENT="Deleted")

    podmend.configure("[Policy]\nSelector=app in (after, kept)\nRecovery=Delete", "50-delete").reload()
    crash(after)
    deleted = podmend.wait_journal(PODMEND_EVENT="Deleted", POD_UID=after.uid)
    assert deleted["PODMEND_RULE"] == f"{DROP_INS}/50-delete.conf:3"

    # Had its good line been taken, the last pod would stay.
    assert podmend.configure("[Policy]\nRecovery=None\nDryRn=no", "60-bad").reload(check=False).returncode != 0
    complaint = f"{DROP_INS}/60-bad.conf:3: unknown key DryRn=; did you mean DryRun=?"
    wait_for(lambda: any(complaint in entry["MESSAGE"] for entry in podmend.journal()), "the line to be named")
    crash(kept)
    wait_for(lambda: after.gone() and kept.gone(), "both pods to be deleted")
    assert not before.gone()
    assert podmend.pid() == pid


def running(node, manifest):
    return node.create(manifest).wait_pods()[0].wait_running()


def assert_said_everywhere(node, words, complaint, *, state, loaded):
    def published():
        annotations = node.object.get()["metadata"].get("annotations", {})
        return json.loads(annotations.get("podmend.io/status", "{}")).items()

    podmend = node.podmend
    sentence = podmend.journal(PODMEND_EVENT="ReloadFailed")[-1]["MESSAGE"]
    assert words in sentence and complaint in sentence
    assert sentence in podmend.show("StatusText")["StatusText"] and sentence in podmend.cli("status").stdout
    doctor = podmend.cli("doctor", check=False)
    assert doctor.returncode == 1 and sentence in doctor.stdout
    assert [podmend.cli(verb, check=False).returncode for verb in ("check-config", "reload")] == [78, 78]
    wait_for(lambda: node.exists(METRICS) and {"podmend_config_reload_ok 0", f"podmend_config_loaded {loaded}"}
             <= set(node.read(METRICS).splitlines()), "the metrics to say so")
    wait_for(lambda: published() >= {"state": state, "reloadOk": False}.items(), "the Node to say so")


def test_with_a_bad_configuration_it_starts_on_the_last_one_that_loaded(node):
    podmend = node.podmend
    start(node, MONITORED)
    podmend.configure("[Policy]\nRecovery=Delete", "more").reload()
    loaded = podmend.status()["configHash"]
    victim = running(node, deployment("web", app=NEVER_READY))

    podmend.configure("[Policy]\nOnOOM=Restrat", "more")
    kill(node)
    assert_said_everywhere(node, "still acts on the last one", "more.conf:2: OnOOM=Restrat", state="active", loaded=1)
    assert podmend.status()["configHash"] == loaded
    assert "still acts on the last one" in podmend.cli("explain", f"{victim.namespace}/{victim.name}").stdout
    victim.kill()
    assert wait_said(victim, "Deleted")["PODMEND_RULE"] == f"{DROP_INS}/more.conf:2"

    podmend.configure("", "more").reload()
    assert podmend.status()["reloadOk"] and podmend.show("StatusText") == {"StatusText": "Watching"}


def test_with_no_earlier_configuration_it_only_reports(node):
    podmend = node.podmend
    start(node, MONITORED + "[Policy]\nRecovery=Delete\nDryRn=yes")
    victim = running(node, deployment("web", app=NEVER_READY))
    victim.kill()
    wait_said(victim, "ContainerFailed", PODMEND_ACTION="none")
    assert_said_everywhere(node, "only reports", "test.conf:6: unknown key DryRn=", state="report-only", loaded=0)
    assert not evicted(node)

    podmend.configure(MONITORED + "[Policy]\nRecovery=Delete").reload()
    wait_evicted(victim)


def test_labels_are_held_by_the_last_configuration_that_loaded(node):
    podmend = node.podmend
    drifted, = drifted_pod(node)
    start(node, "[Agent]\nHoldLabels=yes")
    wait_for(lambda: node.exists(f"/var/lib/podmend/pods/{drifted.uid}"), "the pod to be in the ledger")
    podmend.configure("[Agent]\nHoldLabel=yes")
    assert "using the last configuration that loaded" in podmend.cli("preflight").stderr

    node.systemctl("restart", "kubelet")
    podmend.wait_journal(PODMEND_EVENT="LabelsReleased", PODMEND_REASON="Admitted")
    assert drifted.running() and not shown(node)["hold"]


def test_owners_marks_and_bad_annotations_keep_only_their_own_pods(node):
    start(node, "[Policy]\nAllowAnnotations=failure-limit\nRecovery=Delete\nDeleteOwners=ReplicaSet\n"
                "[Policy]\nDeleteOwners=DaemonSet")
    database, marked, sloppy = (running(node, manifest) for manifest in [
        statefulset("db", app=NEVER_READY),
        deployment("marked", app=NEVER_READY, annotations={"karpenter.sh/do-not-disrupt": "true"}),
        deployment("sloppy", app=NEVER_READY, annotations=policy(failure_limit="3"))])
    for each in database, marked, sloppy:
        each.kill()

    wait_kept(database, "OwnerKind")
    wait_kept(marked, "KeepAnnotation")
    wait_evicted(sloppy)
    assert "is ignored: expected COUNT/SPAN such as 3/10min" in wait_said(sloppy, "InvalidPolicy")["MESSAGE"]
    explained = node.podmend.cli("explain", f"{database.namespace}/{database.name}").stdout
    assert f"({DROP_INS}/test.conf:6, added to {DROP_INS}/test.conf:4)" in explained


def test_check_config_says_what_is_wrong_or_else_what_is_set(node):
    podmend = node.podmend.configure("[Agent]\nHoldTimeoutSec=90\n[Policy]\nOnOOM=Kill")
    complaint = f"{DROP_INS}/test.conf:4: OnOOM=Kill: expected one of Report, Restart, Delete"

    result = podmend.cli("check-config", check=False)
    assert (result.returncode, result.stdout) == (78, "") and complaint in result.stderr

    podmend.configure("[Agent]\nHoldTimeoutSec=90")
    assert f"# {DROP_INS}/test.conf:2\nHoldTimeoutSec=1min 30s\n" in podmend.cli("check-config").stdout
    assert podmend.cli("check-config", "--quiet").stdout == ""
    assert "test.conf" not in podmend.cli("check-config", "--root", "/mnt").stdout
    assert podmend.cli("check-config", "--root", "/nowhere", check=False).returncode == 64


def test_the_daemon_logs_warnings_at_load_and_reload(node):
    podmend = node.podmend.configure("[Policy]\nDeleteOwners=Deployment").start()
    first = podmend.wait_journal(PODMEND_EVENT="ConfigWarning")
    assert podmend.cli("check-config").stderr == f"podmend: warning: {first['MESSAGE']}\n"
    assert first["MESSAGE"].startswith(f"{DROP_INS}/test.conf:2: DeleteOwners=Deployment") and first["PRIORITY"] == "4"

    podmend.configure("[Rule]\nExitCodes=1\nAction=Ignore\n[Rule]\nAction=Delete").reload()
    podmend.wait_journal(PODMEND_EVENT="Reloaded")
    _, second = podmend.journal(PODMEND_EVENT="ConfigWarning")
    assert second["MESSAGE"].startswith(f"{DROP_INS}/test.conf:1: this [Rule] never decides")
