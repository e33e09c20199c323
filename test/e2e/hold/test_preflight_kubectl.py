"""preflight and simulate on what the real kubectl saves. test/cli has the made-up files."""

import json
import subprocess

from harness import PROGRAM, deployment, pod, wait_for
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


def test_a_dump_of_the_cluster_is_read_with_the_logs_in_it(node, tmp_path):
    def run(*arguments):
        result = subprocess.run([PROGRAM, *arguments, "--root", ".", "--pods", "dump", "--json"], cwd=tmp_path,
                                text=True, capture_output=True)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["pods"]

    (tmp_path / "etc/podmend").mkdir(parents=True)
    (tmp_path / "etc/podmend/podmend.conf").write_text("[Policy]\nRecovery=Delete")
    web, = node.create(deployment("web", r"printf 'kind: Pod\n\0\n---\nlast\n'; sleep 9999")).wait_pods(ready=True)
    wait_for(lambda: "last" in web.logs(), "the log to be written")
    for syntax in "json", "yaml":
        dump = node.kubectl("cluster-info", "dump", "--namespaces", node.namespace, "-o", syntax).stdout
        assert "\0" in dump
        (tmp_path / "dump").write_text(dump)
        assert [(row["name"], row["action"]) for row in run("simulate")] == [
            (name, "delete") for name in ("web", web.name.rpartition("-")[0], web.name)]
        assert [(row["name"], row["reason"]) for row in run("preflight", "--node", "dump")] == [(web.name, "Matches")]
