"""Masking the secrets in rows that an earlier release stored.

Reading a log again replaces its rows, but that takes a while, and many a row has outlived its log. Rows are changed
in place and keep their ids, so roll-ups, mutes and links still lead to them.
"""

from collections.abc import Iterator
from typing import TypeVar

from django.db.models import Model, QuerySet
from msgspec.structs import replace

from ingest.events import HistoryChanged, SessionsChanged, TextsRedacted
from ingest.models import (
    Environment,
    Failure,
    Job,
    Launch,
    Measurement,
    Repository,
    Series,
    Signature,
    Test,
    TestFailure,
    TrainingRun,
    Variant,
)
from ingest.models.base import content_id
from ingest.parsers.identity import match_key
from ingest.parsers.redact import redact_last_lines, redact_test_id, redact_text, redact_url
from ingest.parsers.signatures import make_error
from ingest.parsers.types import Category
from ingest.results.launches import clean, cleaned
from ingest.results.redaction import redact_phrase
from ingest.work.keys import Everything
from ingest.work.types import Task
from ingest.work.wiring import emit

ROWS_A_QUERY = 2000

M = TypeVar("M", bound=Model)


def redact_stored(_task: Task[Everything]) -> None:
    changes = _redact_tests() + _redact_causes() + _redact_test_failures() + _redact_signatures()
    changes += _redact_notes() + _redact_environments() + _redact_series() + _redact_training()
    changes += _redact_machines()
    if not changes:
        return

    # Analyses keep copies of these texts.
    for repository_id in Repository.objects.values_list("id", flat=True):
        variant_ids = set(Variant.objects.filter(repository_id=repository_id).values_list("id", flat=True))
        emit(HistoryChanged(repository_id), SessionsChanged(repository_id, variant_ids), TextsRedacted(repository_id))


def every_row(rows: QuerySet[M]) -> Iterator[M]:
    """No query stays open, so the caller and other workers can write meanwhile."""
    ordered = rows.order_by("pk")
    batch = list(ordered[:ROWS_A_QUERY])
    while batch:
        yield from batch
        batch = list(ordered.filter(pk__gt=batch[-1].pk)[:ROWS_A_QUERY])


def update_if_different(row: Model, **values: object) -> bool:
    """The row may have been replaced or deleted since it was read."""
    changed = {name: value for name, value in values.items() if getattr(row, name) != value}
    if changed:
        type(row)._default_manager.filter(pk=row.pk).update(**changed)
    return bool(changed)


def _redact_tests() -> int:
    changes = 0
    for test in every_row(Test.objects.all()):
        name = redact_test_id(test.name)
        if name == test.name:
            continue

        # With the key of its new name, it is the test that later readings find.
        key = content_id(test.repository_id, match_key(name))
        is_taken = Test.objects.filter(key=key).exists()
        changes += update_if_different(test, name=name, key=test.key if is_taken else key)
    return changes


def _redact_causes() -> int:
    changes = 0
    for failure in every_row(Failure.objects.all()):
        text = redact_phrase(failure.text)
        test_name = redact_test_id(failure.test_name)
        if text != failure.text:
            _remake_signature(failure.signature_id, text, where=test_name or failure.step)
        detail = redact_last_lines(failure.detail)
        changes += update_if_different(failure, text=text, detail=detail, test_name=test_name)
    return changes


def _redact_test_failures() -> int:
    changes = 0
    for failure in every_row(TestFailure.objects.only("text", "signature_id", "test_id")):
        text = redact_phrase(failure.text)
        if text != failure.text:
            _remake_signature(failure.signature_id, text, where=failure.test.name)
            changes += update_if_different(failure, text=text)
    return changes


def _remake_signature(signature_id: int, redacted_text: str, where: str) -> None:
    """Masking has spoilt the key's shape, so it cannot be found in the signature itself."""
    signature = Signature.objects.get(pk=signature_id)
    remade = make_error(Category(signature.category), redacted_text, where=where, vague=signature.generic).signature
    ends_before_the_key = remade.startswith(signature.text)
    if not ends_before_the_key:
        update_if_different(signature, text=remade)


def _redact_signatures() -> int:
    """Some are left only in roll-ups."""
    signatures = every_row(Signature.objects.all())
    return sum(update_if_different(signature, text=redact_text(signature.text)) for signature in signatures)


def _redact_notes() -> int:
    changes = 0
    for job in every_row(Job.objects.only("notes")):
        notes = replace(
            job.notes,
            problems=[redact_phrase(problem) for problem in job.notes.problems],
            notices=[redact_phrase(notice) for notice in job.notes.notices],
            markers=[marker._replace(text=redact_phrase(marker.text)) for marker in job.notes.markers],
            other_errors=[error._replace(text=redact_phrase(error.text)) for error in job.notes.other_errors],
            links=[link._replace(url=redact_url(link.url)) for link in job.notes.links],
        )
        changes += update_if_different(job, notes=notes)
    return changes


def _redact_environments() -> int:
    changes = 0
    for environment in every_row(Environment.objects.all()):
        packages = _redacted_values(environment.packages)
        changes += update_if_different(environment, packages=packages, facts=_redacted_values(environment.facts))
    return changes


def _redact_series() -> int:
    changes = 0
    for series in every_row(Series.objects.all()):
        changes += update_if_different(
            series,
            benchmark=redact_test_id(series.benchmark),
            metric=redact_phrase(series.metric),
            parameters=_redacted_values(series.parameters),
        )
    return changes


def _redact_training() -> int:
    changes = 0
    for launch in every_row(Launch.objects.all()):
        changes += update_if_different(launch, mentions=cleaned(launch.mentions))
    for run in every_row(TrainingRun.objects.defer("curves", "summary")):
        texts = {name: clean(getattr(run, name)) for name in ("title", "experiment", "seed", "problem")}
        settings = {key: redact_phrase(value) for key, value in run.settings.items()}
        changes += update_if_different(run, tags=[clean(tag) for tag in run.tags], settings=settings, **texts)
    return changes


def _redact_machines() -> int:
    changes = 0
    for column in ("runner", "processor"):
        for text in set(Measurement.stored.values_list(column, flat=True).distinct()):
            if redact_phrase(text) != text:
                changes += Measurement.stored.filter(**{column: text}).update(**{column: redact_phrase(text)})
    return changes


def _redacted_values(values: dict[str, object]) -> dict[str, object]:
    return {name: redact_phrase(value) if isinstance(value, str) else value for name, value in values.items()}
