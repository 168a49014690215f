"""A balanced split of a job's tests: a page, and the durations as pytest-split reads them."""

import json
from collections import defaultdict

from django.db.models import Max
from django.http import HttpRequest, HttpResponse

from dashboards.kit import words
from dashboards.kit.pages import Page, find, page
from dashboards.kit.reports import ASCENDING, DESCENDING, Column
from dashboards.kit.scope import Scope, whole_number
from dashboards.kit.tables import MAIN_TABLE, Subject, Table
from dashboards.paths.balance import balanced
from dashboards.paths.names import summary_name
from dashboards.workflows.advice.suites import Suite, suite_of
from dashboards.workflows.tables import fields_of
from ingest.errors import UserError
from ingest.models import Job, Session, Variant, Workflow
from ingest.names import readable
from ingest.results.legs import Legs

MAX_PARTS = 256  # as many as a matrix may have
RUNS_READ = 5
RUNS_TRIED = 20
SESSIONS_SEARCHED = 2000

PART_COLUMNS = (
    Column("part", "Part", default_order=ASCENDING),
    Column("tests", "Tests", numeric=True),
    Column("seconds", "Time in tests", words.duration, numeric=True),
)
TEST_COLUMNS = (
    Column("test", "Test"),
    Column("part", "Part", numeric=True),
    Column("seconds", "Takes", words.duration, numeric=True, default_order=DESCENDING),
)
NO_DURATIONS = (
    "No durations are known of this job's tests. Have it upload a JUnit report, or run pytest with -v --durations=0."
)


def _variants(workflow: Workflow, job_name: str) -> list[Variant]:
    """Of a name that stands for several versions, those of the one that ran last."""
    variants = list(Variant.objects.filter(workflow=workflow))
    leg = Legs().name(workflow.pk, job_name)
    if exact := [variant for variant in variants if variant.job in (job_name, leg)]:
        return exact

    alike = [variant for variant in variants if summary_name(variant.job) == summary_name(leg)]
    last_runs = Session.objects.filter(variant__in=alike).values_list("variant__job").annotate(last=Max("at"))
    newest = last_runs.order_by("-last", "variant__job").first()
    return [variant for variant in alike if newest and variant.job == newest[0]]


def _green_shards(workflow: Workflow, job_name: str) -> list[list[Job]]:
    """Of the newest runs in which they all passed at the first attempt."""
    variants = _variants(workflow, job_name)
    newest = Session.objects.filter(variant__in=variants, job__isnull=False).order_by("-at")
    run_ids = list(dict.fromkeys(newest.values_list("run_id", flat=True)[:SESSIONS_SEARCHED]))[:RUNS_TRIED]

    legs = Legs()
    shard_ids = defaultdict(list)
    spoiled = set()
    jobs = Job.objects.filter(run_id__in=run_ids, attempt=1).values_list("id", "run_id", "name", "conclusion")
    for job_id, run_id, name, conclusion in jobs.order_by("id"):
        if legs.name(workflow.pk, name) == variants[0].job:
            shard_ids[run_id].append(job_id)
            if conclusion != "success":
                spoiled.add(run_id)

    chosen = [shard_ids[run_id] for run_id in run_ids if shard_ids[run_id] and run_id not in spoiled][:RUNS_READ]
    found = Job.objects.in_bulk([job_id for ids in chosen for job_id in ids])
    return [[found[job_id] for job_id in ids] for ids in chosen]


def has_durations(workflow: Workflow, job_name: str) -> bool:
    newest = Session.objects.filter(variant__in=_variants(workflow, job_name)).order_by("-at")
    return any(newest.values_list("durations", flat=True)[:RUNS_READ])


def _asked(scope: Scope, workflow_id: int) -> tuple[Workflow, list[list[Job]], Suite]:
    workflow = find(scope, Workflow.objects.select_related("repository"), pk=workflow_id)
    if not scope.get("job"):
        raise UserError("Say which job's tests to split, with job=NAME.")
    runs = _green_shards(workflow, scope.get("job"))
    return workflow, runs, suite_of(runs)


def _parts_wanted(scope: Scope, shards: int) -> int:
    if not scope.get("parts"):
        return min(MAX_PARTS, max(2, shards))
    count = whole_number(scope.get("parts"), "The number of parts")
    if not 1 <= count <= MAX_PARTS:
        raise UserError(f"The number of parts must be from 1 to {MAX_PARTS}, not {count}.")
    return count


@page("workflows")
def show_split(request: HttpRequest, scope: Scope, workflow_id: int) -> Page:
    workflow, runs, suite = _asked(scope, workflow_id)
    count = _parts_wanted(scope, len(runs[0]) if runs else 1)
    parts = balanced(suite.seconds, count)

    part_rows = [{"part": part.number, "tests": len(part.tests), "seconds": round(part.seconds, 3)} for part in parts]
    test_rows = [
        {"test": test, "part": part.number, "seconds": round(suite.seconds[test], 3)}
        for part in parts
        for test in part.tests
    ]
    test_rows.sort(key=lambda row: suite.seconds[str(row["test"])], reverse=True)

    subject = Subject(fields_of(workflow) | {"job": scope.get("job")}, has_window=False)
    context = {
        "workflow": workflow,
        "job": scope.get("job"),
        "suite": suite,
        "runs": len(runs),
        "count": count,
        "most_parts": MAX_PARTS,
        "longest_part_s": max(part.seconds for part in parts),
        "total_s": sum(suite.seconds.values()),
        "is_held_by_one_test": any(len(part.tests) == 1 and part == max(parts) for part in parts) and count > 1,
        "no_durations": NO_DURATIONS,
        "parts": Table.of(request, "groups", PART_COLUMNS, part_rows).about(subject, "parts"),
        "table": Table.of(request, MAIN_TABLE, TEST_COLUMNS, test_rows).about(subject, "tests"),
    }
    return Page("workflows/split.html", f"Split {readable(scope.get('job'))}", context)


def durations_file(scope: Scope, workflow_id: int) -> HttpResponse:
    _workflow, _runs, suite = _asked(scope, workflow_id)
    if not suite.seconds:
        raise UserError(NO_DURATIONS)

    durations = {test: round(seconds, 3) for test, seconds in suite.seconds.items()}
    response = HttpResponse(json.dumps(durations, indent=4, sort_keys=True) + "\n", content_type="application/json")
    response["Content-Disposition"] = 'attachment; filename="test_durations.json"'
    return response
