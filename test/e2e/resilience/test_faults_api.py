"""Watches that expire or go silent, and an API server that is busy or slow."""

import re
import time

import pytest

from faults.apiproxy import ApiProxy, Reply, too_many_requests
from faults.puppets import puppet
from faults.relay import Relay
from faults.scene import STRICT, Scene, doomed_puppet
from harness import deployment, pdb, wait_for
from harness.recovery import NEVER_READY, start, wait_restarts

RETRY_AFTER = 4


def test_an_expired_watch_is_listed_anew_and_nothing_in_the_gap_is_lost(node):
    scene = Scene(node, counted=2)
    podmend = scene.podmend
    leaving = scene.counted.pop()

    def hold_back(request):
        if request.is_watch:
            held.add(request.path)
            wait_for(lambda: gap_is_over, "the end of the gap")

    def note(line):
        refusals.extend([line] if b'"code":410' in line else [])
        return line

    with ApiProxy(node) as proxy:
        scene.start_podmend()
        wait_for(lambda: sum(request.is_watch for request in proxy.requests) == 2, "both watches")
        wait_for(lambda: node.exists(f"/var/lib/podmend/pods/{leaving.uid}"), "the pod to be in the ledger")

        proxy.drop_connections()
        wait_for(lambda: sum(request.is_watch for request in proxy.requests) == 4, "both watches to be resumed")
        assert len(node.audit(verb="list")) == 2, "a broken connection alone costs no list"

        # The kubelet stops a deleted pod while podmend cannot learn of the deletion. That is no failure.
        proxy.intercept = lambda request: Reply(503, [])
        proxy.drop_connections()
        podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="pods")
        leaving.delete()
        wait_for(leaving.gone, "the pod to go")

        gap_is_over, refusals, held = False, [], set()
        proxy.intercept, proxy.rewrite = hold_back, note
        wait_for(lambda: len(held) == 2, "both watches to be held back")
        newcomer, = scene.start(doomed_puppet("newcomer"))
        scene.doomed.append(newcomer)
        scene.crash(newcomer, *scene.counted)
        # A new server knows no earlier versions. It refuses them with status 200 and then an ERROR event.
        node.annotate({"changed": "in the gap"})
        node.service("kube-apiserver").restart()
        wait_for(node.api.ready, "the API server")
        gap_is_over = True

        scene.wait_handled(*scene.counted, newcomer)
        wait_for(lambda: len(refusals) == 2, "both watches to expire")
        wait_for(lambda: not node.exists(f"/var/lib/podmend/pods/{leaving.uid}"), "the pod that left to be forgotten")
        node.annotate({"podmend.io/paused": "yes"})
        podmend.wait_journal(PODMEND_EVENT="Paused")
        assert len(node.audit(verb="list", resource="pods", code=200)) <= 3
        assert not node.object.events("Degraded")
        scene.check()


def test_retry_after_is_honoured_and_slow_replies_repeat_nothing(node):
    scene = Scene(node, counted=2, doomed=2)
    refused = {}

    def kind(request):
        return request.method, request.path, request.is_watch

    def refuse_once(request):
        return too_many_requests(RETRY_AFTER) if refused.setdefault(kind(request), request) is request else None

    def answer_slowly(request):
        reply = proxy.forward(request)
        time.sleep(1.5)
        return reply

    with ApiProxy(node) as proxy:
        proxy.intercept = refuse_once
        scene.start_podmend()
        scene.crash(scene.counted[0], scene.doomed[0])
        scene.wait_handled(scene.counted[0], scene.doomed[0])
        assert {method for method, _, _ in refused} == {"GET", "PATCH", "POST"}
        # Events share one path, so a later request there need not be a retry.
        early = [request for request in proxy.requests if not request.path.endswith("/events")
                 and 0.5 < request.arrived - refused[kind(request)].arrived < RETRY_AFTER]
        assert not early
        assert not scene.podmend.journal(PODMEND_REASON="DisruptionBudget"), "a busy server is no budget"

        proxy.intercept = answer_slowly
        scene.crash(scene.counted[1], scene.doomed[1])
        scene.wait_handled(scene.counted[1], scene.doomed[1])
        assert len(node.audit(subresource="eviction")) == 2
        assert len(proxy.requests) < 80
        scene.check()


