"""All that is known of one schedule, for writing its findings."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from dashboards.findings.diagnosis import MAX_TESTS, Breakage, Diagnosis, FailingTest
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.kit.languages import Text
from dashboards.kit.scope import link
from dashboards.nightly.breaks import Standing, standing_of
from dashboards.nightly.comparisons import Comparisons
from dashboards.nightly.firings import GRACE
from dashboards.nightly.history import History
from dashboards.nightly.leg_history import LegHistory, leg_history
from dashboards.nightly.legs import FailedTest, Leg, Result


@dataclass
class Evidence:
    history: History
    past: LegHistory
    standing: Standing
    comparisons: Comparisons

    @classmethod
    def of(cls, history: History) -> "Evidence":
        past = leg_history(history)
        comparisons = Comparisons(past, history.workflow)
        standing = standing_of(past.nightly, list(past.legs.values()), comparisons.blames_release)
        return cls(history, past, standing, comparisons)

    @property
    def name(self) -> str:
        return self.history.workflow.name

    @property
    def has_several_jobs(self) -> bool:
        return sum(not (leg.is_gone or leg.follows) for leg in self.past.legs.values()) > 1

    def due(self, night: int) -> datetime:
        return self.history.nights[night].due

    def known_at(self, night: int) -> datetime:
        judged = self.history.nights[night]
        return judged.run.updated_at if judged.run else judged.due + GRACE

    def began_at(self, leg: Leg) -> datetime:
        """Of its streak."""
        return leg.earlier.began_at or self.due(leg.streak[0].night)

    def reason_of(self, leg: Leg, result: Result) -> Text:
        judgement = self.history.nights[result.night].judgement
        return judgement.legs.get(leg.name, judgement).reason

    def breakage(self, state: Text, job: str = "", job_id: int | None = None) -> Breakage:
        return Breakage(workflow=self.name, workflow_id=self.history.workflow.pk, job=job, job_id=job_id, state=state)

    def finding(self, kind: FindingKind, key: str, diagnosis: Diagnosis, *, began_at: datetime, last: int) -> Finding:
        """`last` is the latest night that shows it."""
        workflow = self.history.workflow
        return Finding(
            key=key,
            kind=kind,
            repository=workflow.repository,
            workflow=workflow.name,
            subject=workflow.name,
            diagnosis=diagnosis,
            path=link("schedule", workflow.pk),
            weight=max(1, sum(bool(broken.job) for broken in diagnosis.breaks)),
            began_at=began_at,
            evidence_at=self.known_at(last),
        )


def name_tests(diagnosis: Diagnosis, tests: Mapping[str, FailedTest]) -> None:
    diagnosis.tests = [FailingTest(test.id, name) for name, test in list(tests.items())[:MAX_TESTS]]
    diagnosis.test_count = len(tests)
