"""From a repository's findings to its problems: one for each cause, which keeps its life as its findings change."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboards.events import ProblemsChanged
from dashboards.findings.models import GOES_ON_IN, Ending, Finding, Problem
from dashboards.problems import life, merging, roots
from dashboards.problems.causes import causes_of
from dashboards.problems.harm import Harms
from dashboards.problems.owners import Owners
from dashboards.roles.models import Role
from ingest.models import Repository
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit

RETURNS_WITHIN = timedelta(days=7)  # a cause that comes back later is a new problem, unless the old one is muted
_IGNORED = "ignored:"  # before a cause, for its findings in ignored workflows

# What gathering may write. People and the channels write the other fields meanwhile.
_CONTENT = ("cause", "key", "kind", "subject", "title", "diagnosis", "workflows", "area_path", "weight", "hold")
_JUDGED = ("harm", "harm_reason", "concern", "owners", "owners_reason")
_LIFE = ("began_at", "evidence_at", "fingerprint", "ways", "is_open", "changed_at", "openings", "ending", "joined_id")
_GATHERED = (*_CONTENT, *_JUDGED, *_LIFE)


@transaction.atomic
def gather(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    open_problems = Problem.objects.filter(repository=repository, is_open=True).in_bulk()
    findings = list(Finding.objects.filter(repository=repository, is_open=True))
    if not (open_problems or findings):
        return

    gathering = _Gathering(repository, open_problems)
    gathering.place(gathering.by_cause(findings))
    if gathering.has_changed:
        emit(ProblemsChanged())


class _Gathering:
    def __init__(self, repository: Repository, open_problems: dict[int, Problem]) -> None:
        self.repository = repository
        self.open_problems = open_problems
        self.before = {pk: _gathered_values(problem) for pk, problem in open_problems.items()}
        self.known_until = {pk: problem.evidence_at for pk, problem in open_problems.items()}
        self.harms = Harms(repository)
        self.owners = Owners(repository)
        self.has_changed = False

    def by_cause(self, findings: Sequence[Finding]) -> dict[str, list[Finding]]:
        """What the settings ignore stays apart, or it would speak for a break that matters, and outlast it."""
        findings = merging.leader_first(findings, self.harms.role_of)
        open_roots = [finding for finding in findings if roots.is_root(finding.kind)]
        own_causes = causes_of(findings)

        by_cause = defaultdict(list)
        for finding in findings:
            cause = own_causes[finding.key]
            if self.harms.role_of(finding) == Role.IGNORED:
                cause = _IGNORED + cause
            else:
                cause = roots.cause_of(finding, cause, self.open_problems.get(finding.problem_id or 0), open_roots)
            by_cause[cause].append(finding)
        return by_cause

    def place(self, by_cause: dict[str, list[Finding]]) -> None:
        by_own_cause = {problem.cause: problem for problem in self.open_problems.values()}
        unclaimed = {pk for pk, problem in self.open_problems.items() if problem.cause not in by_cause}
        went_to: dict[int, Problem] = {}
        by_key: dict[str, Problem] = {}

        # Of causes that part ways, the one that was known first keeps the problem.
        for cause, findings in sorted(by_cause.items(), key=lambda item: life.newest_way_at(item[1])):
            left = [self.open_problems[pk] for pk in _problem_ids(findings) if pk in self.open_problems]
            # A root is news in its own right, so it takes over nothing from what it explains.
            carried = [each for each in left if not roots.is_root(findings[0].kind) or each.cause == cause]
            left_empty = [problem for problem in carried if problem.pk in unclaimed]

            if problem := by_own_cause.get(cause) or next(iter(left_empty), None):
                unclaimed.discard(problem.pk)
                life.go_on(problem, cause, findings, self.known_until[problem.pk])
                life.worsen(problem, [each for each in findings if self.harms.role_of(each).may_test])
            else:
                problem = self._begin(cause, findings, carried)
            went_to |= {each.pk: problem for each in left}
            by_key |= {finding.key: problem for finding in findings}
            problem.cause = cause
            self._describe(problem, findings)
            problem.evidence_at = max(finding.evidence_at for finding in findings)
            self._judge(problem, findings)
            self._save(problem, findings)

        went_to = self._handed_on(by_key) | went_to
        for pk in sorted(unclaimed):
            self._end(self.open_problems[pk], joined=went_to.get(pk))

    def _end(self, problem: Problem, joined: Problem | None) -> None:
        """Its parts may have recovered one by one. The closing, and the page, are of them all."""
        life.end(problem, joined)
        if problem.ending == Ending.RECOVERED and problem.openings:
            if recovered := life.recovered_parts(problem):
                self._describe(problem, merging.leader_first(recovered, self.harms.role_of))
        self._save(problem, [])

    def _handed_on(self, by_key: dict[str, Problem]) -> dict[int, Problem]:
        """By a problem's id, where the trouble of a finding that it has just lost goes on."""
        closed = Finding.objects.filter(repository=self.repository, is_open=False, cause__startswith=GOES_ON_IN)
        went_to = {}
        for pk, problem_id, cause in list(closed.values_list("pk", "problem_id", "cause")):
            heir = by_key.get(cause.removeprefix(GOES_ON_IN))
            if heir and problem_id:
                went_to[problem_id] = heir
            closed.filter(pk=pk).update(cause="")  # a problem that outlives this has an end of its own
        return went_to

    def _begin(self, cause: str, findings: Sequence[Finding], left: Sequence[Problem]) -> Problem:
        problem = self._returning(cause) or Problem(repository=self.repository)
        life.begin(problem, findings)
        # If the problem that they were part of had taken in the same facts, they are only read differently.
        for earlier in left:
            is_known = life.newest_way_at(findings) <= self.known_until[earlier.pk]
            if is_known and not problem.pk and not roots.is_root(earlier.kind):
                life.inherit(problem, earlier)
        return problem

    def _returning(self, cause: str) -> Problem | None:
        closed = Problem.objects.filter(repository=self.repository, cause=cause, is_open=False)
        is_awaited = Q(changed_at__gte=timezone.now() - RETURNS_WITHIN) | Q(pk__in=closed.silenced())
        return closed.filter(is_awaited).order_by("-changed_at").first()

    def _describe(self, problem: Problem, findings: Sequence[Finding]) -> None:
        leader = findings[0]
        problem.key = leader.key
        problem.kind = leader.kind
        problem.subject = leader.subject
        problem.area_path = leader.path
        problem.weight = leader.weight
        problem.hold = leader.hold
        problem.diagnosis = merging.merged(findings)
        problem.title = problem.diagnosis.title.en
        problem.workflows = merging.workflows_of(findings)
        problem.began_at = min(finding.began_at for finding in findings)

    def _judge(self, problem: Problem, findings: Sequence[Finding]) -> None:
        problem.harm, problem.harm_reason, problem.concern = self.harms.of(problem, findings)
        problem.owners, problem.owners_reason = self.owners.of(findings)

    def _save(self, problem: Problem, findings: Sequence[Finding]) -> None:
        has_opened = problem.pk not in self.before
        if not has_opened and _gathered_values(problem) == self.before[problem.pk] and _all_in(problem, findings):
            return

        is_new = problem.pk is None
        problem.save(update_fields=None if is_new else _GATHERED)
        if has_opened:
            life.note_opening(problem, is_new)
        # An analysis may meanwhile have found another cause, which the next gathering will place.
        causes = {each.cause for each in findings}
        Finding.objects.filter(pk__in=[each.pk for each in findings], cause__in=causes).update(problem=problem)
        self.has_changed = True


def _gathered_values(problem: Problem) -> list[object]:
    return [getattr(problem, name) for name in _GATHERED]


def _problem_ids(findings: Sequence[Finding]) -> list[int]:
    return list(dict.fromkeys(finding.problem_id for finding in findings if finding.problem_id))


def _all_in(problem: Problem, findings: Sequence[Finding]) -> bool:
    return all(finding.problem_id == problem.pk for finding in findings)
