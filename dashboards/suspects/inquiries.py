"""How an analysis gets suspects for its breaks. They are ranked apart, and it is run again when they are."""

from functools import cached_property

from django.db import transaction

from dashboards.findings.diagnosis import Diagnosis
from dashboards.kinds import RANK_SUSPECTS
from dashboards.kit.languages import Text
from dashboards.roles.lookup import Roles
from dashboards.roles.models import Role
from dashboards.suspects.models import Inquiry, Subject
from dashboards.suspects.rules import wording
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.leads import Case
from dashboards.suspects.rules.ranking import Ranking, rank
from dashboards.suspects.rules.terms import NO_CLUE, Symptom
from dashboards.suspects.rules.weighing import Standing, Weighed
from dashboards.suspects.study import NO_PERMISSION
from dashboards.suspects.symptoms import break_of
from dashboards.verdicts.differences import RunDifferences, describe
from dashboards.verdicts.differences.runs import pin_for
from dashboards.verdicts.differences.sentence import SHORT_SHA
from ingest.github import diffs
from ingest.github.permissions import Feature
from ingest.models import Repository, Run
from ingest.models.base import batches, content_id
from ingest.parsers.diffs import History
from ingest.parsers.text import printable
from ingest.work.keys import Asker, RepositoryKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece

MAX_INQUIRIES = 200  # of one analysis

_SAID_BY_ASKER = ("asker", "differences", "is_open")
_NOT_COMPARED = "GitHub could not compare the two commits. One may be gone, as after a forced push."


def look_at(sha: str) -> Text:
    return Text(f"Look at commit {sha[:SHORT_SHA]}.", f"请检查提交 {sha[:SHORT_SHA]}。")


class Suspected:
    """Differences with their suspects."""

    def __init__(self, changes: RunDifferences, ranking: Ranking) -> None:
        fields = {name: value for name, value in ranking if name in RunDifferences.model_fields}
        self.changes = changes.model_copy(update=fields)
        _clear_own_packages(self.changes)
        self.changes.sentence = describe(self.changes).en
        self.lead = Text(*ranking.lead)
        self._next_step = Text(*ranking.next_step)

    def explain(self, diagnosis: Diagnosis) -> None:
        """Last, since a commit that leads for a reason, or a machine, is the next step, whatever else was."""
        diagnosis.changes = self.changes.model_dump(mode="json")
        diagnosis.suspect = self.lead
        if not self.lead and NO_PERMISSION.en in self.changes.caveats:
            diagnosis.suspect = NO_PERMISSION
        if self.lead and self.changes.likeliest_sha:
            diagnosis.next_step = look_at(self.changes.likeliest_sha)
        elif self._next_step:
            diagnosis.next_step = self._next_step


def _clear_own_packages(changes: RunDifferences) -> None:
    """The project's own is in every traceback, and is no cause. Nothing else may then accuse it, or offer to pin it."""
    weighed = {cause.name for cause in changes.causes}
    own = [each for each in changes.packages if each.in_traceback and printable(str(each)) not in weighed]
    if own:
        cleared = [each.model_copy(update={"in_traceback": False}) for each in own]
        changes.packages = [*(each for each in changes.packages if each not in own), *cleared]
        changes.pin = pin_for(changes)


class Inquiries:
    """Those of one analysis. It asks for all that hold now, and then saves, which drops the rest."""

    def __init__(self, repository_id: int, group: str) -> None:
        self.repository_id = repository_id
        self.group = group
        self._asked: dict[int, Inquiry] = {}

    def about(self, changes: RunDifferences, subject: Subject, asker: Asker) -> Suspected:
        if not (changes.commit_count and changes.commits):
            return Suspected(changes, self._without_commits(changes, subject))

        inquiry_id = content_id(
            self.group, changes.before_sha, changes.after_sha, subject.job_id, subject.test_id, subject.series_id
        )
        if inquiry_id not in self._asked and len(self._asked) >= MAX_INQUIRIES:
            return Suspected(changes, self._unranked(changes, is_fetching=False))

        inquiry = Inquiry(
            id=inquiry_id,
            repository_id=self.repository_id,
            group=self.group,
            asker=asker,
            subject=subject,
            before_sha=changes.before_sha,
            after_sha=changes.after_sha,
            differences=changes.model_dump(mode="json", exclude={"commits"}),
        )
        self._asked.setdefault(inquiry_id, inquiry)
        stored = self._stored.get(inquiry_id)
        if stored and stored.ranking:
            return Suspected(changes, Ranking.model_validate(stored.ranking))
        return Suspected(changes, self._unranked(changes, is_fetching=True))

    @transaction.atomic
    def save(self, is_open: bool = True) -> None:
        """Requests are made only if the analysis has an open problem to show for them."""
        for batch in batches(sorted(self._stored.keys() - self._asked.keys())):
            Inquiry.objects.filter(pk__in=batch).delete()

        ignored = self._of_ignored_workflows() if self._asked else set()
        changed = []
        for inquiry in self._asked.values():
            inquiry.is_open = is_open and inquiry.differences["after_run_id"] not in ignored
            stored = self._stored.get(inquiry.pk)
            if not stored or any(getattr(inquiry, name) != getattr(stored, name) for name in _SAID_BY_ASKER):
                changed.append(inquiry)
        if changed:
            Inquiry.objects.bulk_create(
                changed, update_conflicts=True, unique_fields=["id"], update_fields=_SAID_BY_ASKER
            )
            parts = [inquiry.pk for inquiry in changed]
            enqueue(RANK_SUSPECTS, Piece(RepositoryKey(self.repository_id), self.repository_id, parts=parts))

    @cached_property
    def _stored(self) -> dict[int, Inquiry]:
        return Inquiry.objects.filter(group=self.group).in_bulk()

    @cached_property
    def _repository(self) -> Repository:
        return Repository.objects.get(pk=self.repository_id)

    def _of_ignored_workflows(self) -> set[int]:
        """The ids of runs."""
        roles = Roles([self.repository_id])
        runs = Run.objects.filter(pk__in={each.differences["after_run_id"] or 0 for each in self._asked.values()})
        return {
            pk
            for pk, workflow_id in runs.values_list("pk", "workflow_id")
            if roles.of(workflow_id).role == Role.IGNORED
        }

    def _unranked(self, changes: RunDifferences, is_fetching: bool) -> Ranking:
        why = wording.NOT_YET if is_fetching else wording.NOT_LOOKED_AT
        case = Case(
            changes=changes,
            symptom=Symptom(repository=self._repository.full_name.partition("/")[2]),
            commits=Range(changes.before_sha, changes.after_sha, changes.commits),
            weighed=[Weighed(commit.sha, NO_CLUE, why, Standing.UNSEEN) for commit in changes.commits],
            is_fetching=is_fetching,
        )
        return rank(case)

    def _without_commits(self, changes: RunDifferences, subject: Subject) -> Ranking:
        """There is little to weigh, so it is done at once."""
        history = None
        caveats = []
        if changes.commit_count is None and not changes.awaited:
            is_refused = Feature.CONTENTS in self._repository.missing_permissions
            caveats.append(NO_PERMISSION.en if is_refused else _NOT_COMPARED)
        elif changes.commit_count == 0 and changes.before_sha != changes.after_sha:
            question = diffs.history_question(changes.before_sha, changes.after_sha)
            history = diffs.stored(self.repository_id, [question], History).get(question)

        case = Case(
            changes=changes,
            symptom=break_of(self._repository, subject, changes).symptom,
            commits=Range(changes.before_sha, changes.after_sha, [], history),
            caveats=caveats,
            is_fetching=changes.awaited,
        )
        return rank(case)
