"""The results as a Markdown table. Each cell has the kubelet alone, an arrow, and podmend."""

from collections.abc import Callable, Iterable

from figures import Figures, Result
from verdict import Verdict, values

Cell = Callable[[list[Figures]], str]

LEGEND = "Each cell: the kubelet alone (the range of its copies) → with podmend."


def span(copies: list[Figures], figure: str) -> str:
    return either((f"{pick(values(copies, figure)):.0f}" for pick in (min, max)), " to ")


def either(texts: Iterable[str], separator: str = " or ") -> str:
    return separator.join(dict.fromkeys(texts))


def number(figure: str) -> Cell:
    return lambda copies: span(copies, figure)


def of_requests(figure: str) -> Cell:
    def cell(copies: list[Figures]) -> str:
        requests = max(values(copies, "requests"))
        return f"{span(copies, figure)} of {requests}" if requests else "-"

    return cell


def conclusion(copies: list[Figures]) -> str:
    return either(each.conclusion for each in copies)


def timed_conclusion(copies: list[Figures]) -> str:
    return f"{conclusion(copies)} at {span(copies, 'concluded_after')} s"


def log(copies: list[Figures]) -> str:
    return either(each.log or "gone" for each in copies)


OVER_TIME = {"Failed requests": of_requests("failed"), "Replica-seconds lost": number("lost_seconds"),
             "The controller concluded": timed_conclusion, "The crash's log": log}
BY_COUNTS = {"Requests refused": of_requests("refused"), "Pods replaced": number("replaced"),
             "Containers restarted": number("restarts"), "Replicas ready": number("ready"),
             "The controller concluded": conclusion, "The crash's log": log}


def format_table(judged: list[tuple[Result, Verdict]], by_counts: bool) -> str:
    def both_sides(result: Result, cell: Cell) -> str:
        if not result.podmend or (cell is log and not result.terms.has_log):
            return "-"
        return f"{cell(result.control)} → {cell([result.podmend])}"

    columns = BY_COUNTS if by_counts else OVER_TIME
    rows = [["Incident", "podmend must", *columns, "Verdict"], ["---"] * (len(columns) + 3)]
    rows += [[result.name, "win" if result.terms.must_win else "not lose",
              *(both_sides(result, cell) for cell in columns.values()), str(verdict)] for result, verdict in judged]
    return "\n".join([LEGEND, "", *(f"| {' | '.join(row)} |" for row in rows)])
