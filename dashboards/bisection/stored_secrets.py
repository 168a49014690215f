"""Masking the secrets that an earlier release missed in what bisections quote from logs."""

from msgspec.structs import replace

from dashboards.bisection.models import Bisection, Trial
from dashboards.kit.languages import Text
from ingest.parsers.redact import redact_test_id, redact_text
from ingest.results.stored_secrets import every_row, update_if_different
from ingest.work.keys import Everything
from ingest.work.types import Task


def redact_bisections(_task: Task[Everything]) -> None:
    for trial in every_row(Trial.objects.all()):
        update_if_different(trial, why=redact_text(trial.why))

    for bisection in every_row(Bisection.objects.all()):
        target, plan, result = bisection.target, bisection.plan, bisection.result
        commits = [replace(each, title=redact_text(each.title), why=redact_text(each.why)) for each in plan.commits]
        update_if_different(
            bisection,
            target=replace(
                target,
                error=redact_text(target.error),
                test=redact_test_id(target.test),
                series=redact_text(target.series),
            ),
            plan=replace(plan, commits=commits),
            result=replace(result, headline=_redacted(result.headline), evidence=_redacted(result.evidence)),
        )


def _redacted(text: Text) -> Text:
    return Text(redact_text(text.en), redact_text(text.zh))
