"""The list of tests in quarantine."""

from collections import defaultdict
from collections.abc import Sequence

from dashboards.findings.diagnosis import Breakage, Diagnosis, FailingTest
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.flaky.models import Stay, TestState, finding_key
from dashboards.flaky.quarantine.report import QuarantinedTest, rows_of
from dashboards.kit.reports import EVERY_ROW, Paging, Report
from dashboards.kit.scope import Scope
from dashboards.problems.owners import Owners


class QuarantineReport(Report):
    tests: list[QuarantinedTest]


def quarantined(scope: Scope, paging: Paging = EVERY_ROW) -> QuarantineReport:
    """The tests that are in quarantine now, those that are ready to release first. It takes no window."""
    stays = list(Stay.objects.in_force().filter(repository_id__in=scope.ids).select_related("test"))
    owners = _owners_by_test(stays, scope)

    rows = rows_of(stays, scope)
    for row in rows:
        row.owners = owners[row.test_id]
    rows = [row for row in rows if paging.finds(row.id, row.note or "", row.admitted_by, *row.owners)]
    rows.sort(key=lambda row: (not row.ready, row.state != "broken", -(row.saved_s or 0), row.repository, row.id))
    return QuarantineReport(since=scope.since, total=len(rows), tests=paging.of_list(rows))


def _owners_by_test(stays: Sequence[Stay], scope: Scope) -> dict[int, list[str]]:
    """Whoever was given its problem, or else whoever would own one. A test that has recovered has no problem."""
    keys = [finding_key(stay.test_id) for stay in stays]
    findings = Finding.objects.select_related("problem").in_bulk(keys, field_name="key")
    states = TestState.objects.only("workflows").in_bulk([stay.test_id for stay in stays])

    by_repository = defaultdict(list)
    for stay in stays:
        by_repository[stay.repository_id].append(stay)

    found = {}
    for repository_id, own_stays in by_repository.items():
        owners = Owners(scope.visible[repository_id])
        for stay in own_stays:
            finding = findings.get(finding_key(stay.test_id))
            assignee = finding.problem.assignee if finding and finding.problem and scope.sees_everything else ""
            if not (finding and finding.is_open):
                finding = _as_finding(stay, states.get(stay.test_id) or TestState())
            found[stay.test_id] = [assignee] if assignee else owners.of([finding]).owners
    return found


def _as_finding(stay: Stay, state: TestState) -> Finding:
    diagnosis = Diagnosis(
        tests=[FailingTest(stay.test_id, stay.test.name)],
        test_count=1,
        breaks=[Breakage(workflow=name) for name in state.workflows],
    )
    return Finding(kind=FindingKind.FLAKY, subject=stay.test.name, diagnosis=diagnosis)
