"""An honest verdict for a run, from those of its legs. What is usual is learned from the runs before it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dashboards.kit import words
from dashboards.kit.languages import Text, zh_listing
from dashboards.verdicts.legs import ENOUGH_TESTS, FORGET_AFTER, Habit, judge_leg, severity, tests_ran
from dashboards.verdicts.types import RED, JobFacts, Judgement, Verdict
from ingest.names import readable


@dataclass
class _Leg:
    jobs: list[JobFacts]
    usual_size: float  # in tests, as it stood before this run

    @property
    def tests_run(self) -> int:
        return sum(job.tests_run or 0 for job in self.jobs)

    @property
    def tests_failed(self) -> int:
        return sum(job.tests_failed for job in self.jobs)


class Judge:
    """Give it a workflow's runs oldest first."""

    def __init__(self) -> None:
        self.habits: dict[str, Habit] = defaultdict(Habit)
        self.unmended: set[str] = set()  # the legs that were red in a red run, and have not passed since
        self.greens_since_red = 0

    def judge(self, conclusion: str, finished: bool, jobs: Sequence[JobFacts]) -> Judgement:
        is_green = finished and conclusion in ("success", "skipped")
        legs = self._legs(jobs)

        by_leg = {}
        for family, leg in legs.items():
            judgement = judge_leg(self.habits[family], leg.jobs, run_is_green=is_green, run_finished=finished)
            if judgement:
                by_leg[family] = judgement

        if not finished:
            overall = Judgement(Verdict.RUNNING)
        elif conclusion == "skipped":
            overall = self._judge_skipped()
        elif conclusion == "success":
            overall = _judge_green(legs, by_leg)
        else:
            overall = _judge_not_green(conclusion, legs, by_leg)

        if finished:
            overall = self._follow_streak(overall, by_leg, len(legs))
        overall.legs = by_leg
        return overall

    def _follow_streak(self, overall: Judgement, by_leg: dict[str, Judgement], leg_count: int) -> Judgement:
        """A run that is green only because its red job did not test has not passed, whatever the others ran."""
        self.unmended.difference_update(_families_with(by_leg, Verdict.PASSED))
        if overall.verdict in RED:
            self.unmended.update(_families_with(by_leg, *RED))
            self.greens_since_red = 0
        if overall.verdict != Verdict.PASSED:
            return overall

        self.greens_since_red += 1
        dodging = [family for family in _families_with(by_leg, Verdict.UNTESTED) if family in self.unmended]
        if not dodging or self.greens_since_red > FORGET_AFTER:
            self.unmended.clear()
            return overall

        untested = _for_whole_run(dodging[0], by_leg[dodging[0]], leg_count)
        reason = untested.reason
        untested.reason = Text(f"{reason.en} It was red when it last tested.", f"{reason.zh}它上次运行测试时是失败的。")
        untested.is_partial = True
        return untested

    def _legs(self, jobs: Sequence[JobFacts]) -> dict[str, _Leg]:
        legs: dict[str, _Leg] = {}
        for job in jobs:
            if job.family not in legs:
                legs[job.family] = _Leg(jobs=[], usual_size=_usual_size(self.habits[job.family]))
            legs[job.family].jobs.append(job)
        return legs

    def _judge_skipped(self) -> Judgement:
        usually_tests = any(habit.usually_tests() for habit in self.habits.values())
        verdict = Verdict.UNTESTED if usually_tests else Verdict.SUPERSEDED
        return Judgement(verdict, Text("The whole run was skipped.", "整次运行被跳过。"))


def _usual_size(habit: Habit) -> float:
    """A leg whose tests have never been counted stands for one test."""
    if count := habit.usual_count():
        return count
    return 1 if habit.usual_steps() else 0


def _families_with(by_leg: dict[str, Judgement], *verdicts: Verdict) -> list[str]:
    return [family for family, judgement in by_leg.items() if judgement.verdict in verdicts]


