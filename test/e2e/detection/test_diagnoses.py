"""Each diagnosis, of a pod that is staged to die of that cause."""

import collections
import json
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import deployment, wait_for
from harness.recovery import HEALTHY, first_pod, launch, let_view, said, start, wait_health, wait_said
from harness.staging import (PATIENCE, PIDS_LIMIT, PROBED, STARTED, Death, go, go_once_sampled, http_probe,
                             install_staged, slow_down_disk, stop_through_cri, wait_end, words_said)

ON_VM = [pytest.mark.vm, pytest.mark.full]
MIB = 1024  # of the programs' KiB
FOREVER = 9999
UNREADY = http_probe("readinessProbe")
MEMORY_VOLUME = {"app": {"volumeMounts": [{"name": "scratch", "mountPath": "/dev/shm"}]},
                 "spec": {"volumes": [{"name": "scratch", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}]}}
MISSING_SECRET = {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "key"}}}]}


@pytest.fixture(params=["node", pytest.param("vm_node", marks=ON_VM)])
def any_node(request):
    node = request.getfixturevalue(request.param)
    node.configure_kubelet(podPidsLimit=PIDS_LIMIT)
    start(node, "")
    return node


def stage(node, deaths):
    """Returns each pod, with the entry for its end."""
    def die(name):
        target = deaths[name].start(node, name)
        return target, wait_end(target)

    with ThreadPoolExecutor(6 if node.is_vm else 16) as threads:
        return dict(zip(deaths, threads.map(die, deaths)))


# On a busy machine, a container is throttled only by a limit below its share of the processor. And it must still
# be there when podmend has its turn to look.
LINGERS = {"terminationGracePeriodSeconds": 10}
# With what each sentence has to say.
IN_C = {
    "leak": (Death("MemoryLeak", f"take:{8 * MIB} grow:{FOREVER}:{2 * MIB}"),
             r"grew by 1[0-3]\d\S* MiB a minute .*largest processes: staged [56]\d\S* MiB"),
    "spike": (Death("MemorySpike", f"take:{8 * MIB} await take:{99 * MIB}", then=go_once_sampled),
              r"from (8|9)\S* MiB to 6\d\S* MiB within"),
    "small": (Death("MemoryTooSmall", f"take:{99 * MIB}"), r"needed more than 64 MiB within"),
    "volume": (Death("MemoryVolume", f"fill:{FOREVER}:{16 * MIB}", **MEMORY_VOLUME), r"of 64 MiB, .* volume scratch"),
    "probe": (Death("ProbeFailed", "serve await fail", app=PROBED, then=go),
              r"app failed its liveness probe \(HTTP probe failed with statuscode: 500\)"),
    "throttled": (Death("CPUThrottled", "serve await compute", cpu="10m", app=PROBED, spec=LINGERS, then=go),
                  r"CPU limit of 10m throttled it in \d+ of \d+ periods"),
    "blocked": (Death("BlockedOnIO", "serve await read", app=PROBED, spec=LINGERS, then=slow_down_disk),
                r"1 thread was blocked in the kernel \(staged"),
    "forks": (Death("PidLimit", "fork exit:1"), rf"1 new process or thread at the limit of {PIDS_LIMIT}"),
    "program": (Death("StartError", "", app={"command": ["/bin/absent"]}), r"could not be started: .*/bin/absent"),
    "stopped": (Death("StoppedByOther", "", then=stop_through_cri), r"by another program than the kubelet"),
}
IN_OTHERS = {
    "java-leak": (Death("MemoryLeak", f"serve grow:{FOREVER}:{3 * MIB}", "java", 160, app=STARTED),
                  r"largest processes: java 1[45]\d\S* MiB"),
    "java-small": (Death("MemoryTooSmall", f"grow:{FOREVER}:{30 * MIB} serve", "java", 96, app=UNREADY), r"96 MiB"),
    "java-threads": (Death("PidLimit", "threads", "java", 256), rf"limit of {PIDS_LIMIT}"),
    "java-throttled": (Death("CPUThrottled", "serve", "java", 256, "10m", http_probe("startupProbe")),
                       r"failed its startup probe \(.*connection refused\), probably because its CPU limit of 10m"),
    "python-leak": (Death("MemoryLeak", f"serve grow:{FOREVER}:{2 * MIB}", "python", 80, app=STARTED),
                    r"largest processes: python3 7\d\S* MiB"),
    "python-spike": (Death("MemorySpike", f"serve grow:40 take:{99 * MIB}", "python", app=STARTED), r"within"),
    "python-probe": (Death("ProbeFailed", "serve grow:10 fail", "python", app=PROBED), r"statuscode: 500"),
}


