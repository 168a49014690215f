import pytest

from dashboards.verdicts.mass_failure import IN_MASS_FAILURE, is_mass_failure
from ingest import models
from tests.support.building import ago, suite


@pytest.mark.parametrize(
    ("executed", "failed", "expected"),
    [(9, 9, False), (10, 5, False), (10, 6, True), (11, 5, False), (11, 6, True)],
)
def test_the_rule_and_its_filter_agree_at_the_edges(project, executed, failed, expected):
    failing = {f"test_{letter}": "OSError: the hub is down" for letter in "abcdefghijk"[:failed]}
    project.push(ago(1), suite(failing, size=executed))
    project.sync()

    assert is_mass_failure(executed=executed, failed=failed) is expected
    assert models.TestFailure.objects.exclude(IN_MASS_FAILURE).count() == (0 if expected else failed)
