"""The tests that are in quarantine, with what that has done for each, and the moves in and out."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from dashboards.flaky.dropped import dropped_among
from dashboards.flaky.models import Departure, Stay, TestState
from dashboards.flaky.quarantine.effects import Effect, effects_of
from dashboards.flaky.quarantine.readiness import Readiness, readiness
from dashboards.flaky.rules.terms import State
from dashboards.kit.scope import Scope

POLICY = "the policy"
NOBODY_KNOWN = "a person"  # where no login is needed, and for the public


class QuarantinedTest(BaseModel):
    id: str
    test_id: int
    repository: str
    state: str | None = Field(description="flaky, recovered, broken or fixed; null if nothing shows any of them")
    owners: list[str] = []
    entered_at: datetime | None = Field(description="Null if an early release did not note it")
    until: datetime | None
    by: Literal["person", "policy"]
    author: str | None
    note: str | None
    link: str | None
    failures: int | None = Field(description="While in quarantine. Null if it is not known to have run")
    not_absorbed: int = Field(description="Of those, reported as failures all the same, as when the list is not used")
    jobs_saved: int = Field(description="That passed although it failed")
    saved_s: float | None = Field(description="One more run of each of those jobs")
    ready: bool = Field(description="To be released")
    passes: int | None = Field(description="Seen since it last failed, in each variant up to what that needs")
    passes_needed: int | None
    readiness: str = Field(description="Why it is ready or not, in a sentence")

    @property
    def admitted_by(self) -> str:
        return POLICY if self.by == "policy" else self.author or NOBODY_KNOWN


class Move(NamedTuple):
    at: datetime
    repository: str
    test: str
    test_id: int
    move: Literal["entered", "renewed", "left"]
    by: str
    why: str


def rows_of(stays: Sequence[Stay], scope: Scope) -> list[QuarantinedTest]:
    """Takes stays that are in force, with their tests. Owners are for the caller to fill in."""
    states = TestState.objects.only("state", "recovery").in_bulk([stay.test_id for stay in stays])
    dropped = dropped_among({trial.variant_id for state in states.values() for trial in state.recovery.trials})
    effects = effects_of(stays)

    rows = []
    for stay in stays:
        state = states.get(stay.test_id) or TestState()
        rows.append(_row(stay, state, effects[stay.test_id], readiness(state.recovery.trials, dropped), scope))
    return rows


def _row(stay: Stay, state: TestState, effect: Effect, progress: Readiness | None, scope: Scope) -> QuarantinedTest:
    if state.state == State.BROKEN:
        progress = None
    may_see_people = scope.sees_everything

    return QuarantinedTest(
        id=stay.test.name,
        test_id=stay.test_id,
        repository=scope.name(stay.repository_id),
        state=state.state or None,
        entered_at=stay.entered_at,
        until=stay.until,
        by="policy" if stay.by_policy else "person",
        author=stay.author if may_see_people and stay.author else None,
        note=stay.note if may_see_people and stay.note else None,
        link=stay.link if may_see_people and stay.link else None,
        failures=effect.known_failures(stay, state.recovery),
        not_absorbed=effect.not_absorbed,
        jobs_saved=effect.jobs_saved,
        saved_s=effect.known_saving(stay, state.recovery),
        ready=bool(progress and progress.is_ready),
        passes=progress.passes if progress else None,
        passes_needed=progress.needed if progress else None,
        readiness=_in_words(progress, state),
    )


def _in_words(progress: Readiness | None, state: TestState) -> str:
    if state.state == State.BROKEN:
        return "It is broken on the default branch."
    if not state.recovery.trials:
        return "It has no known rate of failure, so passes prove nothing."
    if not progress:
        return "The jobs in which it failed no longer run."
    if progress.is_ready:
        return "It has passed too often, wherever it failed, for that to be luck."
    return f"It has {progress.passes:,} of the {progress.needed:,} passes that it needs since it last failed."


def moves_of(stays: Sequence[Stay], scope: Scope) -> list[Move]:
    """Newest first."""
    moves = []
    for stay in sorted(stays, key=lambda stay: stay.pk):
        test = (scope.name(stay.repository_id), stay.test.name, stay.test_id)
        if stay.entered_at and stay.entered_at == stay.decided_at:
            by = POLICY if stay.by_policy else _shown(stay.author, scope)
            note = stay.note if scope.sees_everything else ""
            moves.append(Move(stay.entered_at, *test, "entered", by, note))
        if stay.left_at and stay.departure == Departure.RENEWED:
            moves.append(Move(stay.left_at, *test, "renewed", _shown(stay.released_by, scope), ""))
        elif stay.left_at:
            why = f"{Departure(stay.departure).label}."
            moves.append(Move(stay.left_at, *test, "left", _who_let_out(stay, scope), why))
    return sorted(moves, key=lambda move: move.at)[::-1]


def _who_let_out(stay: Stay, scope: Scope) -> str:
    if stay.departure == Departure.RELEASED:
        return _shown(stay.released_by, scope)
    return "ciwatch" if stay.departure in (Departure.EXPIRED, Departure.MERGED) else POLICY


def _shown(author: str, scope: Scope) -> str:
    return author if author and scope.sees_everything else NOBODY_KNOWN
