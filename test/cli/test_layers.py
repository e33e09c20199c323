"""test/layers on a made-up tree."""

import subprocess

import pytest

from harness import REPOSITORY

OBJECTS = "build/CMakeFiles/podmend-policy.dir"
GOOD = {
    "basic/base.h": "#include <stdlib.h>",
    "basic/base.c": '#include "basic/base.h"\nvoid base(void) {}',
    "policy/a.c": "void b(void); void a(void) { b(); }",
    "policy/b.c": "void c(void); void b(void) { c(); }",
    "policy/c.c": "void base(void); void c(void) { base(); }",
    "policy/model/pod.h": "",
    "policy/shared/shared.h": '#include "policy/model/pod.h"',
    "policy/actions/restart.h": '#include "policy/shared/shared.h"',
    "policy/reconcile.h": '#include "policy/actions/restart.h"',
    "agent/kube/api.h": '#include "policy/model/pod.h"',
    "agent/daemon/manager.h": '#include "agent/kube/api.h"',
    "agent/daemon/metrics.h": '#include "agent/daemon/manager.h"',
    "agent/daemon/protocol.h": "",
    "agent/cli/run.c": '#include "agent/daemon/manager.h"',
    "agent/cli/status.c": '#include "agent/daemon/protocol.h"',
    "test/helper.h": '#include "agent/daemon/manager.h"',
}


def make_tree(root, changes):
    for name, text in {**GOOD, **changes}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    for source in [*root.glob("basic/*.c"), *root.glob("policy/*.c")]:
        target = root / OBJECTS / f"{source.relative_to(root)}.o"
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cc", "-I", root, "-c", source, "-o", target], check=True)


def check(root):
    result = subprocess.run([REPOSITORY / "test/layers", "--root", root, root / "build"], text=True,
                            capture_output=True)
    return result.returncode, result.stderr.splitlines()


def test_a_tree_in_layers_passes(tmp_path):
    make_tree(tmp_path, {})
    assert check(tmp_path) == (0, [])


@pytest.mark.parametrize("name, text, complaint", [
    ("agent/act/x.c", '#include "agent/daemon/manager.h"', ":1: agent/act may not include agent/daemon/manager.h"),
    ("agent/store/x.h", '\n#include "agent/kube/api.h"', ":2: agent/store may not include agent/kube/api.h"),
    ("agent/store/x.h", '#include "../kube/api.h"', ":1: agent/store may not include agent/kube/api.h"),
    ("cri/x.h", "#  include <agent/kube/api.h>", ":1: cri may not include agent/kube/api.h"),
    ("agent/cli/x.c", '#include "test/helper.h"', ":1: agent/cli may not include test/helper.h"),
    ("policy/checks/x.h", '#include "policy/actions/restart.h"', ":1: policy/checks may not include policy/actions/"),
    ("policy/actions/x.h", '#include "policy/reconcile.h"', ":1: policy/actions may not include policy/reconcile.h"),
    ("policy/hold/x.h", '#include "policy/shared/shared.h"', ":1: policy/hold may not include policy/shared/"),
    ("cri/x.h", '#include "policy/model/pod.h"', ":1: cri may not include policy/model/pod.h"),
    ("agent/report/x.c", "", ": the folder agent/report is in no row"),
    ("policy/rules/x.h", "", ": the folder policy/rules is in no row"),
    ("util/x.c", "", ": the folder util is in no row"),
    ("agent/cli/x.c", '#include "agent/daemon/manager.h"', ":1: of the commands only run.c"),
    ("agent/cli/x.c", '#include "agent/daemon/metrics.h"', ":1: of the commands only run.c"),
    ("agent/cli/doctor/x.c", '#include "agent/daemon/metrics.h"', ":1: of the commands only run.c"),
])
def test_a_wrong_include_or_folder_is_named(tmp_path, name, text, complaint):
    make_tree(tmp_path, {name: text})
    status, (line,) = check(tmp_path)
    assert status == 1 and line.startswith(name + complaint)


def test_a_call_cycle_is_named(tmp_path):
    make_tree(tmp_path, {"policy/c.c": "void a(void); void c(void) { a(); }"})
    status, (line,) = check(tmp_path)
    assert status == 1 and sorted(line.removeprefix("a call cycle: ").split("; ")) == [
        "policy/a.c calls b() in policy/b.c", "policy/b.c calls c() in policy/c.c",
        "policy/c.c calls a() in policy/a.c"]


def test_a_missing_object_is_no_pass(tmp_path):
    make_tree(tmp_path, {})
    (tmp_path / OBJECTS / "policy/b.c.o").unlink()
    status, (line,) = check(tmp_path)
    assert status == 1 and line.endswith("build first")
