"""What is said of flaky and broken tests: of one test's parameter sets, and of several tests with one cause."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from dashboards.findings.diagnosis import MAX_TESTS, Breakage, Cost, Diagnosis, FailingTest
from dashboards.flaky import days
from dashboards.flaky.models import TestState
from dashboards.flaky.records import Onset
from dashboards.flaky.wording import EVIDENCE_TEXT
from dashboards.kit import words
from dashboards.kit.languages import Text, zh_day, zh_hours
from dashboards.suspects.inquiries import Inquiries, Suspected, look_at
from dashboards.suspects.models import Subject
from dashboards.verdicts.differences import RunDifferences, compare, describe
from ingest.models import Run, Variant
from ingest.parsers.identity import base_name
from ingest.work.keys import Asker

MAX_COMPARISONS = 10  # of two runs, each time that a repository's tests are judged

_FIX_OR_QUARANTINE = Text("Fix it, or put it in quarantine.", "请修复该测试，或将其隔离。")
_FIX_AND_RELEASE = Text("Fix it, then release it from quarantine.", "请修复该测试，然后解除隔离。")
_FIND_THE_COMMIT = Text("Find the commit that broke it.", "请找出引入问题的提交。")
_HIDDEN_BY_QUARANTINE = Text(
    "Quarantine keeps this from failing its job. To accept that, renew the quarantine on the test's page.",
    "该测试处于隔离中，不会使作业失败。如可接受，请在测试页面续期隔离。",
)


def subject_of(parameter_sets: Sequence[TestState]) -> str:
    name = parameter_sets[0].test.name
    return base_name(name) if len(parameter_sets) > 1 else name


class Diagnoses:
    """Of one repository's tests. Those that broke together share one comparison."""

    def __init__(self, repository_id: int, inquiries: Inquiries) -> None:
        self._inquiries = inquiries
        self._suspected: dict[tuple[Onset, int | None], Suspected] = {}
        self._variants = Variant.objects.filter(repository_id=repository_id).select_related("workflow").in_bulk()
        self._comparisons: dict[Onset, RunDifferences | None] = {}

    def flaky(self, parameter_sets: Sequence[TestState], is_quarantined: bool) -> Diagnosis:
        subject = subject_of(parameter_sets)
        totals = days.all_time(b"".join(state.days for state in parameter_sets))

        diagnosis = self._facts(parameter_sets, Text("flakes here", "在此偶发失败"), totals)
        diagnosis.title = _title(subject, is_broken=False)
        diagnosis.reason = _how_it_flakes(parameter_sets[0].evidence, totals)
        diagnosis.remarks = [_what_flaking_cost(totals)] if totals.reruns else []
        diagnosis.next_step = _FIX_AND_RELEASE if is_quarantined else _FIX_OR_QUARANTINE
        return diagnosis

    def broken(self, parameter_sets: Sequence[TestState], since: datetime) -> Diagnosis:
        subject = subject_of(parameter_sets)
        totals = days.since(b"".join(state.days for state in parameter_sets), since.date())
        how_long = Text(
            f"Failing every time on the default branch since {words.day(since)}.",
            f"自 {zh_day(since)}起，在默认分支上每次都失败。",
        )

        diagnosis = self._facts(parameter_sets, Text("fails every time", "每次都失败"), totals)
        diagnosis.title = _title(subject, is_broken=True)
        diagnosis.reason = how_long
        diagnosis.next_step = _FIND_THE_COMMIT
        if suspected := self._suspects(parameter_sets[0]):
            changes = suspected.changes
            changed = describe(changes)
            diagnosis.reason = Text(f"Since the last pass: {changed.en}.", f"自上次通过以来：{changed.zh}。")
            diagnosis.remarks = [how_long]
            if changes.pin:
                diagnosis.next_step = Text(f"Pin {changes.pin}.", f"请将依赖固定为 {changes.pin}。")
            elif changes.likeliest_sha:
                diagnosis.next_step = look_at(changes.likeliest_sha)
            suspected.explain(diagnosis)
        return diagnosis

    def broken_in_quarantine(self, state: TestState, since: datetime) -> Diagnosis:
        name = state.test.name
        diagnosis = self.broken([state], since)
        diagnosis.title = Text(
            f"{name} has broken on the default branch since it was quarantined",
            f"{name} 被隔离后，开始在默认分支上持续失败",
        )
        diagnosis.remarks.append(_HIDDEN_BY_QUARANTINE)
        return diagnosis

    def _facts(self, parameter_sets: Sequence[TestState], how: Text, totals: days.Totals) -> Diagnosis:
        troubles = [state.trouble for state in parameter_sets]
        job_ids = {place.variant_id: place.job_id for trouble in reversed(troubles) for place in trouble.places}
        return Diagnosis(
            error=troubles[0].error,
            category=troubles[0].category,
            signature_id=troubles[0].signature_id,
            job_id=troubles[0].job_id,
            tests=[FailingTest(state.pk, state.test.name) for state in parameter_sets[:MAX_TESTS]],
            test_count=len(parameter_sets),
            breaks=self._breaks(job_ids, how),
            cost=Cost(
                runs=_largest(trouble.runs for trouble in troubles),
                runner_s=totals.seconds,
                pull_requests=_largest(trouble.pull_requests for trouble in troubles),
            ),
        )

    def _breaks(self, job_ids: dict[int, int | None], how: Text) -> list[Breakage]:
        """Takes each variant's latest failure. Several steps of one job are one breakage."""
        breaks = {}
        for variant_id, job_id in sorted(job_ids.items()):
            variant = self._variants.get(variant_id)
            if variant and variant.workflow:
                name = variant.workflow.name
                breaks[name, variant.job] = Breakage(
                    workflow=name, workflow_id=variant.workflow_id, job=variant.job, job_id=job_id, state=how
                )
        return [breaks[place] for place in sorted(breaks)]

    def _suspects(self, state: TestState) -> Suspected | None:
        """Tests that broke together with one error share them."""
        onset = state.trouble.onset
        changes = self._changes(onset)
        if not (onset and changes):
            return None

        key = (onset, state.trouble.signature_id)
        if key not in self._suspected:
            subject = Subject(job_id=onset.job_id, test_id=state.pk)
            self._suspected[key] = self._inquiries.about(changes, subject, Asker(variant_id=onset.variant_id))
        return self._suspected[key]

    def _changes(self, onset: Onset | None) -> RunDifferences | None:
        if onset and onset not in self._comparisons and len(self._comparisons) < MAX_COMPARISONS:
            self._comparisons[onset] = _compared(onset)
        return self._comparisons.get(onset) if onset else None


