"""A seeded run that mixes all that can happen to a small pool. PODMEND_SEED repeats the choices of one."""

import collections
import os
import random
import time

import pytest

from harness import HOG, CommandError, deployment, holds_for, wait_for
from harness.holding import HOLD, HOLD_FILE, label_for_kubelet, preflight, shown
from harness.pool import RECYCLED, in_background, litter, outcome, pooled, release, traces
from harness.recovery import policy, start
from harness.report import format_entry

BASE = HOLD + "DeleteLimit=100/1min\n[Policy]\nAllowAnnotations=release restart\nOnRelease=Restart\n"
POLICIES = ["", "Recovery=RestartPod\nOnOOM=Restart", "FailureLimit=2/1h\nMaxRestartDelaySec=1s",
            "Recovery=Delete\nOnOOM=Delete\nDeleteDelaySec=8s", "Recovery=None"]
SIZE = 3


class Mix:
    """A pod is in `releasing` until its answer, and then in `untouched` until the run does something to it."""

    def __init__(self, node, seed):
        self.node, self.random = node, random.Random(seed)
        self.releasing, self.untouched, self.survivors = {}, {}, set()
        self.tally = collections.Counter()
        self.paused = False
        label_for_kubelet(node, {"pool": "old"})
        start(node, BASE)
        self.pool = node.create(deployment("pool", replicas=SIZE, nodeSelector={"pool": "old"},
                                           **pooled(memory="32Mi", sidecar=True)))
        self.pool.wait_pods(SIZE, ready=True)

    # What the run does. A pod that is down at that moment escapes its tenant, which is one more case.

    def take_pod(self):
        pods = [each for each in self.node.pods("app=pool") if each not in self.releasing and each.running()]
        target = self.random.choice(pods) if pods else None
        self.untouched.pop(target, None)
        return target

    def release(self, target):
        litter(target, busy=self.random.random() < 0.3)
        last_act = self.random.choice([None, self.request, self.crash, self.crash, self.crash_twice, self.oom])
        if last_act:
            last_act(target)
            # Into the kubelet's own work, as it stops, creates, starts or backs off.
            time.sleep(self.random.choice([0, 2 * self.random.random()]))
        together = policy(restart=str(self.random.random())) if self.random.random() < 0.3 else {}
        self.releasing[target] = release(target, together)

    def request(self, target):
        target.annotate(policy(restart=str(self.random.random())))

    def crash(self, target):
        target.kill(self.random.choice(["app", "sidecar"]))

    def crash_twice(self, target):
        first = target.container_id()
        target.kill()
        wait_for(lambda: not target.alive() or target.container_id() != first and target.running(), "a new run", 5)
        target.kill()

    def oom(self, target):
        in_background(target, HOG)

    def reload(self):
        self.node.podmend.configure(BASE + self.random.choice(POLICIES)).reload()

    def pause(self):
        self.paused = not self.paused
        self.node.podmend.cli("pause" if self.paused else "resume")

    def relabel(self):
        self.node.label({"pool": "new" if self.node.labels()["pool"] == "old" else "old"})

    def restart_kubelet(self):
        pods = {each.name: each for each in self.node.pods("app=pool")}
        rows = {name: row for name, row in preflight(self.node)[1].items() if name in pods}
        self.survivors = {pods[name] for name, (_, survives, _) in rows.items() if survives}
        self.tally.update(f"preflight {reason}" for _, _, reason in rows.values())
        assert all(rows[each.name][1] for each in self.untouched), rows

        self.node.service("kubelet").restart()
        self.node.wait_kubelet()
        wait_for(lambda: self.check() and not self.node.exists(HOLD_FILE) and not shown(self.node)["hold"],
                 "the hold to end")
        # Labels that change while the kubelet judges its pods are beyond preflight.
        label_for_kubelet(self.node, {"pool": self.node.labels()["pool"]})

    def restart_containerd(self):
        self.node.service("containerd").restart()

    def restart_podmend(self):
        self.random.choice([self.node.podmend.restart, self.node.podmend.kill])()

    def step(self, action):
        if action not in (self.release, self.request, self.crash, self.oom):
            action()
        elif target := self.take_pod():
            try:
                action(target)
            except (CommandError, AssertionError):
                self.tally["missed"] += 1
                return
        self.tally[action.__name__] += 1

    def deck(self):
        """Each action at least once, so that a short run has them all."""
        cards = [self.release] * 8 + [self.request, self.crash, self.oom, self.reload, self.reload, self.pause,
                                      self.pause, self.relabel, self.restart_kubelet, self.restart_containerd,
                                      self.restart_podmend]
        return self.random.sample(cards, len(cards))

    # What must hold.

    def containers(self, target):
        return [target.container_id(name) for name in ("app", "sidecar")]

    def assert_no_start_since_answer(self, target):
        """The answer may be some seconds old when the run sees it."""
        answered = target.condition(RECYCLED)["lastTransitionTime"]
        for name in "app", "sidecar":
            state = target.container_status(name)["state"]
            assert "running" in state and state["running"]["startedAt"] <= answered, f"{target} has restarted"

    def story(self, uid):
        """A failed test shows only the end of the journal."""
        return "\n".join(map(format_entry, self.node.podmend.journal(POD_UID=uid)))

    def assert_deletions_had_reasons(self):
        """Of what the run does, only a kill of podmend leaves a doubt."""
        for entry in self.node.podmend.journal(PODMEND_EVENT="Deleted", PODMEND_CAUSE="Released"):
            assert "wipe was interrupted" in entry["MESSAGE"], self.story(entry["POD_UID"])

    def look_inside(self, target):
        """In a list, or nothing while the kubelet or the runtime is not back."""
        try:
            return [traces(target)]
        except CommandError:
            assert target.alive(), f"{target} was deleted after its answer"
            return None

    def check(self):
        for target, token in list(self.releasing.items()):
            if not (result := outcome(target, token)):
                continue
            del self.releasing[target]
            self.tally[result] += 1
            if result != "deleted":
                assert result == "Cleaned"
                self.untouched[target] = self.containers(target)
                self.assert_no_start_since_answer(target)
                assert wait_for(lambda: self.look_inside(target), f"a look into {target}") == [[]]

        for target, containers in self.untouched.items():
            assert target.alive() and target.phase() == "Running", f"{target} has ended after its answer"
            assert self.containers(target) == containers, f"{target} was restarted after its answer"
        for target in self.survivors:
            refusals = [event for event in target.events() if event["message"].startswith("Predicate ")]
            assert not refusals, f"preflight said that {target} survives"
        return True

    def finish(self):
        self.node.podmend.cli("resume")
        wait_for(lambda: self.check() and not self.releasing, "each release to end", timeout=400)
        # Past DeleteDelaySec=, under the policy that has most to say of what came before.
        self.node.podmend.configure(BASE + POLICIES[3] + "\nFailureLimit=1/1h").reload()
        holds_for(self.check, "the answered pods are left alone", 10, interval=0.5)


@pytest.mark.parametrize("minutes", [0, pytest.param(20, marks=pytest.mark.full)])
def test_answers_and_forecasts_hold_whatever_else_happens(node, minutes):
    seed = int(os.environ.get("PODMEND_SEED") or (random.randrange(10 ** 6) if minutes else 1))
    print(f"PODMEND_SEED={seed}")
    mix, end = Mix(node, seed), time.monotonic() + 60 * minutes

    # The first round begins with a release and a drift, so that it is sure to have an answer and a hold.
    mix.step(mix.release)
    mix.step(mix.relabel)
    mix.step(mix.restart_kubelet)
    while True:
        for action in mix.deck():
            print(time.strftime("%T"), action.__name__)
            mix.step(action)
            holds_for(mix.check, "all promises are kept", mix.random.choice([0, 0, 0.3, 1, 3]), interval=0.2)
        if time.monotonic() >= end:
            break
    mix.finish()

    print(dict(mix.tally))
    mix.assert_deletions_had_reasons()
    assert mix.tally["Cleaned"] > max(minutes, mix.tally["deleted"]) and mix.tally["preflight Held"] > minutes / 4
