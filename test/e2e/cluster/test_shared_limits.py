"""Limits on deletions that count over all nodes."""

import json
import random
import time

import pytest

from faults.webhook import EvictionWebhook
from harness import IDLE, deployment, pdb, pod, wait_for
from harness.clock import fake_wall_clock, set_clock_offset
from harness.fleet import (
    MANIFEST, NO_LOCAL_LIMIT, RECORDS, SPACED_TIMEOUT, accepted, block_of, doctor_on_shared_state, on_all, records,
    spread, start_all, wait_all_blocked)
from harness.recovery import (CRASH, NEVER_READY, crash_once, evicted, evictions, first_pod, is_dry_run, kill, launch,
                              runs, said, seconds, start, tell, until_told, wait_blocked, wait_evicted, wait_kept,
                              wait_seen_ready, wait_state)

DELETE = f"{NO_LOCAL_LIMIT}[Policy]\nRecovery=Delete\n"
TWO_OF_AN_OWNER = f"{DELETE}OwnerDeleteLimit=2/10min\n"
BREAKS_WHEN_TOLD = f"{until_told('break')}; {CRASH}"


def cluster_limit(rate):
    return f"{DELETE}[Agent]\nClusterDeleteLimit={rate}\n"


def twelve_replicas(cluster):
    """Once they have broken, neither they nor their replacements are ever healthy."""
    web = launch(cluster, deployment("web", BREAKS_WHEN_TOLD, replicas=12, app=NEVER_READY, **spread("web")))
    assert {each.wait_running().node for each in web.wait_pods(12)} == set(cluster.nodes)
    return web


def crashing(node, name, **options):
    return first_pod(launch(node, deployment(name, crash_once(name), app=NEVER_READY, **options)))


def plant(node, name, text, **labels):
    node.api.post(RECORDS, {"metadata": {"name": name, "labels": labels}, "data": {"record": text}})


def set_quota(node, count):
    quota = "/api/v1/namespaces/podmend/resourcequotas/podmend"
    node.api.patch(quota, {"spec": {"hard": {"configmaps": str(count)}}})
    wait_for(lambda: node.api.get(quota)["status"]["hard"]["configmaps"] == str(count), "the quota to change")


def kill_at_random(nodes):
    kill(random.choice(nodes))
    time.sleep(random.uniform(0, 4))


def count_places(cluster):
    return sum(len(record["places"]) for record in records(cluster).values())


def test_two_of_twelve_are_deleted_while_agents_are_killed_and_a_node_is_cut_off(cluster):
    cluster.apply(MANIFEST)
    start_all(cluster, TWO_OF_AN_OWNER)
    web = twelve_replicas(cluster)
    assert not cluster.audit(resource="configmaps")

    tell(cluster.nodes[0], "break")
    time.sleep(random.uniform(0, 2))  # the race for the first place is at about this time
    with cluster.nodes[2].cut_off():
        wait_for(lambda: kill_at_random(cluster.nodes[:2]) or count_places(cluster) >= 2,
                 "both places to be taken", SPACED_TIMEOUT)
    on_all(cluster, kill)

    wait_all_blocked(web, 12, "OwnerDeleteLimit")
    first, second = accepted(cluster)
    assert seconds(second) - seconds(first) >= 10
    (name, record), = records(cluster).items()
    assert len(record["places"]) == 2
    assert f"record podmend/{name}" in wait_blocked(web.pods()[0], "OwnerDeleteLimit")["MESSAGE"]


def test_without_the_manifest_nothing_is_deleted_and_the_entry_says_what_to_apply(cluster):
    start_all(cluster, TWO_OF_AN_OWNER)
    web = twelve_replicas(cluster)
    pods = web.pods()
    tell(cluster.nodes[0], "break")
    for each in pods:
        assert "kubectl apply -f /usr/share/podmend/shared-state.yaml" in wait_kept(each, "SharedState")["MESSAGE"]
    assert not cluster.audit(subresource="eviction")

    node = cluster.workers[0]
    check = doctor_on_shared_state(node)
    assert check["result"] == "failed" and "shared-state.yaml" in check["remedy"]
    cluster.apply(node.read("/usr/share/podmend/shared-state.yaml"))
    assert doctor_on_shared_state(node)["result"] == "ok" and not records(cluster).get("doctor")
    wait_for(lambda: accepted(cluster), "a deletion")


