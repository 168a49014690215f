"""An analysis takes one error for one cause. With all of a repository's findings in view, that can be put right."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from dashboards.findings.diagnosis import is_symptom
from dashboards.findings.models import Finding, error_cause
from dashboards.verdicts.differences.types import PackageChange, RunDifferences

TOGETHER = timedelta(days=2)  # so that a merge, and the next night of each nightly, are one event


def causes_of(findings: Sequence[Finding]) -> dict[str, str]:
    """By key."""
    causes = {finding.key: finding.cause for finding in findings}
    _part_symptoms(findings, causes)
    _join_releases(findings, causes)
    return causes


def blamed_release(finding: Finding) -> PackageChange | None:
    """The package that changed as it broke, if its traceback goes through it too."""
    if not (finding.diagnosis.changes or {}).get("pin"):
        return None
    packages = RunDifferences.model_validate(finding.diagnosis.changes).unusual_packages
    likeliest = next((package for package in packages if package.in_both_runs), None)
    return likeliest if likeliest and likeliest.in_traceback else None


def _part_symptoms(findings: Sequence[Finding], causes: dict[str, str]) -> None:
    by_error = defaultdict(list)
    for finding in findings:
        diagnosis = finding.diagnosis
        is_by_error = diagnosis.signature_id is not None and finding.cause == error_cause(diagnosis.signature_id)
        if is_by_error and is_symptom(diagnosis.category, diagnosis.error):
            by_error[finding.cause].append(finding)

    for error, alike in by_error.items():
        for event in _events(alike):
            causes.update({finding.key: f"{error}:{event[0].key}" for finding in event})


def _events(alike: Sequence[Finding]) -> list[list[Finding]]:
    """Those that began together, or that fail the same test."""
    events: list[list[Finding]] = []
    event_of_test: dict[int, list[Finding]] = {}
    for finding in sorted(alike, key=lambda each: (_onset(each), each.key)):
        test_ids = [test.id for test in finding.diagnosis.tests]
        event = next((event_of_test[test_id] for test_id in test_ids if test_id in event_of_test), None)
        if event is None:
            if not events or _onset(finding) - _onset(events[-1][0]) > TOGETHER:
                events.append([])
            event = events[-1]

        event.append(finding)
        event_of_test.update(dict.fromkeys(test_ids, event))
    return events


def _onset(finding: Finding) -> datetime:
    return finding.fingerprint_at or finding.began_at


def _join_releases(findings: Sequence[Finding], causes: dict[str, str]) -> None:
    """One release can break each job with another error."""
    by_release = defaultdict(set)
    for finding in findings:
        if package := blamed_release(finding):
            by_release[f"release:{package.name}:{package.after}"].add(causes[finding.key])

    joined = {cause: release for release, parts in sorted(by_release.items()) if len(parts) > 1 for cause in parts}
    causes.update({key: joined[cause] for key, cause in causes.items() if cause in joined})
