"""preflight on what the real kubectl saves. test/cli/test_preflight_files.py has the made-up files."""

import subprocess

from harness import PROGRAM, pod
from harness.holding import HOLD, rows


def test_what_kubectl_writes_reads_alike_in_each_syntax(node, tmp_path):
    (tmp_path / "etc/podmend").mkdir(parents=True)
    (tmp_path / "etc/podmend/podmend.conf").write_text(HOLD)
    node.label({"pool": "old"})
    node.create(pod("drifted", nodeSelector={"pool": "old"}, annotations={"note": "a: \U0001f600\n- b"})).wait_running()
    node.label({"pool": "new"})
    for syntax in "json", "yaml":
        for kind in "nodes", "pods":
            (tmp_path / kind).write_text(node.kubectl("get", kind, "-o", syntax, "--show-managed-fields").stdout)
        result = subprocess.run([PROGRAM, "preflight", "--root", ".", "--node", "nodes", "--pods", "pods", "--json"],
                                cwd=tmp_path, text=True, capture_output=True)
        assert (result.returncode, result.stderr) == (0, "")
        assert rows(result.stdout) == {"drifted": (False, True, "Held")}
