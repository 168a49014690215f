"""Whether the limits leave room for a re-run. The policy and the look back share this, which reads no database."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import ceil
from typing import NamedTuple

from dashboards.kit.words import HOUR_S, count
from dashboards.notify.config import WriteBack
from dashboards.reruns.reasons import Reason
from ingest.models import Run

DAY = timedelta(hours=24)  # it rolls, so that no midnight doubles the budget
HEADROOM = 1.25  # times the estimate is reserved where there is room, so that an ordinary re-run stays within it
# So many re-runs of one fault of the infrastructure, each of which has failed again, make an outage.
TRIES_OF_A_FAULT = 3
FAULT_REMEMBERED = timedelta(hours=2)


class Party(NamedTuple):
    """For whom a re-run is. The default branch is nobody's."""

    author: str = ""
    change: str = ""
    is_fork: bool = False

    @classmethod
    def of(cls, run: Run) -> "Party":
        if run.on_default:
            return cls()
        # A fork that was deleted has no id, so only the repository's own id shows that it is none.
        is_fork = run.event.startswith("pull_request") and run.head_repository_id != run.repository_id
        return cls(run.actor, f"{run.head_repository_id}:{run.branch}", is_fork)


class Spend(NamedTuple):
    at: datetime
    party: Party
    gpu_s: float
    signature_id: int | None = None  # of the infrastructure's fault, once the re-run has failed again
    is_assumed: bool = False


def by_attempt(attempt: int, earlier_by_policy: int, settings: WriteBack) -> Reason | None:
    if earlier_by_policy < attempt - 1:
        return Reason.BY_PERSON
    return Reason.RUN_LIMIT if attempt > settings.rerun_times else None


def exceeded(wanted: Spend, spent: Sequence[Spend], settings: WriteBack) -> Reason | None:
    """`spent` are those of the last day. `wanted` is at its estimate, without headroom."""
    recent = [each for each in spent if wanted.at - each.at < FAULT_REMEMBERED]
    if not wanted.party.is_fork:  # a fork's log can print any fault
        recent = [each for each in recent if not each.party.is_fork]
    if wanted.signature_id and sum(each.signature_id == wanted.signature_id for each in recent) >= TRIES_OF_A_FAULT:
        return Reason.OUTAGE
    if len(spent) >= settings.rerun_count:
        return Reason.COUNT

    party = wanted.party
    of_author = sum(each.party.author == party.author for each in spent) if party.author else 0
    of_change = sum(each.party.change == party.change for each in spent)
    if party.change and max(of_author, of_change) >= settings.rerun_count_per_author:
        return Reason.AUTHOR

    of_forks = sum(each.party.is_fork for each in spent)
    if party.is_fork and of_forks >= _count_of_forks(settings):
        return Reason.FORKS
    return over_budget([*spent, wanted], party, settings) if wanted.gpu_s else None


def over_budget(spent: Sequence[Spend], party: Party, settings: WriteBack) -> Reason | None:
    budget_s = settings.rerun_gpu_hours * HOUR_S
    if sum(each.gpu_s for each in spent) > budget_s:
        return Reason.BUDGET
    if party.is_fork and sum(each.gpu_s for each in spent if each.party.is_fork) > budget_s * settings.rerun_fork_share:
        return Reason.FORKS
    return None


def _count_of_forks(settings: WriteBack) -> int:
    return ceil(settings.rerun_count * settings.rerun_fork_share)


def reservation(wanted: Spend, spent: Sequence[Spend], settings: WriteBack) -> float:
    """For one that fits: its estimate, and as much headroom as is left."""
    budget_s = settings.rerun_gpu_hours * HOUR_S
    room_s = budget_s - sum(each.gpu_s for each in spent)
    if wanted.party.is_fork:
        of_forks_s = sum(each.gpu_s for each in spent if each.party.is_fork)
        room_s = min(room_s, budget_s * settings.rerun_fork_share - of_forks_s)
    return max(wanted.gpu_s, min(wanted.gpu_s * HEADROOM, room_s))


def limit_in_words(reason: str, settings: WriteBack) -> str:
    """Empty for a reason that is no limit."""
    forks_hours = settings.rerun_gpu_hours * settings.rerun_fork_share
    sentences: dict[str, str] = {
        Reason.RUN_LIMIT: f"The limit is {count(settings.rerun_times, 're-run')} for each run.",
        Reason.BUDGET: f"The limit is {settings.rerun_gpu_hours:g} GPU-hours in 24 hours.",
        Reason.COUNT: f"The limit is {count(settings.rerun_count, 're-run')} in 24 hours.",
        Reason.AUTHOR: f"The limit is {count(settings.rerun_count_per_author, 're-run')} for each in 24 hours.",
        Reason.FORKS: f"Forks share {forks_hours:g} GPU-hours and {count(_count_of_forks(settings), 're-run')} a day.",
        Reason.OUTAGE: f"At least {TRIES_OF_A_FAULT} re-runs for this fault have failed again within two hours.",
    }
    return sentences.get(reason, "")