def test_the_metrics_show_a_block_again_after_a_slow_try(node):
    def blocked_seconds():
        text = node.read(path) if node.exists(path) else ""
        return sum(map(int, re.findall(r'podmend_blocked_oldest_seconds{reason="DisruptionBudget"} (\d+)', text)))

    def hold_evictions(request):
        if request.path.endswith("/eviction"):
            wait_for(lambda: released, "the eviction to be let through")

    path, released = "/run/podmend/podmend.prom", False
    node.create(pdb("web", minAvailable=1))
    node.create(deployment("web", app=NEVER_READY)).wait_pods()[0].wait_running()
    with ApiProxy(node) as proxy:
        start(node, f"[Agent]\nMetricsFile={path}\n[Policy]\nStartDeadlineSec=1s\n")
        wait_for(blocked_seconds, "the block to show")
        proxy.intercept = hold_evictions
        wait_for(lambda: blocked_seconds() == 0, "the file to be written during a try")
        released = True
        wait_for(blocked_seconds, "the block to show again")


@pytest.mark.full
def test_an_eviction_whose_reply_never_comes_is_one_deletion(node):
    scene = Scene(node)

    def swallow_reply(request):
        if request.path.endswith("/eviction"):
            proxy.intercept = lambda request: None
            proxy.forward(request)
            proxy.closed.wait()
            raise EOFError

    with ApiProxy(node) as proxy:
        proxy.intercept = swallow_reply
        scene.start_podmend()
        scene.crash(*scene.counted, *scene.doomed)
        scene.wait_handled(*scene.counted, *scene.doomed)
        scene.podmend.wait_journal(PODMEND_EVENT="Recovered", POD_UID=scene.counted[0].uid)
        scene.check()


@pytest.mark.full
def test_no_deletion_rests_on_the_stale_view_of_a_silent_watch(node):
    scene = Scene(node)
    scene.podmend.configure("[Policy]\nSelector=role=strict\nDeleteDelaySec=25s", "wait")
    early, late = scene.start(doomed_puppet("early"), puppet("late", labels=STRICT))

    with Relay(node) as relay:
        scene.start_podmend()
        wait_for(lambda: len(node.audit(verb="watch")) == 2, "both watches")
        # This one is doomed before the silence, and only the reading that precedes an eviction can spare it.
        scene.crash(early)
        scene.podmend.wait_journal(PODMEND_EVENT="ContainerFailed", PODMEND_ACTION="delete", POD_UID=early.uid)
        wait_restarts(early, 1)
        wait_for(lambda: early.condition("podmend.io/ContainerHealthy"), f"the condition of {early}")
        relay.silence()
        for each in early, late:
            each.label({"role": "lenient"})

        # The status that shows these exits never comes, so podmend reads the pods before it decides.
        scene.crash(late, *scene.counted, *scene.doomed)
        scene.podmend.wait_journal(PODMEND_EVENT="Deleted", POD_UID=scene.doomed[0].uid, timeout=200)
        scene.podmend.wait_journal(PODMEND_EVENT="Recovered", POD_UID=late.uid, timeout=200)
        assert early.alive() and late.alive()
        scene.check()


@pytest.mark.full
def test_an_idle_daemon_notices_a_silent_watch_within_the_stated_time(node):
    scene = Scene(node)

    with Relay(node) as relay:
        scene.start_podmend()
        wait_for(lambda: len(node.audit(verb="watch")) == 2, "both watches")
        relay.silence()
        node.annotate({"podmend.io/paused": "yes"})
        # A watch lasts at most 140 s and is given up 10 s later. The rest is room for a busy machine.
        scene.podmend.wait_journal(PODMEND_EVENT="Paused", timeout=170)
        scene.check()
