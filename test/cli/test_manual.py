"""The manual, the catalog, the completion and the alert rules against the program."""

import os
import re
import subprocess

import pytest
import yaml

from harness import PROGRAM, REPOSITORY, Rig

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/**/*.md"))]


def read(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in sorted(REPOSITORY.glob(pattern)))


def found(pattern, text):
    """Never empty, so that a pattern that has stopped matching fails."""
    matches = re.findall(pattern, text, re.MULTILINE)
    assert matches, pattern
    return matches


def words(kind):
    """The names in the table of events, causes or blocks, which has a row for each member of its enum."""
    names = dict(found(rf'\[({kind.upper()}_\w+)\] =\s*\{{?"(\w+)"', read(f"policy/model/{kind}.c")))
    assert set(names) == set(found(rf"^    ({kind.upper()}_\w+),", read(f"policy/model/{kind}.h")))
    return set(names.values()) - {"None"}


def rows(page, title):
    """The names in the first column of the table under that heading."""
    section = re.split(r"\n#+ ", read(page).split(f"# {title}\n")[1])[0]
    return {name for cell in found(r"^\| (`.*?) \|", section) for name in re.findall(r"`(.*?)`", cell)}


def run(*command, **options):
    return subprocess.run([*map(str, command)], text=True, capture_output=True, **options)


def man(page):
    result = run("man", "--warnings", "-E", "ascii", "-l", REPOSITORY / "docs" / page,
                 env={**os.environ, "MANWIDTH": "1000"})
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def check_config(root, text):
    (root / "etc/podmend").mkdir(parents=True, exist_ok=True)
    (root / "etc/podmend/podmend.conf").write_text(text)
    return run(PROGRAM, "check-config", "--root", root)


def keys():
    return set(found(r'\{KEY\("(\w+)"', read("policy/config/policy.c", "agent/config/config.c")))


def metrics():
    return set(found(r'"(podmend_\w+)"', read("agent/daemon/exposition.c")))


def verbs():
    return found(r"^  ([a-z][a-z-]+) ", run(PROGRAM, "--help").stdout)


def test_every_key_is_in_the_man_page_and_the_commented_file():
    rule_keys = set(found(r'\{KEY\("(\w+)"', read("policy/config/rule.c")))
    definitions = man("podmend.conf.5").split("\nEXAMPLE")[0]
    assert set(found(r"^ {7}(\w+)=", definitions)) == keys() | rule_keys | {"Namespaces", "Selector", "Shadow"}
    assert set(found(r"^#(\w+)=", read("systemd/podmend.conf"))) == keys()


def test_the_commented_file_shows_the_true_defaults(tmp_path):
    shown = dict(found(r"^#(\w+)=(.*)$", read("systemd/podmend.conf")))
    defaults = dict(found(r"^#(\w+)=(.*)$", check_config(tmp_path, "").stdout))
    source = re.sub(r'"\s+"', "", read("policy/config/policy.c"))
    defaults.update(found(r'\{KEY\("(\w+)",[^"]*"(.*?)"', source))
    assert shown == defaults


def test_every_annotation_is_in_the_manual():
    for name in found(r'OR_ANNOTATION\("(.*?)"\)', read("policy/config/policy.c")):
        assert f"Annotation: podmend.io/{name}." in re.sub(" +", " ", man("podmend.conf.5"))
    names = found(r'^#define (?:ANNOTATION|CONDITION)_\w+ (?:ANNOTATION_PREFIX "|"podmend.io/)([\w-]+)"',
                  read("policy/model/pod.h", "agent/kube/node.h"))
    assert rows("docs/reference.md", "Annotations and conditions") == {f"podmend.io/{name}" for name in names}


def test_every_event_reason_field_and_metric_is_in_the_manual():
    assert rows("docs/reference.md", "Events") == words("event")
    assert rows("docs/reference.md", "Causes") == words("cause")
    assert rows("docs/on-call.md", "Blocked actions") == words("block") - {"DryRun"}
    assert rows("docs/reference.md", "Metrics") == metrics()
    fields = found(r'"((?:POD|PODMEND|OOM|EXIT|CONTAINER|KILLED|MEMORY|RUN)_[A-Z_]+)[="]',
                   read("agent/base/*.c", "agent/daemon/*.c"))
    switches = re.findall(r'getenv\("(\w+)"\)', read("agent/**/*.c"))
    assert set(fields) - set(switches) <= rows("docs/reference.md", "Journal fields")


def test_every_event_has_a_catalog_text():
    ids = found(r'\{"([0-9a-f]{32})", LOG_', read("agent/base/journal.c"))
    assert len(set(ids)) == len(words("event"))
    ids += found(r'^#define WOULD_\w+_ID "([0-9a-f]{32})"', read("agent/base/journal.c"))
    assert sorted(found(r"^-- (\w+)\nSubject: ", read("systemd/podmend.catalog"))) == sorted(ids)