@pytest.mark.full
@pytest.mark.parametrize("point", ["before-evict", "after-evict"])
def test_a_node_that_dies_with_a_place_and_is_cut_off_keeps_it(cluster, point):
    first, second, third = cluster.nodes
    cluster.apply(MANIFEST)
    web = twelve_replicas(cluster)
    third.podmend.environment(PODMEND_CRASH_AT=point).drop_in("[Service]\nRestart=no")
    start(third, TWO_OF_AN_OWNER)
    tell(cluster.nodes[0], "break")
    wait_for(lambda: third.exists(f"/run/podmend/crashed-{point}"), f"podmend to die {point}")

    with third.cut_off():
        third.podmend.start()
        for node in first, second:
            start(node, TWO_OF_AN_OWNER)
        wait_for(lambda: all(block_of(each) == "OwnerDeleteLimit" for each in web.pods() if each.node is not third),
                 "the other nodes to reach the limit", SPACED_TIMEOUT, interval=1)
        assert len(evicted(first) + evicted(second)) == 1
    wait_all_blocked(web, 12, "OwnerDeleteLimit")
    assert len(accepted(cluster)) == 2


@pytest.mark.full
def test_the_cluster_limit_holds_between_nodes_whose_clocks_are_hours_apart(cluster):
    cluster.apply(MANIFEST)
    on_all(cluster, fake_wall_clock)
    for node, hours in zip(cluster.nodes, (0, 3, 6)):
        set_clock_offset(node, hours * 3600)
    start_all(cluster, cluster_limit("2/20s"))
    for number in range(6):
        name = f"web{number}"
        script = runs(BREAKS_WHEN_TOLD, IDLE, log=name)
        launch(cluster, deployment(name, script, app=NEVER_READY, nodeName=cluster.nodes[number % 3].name))
    wait_for(lambda: len(pods := cluster.pods()) == 6 and all(each.running() for each in pods), "the pods to run")

    tell(cluster.nodes[0], "break")
    wait_for(lambda: len(accepted(cluster)) == 6, "all six deletions", timeout=240)
    times = [seconds(request) for request in accepted(cluster)]
    assert all(later - earlier >= 20 for earlier, later in zip(times, times[2:]))


def test_a_refused_eviction_gives_its_place_back(node):
    node.apply(MANIFEST)
    plant(node, "expired", "{}", **{"podmend.io/expires": "1"})
    plant(node, "live", "{}", **{"podmend.io/expires": str(int(time.time()) + 3600)})
    start(node, cluster_limit("1/1h"))
    set_quota(node, 1)
    kept, = launch(node, deployment("kept", runs(BREAKS_WHEN_TOLD, IDLE), app=NEVER_READY)).wait_pods()
    kept.wait_running()
    wait_for(lambda: kept.phase() == "Running", "a phase that budgets cover")
    tell(node, "break")
    # Its dry run has passed, and a budget comes before it gets its place.
    wait_kept(kept, "SharedState")
    budget = node.create(pdb("kept", minAvailable=1))
    wait_for(lambda: budget.status().get("expectedPods"), "the budget to be in force")
    set_quota(node, 10)
    wait_kept(kept, "DisruptionBudget")

    first = crashing(node, "first")
    wait_evicted(first)
    wait_kept(crashing(node, "second"), "ClusterDeleteLimit")
    wait_for(lambda: len(evictions(node, code=429)) >= 2, "the eviction to be tried again")
    assert [is_dry_run(request) for request in evictions(node, code=429)[:2]] == [False, True]
    assert evicted(node) == [first.uid] and not said(kept, "ActionBlocked", PODMEND_REASON="ClusterDeleteLimit")
    wait_for(lambda: [(place["pod_uid"], "pending" in place) for place in records(node)["cluster"]["places"]]
             == [(first.uid, False)], "the one place to be settled")
    wait_for(lambda: "expired" not in records(node), "the expired record to be pruned")
    assert "live" in records(node)


