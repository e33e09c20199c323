"""The image, the chart and the plugin as files, with no node."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import REPOSITORY, Rig
from harness.package import ARCH, PORTABLE_PROGRAM


@pytest.fixture(scope="module")
def render(packages):
    chart, = packages.for_cluster().glob("*.tgz")
    helm = Rig()("fetch", "helm") + "/helm"

    def render(values, namespace="podmend-system"):
        """The objects by kind and name, or else the error."""
        result = subprocess.run([helm, "template", "podmend", chart, "-n", namespace, "--kube-version=1.30.0", "-f-"],
                                input=json.dumps(values), text=True, capture_output=True)
        return result.stderr if result.returncode else {
            (each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(result.stdout) if each}

    return render


def source(name):
    return (REPOSITORY / "packaging" / name).read_text()


def test_each_part_of_the_chart_has_its_switch(render):
    bare = render({"sharedState": False, "metrics": {"enabled": False}})
    assert {kind for kind, name in bare if name != "podmend-removal"} == {"DaemonSet"}
    assert len(bare["DaemonSet", "podmend"]["spec"]["template"]["spec"]["containers"]) == 1

    default = render({})
    shared = list(yaml.safe_load_all(source("shared-state.yaml")))
    assert len(default) == len(bare) + len(shared) and all(each in default.values() for each in shared)

    def added(switch):
        each, = (each for key, each in render({"metrics": {switch: True, "labels": {"a": "b"}}}).items()
                 if key not in default)
        return each

    def split(alerts):
        rules = [rule for group in alerts["groups"] for rule in group["rules"]]
        return {rule["alert"]: rule.pop("annotations")["summary"] for rule in rules}, rules

    summaries, rules = split(added("alerts")["spec"])
    assert rules == split(yaml.safe_load(source("alerts.yml")))[1]
    assert summaries["PodmendSourceDown"].endswith("Run kubectl podmend on {{ $labels.instance }} doctor.")
    assert {command for each in summaries.values() for command in re.findall(r"[Rr]un (\w+ \w+)", each)} == {
        "kubectl podmend", "different versions"}
    assert added("dashboard")["data"]["podmend.json"] == source("dashboard.json")
    monitor, template = added("podMonitor"), default["DaemonSet", "podmend"]["spec"]["template"]
    assert monitor["metadata"]["labels"]["a"] == "b"
    assert monitor["spec"]["selector"]["matchLabels"] == template["metadata"]["labels"]
    assert monitor["spec"]["podMetricsEndpoints"][0]["port"] == template["spec"]["containers"][1]["ports"][0]["name"]


def test_an_affinity_still_leaves_labelled_nodes_alone(render):
    terms = [{"matchExpressions": [{"key": "pool", "operator": "Exists"}]},
             {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}]
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    daemonset = render({"affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}}})["DaemonSet", "podmend"]
    first, second = daemonset["spec"]["template"]["spec"]["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"]
    assert first["matchExpressions"] == terms[0]["matchExpressions"] + second["matchExpressions"]
    assert {"key": "podmend.io/install", "operator": "NotIn", "values": ["no"]} in second["matchExpressions"]
    assert second["matchFields"] == terms[1]["matchFields"]


def test_bad_values_are_named(render):
    for values, words in [
        ({"presets": ["recomended"]}, 'no preset "recomended"; there are: 10-cautious, 10-recommended'),
        ({"presets": "10-recommended"}, "presets"),
        ({"pause": True}, "pause"),
        ({"paused": "false"}, "paused"),
        ({"config": "#" * 65537}, "the limit is 64 KiB"),
        ({"prefix": "/opt/a b"}, "prefix"),
        ({"metrics": {"enabled": False, "podMonitor": True}}, "needs metrics.enabled"),
    ]:
        error = render(values)
        assert isinstance(error, str) and words in error
    assert "every node can write" in render({}, "podmend")


def test_the_lists_of_parts_are_true_and_each_part_has_its_notice(packages):
    def parts(path):
        document = json.loads(path.read_text())
        assert {each["relatedSpdxElement"] for each in document["relationships"]} == {
            each["SPDXID"] for each in document["packages"]}
        whole, *rest = document["packages"]
        return whole["checksums"][0]["checksumValue"], {
            f"{each['name']} {each['versionInfo']} ({each['licenseConcluded']})" for each in rest}

    program_sum, linked = parts(packages.path(".spdx.json"))
    assert linked == set(map(str.strip, subprocess.check_output([PORTABLE_PROGRAM, "--version"], text=True)
                             .splitlines()[2:]))
    layer_sum, in_image = parts(*packages.for_cluster().glob("*-image-*.spdx.json"))
    assert {part.split()[0] for part in in_image - linked} == {"busybox", "glibc", "jq", "libonig"}

    with tarfile.open(*packages.for_cluster().glob("*-image.tar")) as image:
        layer = tarfile.open(fileobj=io.BytesIO(image.extractfile(f"blobs/sha256/{layer_sum}").read()))
    archive = "./usr/share/podmend/archive/files"
    assert hashlib.sha256(layer.extractfile(f"{archive}/bin/podmend").read()).hexdigest() == program_sum
    for part in in_image:
        folder, notice = ((f"{archive}/share/licenses/podmend", "podmend") if part in linked
                          else ("./usr/share/licenses/podmend-image", "NOTICE"))
        assert part in layer.extractfile(f"{folder}/{notice}").read().decode()
        assert b"copyright" in layer.extractfile(f"{folder}/{part.split()[0]}").read().lower()


@pytest.mark.parametrize("shell", ["dash", "bash"])
def test_the_plugin_refuses_bad_usage_before_it_runs_anything(shell):
    for arguments, words in [
        ([], "Usage: kubectl podmend"),
        (["stop"], "no command stop"),
        (["why"], "TYPE/NAME"),
        (["why", "deployment/a b"], "not the name of"),
        (["why", "--raw/x"], "no option --raw/x"),
        (["restart", "$(reboot)"], "not the name of a pod"),
        (["restart", "a" * 254], "at most 253"),
        (["restart", "deploy/web"], "not a workload"),
        (["restart", "a", "b"], "at most one argument"),
        (["restart", "a", "--timeout", "soon"], "looks like 30s"),
        (["logs", "a", "-c"], "-c needs a value"),
        (["on", "node1"], "a node and a command"),
        (["on", "a;b", "status"], "not the name of a node"),
        (["journal"], "not the name of a node"),
        (["journal", "node1", "-n", "shop"], "takes no namespace"),
        (["pause", "node1"], "whole cluster"),
        (["resume", "-n", "shop"], "whole cluster"),
        (["resume", "--node=node1"], "only with explain and logs"),
    ]:
        result = subprocess.run([shutil.which(shell), REPOSITORY / "packaging/kubectl-podmend", *arguments],
                                env={"PATH": "/nowhere"}, text=True, capture_output=True)
        assert (result.returncode, result.stdout) == (64, "") and words in result.stderr, arguments


@pytest.mark.full
def test_two_builds_in_different_directories_are_identical(tmp_path):
    def copy(name, umask):
        folder = tmp_path / name
        subprocess.run(["git", "clone", "-q", REPOSITORY, folder], check=True, umask=umask)
        changes = subprocess.check_output(["git", "diff", "--binary", "HEAD"], cwd=REPOSITORY)
        subprocess.run(["git", "apply", "--allow-empty"], input=changes, cwd=folder, check=True, umask=umask)
        return folder

    def build(folder, umask, **environment):
        subprocess.run([folder / "packaging/build", ARCH], check=True, umask=umask, env={**os.environ, **environment})
        return (folder / "build/dist/SHA256SUMS").read_text().splitlines()

    here, there = copy("one", 0o022), copy("some/other-place", 0o077)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(build, here, 0o022)
        second = threads.submit(build, there, 0o077, TZ="Asia/Tokyo", LANG="C")
    assert len(first.result()) == 9 and first.result() == second.result()
