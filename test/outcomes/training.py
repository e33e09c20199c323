"""The time from the kill of one rank of a torch.distributed job to its next training step, under three regimes.

It has a cluster of its own, with one job per arm. All three train, and only one at a time starts or recovers, since
loading PyTorch takes the processors.
"""

import random
import statistics
import time

from harness import Cluster, wait_for
from harness.fleet import MANIFEST, journal, start_all
from harness.recovery import Json
from harness.training import RANKS, Training

from experiment import say
from watch import Watch

NAME = "training"
ARMS = {"kubelet": "The kubelet alone", "recreated": "All pods recreated", "podmend": "`RestartGroup`"}
CONFIGURATION = "[Policy]\nSelector=arm=podmend\nGroupBy=app\nRecovery=RestartGroup\n"
JOBS = 6  # of each arm, one after the other, since only a new job has a first kill
FURTHER_KILLS = 4  # of the last job
AGE = 15  # seconds that a job's runs have lived, at least, when one is killed

Times = dict[str, dict[str, list[float]]]  # by arm, then "first" or "further"


class Recreator:
    """Stands in for LeaderWorkerSet or Kthena: deletes all pods of a job once a status shows an exit or a restart."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._deleted: set[str] = set()
        self.watch = Watch(cluster.nodes[0].rig, f"/api/v1/namespaces/{cluster.namespace}/pods", self._see)

    def _see(self, pod: Json, is_deleted: bool) -> None:
        metadata = pod["metadata"]
        if metadata["labels"]["arm"] != "recreated" or "deletionTimestamp" in metadata \
                or metadata["uid"] in self._deleted:
            return
        if any(each["restartCount"] or "terminated" in each["state"] or each["lastState"]
               for each in pod["status"].get("containerStatuses", [])):
            for member in self._cluster.pods(f"app={metadata['labels']['app']}"):
                self._deleted.add(member.uid)
                member.delete()


def outage(job: Training, arm: str, rank: int) -> float:
    job.wait_steps(age=AGE)
    pods = [job.pod(each) for each in range(RANKS)]
    time.sleep(random.random())  # the kubelet looks for exits once a second
    killed = job.kill(rank)
    seconds = max(run.steps[0]["time"] for run in job.wait_steps(since=killed)) - killed
    if [pod.gone() for pod in pods] != [arm == "recreated"] * RANKS:
        raise RuntimeError(f"the wrong pods of {job.name} were replaced")
    say(f"{job.name}: {seconds:.1f} s after a kill of rank {rank}")
    return round(seconds, 2)


def measure_jobs(cluster: Cluster, number: int, times: Times) -> None:
    """The arms take turns at going first, and each loses the same ranks."""
    arms = [list(ARMS)[(number + place) % len(ARMS)] for place in range(len(ARMS))]
    jobs = {}
    for arm in arms:
        jobs[arm] = Training(cluster, f"{arm}-{number}", labels={"arm": arm})
        jobs[arm].wait_steps()
    kills = 1 + (FURTHER_KILLS if number == JOBS - 1 else 0)
    for kill in range(kills):
        for arm, job in jobs.items():
            times[arm]["further" if kill else "first"].append(outage(job, arm, (number + kill) % RANKS))
    for arm, job in jobs.items():
        incidents = [entry for entry in journal(cluster, "GroupIncident") if entry["POD_NAME"].startswith(job.name)]
        if bool(incidents) != (arm == "podmend"):
            raise RuntimeError(f"podmend logged {len(incidents)} incidents of {job.name}")
        job.workload.delete()
    wait_for(lambda: not cluster.api.list(f"/api/v1/namespaces/{cluster.namespace}/pods"), "the jobs to end",
             interval=0.5)


def measure() -> Times:
    times: Times = {arm: {"first": [], "further": []} for arm in ARMS}
    with Cluster.boot(3) as cluster:
        cluster.apply(MANIFEST)
        start_all(cluster, CONFIGURATION)
        recreator = Recreator(cluster)
        for number in range(JOBS):
            measure_jobs(cluster, number, times)
            recreator.watch.check()
    return times


def format_times(times: Times) -> str:
    def cells(first: list[float], further: list[float]) -> list[str]:
        return [f"{statistics.median(first):.1f} ({min(first):.1f} to {max(first):.1f})",
                *(f"{each:.1f}" for each in further)]

    heading = ["Seconds to the next step", f"First kill, median of {JOBS} (range)",
               *(f"Kill {number + 2}" for number in range(FURTHER_KILLS))]
    rows = [heading, ["---"] * len(heading), *([title, *cells(**times[arm])] for arm, title in ARMS.items())]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
