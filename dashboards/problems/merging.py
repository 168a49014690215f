"""One diagnosis from those of several findings with one cause."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from dashboards.findings.diagnosis import MAX_TESTS, Cost, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.flaky.findings import with_tests_as_one
from dashboards.kit import words
from dashboards.kit.languages import Text, verbatim, zh_listing
from dashboards.problems.causes import blamed_release
from dashboards.problems.roots import is_root
from dashboards.roles.models import Role
from dashboards.verdicts.differences.types import PackageChange

MAX_OTHER_ERRORS = 3

Number = TypeVar("Number", int, float)


def leader_first(findings: Iterable[Finding], role_of: Callable[[Finding], Role]) -> list[Finding]:
    """What is held back, or is housekeeping, never leads what needs a person. A root leads what it explains."""
    kinds = sorted(FindingKind.values, key=lambda kind: not is_root(kind))

    def rank(finding: Finding) -> tuple[bool, bool, int, bool, datetime, str]:
        role = role_of(finding)
        return (
            bool(finding.hold),
            not role.may_test,
            kinds.index(finding.kind),
            role != Role.CRITICAL,
            finding.began_at,
            finding.key,
        )

    return sorted(findings, key=rank)


def workflows_of(findings: Sequence[Finding]) -> list[str]:
    names = [finding.workflow for finding in findings]
    names += [broken.workflow for finding in findings for broken in finding.diagnosis.breaks]
    return [name for name in dict.fromkeys(names) if name]


def merged(findings: Sequence[Finding]) -> Diagnosis:
    """The first finding leads. Where it knows nothing of what changed, another may."""
    findings = with_tests_as_one(findings)
    leader, *others = findings
    if not others:
        return leader.diagnosis

    diagnoses = [finding.diagnosis for finding in findings]
    explaining = next((diagnosis for diagnosis in diagnoses if diagnosis.changes), leader.diagnosis)
    if is_root(leader.kind):
        explaining = leader.diagnosis  # whatever else changed that night is beside the point
    tests = list(dict.fromkeys(test for diagnosis in diagnoses for test in diagnosis.tests))
    breaks = {(each.workflow, each.job): each for diagnosis in reversed(diagnoses) for each in diagnosis.breaks}
    subjects = dict.fromkeys(_subject(finding) for finding in others if finding.kind != FindingKind.ALL_RED)
    also = [subject for subject in subjects if subject.en != leader.subject]

    title = _title(leader, _places(leader, others))
    other_errors = []
    if not is_root(leader.kind) and (release := _release_behind(findings)):
        title = _title_of_release(release, [_subject(leader), *_places(leader, others)])
        other_errors = _other_errors(findings)

    return replace(
        leader.diagnosis,
        title=title,
        remarks=[*other_errors, *leader.diagnosis.remarks],
        recovery=_recovery(findings, also) or leader.diagnosis.recovery,
        reason=explaining.reason,
        suspect=explaining.suspect,
        next_step=explaining.next_step,
        changes=explaining.changes,
        tests=tests[:MAX_TESTS],
        test_count=max(len(tests), *(diagnosis.test_count for diagnosis in diagnoses)),
        breaks=[breaks[place] for place in sorted(breaks)],
        cost=_cost(findings),
    )


def _subject(finding: Finding) -> Text:
    return finding.diagnosis.subject or verbatim(finding.diagnosis.short_subject or finding.subject)


def _spaced(chinese: str) -> str:
    """A space parts Chinese from a Latin name, and not from more Chinese."""
    return f"{chinese} " if chinese[-1:].isascii() else chinese


def _release_behind(findings: Sequence[Finding]) -> PackageChange | None:
    """If that, and not one error, is what joins them."""
    if len({finding.cause for finding in findings}) == 1:
        return None
    return next(filter(None, map(blamed_release, findings)), None)


def _title_of_release(release: PackageChange, places: Sequence[Text]) -> Text:
    named = f"{release.name} {release.after}"
    return Text(
        f"{named} breaks {words.listing(place.en for place in places)}",
        f"{named} 导致 {_spaced(zh_listing(place.zh for place in places))}失败",
    )


def _other_errors(findings: Sequence[Finding]) -> list[Text]:
    errors = {finding.cause: finding.diagnosis.error for finding in findings if finding.cause != findings[0].cause}
    shown = [error for error in errors.values() if error][:MAX_OTHER_ERRORS]
    return [Text(f"Also: {error}", f"另有：“{error}”") for error in shown]


def _places(leader: Finding, others: Sequence[Finding]) -> list[Text]:
    """What else it breaks, for a title, where a test's id would be too long."""
    places = []
    for finding in others:
        if finding.kind == FindingKind.BROKEN and leader.kind != FindingKind.BROKEN:
            places.append(Text("the default branch", "默认分支"))
            if finding.diagnosis.cost.pull_requests:
                places.append(Text("pull requests", "PR"))
        elif finding.kind == FindingKind.JOB and leader.kind != FindingKind.JOB:
            if leader.kind != FindingKind.BROKEN:
                places.append(Text("the default branch", "默认分支"))
        elif finding.kind != FindingKind.ALL_RED and finding.subject != leader.subject:
            places.append(_subject(finding))
    return list(dict.fromkeys(places))


def _title(leader: Finding, places: Sequence[Text]) -> Text:
    title = leader.diagnosis.title
    if not places:
        return title

    english = words.listing((place.en for place in places), most=2)
    chinese = zh_listing((place.zh for place in places), most=2)
    if is_root(leader.kind):
        return Text(f"{title.en}, which breaks {english}", f"{title.zh}，导致 {_spaced(chinese)}失败")
    return Text(f"{title.en}; the same error breaks {english}", f"{title.zh}；同一错误还影响 {chinese}")


def _recovery(findings: Sequence[Finding], also: Sequence[Text]) -> Text | None:
    if not also or any(finding.kind == FindingKind.WIDESPREAD for finding in findings):
        return None  # that kind's subject is the error itself
    subjects = [_subject(findings[0]), *also]
    english = words.listing(subject.en for subject in subjects)
    chinese = zh_listing(subject.zh for subject in subjects)
    return Text(f"{english} have recovered", f"{_spaced(chinese)}已恢复正常")


def _cost(findings: Sequence[Finding]) -> Cost:
    """Findings of one workflow and kind can count the same runs, so only the largest of them is added."""
    by_place: dict[tuple[str, bool], list[Cost]] = {}
    for finding in findings:
        place = (finding.workflow, finding.kind == FindingKind.WIDESPREAD)
        if is_root(findings[0].kind):
            place = ("", False)  # it counts the runs of every workflow
        by_place.setdefault(place, []).append(finding.diagnosis.cost)

    places = by_place.values()
    return Cost(
        runs=_sum_of_largest([cost.runs for cost in costs] for costs in places),
        runner_s=_sum_of_largest([cost.runner_s for cost in costs] for costs in places),
        pull_requests=_sum_of_largest([[finding.diagnosis.cost.pull_requests for finding in findings]]),
    )


def _sum_of_largest(groups: Iterable[Sequence[Number | None]]) -> Number | None:
    known = [[value for value in values if value is not None] for values in groups]
    largest = [max(values) for values in known if values]
    return sum(largest) if largest else None