def _for_whole_run(family: str, judgement: Judgement, leg_count: int) -> Judgement:
    """One leg's judgement as the run's, saying which leg it was if there are several."""
    reason = judgement.reason
    if leg_count > 1:
        name = readable(family)
        reason = Text(f"{name}: {reason.en}", f"{name}：{reason.zh}")
    return Judgement(judgement.verdict, reason, judgement.job_id, judgement.is_vague)


def _judge_not_green(conclusion: str, legs: dict[str, _Leg], by_leg: dict[str, Judgement]) -> Judgement:
    if red := _families_with(by_leg, *RED):
        # A job that only sums up the others fails with them and cannot say why, so one that can comes first.
        explained = [family for family in red if not by_leg[family].is_vague]
        worst = min(explained or red, key=lambda family: severity(by_leg[family]))
        return _for_whole_run(worst, by_leg[worst], len(legs))

    if conclusion == "timed_out":
        return Judgement(Verdict.HUNG, Text("It timed out.", "运行超时。"))
    if conclusion in ("failure", "startup_failure"):
        return Judgement(Verdict.FAILED, _failed_without_a_job(legs))
    if conclusion == "cancelled":
        return Judgement(Verdict.SUPERSEDED, Text("It was cancelled.", "运行被取消。"))
    return Judgement(Verdict.SUPERSEDED, Text(f"GitHub marked it {conclusion}.", f"GitHub 将其标为 {conclusion}。"))


def _failed_without_a_job(legs: dict[str, _Leg]) -> Text:
    unended = [readable(family) for family, leg in legs.items() if not any(job.conclusion for job in leg.jobs)]
    if unended:
        return Text(
            f"It failed, and GitHub has not said how {words.listing(unended)} ended.",
            f"运行失败，GitHub 未给出 {zh_listing(unended)} 的结果。",
        )
    if legs:
        return Text(
            "It failed, though none of its jobs did; GitHub's page says why.",
            "运行失败，但没有作业失败；原因见 GitHub 页面。",
        )
    return Text(
        "It failed, and GitHub lists no job of it; its page there says why.",
        "运行失败，GitHub 未列出任何作业；原因见 GitHub 页面。",
    )


def _judge_green(legs: dict[str, _Leg], by_leg: dict[str, Judgement]) -> Judgement:
    untested = _families_with(by_leg, Verdict.UNTESTED)
    if untested and not _tested_enough(legs, set(untested)):
        largest = max(untested, key=lambda family: legs[family].usual_size)
        return _for_whole_run(largest, by_leg[largest], len(legs))

    notes = []
    if tests_run := sum(leg.tests_run for leg in legs.values()):
        notes.append(tests_ran(tests_run))
    if untested:
        names = [readable(family) for family in untested]
        notes.append(Text(f"Untested: {words.listing(names)}.", f"未运行测试：{zh_listing(names)}。"))

    if tests_failed := sum(leg.tests_failed for leg in legs.values()):
        notes.append(
            Text(
                f"{words.count(tests_failed, 'test')} failed without failing the run.",
                f"{tests_failed:,} 个测试失败，但运行仍显示成功。",
            )
        )
    elif red := [readable(family) for family in _families_with(by_leg, *RED)]:
        notes.append(Text(f"Allowed to fail: {words.listing(red)}.", f"允许失败：{zh_listing(red)}。"))

    reason = Text(" ".join(note.en for note in notes), "".join(note.zh for note in notes))
    return Judgement(Verdict.PASSED, reason)


def _tested_enough(legs: dict[str, _Leg], untested: set[str]) -> bool:
    """An untested leg counts for what it ran, and any other for its usual size, since its log may be unread."""
    tested: float = 0
    for family, leg in legs.items():
        if family in untested or not leg.usual_size:
            tested += leg.tests_run
        else:
            tested += leg.usual_size

    usual = sum(leg.usual_size for leg in legs.values())
    return tested > 0 and tested >= ENOUGH_TESTS * usual
