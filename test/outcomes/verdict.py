"""Judges podmend's figures against the control's. It needs no node."""

from collections.abc import Iterator
from dataclasses import dataclass

from figures import Figures, Result, Terms

WIN_FACTOR = 10
# A few copies can agree by chance, so their spread is taken to be at least this. The kubelet looks for exits once a
# second and probes every three, and the client's requests fall anywhere in between.
LEAST_SPREAD = {"failed": 3, "lost_seconds": 6, "concluded_after": 6}
LEAST_RELATIVE_SPREAD = 0.05
COSTS = {"failed": "failed requests", "lost_seconds": "replica-seconds lost"}
COUNTS = {"replaced": "pods replaced", "restarts": "containers restarted"}


@dataclass(frozen=True)
class Verdict:
    word: str
    reasons: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.word in ("wins", "no worse")

    def __str__(self) -> str:
        return f"{self.word}: {'; '.join(self.reasons)}" if self.reasons else self.word


def values(copies: list[Figures], figure: str) -> list[float]:
    return [getattr(each, figure) for each in copies]


def ceiling(control: list[Figures], figure: str) -> float:
    """The control's worst, plus its spread."""
    best, worst = min(values(control, figure)), max(values(control, figure))
    return worst + max(worst - best, LEAST_SPREAD[figure], LEAST_RELATIVE_SPREAD * worst)


def above(podmend: Figures, figure: str, limit: float, what: str) -> Iterator[str]:
    if (value := getattr(podmend, figure)) > limit:
        yield f"{value:.0f} {what}, over {limit:.0f}"


def losses_in_kind(terms: Terms, control: list[Figures], podmend: Figures) -> Iterator[str]:
    if terms.hoped and podmend.conclusion not in (terms.hoped, *(each.conclusion for each in control)):
        yield f'"{podmend.conclusion}", not "{control[0].conclusion}"'
    if terms.has_log and not podmend.log and all(each.log for each in control):
        yield "the log is gone"


def losses_over_time(terms: Terms, control: list[Figures], podmend: Figures) -> Iterator[str]:
    for figure, what in COSTS.items():
        yield from above(podmend, figure, ceiling(control, figure), what)
    alike = [each for each in control if each.conclusion == podmend.conclusion]
    if terms.hoped and alike:
        limit = max(ceiling(alike, "concluded_after"), max(values(alike, "concluded_after")) + terms.lateness)
        yield from above(podmend, "concluded_after", limit, "s to conclude")


def losses_in_counts(terms: Terms, control: list[Figures], podmend: Figures) -> Iterator[str]:
    if podmend.ready < min(values(control, "ready")):
        yield f"{podmend.ready} of {podmend.wanted} replicas ready"
    yield from above(podmend, "refused", max(values(control, "refused")), "requests refused")
    if not terms.must_win:  # a win is had by replacing or restarting
        for figure, what in COUNTS.items():
            yield from above(podmend, figure, max(values(control, figure)), what)


def wins_over_time(control: list[Figures], podmend: Figures) -> bool:
    bests = {figure: min(values(control, figure)) for figure in COSTS}
    return any(best > LEAST_SPREAD[figure] and getattr(podmend, figure) * WIN_FACTOR <= best
               for figure, best in bests.items())


def wins_in_counts(control: list[Figures], podmend: Figures) -> bool:
    return podmend.ready >= podmend.wanted > max(values(control, "ready"))


def judge(result: Result, by_counts: bool) -> Verdict:
    terms, control, podmend = result.terms, result.control, result.podmend
    if result.error or not podmend:
        return Verdict("ERROR", (result.error or "no figures",))
    if min(values(control, "restarts")) < terms.restarts:
        return Verdict("ERROR", (f"the control restarted fewer than {terms.restarts} containers",))
    losses, wins = (losses_in_counts, wins_in_counts) if by_counts else (losses_over_time, wins_over_time)
    if reasons := (*losses(terms, control, podmend), *losses_in_kind(terms, control, podmend)):
        return Verdict("LOSES", reasons)
    if wins(control, podmend):
        return Verdict("wins")
    return Verdict("DOES NOT WIN" if terms.must_win else "no worse")
