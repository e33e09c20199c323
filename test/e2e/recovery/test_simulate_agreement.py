"""simulate against the daemon, on seeded pairs of configuration and exit.

Each pod has sections of its own, and really fails. Two things hold that moment still: its container cannot be created
again, for lack of a ConfigMap; and the daemon is paused, which is the last bar before an action. The daemon is then
taken back to its state from before the exits, and meets them again under other configurations.
"""

import collections
import dataclasses
import json
import random

import pytest

from harness import HOG, IDLE, Pod, container, daemonset, deployment, job, pod, statefulset, wait_for
from harness.recovery import NEVER_READY, launch, runs, start, tell, wait_restarts, waiting_reason

SIGNALS = ["SEGV", "ABRT"]
CONDITIONS = {
    "Containers": ["app", "log", "!log", "*p*", "init"],
    "ExitCodes": ["0 75", "1", "!0", "64-78", "128-255", "!1 !139"],
    "Signals": ["SEGV", "SIGABRT SEGV", "KILL"],
    "OOMScope": ["node", "container pod"],
}
ACTIONS = ["Ignore", "RestartNow", "Recycle", "Delete", "RestartPod", "Kubelet"]
SETTINGS = {
    "Recovery": ["Delete", "Delete", "RestartPod", "RestartPod", "None"],
    "OnOOM": ["Delete", "Restart"],
    "FailureLimit": ["1/1h", "2/1h", "3/1h"],
    "DeleteDelaySec": ["1s"],
    "MaxRestartDelaySec": ["1s"],
    "DeleteOwners": ["ReplicaSet Job none", ""],
    "AllowAnnotations": ["recovery", "yes"],
    "KeepAnnotations": ["keep", "keep=no"],
    "KeepLocalData": ["yes"],
    "AcceptDoubts": ["*"],
}
GATE = {"envFrom": [{"configMapRef": {"name": "gate"}}]}


@dataclasses.dataclass
class Case:
    name: str
    manifest: dict
    victim: str
    ending: str  # a code, a signal or "oom"
    times: int
    pod: Pod = None


def draw_case(dice, name):
    victim = dice.choice(["app", "app", "app", "log", "init"])
    ending = dice.choice(["0", "1", "1", "64", "75", "139", *SIGNALS, "oom"])
    make, options = dice.choice([
        (deployment, {}), (deployment, {}), (statefulset, {}), (daemonset, {}), (pod, {}),
        (job, {"restartPolicy": "OnFailure"}), (pod, {"restartPolicy": "Never"})])
    ending = "1" if (victim, ending) == ("init", "0") else ending
    times = 2 if not options and dice.random() < 0.2 else 1

    # The kubelet turns $$ into $.
    die = f"exec {HOG}" if ending == "oom" else f"kill -{ending} $$$$" if ending in SIGNALS else f"exit {ending}"
    waits = [f"until [ -e /shared/{word} ]; do sleep 1; done" for word in ["first", "last"][-times:]]
    script = "ulimit -c 0; " + runs(*(f"{wait}; {die}" for wait in waits), log=name)
    fields = {"app": NEVER_READY, "log": {}, "init": {}}
    fields[victim] = {**fields[victim], **GATE, "script": script}
    with_log = victim == "log" or dice.random() < 0.5
    sidecars = [container("log", restartPolicy="Always", **fields["log"])] if with_log else []
    annotations = dice.choice([{}, {}, {"keep": "yes"}, {"podmend.io/recovery": "Delete"},
                               {"podmend.io/on-oom": "Explode"}])
    # The first process of a PID namespace cannot signal itself.
    manifest = make(name, IDLE, labels={"case": name}, annotations=annotations, app=fields["app"], **options,
                    shareProcessNamespace=ending in SIGNALS,
                    initContainers=sidecars + [container("init", **fields["init"])] * (victim == "init"))
    return Case(name, manifest, victim, ending, times)


def draw_sections(dice, case):
    def lines(table, share):
        return [f"{key}={dice.choice(values)}" for key, values in table.items() if dice.random() < share]

    def section(header, body):
        return "\n".join([header, f"Selector=case={case.name}", *body, *["Shadow=yes"] * (dice.random() < 0.1)])

    sections = [section("[Policy]", lines(SETTINGS, 0.25)) for _ in range(2)]
    sections += [section("[Rule]", [*lines(CONDITIONS, 0.25), f"Action={dice.choice(ACTIONS)}"])
                 for _ in range(dice.randrange(4))]
    dice.shuffle(sections)
    text = "\n".join(sections)
    # Which of these two restarts falls due first depends on how soon the kubelet shows the exit.
    return text.replace("MaxRestartDelaySec=1s", "MaxRestartDelaySec=off") if "RestartPod" in text else text


def configure(node, dice, cases):
    start(node, "\n".join(draw_sections(dice, case) for case in cases))


def fail_for_good(node, gate, cases):
    tell(node, "first")
    for case in cases:
        wait_restarts(case.pod, case.times - 1, case.victim)
    gate.delete()
    canary = node.create(pod("canary", app=GATE))
    wait_for(lambda: waiting_reason(canary) == "CreateContainerConfigError", "the kubelet to miss the ConfigMap")

    def has_ended(case):
        status = case.pod.container_status(case.victim)
        return status.get("containerID") in [status[state].get("terminated", {}).get("containerID", "")
                                             for state in ("state", "lastState")]

    tell(node, "last")
    for case in cases:
        wait_for(lambda: has_ended(case), f"{case.name} to end", interval=0.3)


