"""How a problem begins, changes and ends. These set its fields, which gathering saves."""

from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone

from dashboards.findings.actions import Remark, record, undo
from dashboards.findings.models import Ending, Finding, Happening, Hold, Problem, Silence
from dashboards.kit import words

KEPT_OPENINGS = 5  # enough to notice flapping
KEPT_WAYS = 100


def newest_way_at(findings: Sequence[Finding]) -> datetime:
    """When they had all begun to fail as they now do."""
    return max(finding.fingerprint_at or finding.evidence_at for finding in findings)


def begin(problem: Problem, findings: Sequence[Finding]) -> None:
    now = timezone.now()
    problem.is_open = True
    problem.ending = ""
    problem.joined = None
    problem.changed_at = now
    problem.openings = [*problem.openings, now][-KEPT_OPENINGS:]
    problem.fingerprint = findings[0].fingerprint
    problem.ways = _ways(findings)


def note_opening(problem: Problem, is_new: bool) -> None:
    record(problem, Happening.OPENED if is_new else Happening.REOPENED, Remark(text=problem.title))


def inherit(problem: Problem, earlier: Problem) -> None:
    """It was part of the earlier one, so what was told of that, and decided about it, holds for it too."""
    problem.silence = earlier.silence
    problem.silent_until = earlier.silent_until
    problem.assignee = earlier.assignee
    problem.told_open = earlier.told_open
    problem.told_fingerprint = problem.fingerprint
    problem.told_responsible = earlier.told_responsible
    problem.told_at = earlier.told_at
    problem.heard_by = earlier.heard_by


def go_on(problem: Problem, findings: Sequence[Finding], known_until: datetime) -> None:
    """A new way of failing is news only if a new fact shows it. More that the same cause breaks is none."""
    leader = findings[0]
    if problem.fingerprint not in _ways(findings):
        problem.fingerprint = ""  # if it was still to be told, it no longer holds

    members = [finding for finding in findings if finding.problem_id == problem.pk]
    for finding in members:
        if finding.fingerprint not in problem.ways and newest_way_at([finding]) > known_until:
            _fail_in_new_way(problem, finding, is_other_kind=leader.kind != problem.kind)
            break

    newcomers = [finding for finding in findings if finding.problem_id != problem.pk and finding.key != problem.key]
    if newcomers:
        record(problem, Happening.SPREAD, Remark(text=words.listing(finding.subject for finding in newcomers)))
    problem.ways = list(dict.fromkeys([*problem.ways, *_ways(findings)]))[-KEPT_WAYS:]


def _fail_in_new_way(problem: Problem, finding: Finding, is_other_kind: bool) -> None:
    problem.fingerprint = finding.fingerprint
    problem.changed_at = timezone.now()
    record(problem, Happening.CHANGED, Remark(text=finding.diagnosis.error or finding.diagnosis.title.en))

    # Whoever muted a flake did not mean a test that is broken.
    if problem.is_silenced and (problem.silence == Silence.ACKNOWLEDGED or is_other_kind):
        undo(problem, Remark(text="It fails in a new way."))


def end(problem: Problem, joined: Problem | None) -> None:
    last = problem.findings.filter(is_open=False).order_by("-changed_at", "has_recovered").first()
    if joined:
        problem.ending = Ending.JOINED
    elif last and not last.has_recovered:
        problem.ending = Ending.WITHDRAWN
    else:
        problem.ending = Ending.RECOVERED  # with no finding left, its subject has since broken anew

    problem.is_open = False
    problem.joined = joined
    problem.changed_at = timezone.now()
    problem.evidence_at = last.evidence_at if last else problem.changed_at
    if last and last.hold == Hold.INTENDED:
        problem.hold = last.hold  # its history already says who accepted it
    else:
        record(problem, Happening(problem.ending), Remark(text=joined.title if joined else ""))
    Problem.objects.filter(pk=problem.pk, silence=Silence.ACKNOWLEDGED).update(silence="", silent_until=None)


def _ways(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.fingerprint for finding in findings))
