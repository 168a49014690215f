"""The rules in their order, before the limits. The policy and the look back both judge by this."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from dashboards.reruns import failures, policy
from dashboards.reruns.costs import Cost, Meter, expected_usage
from dashboards.reruns.reasons import Judgement, Reason
from dashboards.reruns.succession import superseded
from dashboards.roles.lookup import Roles
from dashboards.roles.vocabulary import names_tests, words_of
from dashboards.verdicts.final_jobs import jobs_after_attempt
from ingest.models import Job, Repository, Run
from ingest.parsers.patterns import Pattern

EVENTS = ("push", "pull_request", "pull_request_target", "schedule")  # so nothing that a bisection dispatches

_OWN_REF = Pattern(r"ciwatch[-/]")  # that a bisection made, which may start the workflows of any push
_VERSION_TAG = Pattern(r"v?\d+\.\d+\.\d+")
# Whatever else it does. In a job's name, "release" is more often a kind of build.
_SHIPPING_WORKFLOW = Pattern(r"\b(?:releases?|deploy\w*|publish\w*)\b")
_SHIPPING_JOB = Pattern(r"\b(?:deploy(?:ment)?|publish)\b|^release$")
_OF_RESULTS = Pattern(r"\b(?:results?|reports?|coverage|summary)\b")


class Ruling(NamedTuple):
    judgement: Judgement
    estimate: Cost | None = None  # if it is granted

    def as_columns(self) -> dict[str, object]:
        """Of a Decision."""
        return {
            "ground": self.judgement.reason,
            "detail": self.judgement.detail,
            "signature_id": self.judgement.signature_id,
            "estimate_gpu_s": self.estimate and self.estimate.gpu_s,
            "estimate_runner_s": self.estimate and self.estimate.runner_s,
            "is_assumed": bool(self.estimate and self.estimate.is_assumed),
        }


def jobs_of(run: Run, attempt: int) -> list[Job]:
    jobs = jobs_after_attempt(run, attempt)
    for job in jobs:
        job.run = run  # so that nothing needs a query for it
    return jobs


class Judge:
    """For the runs of one repository."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._settings = policy.settings_for(repository)
        self._roles = Roles([repository.pk])
        self._meter: Meter | None = None

    def rule(self, run: Run, attempt: int, known_until: datetime | None = None) -> Ruling:
        jobs = jobs_of(run, attempt)
        conclusion = run.attempts.filter(number=attempt).values_list("conclusion", flat=True).first() or ""
        unread = failures.missing_log(jobs)
        if cancelled := failures.cancellation(conclusion, jobs):
            # Its annotations come with its log, and may yet show a time limit or a lost runner.
            return Ruling(cancelled._replace(may_change=bool(unread and unread.may_change)))

        judgement = (
            self._of_wrong_kind(run)
            or superseded(run, by=known_until or timezone.now())
            or unread
            or failures.judge_failures(run, jobs, known_until)
        )
        if not judgement.is_granted:
            return Ruling(judgement)

        usages = expected_usage(run, jobs, known_until)
        # A pull request's own skipped jobs stay skipped, unless they have been seen to run for others.
        skipped = [job.name for job in jobs if job.conclusion == "skipped" and run.event in ("push", "schedule")]
        expected = [usage.name for usage in usages if not usage.is_of_other_trigger]
        if shipping := _shipping_job([*expected, *skipped]):
            return Ruling(Judgement(Reason.CHORE, f"A re-run could go on to {shipping}."))

        self._meter = self._meter or Meter(self._repository)
        return Ruling(judgement, self._meter.cost(usages))

    def _of_wrong_kind(self, run: Run) -> Judgement | None:
        workflow = run.workflow
        if run.event not in EVENTS:
            return Judgement(Reason.TRIGGER, f"Its trigger was {run.event}.")
        if run.event == "push" and _OWN_REF.match(run.branch):
            return Judgement(Reason.TRIGGER, "A bisection started it.")
        if not policy.covers(self._settings, workflow.name, workflow.path):
            return Judgement(Reason.FILTERED)
        if not self._roles.may_test(workflow.pk):
            return Judgement(Reason.CHORE, self._roles.of(workflow.pk).reason)
        if _SHIPPING_WORKFLOW.search(words_of(workflow.name)) and not names_tests(workflow.name):
            return Judgement(Reason.CHORE, "Its name speaks of releasing or deploying.")
        if run.event == "push" and not run.on_default and _VERSION_TAG.match(run.branch):
            return Judgement(Reason.CHORE, "It ran for a version's tag or branch.")
        return None


def _shipping_job(job_names: Sequence[str]) -> str | None:
    for name in job_names:
        words = words_of(name)
        if _SHIPPING_JOB.search(words) and not (_OF_RESULTS.search(words) or names_tests(name)):
            return name
    return None
