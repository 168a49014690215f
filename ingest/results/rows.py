"""Writing what was read. Each call replaces its owner's rows, so reading twice changes nothing."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.db import connection
from django.db.models import Model

from ingest import names
from ingest.models import (
    Environment,
    Job,
    Measurement,
    Run,
    Series,
    Session,
    Signature,
    Test,
    TestFailure,
    Variant,
)
from ingest.models.base import batches, content_id
from ingest.parsers import types
from ingest.parsers.identity import match_key
from ingest.parsers.signatures import make_error
from ingest.parsers.text import storable
from ingest.parsers.types import FAILING, PASSING
from ingest.results import passes
from ingest.results.merging import Sourced

MAX_NAME = 1000
# These name a tool rather than a benchmark, so the job tells their series apart.
_TOOL_NAMES = ("trainer", "wandb", "coverage", "log", "result", "vllm throughput", "vllm latency")
_MACHINE_FACTS = ("python", "gpu_model", "gpu_count", "driver", "cuda", "image", "image_digest", "runner_version")


@dataclass
class Origin:
    """Where results come from: a job, a run's file whose job is unknown, or an upload."""

    repository_id: int
    owner: int
    at: datetime
    label: str  # the job's name, or what stands in for it
    run: Run | None = None
    job: Job | None = None
    sha: str = ""
    pull_request: int | None = None
    on_default: bool = False
    hardware: str = ""
    step_names: dict[int, str] = field(default_factory=dict)


def _stored(table: str, column: str, wanted: Sequence[int]) -> dict[int, int]:
    """The ids of the rows that exist. The ORM spends several times as long on this as the database does."""
    found: dict[int, int] = {}
    for batch in batches(wanted):
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT {column}, id FROM {table} WHERE {column} IN ({','.join(map('{:d}'.format, batch))})"
            )
            found.update(cursor.fetchall())
    return found


def _add_missing(rows: Iterable[Model]) -> None:
    """For rows whose id is a digest of their content. They nearly always exist."""
    if by_id := {row.pk: row for row in rows}:
        model = type(next(iter(by_id.values())))
        if missing := sorted(by_id.keys() - _stored(model._meta.db_table, "id", list(by_id))):
            model._default_manager.bulk_create([by_id[key] for key in missing], ignore_conflicts=True)


def signature_of(error: types.Error) -> Signature:
    text = storable(error.signature, 600)
    return Signature(
        id=content_id(error.category.value, text), category=error.category.value, text=text, generic=error.generic
    )


def save_signatures(signatures: Iterable[Signature]) -> None:
    _add_missing(signatures)


def save_environment(found: types.Environment) -> int | None:
    facts = {name: value for name in _MACHINE_FACTS if (value := getattr(found, name))}
    facts = {name: storable(value, 300) if isinstance(value, str) else value for name, value in facts.items()}
    packages = {storable(name, 200): storable(version, 100) for name, version in sorted(found.packages.items())}
    if not (facts or packages):
        return None
    environment = Environment(
        id=content_id(packages, facts),
        packages=packages,
        packages_digest=content_id(packages) if packages else None,
        facts=facts,
    )
    _add_missing([environment])
    return environment.pk


def test_ids(repository_id: int, sessions: Sequence[Sourced]) -> dict[str, int]:
    """Safe outside a transaction: a test without results harms nothing."""
    names_ = [test.id for each in sessions for test in each.session.tests if test.outcome != types.Outcome.SKIPPED]
    keys = {name: content_id(repository_id, match_key(name)) for name in names_}
    ids = _stored("ingest_test", "key", list(keys.values()))
    if new := {key: name for name, key in sorted(keys.items()) if key not in ids}:
        rows = [Test(repository_id=repository_id, key=key, name=storable(name, MAX_NAME)) for key, name in new.items()]
        Test.objects.bulk_create(rows, ignore_conflicts=True, batch_size=2000)
        ids |= _stored("ingest_test", "key", list(new))
    return {name: ids[key] for name, key in keys.items()}


def _variants(origin: Origin, sessions: Sequence[Sourced]) -> list[Variant]:
    """A suite that runs again after passing is another variant. After failing, it is a retry."""
    variants, passed_before = [], dict[str, list[set[str]]]()
    workflow_id = origin.run.workflow_id if origin.run else None
    first_step = next((each.session.step for each in sessions), None)
    for each in sessions:
        session = each.session
        step = origin.step_names.get(session.step or 0, "") if session.step != first_step else ""
        named = {test.id for test in session.tests}
        repeats = sum(bool(named & earlier) for earlier in passed_before.setdefault(step, []))
        if not any(test.outcome in FAILING for test in session.tests) and session.complete:
            passed_before[step].append(named)
        step = f"{step} #{repeats + 1}".strip() if repeats else step
        job = names.family(origin.label)
        variants.append(
            Variant(
                id=content_id(origin.repository_id, workflow_id, job, step),
                repository_id=origin.repository_id,
                workflow_id=workflow_id,
                job=job,
                step=step,
            )
        )
    return variants


