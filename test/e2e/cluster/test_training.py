"""A real torch.distributed job on three nodes, under RestartGroup."""

import random
import time

import pytest

from harness import wait_for
from harness.fleet import MANIFEST, RESTART_GROUP, accepted, start_all
from harness.training import RANKS, TIMEOUT, Training

SEED = 1
# The failure of a younger run is a crash loop, whose delays double.
SETTLED_AGE = 11


def generation_of(runs):
    assert len({run.generation for run in runs}) == 1, "the ranks train in different generations"
    return runs[0].generation


# Each fault returns a time that no run of the recovered job can have begun before.

def kill_one(job, ranks):
    before = time.time()
    job.kill(ranks[0])
    return before


def kill_two(job, ranks):
    before = time.time()
    job.kill(*ranks[:2])
    return before


def kill_after_a_restart(job, ranks):
    """The second kill comes while the new generation loads PyTorch."""
    def all_restarted():
        runs = job.latest()
        return runs[0].generation > old and all(run.generation == runs[0].generation for run in runs)

    old = generation_of(job.latest())
    job.kill(ranks[1])
    wait_for(all_restarted, "all ranks to start in a new generation", TIMEOUT)
    return kill_one(job, ranks)


def delete_a_pod(job, ranks):
    before = time.time()
    job.pod(ranks[0]).delete()
    return before


FAULTS = {kill_one: 12, kill_two: 7, kill_after_a_restart: 4, delete_a_pod: 7}


def plan():
    """Each fault with the ranks in the order in which it takes them. Each kind meets each rank first."""
    chance = random.Random(SEED)
    faults = []
    for fault, count in FAULTS.items():
        for number in range(count):
            first = number % RANKS
            faults.append((fault, [first, *chance.sample([rank for rank in range(RANKS) if rank != first], RANKS - 1)]))
    chance.shuffle(faults)
    return faults


def assert_generations_kept_apart(runs):
    trained = [run for run in runs if run.steps]
    for run in trained:
        for step in run.steps:
            assert step["generations"] == [run.generation] * RANKS, f"a step mixed generations: {run}"
        # From its start on, and not only from its first step: by then it has met its peers and read the checkpoint.
        for earlier in (each for each in runs if each.generation < run.generation):
            assert earlier.last_seen < run.started or earlier.started > run.steps[-1]["time"], \
                f"{run} was at work beside {earlier}"
    places = [(run.generation, run.rank) for run in trained]
    assert len(places) == len(set(places)), "a rank trained in two runs of one generation"


def assert_resumed(runs, after):
    """From the last checkpoint, which is at most ten steps old."""
    before = [run for run in runs if run.steps and run.rank == 0 and run.generation < generation_of(after)]
    last = max(before, key=lambda run: run.started).steps[-1]["number"]
    first = {run.steps[0]["number"] for run in after}
    assert len(first) == 1 and max(1, last - 10) < min(first) <= last + 2, f"step {first} followed step {last}"


@pytest.mark.full
def test_a_training_job_goes_on_after_each_fault_and_no_step_mixes_generations(cluster):
    cluster.apply(MANIFEST)
    start_all(cluster, RESTART_GROUP)
    job = Training(cluster, "train", reads_generation=True)
    try:
        first = runs = job.wait_steps()
        assert generation_of(runs) == 0
        assert {job.pod(rank).node for rank in range(RANKS)} == set(cluster.nodes)
        wait_for(lambda: len(job.latest()[0].steps) > 10, "the first checkpoint")

        for number, (fault, ranks) in enumerate(plan(), 1):
            assert job.wait_steps(age=SETTLED_AGE) == runs, "the job was restarted without a fault"
            pods = [job.pod(rank) for rank in range(RANKS)]
            print(f"{time.strftime('%T')} fault {number}: {fault.__name__}, ranks {ranks}")
            before, runs = runs, job.wait_steps(since=fault(job, ranks))

            assert_generations_kept_apart(job.runs())
            assert generation_of(runs) > generation_of(before)
            assert_resumed(job.runs(), runs)
            assert [rank for rank, pod in enumerate(pods) if pod.gone()] == (ranks[:1] if fault is delete_a_pod else [])

        assert job.wait_steps(age=SETTLED_AGE) == runs, "the job was restarted without a fault"
        assert_generations_kept_apart(job.runs())
        assert runs[0].steps[0]["loss"] < first[0].steps[0]["loss"] / 10, "the model has not kept what it learned"
        assert not accepted(cluster)
    finally:
        print(*job.runs(), sep="\n")
