"""What the forms that move a test into quarantine and out need, on whichever page they are."""

from datetime import date, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboards.config import zone
from dashboards.flaky.detail import Siblings, siblings
from dashboards.flaky.models import TestState
from dashboards.flaky.quarantine.report import QuarantinedTest, rows_of
from dashboards.flaky.rules.terms import State
from dashboards.kit.scope import Scope
from ingest.models import Test

USUAL_STAY = timedelta(days=30)


class StayForms(NamedTuple):
    test: Test
    is_broken: bool
    stay: QuarantinedTest | None
    siblings: Siblings | None
    first_day: date
    usual_day: date


def forms_for(test: Test, state: TestState | None, scope: Scope) -> StayForms:
    stay = next(iter(rows_of(list(test.stays.in_force()), scope)), None)
    today = timezone.localdate(timezone=zone())
    return StayForms(
        test=test,
        is_broken=state is not None and state.state == State.BROKEN,
        stay=stay,
        siblings=siblings(test, state, is_quarantined=stay is not None),
        first_day=today,
        usual_day=today + USUAL_STAY,
    )