def read_as_developer(node, *arguments):
    return json.loads(node.kubectl("--as=developer", "get", *arguments, "-o", "json").stdout)


@pytest.mark.parametrize("cases", [pytest.param(IN_C, id="c"),
                                   pytest.param(IN_OTHERS, id="java-python", marks=pytest.mark.full)])
def test_each_cause_gets_its_word_and_a_sentence_that_a_viewer_can_read(any_node, cases):
    node = any_node
    install_staged(node, java=cases is IN_OTHERS)
    let_view(node, "developer")
    ends = stage(node, {name: death for name, (death, _) in cases.items()})

    for name, (target, entry) in ends.items():
        print(entry["MESSAGE"])
    for name, (target, entry) in ends.items():
        death, sentence = cases[name]
        assert entry.get("PODMEND_DIAGNOSIS") == death.word and re.search(sentence, entry["MESSAGE"]), entry["MESSAGE"]
        assert words_said(target) == {death.word}
        wait_for(lambda: target.events(entry["PODMEND_EVENT"]), "the Event", PATIENCE)
        target.delete(grace=0)

    events = {each["involvedObject"]["name"]: each["message"] for each in read_as_developer(node, "events")["items"]
              if each["reason"] in ("ContainerFailed", "ContainerStopped")}
    for name, (_, sentence) in cases.items():
        assert re.search(sentence, events[name]) and "Node: node1." in events[name]


def test_the_sentence_outlasts_a_recovery_and_a_replacement(any_node):
    node = any_node
    node.podmend.configure("[Rule]\nDiagnosis=MemoryTooSmall\nAction=Delete").reload()
    install_staged(node)
    let_view(node, "developer")

    def first_run(name, steps):
        script = f"[ -e /disk/ran ] && exec /shared/staged; touch /disk/ran; exec /shared/staged {steps}"
        options = Death(None, "", app={"command": ["sh", "-c", script]}).options(node, name)
        return first_pod(launch(node, deployment(name, **options)))

    replaced, kept = first_run("replaced", f"take:{99 * MIB}"), first_run("kept", f"await take:{99 * MIB}")
    deleted = wait_said(replaced, "Deleted")
    assert deleted["PODMEND_DIAGNOSIS"] == "MemoryTooSmall"
    wait_for(replaced.gone, "the pod to go")
    told = wait_for(lambda: re.findall(r".* Deleted .*", node.kubectl(
        "--as=developer", "events", "--for", "deployment/replaced").stdout), "the Deployment's Event", interval=1)[0]
    assert f"{replaced.name}: Container app probably has too small a memory limit" in told
    assert "Raise resources.limits.memory" in told

    go_once_sampled(kept, "kept")
    wait_health(kept, "True", "Recovered")
    condition, = (each for each in read_as_developer(node, "pod", kept.name)["status"]["conditions"]
                  if each["type"] == HEALTHY)
    assert "container app had a spike of memory: from" in condition["message"] and not said(kept, "Deleted")

    # The killed run's chart is flat and then full. The next run's is in the list of containers.
    text = node.podmend.cli("explain", f"{kept.namespace}/{kept.name}").stdout
    live, killed = re.findall(r"memory: ([▁-█]{40})  \S+ \wiB to \S+ \wiB in \S+, limit 64 MiB", text)
    assert set(live) == {"▁"} and killed.startswith("▁" * 20) and killed.endswith("█")


@pytest.mark.full
def test_a_refused_fork_explains_only_an_exit_that_follows_it(any_node):
    install_staged(any_node)
    deaths = {"soon": Death("PidLimit", "grow:20 fork:1 grow:10 exit:1"),
              "late": Death(None, "grow:20 fork:1 grow:60 exit:1")}
    for name, (_, entry) in stage(any_node, deaths).items():
        assert entry.get("PODMEND_DIAGNOSIS") == deaths[name].word, entry["MESSAGE"]


