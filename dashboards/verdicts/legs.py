"""The verdict for one leg of a run, against what that leg usually does."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import median

from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text, verbatim, zh_duration
from dashboards.verdicts.types import RED, JobFacts, Judgement, Verdict
from ingest.names import is_setup
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category

HABIT_RUNS = 9  # that really tested: enough for the median to ignore a few odd ones
ENOUGH_TESTS = 0.5  # of the usual number; suites grow and shrink, but seldom by half
NEW_NORMAL_AFTER = 4  # runs in a row with a smaller, steady count: someone meant it
STEADY_SHARE = 0.8  # counts are steady when the least is above this share of the most
FORGET_AFTER = 30  # runs in a row with no tests and no sign of why: a month of nights
STARVED_AFTER_S = 12 * 3600  # half of the wait after which GitHub gives up on a job

_TESTING = Pattern(r"(?i)test|benchmark")
_AROUND_TESTING = Pattern(r"(?i)upload|report|publish|result|notify|summary|check (?:if|whether)|fail")


@dataclass
class Habit:
    """What a leg usually does when it tests."""

    counts: deque[int] = field(default_factory=lambda: deque(maxlen=HABIT_RUNS))
    steps: deque[set[str]] = field(default_factory=lambda: deque(maxlen=HABIT_RUNS))
    low_counts: list[int] = field(default_factory=list)  # since it last ran enough tests
    skips_in_a_row: int = 0

    def usual_count(self) -> float:
        return median(self.counts) if self.counts else 0

    def usual_steps(self) -> set[str]:
        """The steps that ran tests in most runs."""
        if self.steps and self.steps.count(self.steps[0]) == len(self.steps):  # as nearly always, and far quicker
            return self.steps[0]

        runs_with_step: Counter[str] = Counter()
        for steps in self.steps:
            runs_with_step.update(steps)

        half = len(self.steps) / 2
        return {step for step, runs in runs_with_step.items() if runs > half}

    def usually_tests(self) -> bool:
        return bool(self.usual_count() or self.usual_steps())

    def note_pass(self, tests_run: int | None, test_steps: set[str]) -> None:
        self.low_counts.clear()
        if tests_run:
            self.counts.append(tests_run)

        if tests_run is None:
            # No log was read, which is no evidence against the steps that earlier logs named.
            test_steps = test_steps | self.usual_steps()
        self.steps.append(test_steps)

    def note_red(self, jobs: Sequence[JobFacts]) -> None:
        """Until it has passed, the steps whose tests failed are all that is known. Their count may be far off."""
        failed = {step for job in jobs for step in job.test_steps if job.steps.get(step) == "failure"}
        if failed and not self.usually_tests():
            self.steps.clear()
            self.steps.append(failed)

    def has_new_normal(self) -> bool:
        """Whether the low counts have lasted so long that they are no longer news."""
        if len(self.low_counts) > FORGET_AFTER:
            return True
        if len(self.low_counts) <= NEW_NORMAL_AFTER:
            return False

        latest = self.low_counts[-(NEW_NORMAL_AFTER + 1) :]
        return min(latest) > STEADY_SHARE * max(latest)


def severity(judgement: Judgement) -> int:
    """Of a red judgement. The worst is the least."""
    return RED.index(judgement.verdict)


def judge_leg(habit: Habit, jobs: Sequence[JobFacts], *, run_is_green: bool, run_finished: bool) -> Judgement | None:
    """Also teaches the habit. None for a leg that was skipped and that nobody would miss."""
    if red := _worst_red(jobs):
        habit.note_red(jobs)
        return red

    job_id = jobs[0].id
    conclusions = {job.conclusion for job in jobs}
    if "" in conclusions and not run_finished:
        return Judgement(Verdict.RUNNING, job_id=job_id)
    if conclusions - {"success", "skipped"}:
        return Judgement(Verdict.SUPERSEDED, job_id=job_id)
    if conclusions == {"skipped"}:
        # In a run that is not green, a job is skipped because another failed.
        return _judge_skipped(habit, job_id) if run_is_green else None

    return _judge_green(habit, jobs)


def _worst_red(jobs: Sequence[JobFacts]) -> Judgement | None:
    reds = []
    for job in jobs:
        if red := _red(job):
            reds.append(red)
    return min(reds, key=severity, default=None)


def _red(job: JobFacts) -> Judgement | None:
    if job.category == Category.TIMEOUT or job.conclusion == "timed_out":
        return Judgement(Verdict.HUNG, _how_it_hung(job), job.id)

    waited_too_long = job.conclusion == "cancelled" and (job.waited_s or 0) >= STARVED_AFTER_S
    if job.given_up_on or waited_too_long:
        return Judgement(Verdict.STARVED, _how_it_starved(job), job.id)

    if job.conclusion == "failure" or job.category == Category.RUNNER_LOST:
        reason = verbatim(job.error) or Text("It failed.", "运行失败。")
        return Judgement(Verdict.FAILED, reason, job.id, is_vague=not job.error_is_specific)

    return None


def _how_it_hung(job: JobFacts) -> Text:
    where = f" in “{job.step}”" if job.step else ""
    zh_where = f"在“{job.step}”中" if job.step else ""
    if job.tests_run and job.tests_finished and not job.tests_failed:
        return Text(
            f"Its {words.count(job.tests_run, 'test')} passed, and then it hung{where}.",
            f"{job.tests_run:,} 个测试通过后，作业{zh_where}卡住。",
        )
    return Text(f"It timed out{where}.", f"作业{zh_where}超时。")


def _how_it_starved(job: JobFacts) -> Text:
    if not job.waited_s:
        return Text("No runner took it.", "没有运行器接手该作业。")
    return Text(
        f"It got no runner in {words.duration(job.waited_s)}.",
        f"等待 {zh_duration(job.waited_s)}仍没有可用的运行器。",
    )


def _judge_skipped(habit: Habit, job_id: int) -> Judgement | None:
    habit.skips_in_a_row += 1
    if habit.usually_tests() and habit.skips_in_a_row <= FORGET_AFTER:
        return Judgement(Verdict.UNTESTED, Text("The job was skipped.", "该作业被跳过。"), job_id)
    return None


def _judge_green(habit: Habit, jobs: Sequence[JobFacts]) -> Judgement:
    habit.skips_in_a_row = 0
    job_id = jobs[0].id
    tests_run = _tests_run(jobs)

    if reason := _sign_of_no_tests(habit, jobs, tests_run):
        return Judgement(Verdict.UNTESTED, reason, job_id)

    usual_count = habit.usual_count()
    if tests_run is not None and tests_run < ENOUGH_TESTS * usual_count:
        habit.low_counts.append(tests_run)
        if not habit.has_new_normal():
            return Judgement(Verdict.UNTESTED, _too_few(tests_run, usual_count), job_id)
        habit.counts.clear()

    habit.note_pass(tests_run, _test_steps(jobs))
    return Judgement(Verdict.PASSED, tests_ran(tests_run), job_id)


def tests_ran(count: int | None) -> Text:
    return Text(f"{words.count(count, 'test')} ran.", f"运行了 {count:,} 个测试。") if count else NOTHING


def _tests_run(jobs: Sequence[JobFacts]) -> int | None:
    """Unknown unless it is known for every job that ran."""
    total = 0
    for job in jobs:
        if job.conclusion == "skipped":
            continue
        if job.tests_run is None:
            return None
        total += job.tests_run
    return total


def _sign_of_no_tests(habit: Habit, jobs: Sequence[JobFacts], tests_run: int | None) -> Text | None:
    for job in jobs:
        if job.untested_marker:
            return Text(f"Its log says “{job.untested_marker}”.", f"日志中写着“{job.untested_marker}”。")

    if tests_run:
        return None

    if step := _skipped_test_step(habit, jobs):
        return Text(f"The step “{step}” was skipped.", f"步骤“{step}”被跳过。")
    if tests_run == 0 and any(job.all_skipped for job in jobs):
        return Text("Every test was skipped.", "所有测试都被跳过。")
    return None


def _skipped_test_step(habit: Habit, jobs: Sequence[JobFacts]) -> str | None:
    """The first of the steps that usually test, if all of them were skipped."""
    usual_steps = habit.usual_steps()
    skipped = []
    for job in jobs:
        for step in sorted(usual_steps & job.steps.keys()):
            if job.steps[step] != "skipped":
                return None
            skipped.append(step)
    return skipped[0] if skipped else None


def _too_few(tests_run: int, usual_count: float) -> Text:
    how_many = f"Only {tests_run:,}" if tests_run else "None"
    usual = words.count(round(usual_count), "test")
    zh_how_many = f"只运行了 {tests_run:,} 个" if tests_run else "一个也没有运行"
    return Text(f"{how_many} of the usual {usual} ran.", f"平时有 {round(usual_count):,} 个测试，这次{zh_how_many}。")


def _test_steps(jobs: Sequence[JobFacts]) -> set[str]:
    """The steps in which the logs show tests, or else those that are named like it."""
    shown_by_logs: set[str] = set()
    for job in jobs:
        shown_by_logs.update(job.test_steps)
    if shown_by_logs:
        return shown_by_logs

    named_like_tests = set()
    for job in jobs:
        for step, conclusion in job.steps.items():
            if conclusion == "success" and is_named_like_tests(step):
                named_like_tests.add(step)
    return named_like_tests


@lru_cache(maxsize=20_000)  # every night repeats the same few names
def is_named_like_tests(step: str) -> bool:
    if not _TESTING.search(step):
        return False
    if is_setup(step) or _AROUND_TESTING.search(step):
        return False

    # "Build and test" tests, and "Test the build" does not.
    _, build, after_build = step.lower().rpartition("build")
    return not build or "test" in after_build