@pytest.mark.full
def test_a_pod_that_a_webhook_keeps_takes_one_place_only(node):
    node.apply(MANIFEST)
    start(node, cluster_limit("1/5s"))
    with EvictionWebhook(node) as webhook:
        webhook.register(node.create(pod("bystander")))
        kept = crashing(node, "kept")
        wait_for(lambda: webhook.denied, "the eviction to be denied")
        other = crashing(node, "other")
        wait_blocked(other, "ClusterDeleteLimit")
        wait_for(lambda: other.name in webhook.denied, "the other pod to get the place", SPACED_TIMEOUT)
        assert webhook.denied == [kept.name, other.name]


@pytest.mark.full
def test_replace_limit_counts_over_all_nodes_until_a_new_pod_is_healthy(cluster):
    cluster.apply(MANIFEST)
    start_all(cluster, f"{DELETE}ReplaceLimit=2\nOwnerDeleteLimit=100/1h\n")
    script = f"[ -e /shared/mended ] && {{ {IDLE}; }}; {CRASH}"
    web = launch(cluster, deployment("web", script, replicas=3, **spread("web")))
    wait_all_blocked(web, 3, "GaveUp")
    assert len(accepted(cluster)) == 2

    tell(cluster.nodes[0], "mended")
    wait_for(lambda: not any("revision" in place for record in records(cluster).values() for place in record["places"]),
             "the count to be reset")


@pytest.mark.full
@pytest.mark.parametrize("text", ["not JSON", json.dumps({"format": 1, "restarts": [], "places": [
    {"pod_uid": "0f5ef0b0-0000-4000-8000-000000000000", "at": 4_000_000_000_000_000}]})])
def test_a_damaged_record_counts_as_used_up_for_one_span(node, text):
    node.apply(MANIFEST)
    plant(node, "cluster", text)
    start(node, cluster_limit("5/5s"))
    victim = crashing(node, "web")
    damage = node.podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="shared")
    wait_blocked(victim, "ClusterDeleteLimit")
    assert "podmend/cluster is damaged" in damage["MESSAGE"]
    assert seconds(wait_evicted(victim)) - seconds(damage) >= 5 + 69


@pytest.mark.full
def test_a_newer_record_is_left_alone_and_a_full_quota_blocks(node):
    node.apply(MANIFEST)
    plant(node, "cluster", '{"format": 99}')
    start(node, cluster_limit("5/1min"))
    victim = crashing(node, "web")
    assert "newer format 99" in wait_kept(victim, "SharedState")["MESSAGE"]
    assert records(node) == {"cluster": {"format": 99}}

    set_quota(node, 1)
    node.api.delete(f"{RECORDS}/cluster")
    wait_for(lambda: node.audit(resource="configmaps", verb="create", code=403), "a record to be refused")
    assert "exceeded quota" in doctor_on_shared_state(node)["detail"] and victim.alive()
    set_quota(node, 10)
    wait_evicted(victim)


@pytest.mark.full
def test_pods_that_nothing_would_delete_cause_no_request(node):
    node.apply(MANIFEST)
    start(node, "[Agent]\nClusterDeleteLimit=1/1h\n[Policy]\nSelector=app=dry\nRecovery=Delete\nDryRun=yes\n"
                "[Policy]\nSelector=app=absent\nGroupBy=app\nRecovery=RestartGroup\nOwnerDeleteLimit=1/1h")
    dry = crashing(node, "dry")
    other = first_pod(launch(node, deployment("other", crash_once("other"))))
    wait_seen_ready(other)
    wait_state("Healthy", other)
    assert said(dry, "Deleted", PODMEND_RESULT="dry_run") and not node.audit(resource="configmaps")
