"""Drop-ins, reloads and check-config."""

import json
import os
import subprocess

import pytest

from harness import REPOSITORY, deployment, wait_for

PROGRAM = REPOSITORY / os.environ.get("PODMEND_BUILD", "build/release") / "podmend"
PRESETS = {path.name: path.read_text() for path in sorted(REPOSITORY.glob("systemd/presets/*"))}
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


# The rest needs no node.

def run(*arguments):
    return subprocess.run([PROGRAM, *arguments], text=True, capture_output=True)


def check(root, files, *options):
    directory = root / DROP_INS[1:]
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / name).write_text(text)
    return run("check-config", "--root", root, *options)


@pytest.mark.parametrize("files, warning", [
    ({"a.conf": "[Policy]\nNamespaces=\nRecovery=Delete"}, "a.conf:2: Namespaces= is empty"),
    ({"a.conf": "[Policy]\nSelector=app=a\nSelector=tier=b"}, "a.conf:3: Selector= replaces"),
    ({"a.conf": "[Policy]\nDeleteOwners=Deployment"}, "a.conf:2: DeleteOwners=Deployment matches no pod"),
    ({"a.conf": "[Policy]\nStartDeadlineSec=10M"}, "a.conf:2: StartDeadlineSec=10M: M means months"),
    ({"a.conf": "[Policy]\nOnRelease=Restart"}, "a.conf:2: OnRelease= has no effect"),
    ({"90-kthena.conf": PRESETS["90-kthena.conf"], "ml.conf": "[Policy]\nNamespaces=ml\nRecovery=Delete"},
     "ml.conf:3: Recovery= overrides Recovery=None at "),
    ({"a.conf": "", "b.cnf": ""}, "b.cnf: it is not read"),
    ({}, "there is no configuration under it"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_surely_not_meant_gets_a_warning_that_strict_fails_on(tmp_path, files, warning):
    result = check(tmp_path, files)
    line, = result.stderr.splitlines()
    assert result.returncode == 0 and line.startswith("podmend: warning: ") and warning in line
    assert check(tmp_path, files, "--quiet").stderr == ""

    strict = check(tmp_path, files, "--strict", "--quiet")
    assert (strict.returncode, strict.stdout, strict.stderr) == (78, "", result.stderr)


def test_no_combination_of_presets_warns(tmp_path):
    assert len(PRESETS) >= 5
    for bits in range(1, 2 ** len(PRESETS)):
        files = {name: text for i, (name, text) in enumerate(PRESETS.items()) if bits >> i & 1}
        result = check(tmp_path / str(bits), files, "--strict")
        assert (result.returncode, result.stderr) == (0, ""), list(files)


def test_every_error_of_every_named_file_is_reported(tmp_path):
    first, second, missing = (tmp_path / name for name in ("first", "second", "missing"))
    first.write_text("[Policy]\nRecovry=None\nDeleteDelaySec=1M\nDryRun=\x1b[2J\n")
    second.write_text("[Rule]\nExitCodes=1\n")

    result = run("check-config", first, missing, second)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (78, "", 5)
    assert "\x1b" not in result.stderr

    result = run("check-config", "--json", first, missing, second)
    report = json.loads(result.stdout)
    assert (result.returncode, result.stderr, report["files"]) == (78, "", [str(first), str(second)])
    assert [(each["file"], each["line"]) for each in report["errors"]] == [
        (str(first), 2), (str(first), 4), (None, None), (str(second), 1)]
    assert report["warnings"] == [
        {"file": str(first), "line": 3, "message": "DeleteDelaySec=1M: M means months; write min for minutes"}]


def test_no_suggestion_is_far_fetched(tmp_path):
    assert check(tmp_path, {"a.conf": "[Policy]\nExitCodes=1"}).stderr.endswith("ExitCodes= belongs in [Rule]\n")
    assert run("version").stdout == run("--version").stdout != ""
    assert run("start").stderr == 'podmend: there is no command "start". See podmend --help.\n'