def test_every_command_and_option_is_in_the_man_page():
    page = man("podmend.8")
    assert len(verbs()) == len(found(r"^int verb_", read("agent/cli/verbs.h")))
    for verb in verbs():
        usage = found(rf"^Usage: podmend ({verb}.*)$", run(PROGRAM, verb, "--help", check=True).stdout)[0]
        assert re.search(rf"^ {{7}}{re.escape(usage)}( |$)", page, re.MULTILINE), usage


def test_every_example_passes_check_config(tmp_path):
    examples = [text for page in PAGES for text in re.findall(r"```ini\n(.*?)```", page.read_text(), re.DOTALL)
                if not re.search(r"^\[(Unit|Service)\]", text, re.MULTILINE)]
    examples += found(r"(?s)^EXAMPLE\n(.*)^SEE ALSO", man("podmend.conf.5"))
    examples += [path.read_text() for path in REPOSITORY.glob("systemd/presets/*")]
    examples += [read("systemd/presets/*"), re.sub(r"(?m)^#(?=\S)", "", read("systemd/podmend.conf"))]
    assert len(examples) > 15
    for text in examples:
        result = check_config(tmp_path, text)
        assert result.returncode == 0, f"{result.stderr}\n{text}"
    assert check_config(tmp_path, "[Policy]\nRecovry=None").returncode == 78


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            titles = re.findall(r"(?m)^#+ (.*)$", target.read_text()) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            if not target.exists() or anchor not in ["", *anchors]:
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
    assert set(found(r"\]\((docs/[^)#/]+)\)", read("README.md"))) == {
        f"docs/{path.name}" for path in REPOSITORY.glob("docs/*.*")}
    assert {"README.md", *found(r"\]\(([^)#/]+)\)", read("docs/internals/README.md"))} == {
        path.name for path in REPOSITORY.glob("docs/internals/*")}


def test_the_manual_stays_short():
    assert len(read("README.md", "docs/*.md").split()) <= 16000


def test_every_diagnosis_is_in_the_manual():
    names = set(found(r'\[DIAGNOSIS_\w+\] = "(\w+)",', read("policy/model/diagnosis.c"))) - {"None"}
    assert rows("docs/diagnosis.md", "Diagnoses") == names <= set(re.findall(r"\w+", man("podmend.conf.5")))


@pytest.mark.parametrize("arguments, complaint", [
    ([], "Usage: podmend COMMAND"),
    (["stauts"], "did you mean status?"),
    (["status", "--yaml"], 'status does not take "--yaml"'),
    (["explain"], "takes NAMESPACE/POD"),
    (["explain", "web-0"], "takes NAMESPACE/POD"),
    (["explain", "shop/web\nreload"], "takes NAMESPACE/POD"),
    (["explain", "shop/a", "shop/b"], 'does not take "shop/b"'),
    (["logs"], "takes NAMESPACE/POD"),
    (["logs", "../../etc/shadow"], "takes NAMESPACE/POD"),
    (["logs", "shop/web", "-c"], "-c with the name of a container"),
])
def test_bad_usage_is_named(arguments, complaint):
    result = run(PROGRAM, *arguments)
    assert (result.returncode, result.stdout) == (64, "")
    assert complaint in result.stderr


def test_version_and_a_full_output_device():
    assert re.match(r"podmend \d+\.\d+\.\d+\n", run(PROGRAM, "--version").stdout)
    result = run("sh", "-c", '"$0" --version >/dev/full', PROGRAM)
    assert result.returncode == 74 and "No space left" in result.stderr


def test_completion():
    def complete(*typed):
        script = '. "$0"; COMP_WORDS=(podmend "$@") COMP_CWORD=$#; _podmend; echo "${COMPREPLY[@]}"'
        return run("bash", "-c", script, REPOSITORY / "packaging/podmend.bash", *typed, cwd=REPOSITORY,
                   env={"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}).stdout.split()

    assert complete("") == ["--help", "--version", *verbs()]
    assert complete("preflight", "--") == ["--help", "--node", "--pods", "--root", "--json"]
    assert complete("check-config", "--root", "syst") == ["systemd"]


def test_every_alert_for_the_fleet_is_in_the_manual():
    groups = yaml.safe_load(read("packaging/alerts.yml"))["groups"][1:]
    assert rows("docs/monitoring.md", "Alerts") == {rule["alert"] for group in groups for rule in group["rules"]}


def test_alert_rules():
    rules = yaml.safe_load(read("packaging/alerts.yml"))["groups"][0]["rules"]
    assert {rule["alert"] for rule in rules} == set(found(r"- alertname: (\w+)", read("test/alerts/alerts-test.yml")))
    assert {name for rule in rules for name in found(r"podmend_\w+", rule["expr"])} <= metrics()
    promtool = Rig()("fetch", "prometheus") + "/promtool"
    for arguments in ("check", "rules", "packaging/alerts.yml"), ("test", "rules", "test/alerts/alerts-test.yml"):
        result = run(promtool, *arguments, cwd=REPOSITORY)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_pages_that_the_man_pages_name_exist():
    named = found(r"docs/[\w/-]+\.md", read("docs/podmend.8") + read("docs/podmend.conf.5"))
    assert named and [each for each in named if not (REPOSITORY / each).exists()] == []