def _compared(onset: Onset) -> RunDifferences | None:
    runs = Run.objects.select_related("workflow").in_bulk([onset.last_pass_run_id, onset.run_id])
    if onset.last_pass_run_id not in runs or onset.run_id not in runs:
        return None  # pruned
    return compare(runs[onset.last_pass_run_id], runs[onset.run_id], onset.job_id, Asker(variant_id=onset.variant_id))


def _largest(counts: Iterable[int | None]) -> int | None:
    """Tests may have failed in the same runs, so their counts do not add up."""
    return max((count for count in counts if count is not None), default=None)


def _how_it_flakes(evidence: str, totals: days.Totals) -> Text:
    shown_by = EVIDENCE_TEXT[evidence]
    return Text(
        f"It failed {totals.failures:,} of {totals.executions:,} times: {shown_by.en}.",
        f"执行 {totals.executions:,} 次，失败 {totals.failures:,} 次：{shown_by.zh}。",
    )


def _what_flaking_cost(totals: days.Totals) -> Text:
    return Text(
        f"That cost {words.count(totals.reruns, 're-run')} and {words.hours(totals.seconds)} of runner time.",
        f"因此重跑了 {totals.reruns:,} 次，耗费机时 {zh_hours(totals.seconds)}。",
    )


class Together(NamedTuple):
    subject: str
    diagnosis: Diagnosis


def together(diagnoses: Sequence[Diagnosis], are_broken: bool) -> Together:
    """Of the findings of several tests with one cause: one error, or one test's quarantined parameter sets."""
    first = diagnoses[0]
    tests = list(dict.fromkeys(test for diagnosis in diagnoses for test in diagnosis.tests))
    count = sum(diagnosis.test_count for diagnosis in diagnoses)
    breaks = {(each.workflow, each.job): each for diagnosis in reversed(diagnoses) for each in diagnosis.breaks}
    costs = [diagnosis.cost for diagnosis in diagnoses]

    joint = replace(
        first,
        tests=tests[:MAX_TESTS],
        test_count=count,
        breaks=[breaks[place] for place in sorted(breaks)],
        cost=Cost(
            runs=_largest(cost.runs for cost in costs),
            runner_s=sum(cost.runner_s or 0 for cost in costs),  # each has its share of a job's time
            pull_requests=_largest(cost.pull_requests for cost in costs),
        ),
    )

    names = {base_name(test.name) for test in tests}
    if len(names) == 1:
        subject = names.pop()
        joint.title = _title(subject, are_broken)
        return Together(subject, joint)

    example = tests[0].name
    joint.title = Text(
        f"One error breaks {count:,} tests on the default branch",
        f"同一错误导致默认分支上 {count:,} 个测试持续失败",
    )
    joint.recovery = Text(
        f"{example} and {words.count(count - 1, 'other test')} are no longer failing",
        f"{example} 等 {count:,} 个测试不再失败",
    )
    return Together(example, joint)


def _title(subject: str, is_broken: bool) -> Text:
    if is_broken:
        return Text(f"{subject} is broken on the default branch", f"{subject} 在默认分支上持续失败")
    return Text(f"{subject} is flaky", f"{subject} 不稳定")
