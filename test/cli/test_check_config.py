"""check-config: its errors, warnings and suggestions."""

import json
import subprocess

import pytest

from harness import PROGRAM, REPOSITORY

PRESETS = {path.name: path.read_text() for path in sorted(REPOSITORY.glob("systemd/presets/*"))}
DROP_INS = "/etc/podmend/podmend.conf.d"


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
    ({"a.conf": "[Policy]\nDeleteOwners=CronJob"}, "a.conf:2: DeleteOwners=CronJob matches no pod; its Job's"),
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


@pytest.mark.parametrize("earlier, effect", [
    ("", "Replaces the default."),
    ("[Policy]\nDeleteOwners=ReplicaSet", "Adds to the list as of "),
    ("[Policy]\nNamespaces=bank\nDeleteOwners=ReplicaSet", "Replaces the default."),
    ("[Policy]\nShadow=yes\nDeleteOwners=ReplicaSet", "Replaces the default."),
    ("[Policy]\nSelector=app=web\nDeleteOwners=ReplicaSet", "Adds for pods that an earlier line covers"),
])
def test_it_says_whether_owners_replace_or_add(tmp_path, earlier, effect):
    lines = check(tmp_path, {"a.conf": earlier, "b.conf": "[Policy]\nNamespaces=shop\nDeleteOwners=Pool"}).stdout
    assert lines.splitlines()[-3].startswith(f"# {effect}")
