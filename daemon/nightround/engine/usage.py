"""How the device is used: when it is switched off, and whether the application still talks to the monitor.

It counts starts and running time, since the wall clock may be wrong.
"""

import math

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from nightround.stored import Stored

RUNS_REMEMBERED = 8
CUTS_OF_A_HABIT = 2
DAILY = 24  # hours of running
SHORTEST_DAY = 1  # hours; shorter runs follow no timetable
SAFE_PART = 0.75
TOLERATED_LOSS = 0.02  # of open pools, to power cuts
SILENT_STARTS = 3
NIGHT, LEAST_SILENCE, WEEK = 12, 48, 7 * 24  # hours


class DaemonRun(Stored):
    hours: NonNegativeFloat = Field(0, description="How long it lasted, at least.")
    cut: bool = Field(True, description="Whether it ended without warning, or has not ended yet.")


class Usage(Stored):
    runs: list[DaemonRun] = Field([], description="The daemon's latest runs, the present one last.")
    application_seen: bool = Field(False, description="Whether the application has ever held a session.")
    silent_starts: NonNegativeInt = Field(0, description="How often the daemon has started since a session.")
    silent_hours: NonNegativeFloat = Field(
        0, description="For how many hours of running no session has ended."
    )
    busy_hours: NonNegativeFloat = Field(0, description="Hours of running up to the latest session.")
    pauses: list[float] = Field([], description="The latest silences that outlasted a night, in whole hours.")
    date: str = Field("", description="The latest day of running, by the device's clock.")
    session_day: NonNegativeInt = Field(0, description="The latest day of running with a session.")
    blind_day: NonNegativeInt = Field(0, description="The latest day of running that was counted as blind.")

    def start(self) -> None:
        self.runs = [*self.runs[1 - RUNS_REMEMBERED :], DaemonRun()]
        self.silent_starts += 1

    def elapse(self, hours: float) -> None:
        self.runs[-1].hours += hours
        self.silent_hours += hours

    def session_ended(self, day: int) -> None:
        if self.silent_hours > NIGHT:
            self.pauses = [*self.pauses[1 - RUNS_REMEMBERED :], math.ceil(self.silent_hours)]
        self.busy_hours += self.silent_hours
        self.silent_starts, self.silent_hours, self.session_day = 0, 0, day

    @property
    def is_silent(self) -> bool:
        """A device that is left on is judged by its own pauses, once it has shown a week of them."""
        usual = max(LEAST_SILENCE, 1.25 * max(self.pauses, default=0)) if self.busy_hours > WEEK else math.inf
        return self.application_seen and (self.silent_starts >= SILENT_STARTS or self.silent_hours > usual)

    def hours_to_seal(self, waited: float) -> float:
        """How much longer an open pool may wait before a power cut would too probably take it."""
        cuts = [run.hours for run in self.runs[:-1] if run.cut]
        if len(cuts) < CUTS_OF_A_HABIT:
            return math.inf
        if (between_cuts := sum(run.hours for run in self.runs) / len(cuts)) > DAILY:
            return TOLERATED_LOSS * between_cuts - waited
        # A working day is hardly ever much shorter than the shortest of late.
        return SAFE_PART * min(cuts) - self.runs[-1].hours if min(cuts) > SHORTEST_DAY else 0
