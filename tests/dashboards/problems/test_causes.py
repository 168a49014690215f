from collections import defaultdict

import pytest

from dashboards.findings.diagnosis import Diagnosis, FailingTest
from dashboards.findings.models import Finding, error_cause
from dashboards.problems.causes import causes_of
from dashboards.problems.merging import merged
from dashboards.verdicts.differences.types import PackageChange, RunDifferences
from tests.support.building import ago

OOM = {"category": "oom", "error": "CUDA out of memory."}
THRESHOLD = {"category": "test", "error": "test_qwen: AssertionError: Accuracy 0.61 is below 0.75"}
IMPORT = {"category": "dependency", "error": "ImportError: cannot import name 'Cache'"}


def finding(key, days_ago=1, signature_id=1, **parts):
    diagnosis = Diagnosis(signature_id=signature_id, **parts)
    cause = error_cause(signature_id)
    return Finding(key=key, subject=key, kind="nightly", cause=cause, began_at=ago(days_ago), diagnosis=diagnosis)


def groups(*findings):
    by_cause = defaultdict(str)
    for key, cause in sorted(causes_of(findings).items()):
        by_cause[cause] += key
    return sorted(by_cause.values())


def upgrade(after="5.0", in_traceback=True):
    package = PackageChange(name="transformers", before="4.9", after=after, in_traceback=in_traceback)
    runs = {"before_run_id": 1, "after_run_id": 2, "before_sha": "a", "after_sha": "a"}
    return RunDifferences(**runs, packages=[package], pin="transformers==4.9").model_dump(mode="json")


@pytest.mark.parametrize(("error", "expected"), [(OOM, ["a", "bc"]), (THRESHOLD, ["a", "bc"]), (IMPORT, ["abc"])])
def test_a_mere_symptom_joins_only_what_began_together(error, expected):
    assert groups(finding("a", 7, **error), finding("b", 2, **error), finding("c", 1, **error)) == expected


def test_one_test_with_one_symptom_is_one_cause_wherever_and_whenever_it_runs():
    tests = [FailingTest(5, "test_qwen")]
    assert groups(finding("a", 7, tests=tests, **OOM), finding("b", 1, tests=tests, **OOM)) == ["ab"]


def test_a_release_joins_the_errors_whose_tracebacks_go_through_it():
    broken = [
        finding("a", signature_id=1, error="No Cache", changes=upgrade()),
        finding("b", signature_id=2, error="No AdamW", changes=upgrade()),
        finding("c", signature_id=2, error="No AdamW"),  # which has no earlier run to compare with
    ]
    unproven = finding("d", signature_id=3, changes=upgrade(in_traceback=False))
    later = finding("e", signature_id=4, changes=upgrade(after="5.1"))
    assert groups(*broken, unproven, later) == ["abc", "d", "e"]

    diagnosis = merged(broken)
    assert diagnosis.title.en == "transformers 5.0 breaks a, b, c"
    assert diagnosis.details() == ["No Cache", "Also: No AdamW"]
