"""How much a problem hurts: what it blocks, for how long, and at what cost.

Time and cost count in coarse steps, so that a score stays as it is from one poll to the next.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Concern, Finding, Problem
from dashboards.roles.lookup import Roles, most_important
from dashboards.roles.models import Role
from ingest.models import Repository


class Harm(NamedTuple):
    score: float
    reason: str
    concern: Concern


class _Stake(NamedTuple):
    """What a finding blocks."""

    points: int
    phrase: str  # follows "It"
    is_break: bool = False  # something that worked has stopped, so that it is urgent while it is new
    concern: Concern = Concern.ALERT


class _Step(NamedTuple):
    at_least: float
    points: int
    phrase: str


_BLOCKS_PULL_REQUESTS = _Stake(130, "blocks pull requests", is_break=True)
_STAKES: dict[str, _Stake] = {
    FindingKind.SYNC: _Stake(1000, "keeps ciwatch from seeing anything else"),
    FindingKind.WIDESPREAD: _BLOCKS_PULL_REQUESTS,
    FindingKind.ALL_RED: _BLOCKS_PULL_REQUESTS,
    FindingKind.POOL: _Stake(90, "keeps jobs from starting"),
    FindingKind.BROKEN: _Stake(85, "breaks the default branch", is_break=True),
    FindingKind.JOB: _Stake(85, "breaks the default branch", is_break=True),
    FindingKind.NIGHTLY: _Stake(60, "breaks a test nightly", is_break=True),
    FindingKind.UNTESTED: _Stake(55, "leaves a test nightly saying nothing about the code", is_break=True),
    FindingKind.BENCHMARK: _Stake(45, "makes a benchmark worse"),
    FindingKind.STOPPED: _Stake(42, "leaves a benchmark unmeasured"),
    FindingKind.RUNNER: _Stake(40, "fails jobs that pass on other machines"),
    FindingKind.MISSED: _Stake(40, "keeps a test nightly from running"),
    FindingKind.FLAKY: _Stake(25, "fails runs at random"),
    FindingKind.UNSTEADY: _Stake(10, "fails some nights of a test nightly", concern=Concern.LIST),
}
_HOUSEKEEPING = _Stake(1, "affects only housekeeping", concern=Concern.LIST)
_IGNORED = Harm(0, "The settings ignore its workflow.", Concern.IGNORE)

MINOR = 20  # a score below this is of something that blocks no test for long
CRITICAL_POINTS = 100
NEW_FOR = timedelta(days=3)  # more than a weekend
NEW_POINTS = 20  # more than time, cost and size together, so that no old break buries a new one
SIZE_POINTS = 6
HALF_SIZE = 10  # the weight that earns half of them
MINOR_SHARE = 0.5  # of the points for time, cost and size, which keeps what is only listed under MINOR
HOUSEKEEPING_LASTS = timedelta(days=3)
PULL_REQUESTS_TO_ALERT = 5  # fewer, with no error in common, may each have a mistake of its own

_DAY_S = 24 * 3600
_DURATIONS = (
    _Step(28 * _DAY_S, 6, "has lasted over four weeks"),
    _Step(7 * _DAY_S, 4, "has lasted over a week"),
    _Step(NEW_FOR.total_seconds(), 2, "has lasted over three days"),
    _Step(0, 0, "began in the last three days"),
)
_RUNNER_TIMES = (
    _Step(100 * 3600, 6, "has cost over 100 runner-hours"),
    _Step(10 * 3600, 4, "has cost over 10 runner-hours"),
    _Step(3600, 2, "has cost over a runner-hour"),
)
_SPOILED_RUNS = (
    _Step(30, 6, "has spoiled 30 runs or more"),
    _Step(10, 4, "has spoiled 10 runs or more"),
    _Step(3, 2, "has spoiled several runs"),
)
_LOUDEST_FIRST = (Concern.ALERT, Concern.LIST, Concern.IGNORE)


class Harms:
    """Of one repository's problems."""

    def __init__(self, repository: Repository) -> None:
        self.roles = Roles([repository.pk])
        self.now = timezone.now()

    def of(self, problem: Problem, findings: Sequence[Finding]) -> Harm:
        """That of its worst finding, at the cost of them all."""
        in_force = [finding for finding in findings if not finding.hold] or findings
        harms = [harm_of(problem, finding, self.role_of(finding), self.now) for finding in in_force]
        concern = min((harm.concern for harm in harms), key=_LOUDEST_FIRST.index)
        return max(harms)._replace(concern=concern)

    def role_of(self, finding: Finding) -> Role:
        """Of the most important workflow that it breaks."""
        if finding.kind in (FindingKind.SYNC, FindingKind.POOL, FindingKind.RUNNER):
            return Role.UNKNOWN  # the next workflow that it hits may be any

        breaks = finding.diagnosis.breaks
        roles = [self.roles.of(each.workflow_id).role for each in breaks if each.workflow_id]
        identified = {each.workflow for each in breaks if each.workflow_id}
        names = {finding.workflow, *(each.workflow for each in breaks)} - identified - {""}
        return most_important([*roles, *map(self.roles.named, names)])


def harm_of(problem: Problem, finding: Finding, role: Role, now: datetime) -> Harm:
    if role == Role.IGNORED:
        return _IGNORED

    stake = _HOUSEKEEPING if role == Role.HOUSEKEEPING else _STAKES[finding.kind]
    age = max(now - finding.began_at, timedelta(0))
    cost = problem.diagnosis.cost
    costs = [*_reached(_RUNNER_TIMES, cost.runner_s), *_reached(_SPOILED_RUNS, cost.runs)]
    steps = _reached(_DURATIONS, age.total_seconds())
    if costs:
        steps.append(max(costs, key=lambda step: step.points))

    extent = sum(step.points for step in steps) + SIZE_POINTS * finding.weight / (finding.weight + HALF_SIZE)
    score = stake.points + extent * (MINOR_SHARE if stake.points < MINOR else 1)
    if stake.is_break and age < NEW_FOR:
        score += NEW_POINTS

    phrase = stake.phrase
    if role == Role.UNKNOWN:
        phrase = phrase.replace("a test nightly", "a nightly")
    reason = f"It {phrase}. It {' and '.join(step.phrase for step in steps)}."
    if role == Role.CRITICAL:
        score += CRITICAL_POINTS if stake.concern == Concern.ALERT else MINOR
        reason += " The settings mark its workflow critical."
    return Harm(round(score, 3), reason, _concern(finding, stake, role))


def _reached(steps: Sequence[_Step], amount: float | None) -> list[_Step]:
    """The highest step, if any."""
    return [step for step in steps if amount is not None and amount >= step.at_least][:1]


def _concern(finding: Finding, stake: _Stake, role: Role) -> Concern:
    if finding.kind == FindingKind.ALL_RED and finding.weight < PULL_REQUESTS_TO_ALERT:
        return Concern.LIST
    if role != Role.HOUSEKEEPING:
        return stake.concern

    # It must have been seen again: a weekly job that failed once has not lasted.
    has_lasted = finding.evidence_at - finding.began_at >= HOUSEKEEPING_LASTS
    return _STAKES[finding.kind].concern if has_lasted else Concern.LIST
