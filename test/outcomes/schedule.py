"""Runs as many incidents at a time as do not spoil each other."""

import time
from concurrent.futures import ThreadPoolExecutor

from experiment import Experiment
from incident import Turn

SPACING = 12  # seconds between two incidents, so that they do not use up a node's limit of deletions together
BRIEF_AT_A_TIME = 2
DEPLOYS_AT_A_TIME = 3  # the API server gives Services their addresses one by one, and a long queue times out


def in_turn(experiments: list[Experiment], *turns: Turn) -> list[Experiment]:
    return [each for turn in turns for each in experiments if each.incident.turn is turn]


def deploy_and_run(experiment: Experiment) -> None:
    experiment.deploy()
    experiment.run()


def run_together(experiments: list[Experiment], spacing: float, beside: list[Experiment]) -> None:
    """All are deployed before the first begins, since a cordon would change where their pods go."""
    with ThreadPoolExecutor(DEPLOYS_AT_A_TIME) as threads:
        list(threads.map(Experiment.deploy, experiments))
    with ThreadPoolExecutor(len(experiments) or 1) as threads, ThreadPoolExecutor(BRIEF_AT_A_TIME) as lanes:
        runs = []
        for experiment in experiments:
            runs.append(threads.submit(experiment.run))
            experiment.disturbed.wait()
            time.sleep(spacing)
        runs += [lanes.submit(deploy_and_run, experiment) for experiment in beside]
    for run in runs:
        run.result()


def run_all(experiments: list[Experiment], short: bool) -> None:
    if short:  # its one lasting disturbance is a taint, on a node where no other incident's pod crashes
        run_together(in_turn(experiments, *Turn), 0, [])
    else:
        run_together(in_turn(experiments, Turn.FIRST, Turn.LONG), SPACING, in_turn(experiments, Turn.BRIEF))
        run_together(in_turn(experiments, Turn.LAST), 0, [])
