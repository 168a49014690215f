"""An honest verdict for a run. What is usual for each job is learned from the runs before it."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median

from dashboards.kit.words import count, duration, listing
from ingest.names import is_setup

USUAL_OF = 9  # the last runs in which a job really tested
NEW_NORMAL_AFTER = 4  # runs in a row with a smaller, steady count
FORGET_AFTER = 30  # runs in a row with no tests and no sign of why
STARVED_AFTER_S = 12 * 3600
_TEST_STEP = re.compile(r"(?i)test|benchmark")
_AROUND_TESTS = re.compile(r"(?i)upload|report|publish|result|notify|build(?!.*test)|summary|check (?:if|whether)|fail")


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    HUNG = "hung"
    STARVED = "starved"
    UNTESTED = "untested"
    SUPERSEDED = "superseded"
    MISSED = "missed"
    RUNNING = "running"


RED = (Verdict.FAILED, Verdict.HUNG, Verdict.STARVED)


@dataclass
class JobFacts:
    id: int
    family: str
    conclusion: str
    category: str = ""  # of its cause
    error: str = ""
    step: str = ""  # where it ended
    waited_s: float | None = None  # if it never got a runner
    queue_expired: bool = False
    tests_run: int | None = None
    tests_failed: int = 0
    tests_finished: bool = True
    all_skipped: bool = False  # a test runner ran, and ran nothing
    marker: str = ""
    test_steps: Sequence[str] = ()
    steps: dict[str, str] = field(default_factory=dict)  # conclusions by name


@dataclass
class Judged:
    verdict: Verdict
    reason: str = ""
    job_id: int | None = None  # the one that shows why
    legs: dict[str, "Judged"] = field(default_factory=dict)


@dataclass
class Habit:
    """What a job usually does when it tests."""

    counts: deque[int] = field(default_factory=lambda: deque(maxlen=USUAL_OF))
    steps: deque[set[str]] = field(default_factory=lambda: deque(maxlen=USUAL_OF))
    low_counts: list[int] = field(default_factory=list)
    skips_in_a_row: int = 0

    @property
    def tests(self) -> float:
        return median(self.counts) if self.counts else 0

    def usual_steps(self) -> set[str]:
        return {
            step for step in set().union(*self.steps) if sum(step in each for each in self.steps) > len(self.steps) / 2
        }


def _test_steps(jobs: Sequence[JobFacts]) -> set[str]:
    named = {step for job in jobs for step in job.test_steps}
    ran = {name for job in jobs for name, conclusion in job.steps.items() if conclusion == "success"}
    return named or {
        name for name in ran if _TEST_STEP.search(name) and not (is_setup(name) or _AROUND_TESTS.search(name))
    }


def _red(job: JobFacts) -> Judged | None:
    if job.category == "timeout" or job.conclusion == "timed_out":
        where = f" in “{job.step}”" if job.step else ""
        if job.tests_run and not job.tests_failed and job.tests_finished:
            return Judged(Verdict.HUNG, f"Its {count(job.tests_run, 'test')} passed, and then it hung{where}.", job.id)
        return Judged(Verdict.HUNG, f"It timed out{where}.", job.id)
    if job.queue_expired or (job.waited_s or 0) >= STARVED_AFTER_S:
        return Judged(Verdict.STARVED, f"It got no runner in {duration(job.waited_s)}.", job.id)
    if job.conclusion == "failure" or job.category == "runner-lost":
        return Judged(Verdict.FAILED, job.error or "It failed.", job.id)
    return None


class Judge:
    """Give it a workflow's runs oldest first."""

    def __init__(self) -> None:
        self.habits: dict[str, Habit] = defaultdict(Habit)

    def judge(self, conclusion: str, finished: bool, jobs: Sequence[JobFacts]) -> Judged:
        families = defaultdict(list)
        for job in jobs:
            families[job.family].append(job)
        usual = {family: self.habits[family].tests or bool(self.habits[family].usual_steps()) for family in families}
        green = finished and conclusion in ("success", "skipped")
        legs = {
            family: self._leg(self.habits[family], members, green, finished) for family, members in families.items()
        }
        if not finished:
            result = Judged(Verdict.RUNNING)
        elif green:
            result = self._green(conclusion, legs, families, usual)
        else:
            result = self._not_green(conclusion, legs)
        result.legs = {family: leg for family, leg in legs.items() if leg}
        return result

    @staticmethod
    def _named(family: str, leg: Judged, legs: dict[str, Judged | None]) -> Judged:
        return Judged(leg.verdict, f"{family}: {leg.reason}" if len(legs) > 1 else leg.reason, leg.job_id)

    def _not_green(self, conclusion: str, legs: dict[str, Judged | None]) -> Judged:
        red = [(family, leg) for family, leg in legs.items() if leg and leg.verdict in RED]
        # A job that only sums up the others fails with them, so what went wrong first comes first.
        if red:
            known = [each for each in red if each[1].verdict != Verdict.FAILED or not _says_nothing(each[1].reason)]
            return self._named(*min(known or red, key=lambda each: RED.index(each[1].verdict)), legs)
        if conclusion == "timed_out":
            return Judged(Verdict.HUNG, "It timed out.")
        if conclusion in ("failure", "startup_failure"):
            return Judged(Verdict.FAILED, "It failed before any job did; GitHub's page says why.")
        return Judged(
            Verdict.SUPERSEDED, "It was cancelled." if conclusion == "cancelled" else f"GitHub marked it {conclusion}."
        )

    def _green(
        self,
        conclusion: str,
        legs: dict[str, Judged | None],
        families: dict[str, list[JobFacts]],
        usual: dict[str, float],
    ) -> Judged:
        if conclusion == "skipped":
            tests = any(habit.tests or habit.usual_steps() for habit in self.habits.values())
            return Judged(Verdict.UNTESTED if tests else Verdict.SUPERSEDED, "The whole run was skipped.")
        idle = {family: leg for family, leg in legs.items() if leg and leg.verdict == Verdict.UNTESTED}
        ran = {family: sum(job.tests_run or 0 for job in members) for family, members in families.items()}
        done = sum(ran[family] if family in idle else usual[family] or ran[family] for family in families)
        if idle and (done < sum(usual.values()) / 2 or not done):
            family = max(idle, key=usual.__getitem__)
            return self._named(family, idle[family], legs)
        notes = [f"{count(sum(ran.values()), 'test')} ran."] if any(ran.values()) else []
        notes += [f"Untested: {listing(idle)}."] if idle else []
        if failed := sum(job.tests_failed for members in families.values() for job in members):
            notes.append(f"{count(failed, 'test')} failed without failing the run.")
        elif allowed := [family for family, leg in legs.items() if leg and leg.verdict in RED]:
            notes.append(f"Allowed to fail: {listing(allowed)}.")
        return Judged(Verdict.PASSED, " ".join(notes))

    def _leg(self, habit: Habit, jobs: Sequence[JobFacts], green_run: bool, finished: bool) -> Judged | None:
        if reds := [red for job in jobs if (red := _red(job))]:
            return min(reds, key=lambda red: RED.index(red.verdict))
        conclusions, first = {job.conclusion for job in jobs}, jobs[0].id
        if conclusions - {"success", "skipped"}:
            return Judged(Verdict.SUPERSEDED if finished or "" not in conclusions else Verdict.RUNNING, "", first)
        if conclusions == {"skipped"}:
            expected = green_run and (habit.tests or habit.usual_steps()) and habit.skips_in_a_row < FORGET_AFTER
            habit.skips_in_a_row += green_run
            return Judged(Verdict.UNTESTED, "The job was skipped.", first) if expected else None
        habit.skips_in_a_row = 0
        counts = [job.tests_run for job in jobs if job.conclusion != "skipped"]
        ran = None if None in counts else sum(each or 0 for each in counts)
        if reason := self._untested(habit, jobs, ran):
            return Judged(Verdict.UNTESTED, reason, first)
        habit.low_counts.clear()
        habit.counts.extend([ran] if ran else [])
        habit.steps.append(_test_steps(jobs) | (habit.usual_steps() if ran is None else set()))
        return Judged(Verdict.PASSED, f"{count(ran, 'test')} ran." if ran else "", first)

    @staticmethod
    def _untested(habit: Habit, jobs: Sequence[JobFacts], ran: int | None) -> str:
        if marker := next((job.marker for job in jobs if job.marker), ""):
            return f"Its log says “{marker}”."
        present = [(name, job.steps[name]) for job in jobs for name in sorted(habit.usual_steps()) if name in job.steps]
        if present and not ran and all(conclusion == "skipped" for _, conclusion in present):
            return f"The step “{present[0][0]}” was skipped."
        if ran == 0 and any(job.all_skipped for job in jobs):
            return "Every test was skipped."
        if ran is None or ran >= habit.tests / 2:
            return ""
        habit.low_counts.append(ran)
        latest = habit.low_counts[-NEW_NORMAL_AFTER - 1 :]
        steady = len(latest) > NEW_NORMAL_AFTER and min(latest) > 0.8 * max(latest)
        if steady or len(habit.low_counts) > FORGET_AFTER:
            habit.counts.clear()
            return ""
        return f"{f'Only {ran:,}' if ran else 'None'} of the usual {count(round(habit.tests), 'test')} ran."


def _says_nothing(reason: str) -> bool:
    return reason in ("It failed.", "Failure") or reason.startswith("Process completed with exit code")


def streak(verdicts: Sequence[str]) -> list[int]:
    """The indexes of the red nights since the last pass."""
    last_pass = max((index for index, verdict in enumerate(verdicts) if verdict == Verdict.PASSED), default=-1)
    return [index for index in range(last_pass + 1, len(verdicts)) if verdicts[index] in RED]


def past_streaks(verdicts: Sequence[str]) -> list[tuple[int, int, int]]:
    """For each streak that has ended: its first night, the pass that ended it, and its length."""
    found, red = [], list[int]()
    for index, verdict in enumerate(verdicts):
        if verdict in RED:
            red.append(index)
        elif verdict == Verdict.PASSED and red:
            found.append((red[0], index, len(red)))
            red = []
    return found
