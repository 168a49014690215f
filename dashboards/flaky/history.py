"""Loads what is known of failing tests within some windows, and hands it to the rules."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from pyroaring import BitMap

from dashboards.flaky.dropped import dropped_among
from dashboards.flaky.executions import execution_of
from dashboards.flaky.models import TestRecord
from dashboards.flaky.passes import Outcomes
from dashboards.flaky.patterns import Patterns, group_by_test, is_remote
from dashboards.flaky.quarantine.output import doubts_about
from dashboards.flaky.records import Record
from dashboards.flaky.rows import FailureRow, SessionRow, failures_of, sessions_of
from dashboards.flaky.rules.absence import is_left_out
from dashboards.flaky.rules.inference import mark_missing_shards
from dashboards.flaky.rules.judgement import judge
from dashboards.flaky.rules.spells import Spells
from dashboards.flaky.rules.terms import Execution, ExecutionFailure, Past, Reason
from dashboards.flaky.windows import Windows
from dashboards.queue.health import SuspectDays
from ingest.models import Test
from ingest.models.base import batches, content_id
from ingest.models.results import QUARANTINED
from ingest.parsers.quarantine import NO_ERROR_GIVEN
from ingest.parsers.types import FAILING, MACHINE_FAULTS
from ingest.results.passes import file_key, load_sets


class JudgedFailure(NamedTuple):
    """A failure as the rules see it, with the stored rows that it came from."""

    failure: ExecutionFailure
    row: FailureRow
    session: SessionRow

    @property
    def was_survived(self) -> bool:
        """Its job got over it."""
        return self.failure.passed_on_retry or self.failure.reason == Reason.RETRY or self.row.outcome == QUARANTINED


class JudgedTest(NamedTuple):
    """The failures and passes are those since the settled chapters, and the records hold the rest."""

    test_id: int
    failures: list[JudgedFailure]  # oldest first
    passes: list[Execution]
    named_passes: list[Execution]  # not inferred; with some that are settled
    spells: Spells
    records: dict[int, Record]  # by variant
    doubted_at: float  # when it last may have failed in quarantine, unseen
    broken_in: set[int]  # the variants that its workflows still have, and that still run it

    def before(self, end: datetime) -> "JudgedTest":
        end_s = end.timestamp()
        return self._replace(
            failures=[item for item in self.failures if item.session.at < end],
            passes=[execution for execution in self.passes if execution.at < end_s],
        )


class VariantHistory:
    """A variant's executions, grouped by the set of tests that passed, since most of them share one."""

    def __init__(self) -> None:
        self.by_passed_set: dict[int, list[Execution]] = defaultdict(list)
        self.by_xfailed_set: dict[int, list[Execution]] = defaultdict(list)  # of unexplained xfails
        self.by_file_set: dict[int, list[Execution]] = defaultdict(list)
        self.quiet: list[Execution] = []


