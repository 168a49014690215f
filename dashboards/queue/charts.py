"""Waits over time, a fleet's replays and its machines' week, and lost hours."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import NamedTuple, TypeVar

from dashboards.config import TIME_ZONE, zone
from dashboards.kit import words
from dashboards.kit.charts import PALETTE, Chart, axis, label, local, time_scale
from dashboards.kit.scope import Scope
from dashboards.queue import percentiles
from dashboards.queue.half_hours import by_hour_of_week
from dashboards.queue.models import MachineTimeline
from dashboards.queue.pool_days import PackedByDay, PoolDays, daily_percentile
from dashboards.queue.shapes import FleetRow, Replays, Waits
from dashboards.queue.waste import WASTE_TITLES
from dashboards.queue.waste_shapes import Loss

Cell = TypeVar("Cell")

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
HOURS_A_DAY = 24
POOL_PERCENTILES = (50, 90, 99)

# In characters, beyond which a name would crowd out the chart.
NAME_LENGTH = 45
MACHINE_NAME_LENGTH = 30

BAR_HEIGHT = 34  # pixels
ROOM_FOR_CAPTIONS = 1.25  # the axis, as a multiple of the longest bar
SHORTEST_AXIS = 1e-9  # Plotly cannot draw one of no length


class _Line(NamedTuple):
    name: str
    pool: str
    waits: dict[date, float | None]
    all_waits: PackedByDay


class _Bar(NamedTuple):
    name: str
    seconds: float
    colour: str


def p90_of_pools(scope: Scope, days: PoolDays, names: Sequence[str]) -> Chart:
    waits = days.daily_waits_by_pool()
    lines = [_Line(name, name, daily_percentile(waits[name], 90), waits[name]) for name in names]
    return _waits_by_day(scope, lines, "p90 wait")


def percentiles_of_pool(scope: Scope, days: PoolDays, name: str) -> Chart:
    waits = days.daily_waits()
    lines = [_Line(f"p{percent}", name, daily_percentile(waits, percent), waits) for percent in POOL_PERCENTILES]
    return _waits_by_day(scope, lines, "Wait")


def _waits_by_day(scope: Scope, lines: Sequence[_Line], what: str) -> Chart:
    longest_s = 0.0
    for line in lines:
        for wait in line.waits.values():
            longest_s = max(longest_s, wait or 0)
    scale = time_scale(longest_s)

    traces = [_line_trace(scope, line, scale.seconds, colour) for line, colour in zip(lines, PALETTE, strict=False)]
    layout = {"yaxis": axis(f"{what}, {scale.unit}", rangemode="tozero")}
    return Chart(f"{what} for each day", traces, layout, height=320)


def _line_trace(scope: Scope, line: _Line, unit_s: int, colour: str) -> dict[str, object]:
    jobs_url = scope.link("jobs", state="picked-up", sort="-wait_s", pool=line.pool)
    jobs = {day: words.count(percentiles.count(waits), "job") for day, waits in line.all_waits.items()}
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(line.name, NAME_LENGTH),
        "x": list(line.waits),
        "y": [_in_unit(wait, unit_s) for wait in line.waits.values()],
        "hovertext": [f"{words.duration(wait)}, of {jobs[day]}" for day, wait in line.waits.items()],
        "hoverinfo": "x+text+name",
        "customdata": [f"{jobs_url}&day={day}" for day in line.waits],
        "line": {"color": colour, "width": 2},
        "marker": {"size": 5},
    }


def _in_unit(seconds: float | None, unit_s: int) -> float | None:
    return None if seconds is None else round(seconds / unit_s, 2)


def heat_map(scope: Scope, days: PoolDays, pool: str, is_linked: bool = True) -> Chart:
    """Each cell leads to its jobs in `pool`, or in all GPU pools if that is empty."""
    packed_by_day = days.half_hours()
    hours = by_hour_of_week(packed_by_day, zone())
    scale = time_scale(max(hour.mean_s or 0 for hour in hours))
    jobs_url = scope.link("jobs", state="picked-up", sort="-wait_s", pool=pool, gpu=None if pool else True)

    means = []
    texts = []
    links = []
    for number, hour in enumerate(hours):
        weekday, hour_of_day = divmod(number, HOURS_A_DAY)
        means.append(_in_unit(hour.mean_s, scale.seconds))
        texts.append(f"{words.duration(hour.mean_s)} mean, {words.count(round(hour.jobs), 'job')}")
        links.append(f"{jobs_url}&weekday={weekday + 1}&hour={hour_of_day}")

    trace = {
        "type": "heatmap",
        "x": list(range(HOURS_A_DAY)) if packed_by_day else [],
        "y": list(WEEKDAYS),
        "z": _by_weekday(means),
        "text": _by_weekday(texts),
        "customdata": _by_weekday(links) if is_linked else None,
        "hovertemplate": "%{y} %{x}:00, %{text}<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[0, "@wash"], [1, "@orange"]],
        "colorbar": {"title": {"text": scale.unit}, "thickness": 10, "outlinewidth": 0},
        "xgap": 2,
        "ygap": 2,
    }
    layout = {
        "xaxis": axis(f"Hour in {TIME_ZONE.get()}", dtick=2, showgrid=False),
        "yaxis": {"autorange": "reversed", "showgrid": False},
    }
    return Chart("Mean wait by weekday and hour", [trace], layout, height=260)


def _by_weekday(cells: list[Cell]) -> list[list[Cell]]:
    return [cells[start : start + HOURS_A_DAY] for start in range(0, len(cells), HOURS_A_DAY)]


def concurrency(days: PoolDays) -> Chart:
    peaks = days.peaks()
    trace = {"type": "bar", "x": list(peaks), "y": list(peaks.values()), "marker": {"color": "@accent"}}
    layout = {"yaxis": axis("Most jobs at once")}
    return Chart("Most jobs running at once, for each day", [trace], layout, height=220)


def what_if(fleet: FleetRow, waits: Waits | FleetRow) -> Chart:
    replays = waits.replay
    bars = [_Bar("Measured", waits.wait_mean_s, "@muted")]
    if replays.as_is.wait_mean_s is not None:
        bars.append(_Bar("Replayed as it is", replays.as_is.wait_mean_s, "@muted"))

    for name, wait_mean_s in _changes(fleet, replays).items():
        if waits.replay_agrees and wait_mean_s is not None:
            bars.append(_Bar(name, wait_mean_s, "@accent"))

    scale = time_scale(max(bar.seconds for bar in bars))
    return _bar_chart("Mean wait in each replay", bars, f"Mean wait, {scale.unit}", scale.seconds, words.duration)


def _changes(fleet: FleetRow, replays: Replays) -> dict[str, float | None]:
    changes = {words.count(each.slots, "slot"): each.wait_mean_s for each in fleet.by_slots}
    if fleet.has_machines:
        changes["One more runner"] = replays.one_more_runner.wait_mean_s
        changes["One runner fewer"] = replays.one_fewer_runner.wait_mean_s
    if fleet.has_machines or replays.always_online != replays.as_is:
        changes["Runners always online"] = replays.always_online.wait_mean_s
    changes["Known waste removed"] = replays.without_waste.wait_mean_s
    return changes


def losses(kinds: Sequence[Loss]) -> Chart:
    """A kind that is wholly unknown has no bar."""
    bars = []
    for loss in kinds:
        if loss.runner_s:
            bound = ", at least" if loss.unknown_jobs else ""
            bars.append(_Bar(WASTE_TITLES[loss.kind] + bound, loss.runner_s, "@orange"))
    bars.sort(key=lambda bar: -bar.seconds)
    return _bar_chart("Runner-hours lost, by kind", bars, "Runner-hours", unit_s=3600, caption=words.hours)


def _bar_chart(
    description: str,
    bars: Sequence[_Bar],
    axis_title: str,
    unit_s: int,
    caption: Callable[[float], str],
) -> Chart:
    lengths = [bar.seconds / unit_s for bar in bars]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": [label(bar.name, NAME_LENGTH) for bar in bars],
        "x": lengths,
        "text": [caption(bar.seconds) for bar in bars],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": [bar.colour for bar in bars]},
    }

    longest = max([*lengths, SHORTEST_AXIS])
    layout = {
        "xaxis": axis(axis_title, range=[0, ROOM_FOR_CAPTIONS * longest]),
        "yaxis": {"autorange": "reversed"},
    }
    return Chart(description, [trace], layout, height=70 + BAR_HEIGHT * len(bars))


def timeline(machines: Mapping[str, MachineTimeline]) -> Chart:
    busy = {name: machine.busy for name, machine in machines.items()}
    unavailable = {name: machine.unavailable for name, machine in machines.items()}
    traces = [
        _spans_trace("Busy", busy, "@accent", pattern={}),
        _spans_trace("Unavailable while work waited", unavailable, "@orange", pattern={"shape": "/", "size": 5}),
    ]

    layout = {
        "barmode": "overlay",
        "xaxis": {"type": "date"},
        "yaxis": {"autorange": "reversed", "type": "category"},
    }
    height = 100 + BAR_HEIGHT * len(machines)
    return Chart("When each machine was busy, idle or unavailable", traces, layout, height)


def _spans_trace(
    name: str,
    spans_by_machine: Mapping[str, Sequence[tuple[int, int]]],
    colour: str,
    pattern: dict[str, object],
) -> dict[str, object]:
    time_zone = zone()
    machines = []
    starts = []
    milliseconds = []
    for machine, spans in spans_by_machine.items():
        machine_label = label(machine, MACHINE_NAME_LENGTH)
        for start, end in spans:
            machines.append(machine_label)
            starts.append(local(start, time_zone))
            milliseconds.append(1000 * (end - start))

    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "y": machines,
        "base": starts,
        "x": milliseconds,
        "marker": {"color": colour, "line": {"width": 0}, "pattern": pattern},
        "hoverinfo": "y+name",
    }