def draw_memory_death(choose):
    limit = choose.choice([32, 48, 64, 96, 128])
    size = limit * MIB
    base, noise = int(size * choose.uniform(0.05, 0.45)), int(size * choose.choice([0, 0.02, 0.05, 0.08]))
    cache = choose.choice(["", f"cache:{2 * size}"])
    flat, rate = choose.randint(20, 35), (size - base) // choose.randint(25, 60)
    shm_limit = min(limit, 48)  # /dev/shm holds 64 MiB
    return choose.choice([
        Death("MemoryLeak", f"take:{base} {cache} grow:{choose.choice([0, flat])} grow:{FOREVER}:{rate}", memory=limit),
        Death("MemoryLeak", f"take:{base} {cache} serve grow:{choose.choice([0, flat])}:0:{noise} "
              f"grow:{FOREVER}:{rate}:{noise}", memory=limit, app=STARTED),
        # It may be loading its data, and has no probe to say so.
        Death(None, f"burn take:{base} grow:{FOREVER}:{rate}:{noise}", memory=limit),
        Death("MemorySpike", f"take:{base} {cache} grow:{flat}:0:{noise} take:{size}", memory=limit),
        # A slow start, and memory that is shared but is no file.
        Death("MemorySpike", f"grow:20:{base // 20} serve grow:{flat}:0:{noise} share:{size}", memory=limit,
              app=STARTED),
        Death("MemoryTooSmall", f"grow:{FOREVER}:{size // choose.randint(1, 4)}", memory=limit),
        Death("MemoryTooSmall", f"grow:{FOREVER}:{rate}:{noise} serve", memory=limit,
              app=choose.choice([STARTED, UNREADY])),
        Death("MemoryVolume", f"take:{base * shm_limit // limit // 2} fill:{FOREVER}:{size // choose.randint(2, 30)}",
              **choose.choice([{"memory": limit, **MEMORY_VOLUME}, {"memory": shm_limit}])),
        # The page cache is at the limit, or the memory grows, but neither is what it dies of.
        Death(None, f"take:{base} cache:{2 * size} grow:12:0:{noise} {choose.choice(['exit:137', 'segv'])}",
              memory=limit),
        Death(None, f"grow:20:{size // 30} exit:1", memory=limit),
    ])


def draw_other_death(choose):
    def stop(target):
        stop_through_cri(target, grace)

    grace, lead = choose.choice([0, 2, 5]), f"serve await grow:{choose.randint(1, 15)}"
    return choose.choice([
        Death("ProbeFailed", f"{lead} {choose.choice(['fail', 'hang'])}", cpu=choose.choice([None, "200m"]), app=PROBED,
              then=go),
        # Busy, but not throttled; and throttled, but quick to answer.
        Death("ProbeFailed", f"{lead} burn hang", cpu=choose.choice([None, "1500m"]), app=PROBED, then=go),
        Death("ProbeFailed", f"{lead} burn fail", cpu="200m", app=PROBED, then=go),
        # A slow start that waits, and computes nothing.
        Death("ProbeFailed", "grow:60 serve", cpu="200m",
              app=http_probe("startupProbe", failureThreshold=choose.randint(5, 9))),
        Death("CPUThrottled", f"{lead} compute", cpu=f"{choose.randint(20, 50)}m", app=PROBED, then=go),
        Death("BlockedOnIO", f"{lead} read", app=PROBED, then=slow_down_disk),
        Death("PidLimit", f"grow:{choose.randint(0, 20)} {choose.choice(['fork exit:1', 'threads'])}"),
        Death(None, "grow:3 fork:1 grow:50 exit:1"),
        Death("StartError", "", app=choose.choice([{"command": ["/bin/absent"]}, MISSING_SECRET])),
        Death("StoppedByOther", "serve", app=choose.choice([{}, PROBED]), then=stop),
    ])


@pytest.mark.full
def test_of_100_staged_deaths_90_get_the_right_word_and_none_a_wrong_one(any_node):
    """PODMEND_SEED repeats the choices of a run."""
    seed = int(os.environ.get("PODMEND_SEED") or random.randrange(10 ** 6))
    choose = random.Random(seed)
    deaths = {f"death-{number}": choose.choice([draw_memory_death, draw_other_death])(choose) for number in range(100)}
    install_staged(any_node)

    tally, by_word = collections.Counter(), collections.Counter(str(each.word) for each in deaths.values())
    for name, (target, entry) in stage(any_node, deaths).items():
        right = deaths[name].word
        result = "wrong" if words_said(target) - {right} else "right" if entry.get("PODMEND_DIAGNOSIS") == right \
            else "none"
        tally[result] += 1
        if result != "right":
            print(result, deaths[name], entry["MESSAGE"], *(each.get("MEMORY_HISTORY") for each in
                                                            said(target, "OOMKilled")))
    print(f"PODMEND_SEED={seed}", dict(tally), dict(by_word))
    assert tally["wrong"] == 0 and tally["right"] >= 90