class History:
    """It starts with the windows' failures. `load` adds what is needed to judge some of the tests."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._suspects = SuspectDays()

        failures = failures_of(windows.values())
        self._patterns = Patterns(failures, windows)
        self.failures = dict(group_by_test(failures))

        self.sessions: dict[int, SessionRow] = {}
        self._executions: dict[int, Execution] = {}  # by session
        self._settled: set[Execution] = set()
        self._variants: dict[int, VariantHistory] = defaultdict(VariantHistory)
        self._records: dict[int, dict[int, Record]] = defaultdict(dict)  # by test and variant
        self._passed_sets: dict[int, BitMap] = {}
        self._xfailed_sets: dict[int, BitMap] = {}
        self._file_sets: dict[int, BitMap] = {}
        self._file_of: dict[int, int] = {}  # by test
        self._dropped: set[int] = set()  # variants

    def find_dropped_legs(self) -> None:
        """Not for settling a chapter, which must not depend on what came long after it."""
        self._dropped = dropped_among({row.variant_id for rows in self.failures.values() for row in rows})

    def digest_of(self, test_id: int) -> int:
        """Changes with the test's failures, and when other tests' failures or a suspect machine change their meaning.

        It is stored, so the tuples stay plain.
        """
        meanings = []
        for row in self.failures.get(test_id, ()):
            in_outage = self._patterns.is_in_outage(row)
            meanings.append((row.id, self._patterns.is_shared(row), self._is_machines(row), in_outage))
        dropped = self._dropped.intersection(row.variant_id for row in self.failures.get(test_id, ()))
        return content_id(sorted(meanings), *sorted(dropped)) if meanings else 0

    def load(self, test_ids: Sequence[int], also_variants: Collection[int] = ()) -> None:
        variant_ids = set(also_variants)
        self._load_records(test_ids)
        for test_id in test_ids:
            variant_ids.update(row.variant_id for row in self.failures.get(test_id, ()))
            variant_ids.update(self._counted_variants(test_id))

        for session in sessions_of(self._windows[variant_id] for variant_id in variant_ids):
            self._add(session)
        for variant in self._variants.values():
            if variant.quiet:
                mark_missing_shards(chain.from_iterable(variant.by_passed_set.values()))
        self._passed_sets = load_sets(session.passed_id for session in self.sessions.values())
        self._xfailed_sets = load_sets(key for variant in self._variants.values() for key in variant.by_xfailed_set)
        self._file_sets = load_sets(key for variant in self._variants.values() for key in variant.by_file_set)
        if self._file_sets:
            self._load_files(test_ids)

    def judge(self, test_id: int) -> JudgedTest:
        judged = []
        for row in self.failures.get(test_id, ()):
            # Its session is missing if the job was read again between the two queries.
            if session := self.sessions.get(row.session_id):
                judged.append(JudgedFailure(self._failure_of(row, session), row, session))
        judged.sort(key=lambda item: item.failure.execution.order)

        passes = []
        quiet = []
        xfailed: list[Execution] = []
        variant_ids = {item.row.variant_id for item in judged if not item.row.is_mass_victim}
        for variant_id in variant_ids | self._counted_variants(test_id):
            variant = self._variants[variant_id]
            passes += self._named_passes(test_id, variant)
            without_its_file = self._without_its_file(test_id, variant)
            quiet += [execution for execution in variant.quiet if execution not in without_its_file]
            xfailed += self._unexplained_xfails(test_id, variant)

        failed = [item.failure.execution for item in judged]
        doubts = doubts_about(quiet, failed, passes, xfailed)
        quiet = [execution for execution in quiet if execution not in doubts.no_passes]
        maybe_failed = set(doubts.no_passes).difference(xfailed)  # a named xfail is the project's own mark

        records = self._records[test_id]
        judgement = judge([item.failure for item in judged], passes, quiet, _past_of(records))
        return JudgedTest(
            test_id=test_id,
            failures=[item for item in judged if item.failure.execution not in self._settled],
            passes=[execution for execution in judgement.passes if execution not in self._settled],
            named_passes=passes,
            spells=judgement.spells,
            records=records,
            doubted_at=doubts.latest_at,
            broken_in=self._still_broken_in(judgement.spells, failed, maybe_failed),
        )

    def outcomes(self, sessions: Iterable[SessionRow]) -> Iterator[Outcomes]:
        failed: dict[int, BitMap] = defaultdict(BitMap)
        for test_id, rows in self.failures.items():
            for row in rows:
                failed[row.session_id].add(test_id)

        for session in sessions:
            yield Outcomes(self._executions[session.id], self._passed_sets[session.passed_id], failed[session.id])

    def _still_broken_in(
        self, spells: Spells, failed: Sequence[Execution], maybe_failed: Collection[Execution]
    ) -> set[int]:
        broken_in = set()
        for variant_id in spells.unfixed.keys() - self._dropped:
            executions = chain.from_iterable(self._variants[variant_id].by_passed_set.values())
            times = [execution.at for execution in failed if execution.variant == variant_id and execution.on_default]
            failed_at = max([spells.unfixed[variant_id].end, *times])
            if not is_left_out(executions, failed_at, maybe_failed):
                broken_in.add(variant_id)
        return broken_in

    def _load_records(self, test_ids: Sequence[int]) -> None:
        latest = TestRecord.objects.filter(replaced_in=None).order_by("variant_id")
        for batch in batches(test_ids):
            for row in latest.filter(test__in=batch).values_list("test_id", "variant_id", "record", named=True):
                if row.variant_id in self._windows:
                    self._records[row.test_id][row.variant_id] = row.record

    def _load_files(self, test_ids: Sequence[int]) -> None:
        for batch in batches(test_ids):
            for test_id, name in Test.objects.filter(pk__in=batch).values_list("pk", "name"):
                self._file_of[test_id] = file_key(name)

    def _counted_variants(self, test_id: int) -> set[int]:
        return {variant_id for variant_id, record in self._records[test_id].items() if record.is_counted}

    def _add(self, session: SessionRow) -> None:
        execution = execution_of(session)
        self.sessions[session.id] = session
        self._executions[session.id] = execution
        if self._windows[session.variant_id].is_settled(session.at):
            self._settled.add(execution)

        variant = self._variants[session.variant_id]
        variant.by_passed_set[session.passed_id].append(execution)
        if session.unexplained_xfails_id:
            variant.by_xfailed_set[session.unexplained_xfails_id].append(execution)
        if session.files_id:
            variant.by_file_set[session.files_id].append(execution)
        if execution.quiet:
            variant.quiet.append(execution)

    def _named_passes(self, test_id: int, variant: VariantHistory) -> list[Execution]:
        passes = []
        for set_id, executions in variant.by_passed_set.items():
            if test_id in self._passed_sets[set_id]:
                passes += executions
        return passes

    def _without_its_file(self, test_id: int, variant: VariantHistory) -> set[Execution]:
        """Empty if no session lists the test's file, which a report may then spell in another way than the log."""
        file = self._file_of.get(test_id, 0)
        lacking = [set_id for set_id in variant.by_file_set if file not in self._file_sets[set_id]]
        if len(lacking) == len(variant.by_file_set):
            return set()
        return {execution for set_id in lacking for execution in variant.by_file_set[set_id]}

    def _unexplained_xfails(self, test_id: int, variant: VariantHistory) -> Iterator[Execution]:
        for set_id, executions in variant.by_xfailed_set.items():
            if test_id in self._xfailed_sets[set_id]:
                yield from executions

    def _failure_of(self, row: FailureRow, session: SessionRow) -> ExecutionFailure:
        return ExecutionFailure(
            id=row.id,
            execution=self._executions[session.id],
            signature=row.signature_id,
            generic=row.generic,
            passed_on_retry=row.outcome not in (*FAILING, QUARANTINED),
            error_is_hidden=row.text == NO_ERROR_GIVEN,
            follows=row.position > 0,
            same_error_as_first=self._patterns.repeats_first_error(row),
            own_error=not self._patterns.is_shared(row),
            of_shared_fixture=self._patterns.is_of_shared_fixture(row),
            remote=is_remote(row),
            in_outage=self._patterns.is_in_outage(row),
            reason=self._outside_cause(row, session),
        )

    def _outside_cause(self, row: FailureRow, session: SessionRow) -> Reason | None:
        if row.interrupted:
            return Reason.INTERRUPTED

        if row.category in MACHINE_FAULTS or session.job_category in MACHINE_FAULTS or self._is_machines(row):
            return Reason.MACHINE
        return None

    def _is_machines(self, row: FailureRow) -> bool:
        return self._patterns.is_machine_bound(row) or self._suspects.cover(row.runner, row.job_created_at)


def _past_of(records: dict[int, Record]) -> Past:
    past = Past()
    for variant_id, record in records.items():
        past.places.update((variant_id, place) for place in record.places)
        if record.flakes:
            past.flake_signatures.update(record.flakes.signature_ids)
        if record.unfixed:
            past.unfixed[variant_id] = record.unfixed
    return past
