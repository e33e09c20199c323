"""The manual's recipes for rules, and the ways to try one."""

import json

from harness import HOG, container, deployment, pod, wait_for
from harness.deaths import cap_best_effort_pods, install_threads, threads
from harness.recovery import (HEALTHY, NEVER_READY, crash_once, evicted, first_pod, launch, recipe, said, start,
                              tell, until_told, wait_blocked, wait_evicted, wait_said, waiting_reason)

FILE = "/etc/podmend/podmend.conf.d/test.conf"


def explain(target):
    return json.loads(target.node.podmend.cli("explain", f"{target.namespace}/{target.name}", "--json").stdout)


def test_exits_0_and_75_restart_at_once_and_a_segfault_replaces(node):
    start(node, recipe("Restart at once on some exit codes"))
    install_threads(node)
    worker = {"labels": {"app": "worker"}}
    segv = first_pod(launch(node, deployment("segv", threads("segv"), **worker)))
    done, busy, other = (node.create(pod(f"exits-{code}", f"exit {code}", **worker)) for code in (0, 75, 139))

    wait_evicted(segv)
    deleted = wait_said(segv, "Deleted")
    assert (deleted["PODMEND_RULE"], deleted["EXIT_SIGNAL"]) == (f"{FILE}:6", "SIGSEGV")
    node.api.delete(f"/apis/apps/v1/namespaces/{node.namespace}/deployments/segv")
    for each in done, busy:
        assert wait_said(each, "Restarted", 3)["PODMEND_RULE"] == f"{FILE}:1"
    wait_for(lambda: waiting_reason(other) == "CrashLoopBackOff" or other.restart_count(), "the kubelet to act")
    assert {(entry["PODMEND_ACTION"], entry["PODMEND_RULE"]) for entry in said(other, "ContainerFailed")} == {
        ("none", "default")}
    assert not said(other, "Restarted")

    assert [rule["value"] for rule in explain(busy)["rules"]] == [
        "ExitCodes=0 75 Action=RestartNow", "Signals=SIGSEGV Action=Delete"]
    assert f"rule: {FILE}:1" in node.podmend.cli("explain", f"{busy.namespace}/{busy.name}").stdout


def test_a_log_sidecar_is_ignored(node):
    start(node, recipe("Ignore a log sidecar"))
    web = first_pod(node.create(deployment("web", initContainers=[
        container("log-agent", "sleep 2147483647", restartPolicy="Always")]))).wait_ready()

    web.kill("log-agent")
    ignored = wait_said(web, "ExitIgnored")
    assert (ignored["POD_CONTAINER"], ignored["PODMEND_RULE"]) == ("log-agent", f"{FILE}:5")
    wait_for(lambda: web.restart_count("log-agent") == 1 and web.ready(), "the kubelet to restart the sidecar")
    assert web.alive() and not web.condition(HEALTHY) and not said(web, "ContainerFailed")

    web.kill()
    wait_evicted(web)
    assert wait_said(web, "Deleted")["POD_CONTAINER"] == "app"


def test_only_the_nodes_oom_kill_replaces(node):
    start(node, recipe("Replace a pod only when the node runs out of memory"))
    squeezed = first_pod(launch(node, deployment(
        "batch", f"{until_told('go')}; rm /shared/go; exec tail </dev/zero"))).wait_ready()
    own = launch(node, pod("own", HOG, labels={"app": "batch"}))
    assert wait_said(own, "ContainerFailed", OOM_SCOPE="container")["PODMEND_ACTION"] == "none"

    cap_best_effort_pods(node, 40 << 20)
    try:
        tell(node, "go")
        wait_evicted(squeezed)
    finally:
        cap_best_effort_pods(node, None)
    deleted = wait_said(squeezed, "Deleted")
    assert (deleted["PODMEND_REASON"], deleted["PODMEND_RULE"]) == ("OOMKilled", f"{FILE}:1")
    assert not said(own, "ActionBlocked")


def test_a_shadow_reports_and_changes_no_action(node):
    start(node, """
        [Policy]
        Selector=app in (spared, same)
        Recovery=Delete
        [Rule]
        Shadow=yes
        Selector=app in (doomed, same)
        Action=Delete
        [Rule]
        Shadow=yes
        Selector=app=spared
        Action=Ignore
    """)
    doomed, spared, same = (first_pod(launch(node, deployment(name, crash_once(name), app=NEVER_READY)))
                            for name in ("doomed", "spared", "same"))

    would = wait_said(doomed, "Deleted")
    assert (would["PODMEND_RESULT"], would["PODMEND_DRY_RUN"], would["PODMEND_RULE"]) == ("shadow", "1", f"{FILE}:4")
    assert wait_said(spared, "ShadowDiffers")["PODMEND_RULE"] == f"{FILE}:8"
    for each in spared, same:
        wait_said(each, "Deleted", PODMEND_RESULT="done")
    assert set(evicted(node)) == {spared.uid, same.uid}
    assert len(node.podmend.journal(PODMEND_RESULT="shadow")) == 2 and not doomed.events("WouldDelete")


def test_a_dry_run_has_words_of_its_own_and_meets_the_limits(node):
    start(node, "[Agent]\nDeleteLimit=1/1h\n[Policy]\nRecovery=Delete\nDryRun=yes")
    first = first_pod(launch(node, deployment("first", crash_once("first"), app=NEVER_READY)))
    assert wait_said(first, "Deleted", PODMEND_DRY_RUN=1)["PODMEND_RESULT"] == "dry_run"
    wait_for(lambda: first.events("WouldDelete") and node.events("WouldDelete", kind="ReplicaSet"), "the Events")
    explained = node.sh(f"journalctl -x POD_UID={first.uid} PODMEND_EVENT=Deleted")
    assert "would have been deleted" in explained and not node.events("Deleted")

    second = first_pod(launch(node, deployment("second", crash_once("second"), app=NEVER_READY)))
    wait_blocked(second, "DeleteLimit", PODMEND_DRY_RUN=1)
    assert not evicted(node) and not said(second, "Deleted")
