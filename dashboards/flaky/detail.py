"""One test's page: its outcomes, and the evidence for what is said of it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import F

from dashboards.flaky.models import TestState, TestTiming
from dashboards.flaky.report import DISCOUNT_TEXT, EVIDENCE_TEXT
from dashboards.kit import marks, words
from dashboards.kit.scope import log_link
from ingest.models import Session, Test, TestFailure, Variant
from ingest.parsers.types import FAILING
from ingest.results.passes import load_sets, seconds_of

RECENT_SESSIONS, GRID_COMMITS, MAX_VARIANTS = 400, 40, 12


@dataclass
class Outcomes:
    grid: list[tuple[str, str]] = field(default_factory=list)
    durations: dict[str, list[tuple[datetime, float, str]]] = field(default_factory=dict)


def outcomes(test: Test, failures: list[TestFailure]) -> Outcomes:
    """In the variants where it failed or is slow, or else wherever it passed lately."""
    ids = [failure.session.variant_id for failure in failures]
    ids += TestTiming.objects.filter(test=test).values_list("variant_id", flat=True)
    sessions = (
        Session.objects.filter(variant__in=list(dict.fromkeys(ids))[:MAX_VARIANTS])
        if ids
        else Session.objects.filter(repository_id=test.repository_id)
    )
    newest = list(sessions.order_by("-at").values_list("id", flat=True)[:RECENT_SESSIONS])
    fields = (
        "id",
        "at",
        "variant_id",
        "job_id",
        "passed_id",
        "durations",
        "complete",
        "unnamed_passes",
        "stopped_early",
    )
    rows = list(
        Session.objects.filter(pk__in=newest)
        .annotate(sha=F("run__sha"))
        .order_by("at")
        .values_list(*fields, "sha", named=True)
    )
    sets, failed = load_sets(row.passed_id for row in rows), {failure.session_id: failure for failure in failures}
    variants = Variant.objects.select_related("workflow").in_bulk({row.variant_id for row in rows})
    cells: dict[int, dict[str, list[tuple[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    result = Outcomes()
    for row in rows:
        if failure := failed.get(row.id):
            state = "failed" if failure.outcome in FAILING else "retried"
        elif test.pk in sets[row.passed_id]:
            state = "passed"
            if seconds := seconds_of(test.pk, sets[row.passed_id], row.durations):
                points = result.durations.setdefault(str(variants[row.variant_id]), [])
                points.append((row.at, seconds, log_link(row.job_id, None)))
        elif ids and row.complete and row.unnamed_passes and not row.stopped_early:
            state = "not named as failing"
        else:
            continue
        cells[row.variant_id][row.sha or str(row.id)].append((state, row))
    seen = {row.sha or str(row.id): None for row in rows if (row.sha or str(row.id)) in cells.get(row.variant_id, ())}
    commits = list(seen)[-GRID_COMMITS:]
    for variant, by_commit in list(cells.items())[:MAX_VARIANTS]:
        strip = marks.strip(_cell(commit, by_commit.get(commit, []), failed) for commit in commits)
        result.grid.append((str(variants[variant]), strip))
    return result


def _cell(commit: str, seen: list[tuple[str, Any]], failed: dict[int, TestFailure]) -> str:
    if not seen:
        return marks.BLANK
    states = list(dict.fromkeys(state for state, _ in seen))
    row = next((row for _, row in seen if row.id in failed), seen[-1][1])
    state = "flaky" if "failed" in states and len(states) > 1 else "retried" if "retried" in states else states[0]
    title = f"{commit[:7]}, {words.moment(row.at)}: {', then '.join(states)}"
    return marks.cell(state, title, log_link(row.job_id, failed[row.id].line if row.id in failed else None))


def reasons(state: TestState | None, failures: list[TestFailure]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The failures that count as evidence, strongest first, and those that were discounted."""
    by_id, judged = {failure.pk: failure for failure in failures}, state.reasons if state else []
    witnesses = dict(Session.objects.filter(pk__in=[each[2] for each in judged if each[2]]).values_list("id", "job_id"))
    evidence, discounted = list[dict[str, Any]](), list[dict[str, Any]]()
    for failure_id, reason, witness, inferred in judged:
        if failure := by_id.get(failure_id):
            job, run = failure.session.job, failure.session.run
            text = (EVIDENCE_TEXT | DISCOUNT_TEXT)[reason] + (
                " (inferred: quiet output did not name it as failing)" * inferred
            )
            row = {"at": failure.session.at, "why": text[0].upper() + text[1:], "reason": reason, "error": failure.text}
            row |= {"branch": (f"#{run.pull_request}" if run.pull_request else run.branch) if run else "upload"}
            row |= {"runner": job.runner if job else "", "log": log_link(job.pk if job else None, failure.line)}
            row |= {"witness": log_link(witnesses.get(witness), None)}
            (evidence if reason in EVIDENCE_TEXT else discounted).append(row)
    return sorted(evidence, key=lambda row: list(EVIDENCE_TEXT).index(row["reason"])), discounted


def breakdown(failures: list[TestFailure]) -> dict[str, list[tuple[Any, int]]]:
    return {
        "signatures": Counter(failure.signature for failure in failures).most_common(8),
        "runners": Counter(f.session.job.runner for f in failures if f.session.job).most_common(8),
    }
