"""How a flaky or broken test fails now, as opposed to all that it ever did. Judging stores it, and findings tell it."""

from collections.abc import Sequence
from operator import attrgetter

from dashboards.flaky.history import JudgedFailure, JudgedTest
from dashboards.flaky.records import Onset, Place, Tally, Trouble
from dashboards.flaky.rules.terms import EVIDENCE, Reason


def of_flakes(test: JudgedTest, flakes: Tally) -> Trouble:
    failures = [item for item in test.failures if item.failure.reason in EVIDENCE]
    latest = {item.row.variant_id: item.session.job_id for item in failures}
    error = flakes.commonest_error

    trouble = Trouble(
        signature_id=error.signature_id,
        error=error.text,
        category=error.category,
        job_id=error.job_id,
        places=[Place(variant_id, latest.get(variant_id)) for variant_id in flakes.variant_ids],
    )
    if len(failures) == flakes.failures:
        _count_spoiled(trouble, failures)
    return trouble


def of_break(test: JudgedTest, spells: Tally, since: float) -> Trouble:
    """An earlier spell, or the beginning of this one, may have had another error."""
    failures = [item for item in test.failures if item.failure.reason == Reason.SPELL]
    failures = [item for item in failures if item.failure.execution.at >= since]
    on_default = [
        item for item in failures if item.failure.execution.on_default and item.row.variant_id in test.broken_in
    ]
    latest = {item.row.variant_id: item for item in on_default}

    places = [Place(pk, latest[pk].session.job_id if pk in latest else None) for pk in sorted(test.broken_in)]
    if not on_default:
        error = max(spells.errors, key=attrgetter("last_at"))
        return Trouble(error.signature_id, error.text, error.category, error.job_id, places)

    _failure, row, session = on_default[-1]
    trouble = Trouble(row.signature_id, row.text, row.category, session.job_id, places)
    trouble.has_other_errors = any(item.row.signature_id != row.signature_id for item in latest.values())

    first = on_default[0]
    if first.failure.execution.at == since:  # or else it began in a settled chapter
        _count_spoiled(trouble, failures)
        if first.row.signature_id == row.signature_id:
            trouble.onset = _onset(test, first)
    return trouble


def _count_spoiled(trouble: Trouble, failures: Sequence[JudgedFailure]) -> None:
    spoiled = [item.session for item in failures if not item.was_survived]
    trouble.runs = len({session.run_id for session in spoiled if session.run_id})
    trouble.pull_requests = len({session.pull_request for session in spoiled if session.pull_request})


def _onset(test: JudgedTest, first: JudgedFailure) -> Onset | None:
    failed = first.failure.execution
    passes = [each for each in test.passes if each.variant == failed.variant and each.on_default]
    earlier = [each for each in passes if each.queued_at < failed.queued_at and each.run > 0]  # an upload has no run
    if not (earlier and first.session.run_id):
        return None

    last_pass = max(earlier, key=attrgetter("queued_at", "order"))
    return Onset(last_pass.run, first.session.run_id, failed.job_id, failed.variant)
