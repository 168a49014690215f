"""Each job's standing, as a schedule stores it."""

from collections import defaultdict

from dashboards.nightly.evidence import Evidence
from dashboards.nightly.legs import Leg
from dashboards.nightly.memory import remembered
from dashboards.nightly.stored import NO_RESULT, NOT_PASSED, PASSED, JobState, JobTable, StoredJob
from dashboards.verdicts.differences import RunDifferences
from dashboards.verdicts.types import Verdict


def job_table(evidence: Evidence) -> JobTable:
    table = JobTable()
    positions: dict[str, int] = {}

    def keep(changes: RunDifferences | None) -> int | None:
        if not changes:
            return None
        position = positions.setdefault(changes.model_dump_json(), len(positions))
        if position == len(table.comparisons):
            table.comparisons.append(changes.model_dump(mode="json"))
        return position

    strands = defaultdict(list)
    for found in evidence.standing.breaks:
        for strand in [] if found.is_relay else found.legs:
            strands[strand.name].append(strand)

    unsteady = {leg.name for leg in evidence.standing.unsteady}
    for leg in evidence.past.legs.values():
        job = StoredJob(
            name=leg.name,
            state=_state(leg, is_unsteady=leg.name in unsteady),
            streak=0 if leg.is_gone else leg.streak_length,
            outcomes=_outcomes(leg, len(evidence.history.nights)),
            last_pass=evidence.due(leg.last_pass.night).isoformat() if leg.last_pass else None,
            last_passed_as=evidence.past.former_name(leg, leg.last_pass),
            troubles=remembered(evidence.history, strands[leg.name]),
        )
        if job.streak:
            job.job_id = leg.fault.job_id
            job.changes = keep(evidence.comparisons.since_last_pass(leg))
            if leg.before_onset() is not leg.last_pass and (onset := evidence.comparisons.at_onset(leg)):
                job.changes_with_error = keep(onset.changes)
        table.jobs.append(job)

    table.jobs.extend(_never_finishing(evidence))
    return table


def _state(leg: Leg, is_unsteady: bool) -> JobState:
    if leg.is_gone:
        return JobState.GONE
    if is_unsteady:
        return JobState.UNSTEADY
    if leg.streak and leg.follows:
        return JobState.FOLLOWS
    if leg.streak:
        return JobState.ALLOWED if leg.is_allowed_to_fail else JobState.RED
    return JobState.UNTESTED if leg.results[-1].verdict == Verdict.UNTESTED else JobState.PASSING


def _outcomes(leg: Leg, nights: int) -> str:
    outcomes = [NO_RESULT] * nights
    for result in leg.results:
        if result.job_id:
            outcomes[result.night] = PASSED if result.verdict == Verdict.PASSED else NOT_PASSED
    return "".join(outcomes)


def _never_finishing(evidence: Evidence) -> list[StoredJob]:
    """Those that have only ever been cancelled, or are on their first night."""
    with_jobs = [night for night in evidence.history.nights if night.judgement.legs]
    names = with_jobs[-1].judgement.legs.keys() - evidence.past.legs.keys() if with_jobs else set()
    return [StoredJob(name=name, state=JobState.NO_RESULT) for name in sorted(names)]
