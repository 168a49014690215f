"""The quarantine's forms on a problem's page. They are those of the test that leads it."""

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import TEST_KEY, Problem
from dashboards.flaky.models import TestState
from dashboards.flaky.quarantine.forms import StayForms, forms_for
from dashboards.kit.scope import Scope
from ingest.models import Test


def forms_of(problem: Problem, scope: Scope) -> StayForms | None:
    """None unless its test is in quarantine, or still flakes. Only a broken test's own page offers to hide it."""
    test_id = problem.key.removeprefix(TEST_KEY)
    if not (problem.key.startswith(TEST_KEY) and test_id.isdecimal()):
        return None
    test = Test.objects.filter(pk=int(test_id), repository_id=problem.repository_id).first()
    if not test:
        return None

    state = TestState.objects.only("state").filter(test=test).first()
    forms = forms_for(test, state, scope)
    still_flakes = problem.kind == FindingKind.FLAKY and problem.is_open and not forms.is_broken
    return forms if forms.stay or still_flakes else None
