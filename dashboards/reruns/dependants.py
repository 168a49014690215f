"""Which of an attempt's skipped jobs a re-run would go on to, and for how long, by where they last ran."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from django.db.models import Q

from dashboards.triage.nearby_runs import LOOK_BACK, job_ended_by, named_like
from ingest import names
from ingest.models import Job, Run

LAST_RUNS = 3  # that show which jobs follow which, and how long they take
NEARBY_RUNS = 40  # in which a job's passes are looked for
UNKNOWN_LENGTH_S = 3600  # of a job that has not been seen to pass


class Usage(NamedTuple):
    name: str
    pool: str
    seconds: float
    is_assumed: bool = False
    is_of_other_trigger: bool = False  # it has been seen to run only for those


class _Past(NamedTuple):
    """What stood for the skipped jobs in an earlier run."""

    is_green: bool
    ran: list[Usage]
    skipped: set[str]  # identities


def month_before(run: Run) -> tuple[datetime, datetime]:
    return run.created_at - LOOK_BACK, run.created_at


def dependants(
    run: Run, skipped: Sequence[Job], later: set[int], have_run: set[str], known_until: datetime | None
) -> list[Usage]:
    """A skipped job counts if it is among those created `later` than a failure, or runs whenever all goes well."""

    @cache
    def past(among: Q) -> list[_Past]:
        return _past(run, among, skipped, have_run, known_until)

    same_trigger = Q(event=run.event)
    green = [each for each in past(same_trigger) if each.is_green][:LAST_RUNS]
    usages: dict[str, Usage] = {}
    for job in skipped:
        always_runs = bool(green) and all(_standing_for(job, each.ran) for each in green)
        if job.pk not in later and not always_runs:
            continue

        found = _as_it_last_ran(job, past(same_trigger))
        is_left_out = sum(names.identity(job.name) in each.skipped for each in green) == LAST_RUNS
        if not found and not is_left_out:
            elsewhere = _as_it_last_ran(job, past(~same_trigger & Q(on_default=True)))
            elsewhere = elsewhere or _as_it_last_ran(job, past(~same_trigger & Q(on_default=False)))
            found = [usage._replace(is_of_other_trigger=True) for usage in elsewhere]
            found = found or [Usage(job.name, job.pool, UNKNOWN_LENGTH_S, is_assumed=True)]
        usages.update((names.identity(usage.name), usage) for usage in found)
    return list(usages.values())


def _past(run: Run, among: Q, skipped: Sequence[Job], have_run: set[str], until: datetime | None) -> list[_Past]:
    """Newest first."""
    earlier = Run.objects.filter(among, workflow_id=run.workflow_id, created_at__range=month_before(run))
    earlier = earlier.exclude(conclusion="skipped").exclude(pk=run.pk).order_by("-created_at", "-id")
    runs = list(earlier.values_list("id", "conclusion", "attempt", "updated_at", named=True)[:NEARBY_RUNS])

    wanted = named_like([job.name for job in skipped])
    for start in {start for job in skipped for start in _starts_of_legs(job)}:
        wanted |= Q(name__startswith=start)
    jobs = Job.objects.filter(wanted, job_ended_by(until), run__in=[each.id for each in runs], is_copy=False)

    ran: dict[int, dict[str, Usage]] = defaultdict(dict)
    left_out = defaultdict(set)
    for job in jobs.order_by("id").values_list("run_id", "name", "pool", "duration_s", "conclusion", named=True):
        identity = names.identity(job.name)
        if job.conclusion == "skipped":
            left_out[job.run_id].add(identity)
        elif job.conclusion in ("success", "failure") and identity not in have_run:
            is_cut_short = job.conclusion == "failure"
            seconds = max(job.duration_s or 0, UNKNOWN_LENGTH_S if is_cut_short else 0)
            ran[job.run_id][identity] = Usage(job.name, job.pool, seconds, is_assumed=is_cut_short)

    found = []
    for each in runs:
        is_green = (each.conclusion, each.attempt) == ("success", 1) and not (until and each.updated_at > until)
        found.append(_Past(is_green, list(ran[each.id].values()), left_out[each.id]))
    return found


def _as_it_last_ran(skipped: Job, past: Sequence[_Past]) -> list[Usage]:
    """The longest of its last few passes, or else of its failures."""
    every = [legs for each in past if (legs := _standing_for(skipped, each.ran))]
    passes = [legs for legs in every if not any(usage.is_assumed for usage in legs)]
    return max((passes or every)[:LAST_RUNS], key=lambda legs: sum(usage.seconds for usage in legs), default=[])


def _standing_for(skipped: Job, ran: Sequence[Usage]) -> list[Usage]:
    same = [usage for usage in ran if names.identity(usage.name) == names.identity(skipped.name)]
    return same or [usage for usage in ran if usage.name.startswith(_starts_of_legs(skipped))]


def _starts_of_legs(skipped: Job) -> tuple[str, ...]:
    """A skipped matrix, or a skipped call of another workflow, is listed as one job."""
    if "${{" in skipped.name:
        return (skipped.name.partition("${{")[0],)
    return f"{skipped.name} (", f"{skipped.name} / "
