"""The decisions of a window, added up: those that were made, and those that would have been."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet, Sum
from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.reruns.advice import gpu_hours
from dashboards.reruns.models import Decision, Outcome
from dashboards.reruns.reasons import GRANTED, OVER_LIMIT, UNTOLD, Reason


class Group(NamedTuple):
    is_live: bool
    reason: str
    outcome: str
    runs: int
    waited_s: float | None
    gpu_s: float | None
    assumed: int


class Left(BaseModel):
    reason: Reason
    text: str
    runs: int
    rerun: int = Field(description="By people")
    passed: int = Field(description="When people re-ran them")


class Tally(BaseModel):
    """A run counts once for each attempt that ended red."""

    runs: int
    untold: int = Field(description="That lack a log, or are not judged yet. With any, the rest are lower bounds")
    rerun: int | None = Field(description="That ciwatch re-ran, or would have; null if none, and some are untold")
    passed: int
    failed: int
    going: int
    other: int = Field(description="Whose re-run was cancelled, or ended in a way that is not known")
    not_rerun: int = Field(description="Nobody re-ran them, so nothing is known, and nothing counts as saved")
    waited_s: float | None = Field(description="From the run's end to the re-run, for those that passed")
    gpu_s: float | None = Field(description="Estimated for a trial; otherwise what they have cost so far")
    assumed: bool = Field(description="A job's length, or a pool's number of GPUs, is not known")
    left: list[Left]

    @property
    def left_and_passed(self) -> int:
        return sum(each.passed for each in self.left)

    @property
    def over_limit(self) -> int:
        return sum(each.runs for each in self.left if each.reason in OVER_LIMIT)

    @property
    def pending(self) -> int:
        return sum(each.runs for each in self.left if each.reason == Reason.PENDING)

    @property
    def without_logs(self) -> int:
        return self.untold - self.pending


def groups_of(decisions: QuerySet[Decision]) -> list[Group]:
    grouped = decisions.values_list("is_live", "reason", "outcome").order_by()
    assumed = Count("id", filter=Q(is_assumed=True))
    return list(
        map(Group._make, grouped.annotate(Count("id"), Sum("waited_s"), Sum("estimate_gpu_s"), assumed=assumed))
    )


def _runs(groups: Sequence[Group], *outcomes: Outcome) -> int:
    return sum(group.runs for group in groups if not outcomes or group.outcome in outcomes)


def tally_of(groups: Sequence[Group]) -> Tally:
    granted = [group for group in groups if group.reason in GRANTED]
    untold = _runs([group for group in groups if group.reason in UNTOLD])
    is_known = bool(granted) or not untold
    waits = [group.waited_s for group in granted if group.outcome == Outcome.PASSED and group.waited_s is not None]

    left = []
    for reason in Reason:
        own = [group for group in groups if group.reason == reason]
        if own and reason not in GRANTED:
            rerun = _runs(own) - _runs(own, Outcome.NONE)
            passed = _runs(own, Outcome.PASSED)
            left.append(Left(reason=reason, text=reason.label, runs=_runs(own), rerun=rerun, passed=passed))

    return Tally(
        runs=_runs(groups),
        untold=untold,
        rerun=_runs(granted) if is_known else None,
        passed=_runs(granted, Outcome.PASSED),
        failed=_runs(granted, Outcome.FAILED),
        going=_runs(granted, Outcome.GOING),
        other=_runs(granted, Outcome.OTHER),
        not_rerun=_runs(granted, Outcome.NONE),
        waited_s=sum(waits) if waits else None,
        gpu_s=sum(group.gpu_s or 0 for group in granted) if is_known else None,
        assumed=any(group.assumed for group in granted),
        left=sorted(left, key=lambda each: (-each.passed, -each.runs)),
    )


def trial_in_words(tally: Tally) -> str:
    runs = words.count(tally.runs, "failed attempt")
    if not tally.runs:
        return "No run failed while automatic re-runs were off."
    if tally.rerun is None:
        unknown = [f"{tally.without_logs:,} lack a log"] * bool(tally.without_logs)
        unknown += [f"{tally.pending:,} are not judged yet"] * bool(tally.pending)
        return f"ciwatch cannot tell what it would have re-run: of {runs}, {' and '.join(unknown)}."
    if not tally.rerun:
        return f"ciwatch would have re-run none of {runs}."

    sentence = f"Of {runs}, ciwatch would have re-run {words.at_least(f'{tally.rerun:,}', bool(tally.untold))}."
    by_people = tally.rerun - tally.not_rerun
    if not by_people:
        return f"{sentence} Nobody re-ran any of those, so it is not known whether that would have helped."
    return f"{sentence} People re-ran {by_people:,} of those, and {tally.passed:,} then passed."


def live_in_words(tally: Tally) -> str:
    runs = words.count(tally.runs, "failed attempt")
    if not tally.runs:
        return "No run has failed while automatic re-runs were on."
    if not tally.rerun:
        return f"ciwatch re-ran none of {runs}."
    sentence = f"Of {runs}, ciwatch re-ran {tally.rerun:,}, and {tally.passed:,} then passed."
    return f"{sentence} That has cost {gpu_hours(tally.gpu_s)} GPU-hours." if tally.gpu_s else sentence
