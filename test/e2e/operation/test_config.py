"""Drop-ins, reloads and check-config."""

from harness import deployment, wait_for

DROP_INS = "/etc/podmend/podmend.conf.d"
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


def test_a_bad_configuration_stops_the_start_and_check_config_says_why(node):
    podmend = node.podmend.configure("[Agent]\nHoldTimeoutSec=90\n[Policy]\nOnOOM=Kill")
    complaint = f"{DROP_INS}/test.conf:4: OnOOM=Kill: expected one of Report, Restart, Delete"

    result = podmend.cli("check-config", check=False)
    assert (result.returncode, result.stdout) == (78, "") and complaint in result.stderr
    assert node.systemctl("start", "podmend", check=False).returncode != 0
    assert podmend.show("ActiveState", "ExecMainStatus") == {"ActiveState": "failed", "ExecMainStatus": "78"}
    wait_for(lambda: any(complaint in entry["MESSAGE"] for entry in podmend.journal()), "the line to be named")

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
