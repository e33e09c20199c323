"""What is measured of an incident, and what is expected of podmend in it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Figures:
    """Of one copy of a workload, from the start of the incident to the end of its window."""

    requests: int
    failed: int
    refused: int  # of the failed: no replica was ready, or one that the incident did not crash refused the connection
    lost_seconds: float
    conclusion: str
    concluded_after: float
    log: str | None  # where kubectl shows the crash's last line
    replaced: int  # pods that were deleted, or that the kubelet has given up
    restarts: int
    ready: int
    wanted: int


@dataclass(frozen=True)
class Terms:
    """What the verdict needs to know of an incident."""

    must_win: bool = False
    restarts: int = 0  # a control with fewer did not suffer the incident
    has_log: bool = True  # whether the failure prints a line
    hoped: str | None = None  # the best conclusion; with None, conclusions are shown and not judged
    lateness: float = 0  # by how many seconds the same conclusion may come later


@dataclass
class Result:
    name: str
    terms: Terms
    control: list[Figures] = field(default_factory=list)
    podmend: Figures | None = None
    error: str | None = None
