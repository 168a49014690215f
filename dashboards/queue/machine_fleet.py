"""What the jobs of a fleet of long-lived machines show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import msgspec

from dashboards.queue.capacity import Capacity, CapacityKind, Member
from dashboards.queue.changes import Change
from dashboards.queue.collisions import find_collisions
from dashboards.queue.jobs import FleetJob, demands_of, picked_up_by_pool
from dashboards.queue.machine_answers import Answers
from dashboards.queue.machines import FleetMembers, Machine, observe, presumed_outages
from dashboards.queue.models import Fleet, MachineTimeline
from dashboards.queue.shapes import FleetRow, MachineRow, Standing
from dashboards.queue.spans import Span, ends_of, total, union

TIMELINE_S = 7 * 86400
PIXEL_S = TIMELINE_S // 1000  # its chart is about that many pixels wide
DOWN_AFTER_S = 3600  # of waiting work that it has let pass since its last job


def study(fleet_id: int, members: FleetMembers, jobs: Sequence[FleetJob], is_offline: Mapping[str, bool]) -> Fleet:
    """`is_offline` has the machines that GitHub lists."""
    demands = demands_of(jobs)
    machines = observe(demands, is_offline.keys())
    start = min(demand.created for demand in demands)
    end = max(map(_last_worked, machines))

    picked_up = [demand for demand in demands if demand.runner]
    jobs_by_runner = Counter(demand.runner for demand in picked_up)
    rows = [_machine_row(each, jobs_by_runner[each.name], end, is_offline.get(each.name)) for each in machines]
    busy_s = sum(total(machine.busy) for machine in machines)

    answers = Answers(demands, machines)
    whole = answers.answer("", picked_up)
    summary = FleetRow(
        id=fleet_id,
        runners=sorted(members.runners),
        pools=sorted(members.pools),
        slots=len(whole.runners),
        explanation=answers.change.sentence if answers.change else "",
        start=datetime.fromtimestamp(start, UTC),
        end=datetime.fromtimestamp(end, UTC),
        jobs=whole.jobs,
        wait_mean_s=whole.wait_mean_s,
        utilisation=busy_s / sum(_belonged_s(machine, end) for machine in machines),
        unavailable_share=whole.unavailable_share,
        replay=whole.replay,
        replay_agrees=whole.replay_agrees,
        advice=whole.advice,
        since_change=whole.since_change,
        machines=sorted(rows, key=lambda row: row.standing == Standing.LEFT),
        collisions=find_collisions(_since(answers.change, jobs), machines),
        by_pool=[answers.answer(name, own) for name, own in picked_up_by_pool(demands).items()],
    )

    since = end - TIMELINE_S
    timelines = {machine.name: _timeline(machine, since) for machine in machines if machine.left > since}
    return Fleet(
        id=fleet_id,
        repository_ids=sorted({job.repository_id for job in jobs}),
        pools=summary.pools,
        summary=summary.model_dump(mode="json"),
        timeline=msgspec.to_builtins(timelines),
        capacity=msgspec.to_builtins(_capacity(summary, machines), order="deterministic"),
    )


def _since(change: Change | None, jobs: Sequence[FleetJob]) -> list[FleetJob]:
    return [job for job in jobs if not change or job.created_at.timestamp() >= change.at]


def _last_worked(machine: Machine) -> float:
    return max([machine.joined, *ends_of(machine.busy)])


def _belonged_s(machine: Machine, end: float) -> float:
    return max(1, min(machine.left, end) - machine.joined)


def _machine_row(machine: Machine, jobs: int, end: float, is_offline: bool | None) -> MachineRow:
    return MachineRow(
        name=machine.name,
        jobs=jobs,
        utilisation=total(machine.busy) / _belonged_s(machine, end),
        unavailable_s=round(total(machine.unavailable)),
        standing=standing_of(machine, is_offline),
        last_worked_at=datetime.fromtimestamp(_last_worked(machine), UTC),
    )


def standing_of(machine: Machine, is_offline: bool | None) -> Standing:
    """GitHub's word, where it lists the machine, goes before what the jobs suggest."""
    if not machine.belongs:
        return Standing.LEFT
    if is_offline is None:
        last_worked = _last_worked(machine)
        is_offline = total(span for span in machine.unavailable if span[0] >= last_worked) >= DOWN_AFTER_S
    return Standing.DOWN if is_offline else Standing.WORKING


def _capacity(summary: FleetRow, machines: Sequence[Machine]) -> Capacity:
    members = []
    for machine in machines:
        left = None if machine.belongs else machine.left
        members.append(Member(machine.name, machine.pools, machine.joined, left, presumed_outages(machine)))

    return Capacity(
        kind=CapacityKind.MACHINES,
        pools=summary.pools,
        slots=summary.slots,
        startup_s=0,
        replay_agrees=summary.replay_agrees,
        start=summary.start.timestamp(),
        end=summary.end.timestamp(),
        machines=members,
    )


def _timeline(machine: Machine, since: float) -> MachineTimeline:
    return MachineTimeline(
        busy=_for_drawing(machine.busy, since),
        unavailable=_for_drawing(machine.unavailable, since),
    )


def _for_drawing(spans: Sequence[Span], since: float) -> list[tuple[int, int]]:
    """Gaps narrower than a pixel are closed."""
    widened = [(max(start, since), end + PIXEL_S) for start, end in spans if end > since]
    return [(round(start), round(end - PIXEL_S)) for start, end in union(widened)]
