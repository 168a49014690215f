"""What is remembered of a test's failures, in a form that adds up, so that old ones need not be loaded again."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, structs

from dashboards.flaky import days
from dashboards.flaky.rules.spells import BROKEN_AFTER
from dashboards.flaky.rules.terms import Period, Reason


class Error(Struct, array_like=True):
    """The failures with one signature. The words are those of the latest."""

    signature_id: int
    failures: int
    last_at: float
    category: str
    text: str
    job_id: int | None = None


class Tally(Struct):
    """Some failures of one test: its flakes, or those of its spells. Times are seconds since the epoch."""

    failures: int
    first_at: float
    last_at: float
    reasons: list[Reason]
    errors: list[Error]
    pools: dict[str, int]  # failures in each
    variant_ids: list[int]
    default_events: list[tuple[float, str]]  # when and by what the latest on the default branch were started
    days: bytes  # see days.py

    @property
    def signature_ids(self) -> list[int]:
        return sorted(error.signature_id for error in self.errors)

    @property
    def commonest_error(self) -> Error:
        return max(self.errors, key=lambda error: (error.failures, error.last_at, error.text))


class Record(Struct, omit_defaults=True):
    """Of one test in one variant, from the beginning to the end of a chapter."""

    places: list[str] = []  # where it failed, and so is known to run
    flakes: Tally | None = None
    passes_after_flake: int = 0  # the last, on its day and in its chapter
    spells: Tally | None = None
    unfixed: Period | None = None  # the spell that the default branch was in when the chapter was settled

    @property
    def is_counted(self) -> bool:
        return bool(self.flakes or self.spells or self.unfixed)


class Place(NamedTuple):
    variant_id: int
    job_id: int | None  # of its latest failure there, unless that is settled


class Onset(NamedTuple):
    """The first failure of a break, and the last pass before it in the same variant."""

    last_pass_run_id: int
    run_id: int
    job_id: int | None
    variant_id: int


class Trouble(Struct, omit_defaults=True):
    """See trouble.py."""

    signature_id: int | None = None
    error: str = ""
    category: str = ""
    job_id: int | None = None  # whose log shows the error
    places: list[Place] = []
    has_other_errors: bool = False  # it is broken in another way in another variant
    onset: Onset | None = None
    # That it failed. Unknown once some of its failures are settled.
    runs: int | None = None
    pull_requests: int | None = None
    # Its flakes by the workflow's name, if they are in several. An upload's have none. See days.py.
    days_by_workflow: dict[str, bytes] = {}
    is_left_out: bool = False  # it was broken, and then skipped or deleted, or its leg was dropped


class Trial(NamedTuple):
    """Of a variant in which the test has flaked, or else has been broken."""

    variant_id: int
    failures: int
    passes_before: int  # the last of those, in any variant
    passes_since: int  # it last failed, or may have; only where the output names it as passed


class Recovery(Struct, omit_defaults=True):
    """See recovery.py."""

    trials: list[Trial] = []
    is_failing: bool = False  # in some variant, it has not passed on the default branch since it failed there
    last_ran_at: datetime | None = None
    doubted_at: datetime | None = None  # when it last may have failed in quarantine, unseen


def added(tallies: Iterable[Tally | None]) -> Tally | None:
    found = [tally for tally in tallies if tally]
    if len(found) <= 1:
        return found[0] if found else None

    pools: Counter[str] = Counter()
    for tally in found:
        pools.update(tally.pools)

    return Tally(
        failures=sum(tally.failures for tally in found),
        first_at=min(tally.first_at for tally in found),
        last_at=max(tally.last_at for tally in found),
        reasons=sorted({reason for tally in found for reason in tally.reasons}),
        errors=_added_errors(found),
        pools=dict(pools),
        variant_ids=sorted({variant_id for tally in found for variant_id in tally.variant_ids}),
        default_events=sorted(event for tally in found for event in tally.default_events)[-BROKEN_AFTER:],
        days=days.added(tally.days for tally in found),
    )


def _added_errors(tallies: Iterable[Tally]) -> list[Error]:
    errors: dict[int, Error] = {}
    for tally in tallies:
        for error in tally.errors:
            if known := errors.get(error.signature_id):
                latest = known if known.last_at > error.last_at else error
                error = structs.replace(latest, failures=known.failures + error.failures)
            errors[error.signature_id] = error
    return list(errors.values())
