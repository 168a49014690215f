"""From the judgement on a test to the record that a chapter keeps, and to the row that pages and findings read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import cache

import numpy as np

from dashboards.flaky import days, trouble
from dashboards.flaky.history import JudgedFailure, JudgedTest
from dashboards.flaky.models import MAX_REASONS, Chapter, FailureReason, TestState
from dashboards.flaky.passes import Passes, SettledPasses
from dashboards.flaky.records import Error, Record, Tally, added
from dashboards.flaky.recovery import recovery_of
from dashboards.flaky.rules.judgement import has_recovered
from dashboards.flaky.rules.spells import BROKEN_AFTER
from dashboards.flaky.rules.terms import DAY_S, EVIDENCE, Reason, State
from ingest.models import Variant


def record_of(test: JudgedTest, variant_id: int) -> Record:
    """For a test that was judged in this variant alone."""
    earlier = test.records.get(variant_id, Record())
    new_flakes = _tally(test, EVIDENCE)

    passes_after_flake = earlier.passes_after_flake
    if new_flakes:
        last_at = new_flakes.last_at
        passes_after_flake = sum(last_at < each.at and _day(each.at) == _day(last_at) for each in test.passes)

    return Record(
        places=sorted({*earlier.places, *(item.failure.execution.place for item in test.failures)}),
        flakes=added([earlier.flakes, new_flakes]),
        passes_after_flake=passes_after_flake,
        spells=added([earlier.spells, _tally(test, [Reason.SPELL])]),
        unfixed=test.spells.unfixed.get(variant_id),
    )


def latest_reasons(test: JudgedTest) -> list[FailureReason]:
    return [
        FailureReason(
            failure_id=failure.id,
            reason=failure.reason or Reason.UNEXPLAINED,
            witness_id=failure.witness.session_id if failure.witness else None,
            witness_is_inferred=failure.witness_is_inferred,
        )
        for failure, _row, _session in reversed(test.failures[-MAX_REASONS:])
    ]


class Summaries:
    """Of one repository's tests."""

    def __init__(self, repository_id: int) -> None:
        self._repository_id = repository_id
        self._workflows = dict(Variant.objects.filter(repository_id=repository_id).values_list("pk", "workflow__name"))
        self._settled_passes = cache(_settled_passes)

    def state_of(self, test: JudgedTest, digest: int) -> TestState:
        state = TestState(
            test_id=test.test_id, repository_id=self._repository_id, patterns=digest, reasons=latest_reasons(test)
        )
        settled_spells = [record.spells for record in test.records.values() if record.spells]
        spells = added([*settled_spells, _tally(test, [Reason.SPELL])])
        flakes = added([*(record.flakes for record in test.records.values()), _tally(test, EVIDENCE)])
        was_broken = test.spells.reached_default_branch or any(tally.default_events for tally in settled_spells)

        if spells and test.broken_in and test.spells.broken_since is not None:
            self._describe(state, test, spells)
            state.state = State.BROKEN
            state.broken_since = _moment(test.spells.broken_since)
            state.trouble = trouble.of_break(test, spells, test.spells.broken_since)
        elif flakes:
            passes = self._describe(state, test, flakes)
            state.state = State.RECOVERED if _has_recovered(test, flakes, passes) else State.FLAKY
            state.trouble = trouble.of_flakes(test, flakes)
            state.trouble.days_by_workflow = self._flakes_by_workflow(test, flakes)
        elif spells and was_broken and not test.spells.unfixed:
            self._describe(state, test, spells)
            state.state = State.FIXED

        state.trouble.is_left_out = bool(test.spells.unfixed) and not test.broken_in
        state.flake_signatures = flakes.signature_ids if flakes else []
        return state

    def _flakes_by_workflow(self, test: JudgedTest, flakes: Tally) -> dict[str, bytes]:
        names = {variant_id: self._workflows.get(variant_id) or "" for variant_id in flakes.variant_ids}
        if len(set(names.values())) == 1:
            return {}  # the state's own days say it all

        parts = defaultdict(list)
        for variant_id, name in names.items():
            own = [item for item in test.failures if item.row.variant_id == variant_id]
            recent = [item for item in own if item.failure.reason in EVIDENCE]
            parts[name].append(days.pack(_totals_by_day(recent)))
            if settled := test.records.get(variant_id, Record()).flakes:
                parts[name].append(settled.days)
        return {name: days.added(packed) for name, packed in parts.items()}

    def _passes(self, test: JudgedTest, counted: Tally) -> dict[int, Passes]:
        """Of all time, in each variant of the counted failures."""
        times = defaultdict(list)
        for execution in test.passes:
            times[execution.variant].append(execution.at)

        by_variant = {}
        for variant_id in counted.variant_ids:
            places = {item.failure.execution.place for item in test.failures if item.row.variant_id == variant_id}
            places.update(test.records.get(variant_id, Record()).places)
            recent = Passes(np.array(times[variant_id]), np.ones(len(times[variant_id]), np.int64))
            by_variant[variant_id] = _joined([recent, self._settled_passes(variant_id).of(test.test_id, places)])
        return by_variant

    def _describe(self, state: TestState, test: JudgedTest, counted: Tally) -> Passes:
        """Returns the passes that it counted."""
        by_variant = self._passes(test, counted)
        passes = _joined(by_variant.values())
        commonest = counted.commonest_error
        workflows = {self._workflows.get(variant_id) for variant_id in counted.variant_ids}

        state.evidence = next((reason for reason in EVIDENCE if reason in counted.reasons), "")
        state.failures = counted.failures
        state.first_seen = _moment(counted.first_at)
        state.last_seen = _moment(counted.last_at)
        state.in_nightly = {event for _at, event in counted.default_events} == {"schedule"}
        state.cause = commonest.category
        state.error = commonest.text
        state.workflows = sorted(filter(None, workflows))
        state.pools = sorted(counted.pools, key=lambda pool: (-counted.pools[pool], pool))
        state.days = days.added([counted.days, days.of_passes(passes.since // DAY_S, passes.counts)])
        state.recovery = recovery_of(
            test, counted, by_variant, lambda variant_id: self._settled_passes(variant_id).of(test.test_id, places=())
        )
        return passes


def _joined(parts: Collection[Passes]) -> Passes:
    return Passes(np.concatenate([each.since for each in parts]), np.concatenate([each.counts for each in parts]))


def _settled_passes(variant_id: int) -> SettledPasses:
    return SettledPasses(Chapter.objects.filter(variant_id=variant_id).values_list("passes", flat=True))


def _has_recovered(test: JudgedTest, flakes: Tally, passes: Passes) -> bool:
    passes_since = int(passes.counts[passes.since > flakes.last_at].sum())
    if test.doubted_at > flakes.last_at:
        passes_before = int(passes.counts.sum()) - passes_since
        return has_recovered(flakes.failures, passes_before, int(passes.counts[passes.since > test.doubted_at].sum()))

    for record in test.records.values():
        # A chapter counts passes by the day, so its record says how many of that day's came after the flake.
        if record.flakes and record.flakes.last_at == flakes.last_at:
            passes_since += record.passes_after_flake
    return has_recovered(flakes.failures, int(passes.counts.sum()) - passes_since, passes_since)


def _moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def _tally(test: JudgedTest, reasons: Collection[Reason]) -> Tally | None:
    counted = [item for item in test.failures if item.failure.reason in reasons]
    if not counted:
        return None

    times = Counter(item.row.signature_id for item in counted)
    errors = {}
    for failure, row, session in counted:
        errors[row.signature_id] = Error(
            row.signature_id, times[row.signature_id], failure.execution.at, row.category, row.text, session.job_id
        )

    on_default = [item for item in counted if item.failure.execution.on_default]
    return Tally(
        failures=len(counted),
        first_at=counted[0].failure.execution.at,
        last_at=counted[-1].failure.execution.at,
        reasons=sorted({item.failure.reason for item in counted if item.failure.reason}),
        errors=list(errors.values()),
        pools=dict(Counter(item.session.pool or "" for item in counted)),
        variant_ids=sorted({item.row.variant_id for item in counted}),
        default_events=[(item.failure.execution.at, item.session.event or "") for item in on_default[-BROKEN_AFTER:]],
        days=days.pack(_totals_by_day(counted)),
    )


def _totals_by_day(counted: Sequence[JudgedFailure]) -> dict[int, days.Totals]:
    by_day: dict[int, days.Totals] = defaultdict(days.Totals)
    for item in counted:
        failure, _row, session = item
        totals = by_day[_day(failure.execution.at)]
        totals.executions += 1
        totals.failures += 1
        if item.was_survived:
            continue

        if (session.last_attempt or 1) > failure.execution.attempt:
            totals.reruns += 1
        # The job's time is shared with its other failures.
        totals.seconds += (session.job_seconds or 0) // max(1, session.failed)
    return by_day


def _day(at: float) -> int:
    return int(at // DAY_S)