def wait_judged(node, cases, mark):
    """Until the daemon has judged each pod's present status: it complains of a new annotation, or knows of the end."""
    def judged():
        marked = {entry["POD_UID"] for entry in node.podmend.journal(PODMEND_EVENT="InvalidPolicy")
                  if f"mark-{mark} " in entry["MESSAGE"]}
        ended = {row["uid"] for row in node.podmend.status()["pods"] if row["state"] in ("Succeeded", "Failed")}
        return {case.pod.uid for case in cases} <= marked | ended

    for case in cases:
        case.pod.annotate({f"podmend.io/mark-{mark}": ""})
    wait_for(judged, "the daemon to judge every pod", interval=0.3)


def daemon_verdicts(node, cases, since):
    """By UID. It is complete once each action that is wanted has come due and met a bar."""
    def intents():
        rows = {row["uid"]: [step for step in row["next"] if step["what"] in ("delete", "restart")]
                for row in node.podmend.status()["pods"]}
        return all(step["blocked"] for case in cases for step in rows[case.pod.uid][:1]) and rows

    rows, journal = wait_for(intents, "every action to come due", interval=0.3), node.podmend.journal()[since:]

    def verdict(uid):
        for step in rows[uid][:1]:
            return step["what"], step["rule"], None if step["blocked"] == "Paused" else step["blocked"]
        reports = [entry for entry in journal if entry.get("POD_UID") == uid
                   and entry.get("PODMEND_EVENT") in ("ContainerFailed", "ExitIgnored")]
        return "none", reports[-1]["PODMEND_RULE"] if reports else None, None

    return {case.pod.uid: verdict(case.pod.uid) for case in cases}


def simulated_verdict(node, case, witnessed):
    if case.ending == "oom":
        scope = node.podmend.wait_journal(POD_UID=case.pod.uid, PODMEND_EVENT="OOMKilled")["OOM_SCOPE"]
        mishap = "--oom", f"{case.victim}={scope}"
    else:
        # Without the kernel's word, 128 + n stands in for the signal.
        mishap = "--exit", f"{case.victim}={'SEGV' if case.ending == '139' and not witnessed else case.ending}"
    result = node.podmend.cli("simulate", "--pods", "-", *mishap, "--times", str(case.times), "--json",
                              input=json.dumps(case.manifest))
    row, = json.loads(result.stdout)["pods"]
    return row["action"], row["rule"], row["blocked"]


def compare(node, cases, mark, since, witnessed):
    wait_judged(node, cases, mark)
    real = daemon_verdicts(node, cases, since)
    simulated = {case.pod.uid: simulated_verdict(node, case, witnessed) for case in cases}
    differences = [f"{case.name}, {case.victim}={case.ending} x{case.times}: the daemon says {real[case.pod.uid]}, "
                   f"simulate {simulated[case.pod.uid]}"
                   for case in cases if real[case.pod.uid] != simulated[case.pod.uid]]
    assert not differences, "\n".join([*differences, node.sh("cat -n /etc/podmend/podmend.conf.d/test.conf")])
    return list(real.values())


@pytest.mark.parametrize("seed, n_pods, n_replays", [
    (0, 6, 2), *(pytest.param(seed, 16, 14, marks=pytest.mark.full) for seed in (1, 2))])
def test_simulate_and_the_daemon_agree(node, seed, n_pods, n_replays):
    dice, podmend = random.Random(seed), node.podmend
    cases = [draw_case(dice, f"c{number}") for number in range(n_pods)]
    configure(node, dice, cases)
    podmend.cli("pause")
    gate = node.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "gate"}})
    for case in cases:
        launch(node, case.manifest)
    for case in cases:
        case.pod = wait_for(lambda: node.pods(f"case={case.name}"), f"a pod of {case.name}")[0]
        case.pod.wait_running(case.victim).wait_running("init" if case.victim == "init" else "app")

    wait_judged(node, cases, "started")
    podmend.stop()
    node.sh("cp -a /var/lib/podmend /var/tmp/$1/state", node.namespace)
    start(node, node.read("/etc/podmend/podmend.conf.d/test.conf"))
    wait_judged(node, cases, "watched")
    fail_for_good(node, gate, cases)
    verdicts = compare(node, cases, "live", 0, witnessed=True)

    # A daemon that was away learns of no OOM kill, and the kubelet keeps only the last dead container.
    cases = [case for case in cases
             if case.ending != "oom" and case.times == 1 and case.pod.phase() in ("Pending", "Running")]
    for replay in range(n_replays):
        podmend.stop()
        node.sh("rm -r /var/lib/podmend; cp -a /var/tmp/$1/state /var/lib/podmend", node.namespace)
        since = len(podmend.journal())
        configure(node, dice, cases)
        verdicts += compare(node, cases, replay, since, witnessed=False)

    tally = collections.Counter((action, blocked) for action, _, blocked in verdicts)
    print(f"{len(verdicts)} pairs agree: {dict(tally)}")
    assert {action for action, _ in tally} == {"none", "restart", "delete"}
