"""The verdict can say no, for each figure. These tests need no node."""

from dataclasses import replace

import pytest

from figures import Figures, Result, Terms
from table import format_table
from verdict import judge

WELL = Figures(requests=1800, failed=0, refused=0, lost_seconds=0, conclusion="3/3 ready", concluded_after=0,
               log="logs --previous", replaced=0, restarts=3, ready=3, wanted=3)
WIN = Terms(must_win=True)
ROLLOUT = Terms(hoped="rollout failed", lateness=180)


def result(terms: Terms, control: list[dict], podmend: dict) -> Result:
    return Result("incident", terms, [replace(WELL, **each) for each in control], replace(WELL, **podmend))


def word(terms: Terms, control: list[dict], podmend: dict, by_counts: bool = False) -> str:
    verdict = judge(result(terms, control, podmend), by_counts)
    assert verdict.passed == verdict.word.islower()
    return verdict.word


@pytest.mark.parametrize("figure", ["failed", "lost_seconds"])
@pytest.mark.parametrize("control, podmend, expected", [
    ((30, 40), 50, "no worse"), ((30, 40), 51, "LOSES"), ((0, 0), 3, "no worse"), ((0, 0), 7, "LOSES"),
    ((1000, 1000), 1050, "no worse"), ((1000, 1000), 1051, "LOSES")])
def test_a_loss_is_what_exceeds_the_spread(figure: str, control: tuple, podmend: int, expected: str) -> None:
    assert word(Terms(), [{figure: each} for each in control], {figure: podmend}) == expected


@pytest.mark.parametrize("figure", ["failed", "lost_seconds"])
@pytest.mark.parametrize("control, podmend, expected", [
    ((500, 600), 50, "wins"), ((500, 600), 51, "DOES NOT WIN"), ((0, 0), 0, "DOES NOT WIN"),
    ((0, 600), 0, "DOES NOT WIN")])
def test_a_win_is_a_tenth_of_the_best_copy(figure: str, control: tuple, podmend: int, expected: str) -> None:
    assert word(WIN, [{figure: each} for each in control], {figure: podmend}) == expected


@pytest.mark.parametrize("loss", [{"failed": 14}, {"log": None}])
def test_a_win_in_one_figure_does_not_pay_for_a_loss_in_another(loss: dict) -> None:
    assert word(WIN, [{"lost_seconds": 600}] * 2, loss) == "LOSES"


def test_the_log_may_move_and_is_owed_only_where_the_control_has_it() -> None:
    assert word(Terms(), [{}, {}], {"log": "get events"}) == "no worse"
    assert word(Terms(), [{}, {"log": None}], {"log": None}) == "no worse"


@pytest.mark.parametrize("conclusion, after, expected", [
    ("rollout failed", 362, "no worse"), ("rollout failed", 363, "LOSES"), ("progressing", 1, "LOSES"),
    ("rolled out", 20, "LOSES")])
def test_a_rollout_may_fail_one_deadline_later(conclusion: str, after: int, expected: str) -> None:
    control = [{"conclusion": "rollout failed", "concluded_after": seconds} for seconds in (181, 182)]
    assert word(ROLLOUT, control, {"conclusion": conclusion, "concluded_after": after}) == expected


@pytest.mark.parametrize("by_counts", [False, True])
def test_a_job_that_is_complete_without_its_work_loses(by_counts: bool) -> None:
    control = [{"conclusion": "Complete, work done"}] * 2
    assert word(Terms(hoped="Complete, work done"), control, {"conclusion": "Complete, work undone"},
                by_counts) == "LOSES"


@pytest.mark.parametrize("loss", [{"ready": 2}, {"refused": 1}, {"replaced": 1}, {"restarts": 4}, {"log": None}])
def test_each_count_can_lose(loss: dict) -> None:
    assert word(Terms(), [{}, {}], loss, by_counts=True) == "LOSES"


def test_counts_ignore_times() -> None:
    slow = {"failed": 99, "lost_seconds": 99, "concluded_after": 99}
    assert word(Terms(hoped=WELL.conclusion), [{}, {}], slow, by_counts=True) == "no worse"


@pytest.mark.parametrize("control, podmend, expected", [(2, 3, "wins"), (2, 2, "DOES NOT WIN"), (3, 3, "DOES NOT WIN")])
def test_a_win_by_counts_has_the_replicas_that_the_control_lacks(control: int, podmend: int, expected: str) -> None:
    assert word(WIN, [{"ready": control}] * 2, {"ready": podmend, "replaced": 1}, by_counts=True) == expected


def test_an_incident_that_did_not_happen_does_not_pass() -> None:
    assert word(Terms(restarts=3), [{}, {"restarts": 0}], {}) == "ERROR"
    assert not judge(Result("incident", Terms(), error="the pods did not start"), by_counts=False).passed


def test_the_table_has_both_sides_and_the_reason() -> None:
    lost = result(Terms(), [{"failed": 1}, {"failed": 2}], {"failed": 14, "log": None})
    row = format_table([(lost, judge(lost, by_counts=False))], by_counts=False).splitlines()[-1]
    assert "| 1 to 2 of 1800 → 14 of 1800 |" in row
    assert row.endswith("| logs --previous → gone | LOSES: 14 failed requests, over 5; the log is gone |")
