"""One incident on both sides at once: deploys its copies, strikes them, and takes their figures."""

import contextlib
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from figures import Figures, Result
from incident import Incident
from sides import Side, at_once
from trial import Trial

SETTLE_TIMEOUT = 90
POLL = 1


@dataclass(frozen=True)
class Settings:
    short: bool
    copies: int  # on the control's side
    scale: float  # of the windows


def say(text: str) -> None:
    print(f"outcomes: {time.strftime('%T')} {text}", file=sys.stderr, flush=True)


class Experiment:
    """An error ends up in the result, since the other incidents' figures are still worth having."""

    def __init__(self, incident: Incident, sides: list[Side], settings: Settings) -> None:
        self.incident, self._sides, self._settings = incident, sides, settings
        self.result = Result(incident.name, incident.terms)
        self.disturbed = threading.Event()
        self._trials: list[Trial] = []

    def deploy(self) -> None:
        with self._noting_errors():
            at_once(lambda side: self.incident.prepare(side.cluster), self._sides)
            control, podmend = self._sides
            self._trials = [Trial(side, self.incident.name) for side in [control] * self._settings.copies + [podmend]]
            at_once(self.incident.deploy, self._trials)

    def run(self) -> None:
        if not self.result.error:
            say(f"{self.incident.name} begins")
            with self._noting_errors():
                *control, podmend = self._strike_and_measure()
                at_once(Side.check, self._sides)
                self.result.control, self.result.podmend = control, podmend
        self.disturbed.set()
        with self._noting_errors():
            at_once(lambda trial: trial.cleanup.close(), self._trials)
        say(f"{self.incident.name} has ended")

    def _strike_and_measure(self) -> list[Figures]:
        start = time.monotonic()
        with ThreadPoolExecutor(len(self._trials)) as threads, contextlib.ExitStack() as clients:
            for trial in self._trials if self.incident.has_service else []:
                clients.callback(trial.start_client().cancel)
            at_once(lambda side: self.incident.disturb(side.cluster), self._sides)
            self.disturbed.set()
            strikes = {trial: threads.submit(self.incident.strike, trial) for trial in self._trials}
            figures = at_once(lambda trial: self._measure(trial, strikes[trial], start), self._trials)
        for strike in strikes.values():
            strike.result()
        return figures

    def _measure(self, trial: Trial, strike: Future[None], start: float) -> Figures:
        short = self._settings.short
        end = time.monotonic() + SETTLE_TIMEOUT if short else start + self.incident.window * self._settings.scale
        conclusion, since, is_over = self.incident.conclusion(trial), start, False
        while not is_over:
            time.sleep(max(0, min(POLL, end - time.monotonic())))
            if strike.done():
                strike.result()
            is_over = time.monotonic() >= end or (short and strike.done() and self.incident.settled(trial))
            if (current := self.incident.conclusion(trial)) != conclusion:
                conclusion, since = current, time.monotonic()
        meter = trial.meter
        return Figures(requests=meter.requests, failed=meter.failed, refused=meter.refused,
                       lost_seconds=round(meter.lost_seconds(), 1), conclusion=conclusion,
                       concluded_after=round(since - start, 1), replaced=len(meter.ended),
                       restarts=sum(meter.restarts.values()), ready=len(meter.addresses), wanted=meter.wanted,
                       log=trial.find_log() if self.incident.terms.has_log else None)  # last, since it takes seconds

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.result.error = self.result.error or " ".join(str(error).replace("|", " ").split())[:200] or repr(error)
