"""What an incident is made of. wins.py and hazards.py have the incidents."""

import enum

from harness import Cluster

from figures import Terms
from trial import Trial
from workloads import CRASH_IN_A_ROW, web

TEN_MINUTES = 600


class Turn(enum.Enum):
    """When an incident runs, so that it spoils no other."""

    FIRST = "it disturbs a node for a moment, before any other begins"
    LONG = "it runs beside the others from the start"
    BRIEF = "a few at a time run beside the long ones"
    LAST = "it keeps a node disturbed, after the others have ended"


class Incident:
    """By default, one pod of the ordinary workload crashes three times in a row, and is then well again."""

    name: str
    terms = Terms(restarts=3)
    turn = Turn.BRIEF
    window = 130  # seconds
    is_short = False  # whether --short has it; if so, settled() must hold
    has_service = True

    def prepare(self, cluster: Cluster) -> None:
        """Once on each side, before deploy()."""

    def deploy(self, trial: Trial) -> None:
        trial.serve(web())

    def disturb(self, cluster: Cluster) -> None:
        """Once on each side, at the start of the window."""

    def strike(self, trial: Trial) -> None:
        """After disturb(). It may last, and is measured meanwhile."""
        trial.crash(CRASH_IN_A_ROW)

    def settled(self, trial: Trial) -> bool:
        """Whether the counts are final. It ends the window of a short run."""
        return (trial.victim_ended() or trial.victim_restarts() >= self.terms.restarts) and trial.all_ready()

    def conclusion(self, trial: Trial) -> str:
        """What the workload's controller says now."""
        status = trial.meter.controller.get("status", {})
        return f"{status.get('readyReplicas', status.get('numberReady', 0))}/{trial.meter.wanted} ready"