def save_sessions(origin: Origin, sessions: Sequence[Sourced], ids: dict[str, int]) -> set[int]:
    """Returns the variants that gained sessions."""
    if not sessions:
        return set()
    variants, rows, sets, failures, signatures = _variants(origin, sessions), [], {}, [], []
    for position, (each, variant) in enumerate(zip(sessions, variants, strict=True)):
        session, counts = each.session, Counter(each.session.counts)
        tests, durations = passes.pack(
            {ids[test.id]: test.seconds for test in session.tests if test.outcome in PASSING}
        )
        sets[tests.pk] = tests
        passed = counts["passed"] + counts["xpassed"]
        failed = max(counts["failed"] + counts["error"], sum(test.outcome in FAILING for test in session.tests))
        row = Session(
            repository_id=origin.repository_id,
            variant=variant,
            run=origin.run,
            job=origin.job,
            file_id=each.file_id,
            position=position,
            at=origin.at,
            framework=storable(session.framework, 40),
            complete=session.complete,
            stopped_early=session.stopped_early,
            counts={name: count for name, count in counts.items() if count},
            executed=min(passed + failed + counts["xfailed"], 10**8),
            failed=min(failed, 10**8),
            unnamed_passes=min(max(0, passed - sum(test.outcome in PASSING for test in session.tests)), 10**8),
            line=session.line,
            passed=tests,
            durations=durations,
        )
        rows.append(row)
        failed_before = 0
        for test in session.tests:
            if test.id in ids and (test.outcome in FAILING or test.retries):
                error = test.error or make_error(types.Category.TEST, "Test failed", where=test.id)
                signatures.append(signature_of(error))
                failure = TestFailure(
                    session=row, test_id=ids[test.id], outcome=test.outcome.value, retries=test.retries
                )
                failure.position, failure.interrupted, failure.signature = (
                    failed_before,
                    test.interrupted,
                    signatures[-1],
                )
                failure.text, failure.line = storable(error.text, 500), error.line or test.line
                failures.append(failure)
                failed_before += test.outcome in FAILING
    _add_missing(variants)
    _add_missing(sets.values())
    save_signatures(signatures)
    Session.objects.bulk_create(rows)
    TestFailure.objects.bulk_create(failures, batch_size=2000)
    return {variant.pk for variant in variants}


def replace_measurements(origin: Origin, metrics: Sequence[types.Metric]) -> set[int]:
    """Returns the series that changed."""
    old = Measurement.objects.filter(owner=origin.owner)
    changed = set(old.values_list("series_id", flat=True))
    if changed:
        old.delete()
    series, rows = {}, []
    for metric in metrics:
        parameters = {storable(str(k), 100): storable(str(v), 200) for k, v in sorted(metric.parameters.items())}
        if origin.job and (metric.benchmark in _TOOL_NAMES or re.search(r"\([^*]+\)$", names.family(origin.label))):
            parameters["job"] = names.family(origin.label).rpartition(" / ")[2]
        texts = [storable(text, 300) for text in (metric.benchmark, metric.metric, metric.hardware or origin.hardware)]
        unit = storable(metric.unit, 40)
        key = content_id(origin.repository_id, texts, parameters, unit)
        series[key] = Series(
            id=key,
            repository_id=origin.repository_id,
            benchmark=texts[0],
            metric=texts[1],
            parameters=parameters,
            hardware=texts[2],
            unit=unit,
            better=metric.better or "",
        )
        # A file's own dates count only when it was uploaded as a history. In a run, every row was measured by that run.
        dated = metric.measured_at if not origin.run else None
        rows.append(
            Measurement(
                series_id=key,
                at=dated or (origin.run.created_at if origin.run else origin.at),
                value=metric.value if math.isfinite(metric.value) else None,
                baseline=metric.baseline,
                on_default=origin.on_default,
                sha=(storable(metric.commit, 64) if not origin.run else "") or origin.sha,
                run_id=origin.run.pk if origin.run else None,
                attempt=origin.job.attempt if origin.job else origin.run.attempt if origin.run else 1,
                job_id=origin.job.pk if origin.job else None,
                pull_request=origin.pull_request,
                owner=origin.owner,
            )
        )
    Series.objects.bulk_create([series[key] for key in sorted(series)], ignore_conflicts=True, batch_size=2000)
    Measurement.objects.bulk_create(rows, batch_size=2000)
    return changed | series.keys()
