from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from dashboards.config import TIME_ZONE, zone
from dashboards.kit import words
from dashboards.kit.charts import PALETTE, Chart, axis, label, local, time_scale
from dashboards.kit.scope import Scope, start_of
from dashboards.queue.report import Loss
from dashboards.queue.rollup import WASTE
from dashboards.queue.shapes import FleetRow

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
SCENARIOS = {
    "as_is": "Replayed as it is",
    "one_more_runner": "One more runner",
    "one_fewer_runner": "One runner fewer",
    "always_online": "Runners always online",
    "without_waste": "Wasted work removed",
}


def waits_by_day(scope: Scope, lines: Sequence[tuple[str, str, dict[date, float | None]]], what: str) -> Chart:
    """Each line is a name, its pool, and its wait on each day."""
    scale, unit = time_scale(max((wait or 0 for *_, waits in lines for wait in waits.values()), default=0))
    jobs_url = scope.link("jobs", sort="-wait_s")
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": label(name, 45),
            "x": list(waits),
            "y": [None if wait is None else round(wait / scale, 2) for wait in waits.values()],
            "hovertext": [words.duration(wait) for wait in waits.values()],
            "hoverinfo": "x+text+name",
            "customdata": [f"{pool_url}&day={day}" for day in waits],
            "line": {"color": colour, "width": 2},
            "marker": {"size": 5},
        }
        for (name, pool, waits), colour in zip(lines, PALETTE, strict=False)
        for pool_url in [scope.link("jobs", sort="-wait_s", pool=pool) if pool else jobs_url]
    ]
    return Chart(f"{what} for each day", traces, {"yaxis": axis(f"{what}, {unit}", rangemode="tozero")}, 320)


def heat_map(scope: Scope, days: Sequence[Any]) -> Chart:
    totals = np.zeros((2, 7 * 24))
    by_day = defaultdict(list)
    for row in days:
        by_day[row.day].append(row.half_hours)
    for day, packed in by_day.items():
        half_hours = np.frombuffer(b"".join(packed), "<f4").reshape(-1, 2, 48).sum(axis=0)
        offset = start_of(day).replace(hour=12).astimezone(zone()).utcoffset()
        slots = (
            (day.weekday() * 48 + np.arange(48) + int(offset.total_seconds() // 1800 if offset else 0)) // 2 % (7 * 24)
        )
        for index in (0, 1):
            np.add.at(totals[index], slots, half_hours[index])
    means = [seconds / jobs if jobs else None for jobs, seconds in totals.T.tolist()]
    scale, unit = time_scale(max(mean or 0 for mean in means))
    url = scope.link("jobs", sort="-wait_s", pool=scope.get("pool"), gpu=not scope.get("pool") or None)

    def grid(cells: Sequence[Any]) -> list[Sequence[Any]]:
        return [cells[weekday * 24 : weekday * 24 + 24] for weekday in range(7)]

    trace = {
        "type": "heatmap",
        "x": list(range(24)) if by_day else [],
        "y": list(WEEKDAYS),
        "z": grid([None if mean is None else round(mean / scale, 2) for mean in means]),
        "text": grid(
            [f"{words.duration(mean)} mean, {jobs:.0f} jobs" for mean, jobs in zip(means, totals[0], strict=True)]
        ),
        "customdata": grid([f"{url}&weekday={slot // 24 + 1}&hour={slot % 24}" for slot in range(7 * 24)]),
        "hovertemplate": "%{y} %{x}:00, %{text}<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[0, "@wash"], [1, "@orange"]],
        "colorbar": {"title": {"text": unit}, "thickness": 10, "outlinewidth": 0},
        "xgap": 2,
        "ygap": 2,
    }
    layout = {
        "xaxis": axis(f"Hour in {TIME_ZONE.get()}", dtick=2, showgrid=False),
        "yaxis": {"autorange": "reversed", "showgrid": False},
    }
    return Chart("Mean wait by weekday and hour", [trace], layout, 260)


def concurrency(days: Sequence[Any]) -> Chart:
    peaks: Counter[date] = Counter()
    for row in days:
        peaks[row.day] = max(peaks[row.day], row.peak)
    trace = {"type": "bar", "x": list(peaks), "y": list(peaks.values()), "marker": {"color": "@accent"}}
    return Chart("Most jobs running at once, for each day", [trace], {"yaxis": axis("Most jobs at once")}, 220)


def _bars(description: str, bars: Sequence[tuple[str, float, str, str]], unit: str) -> Chart:
    names, lengths, texts, colours = zip(*bars, strict=True) if bars else ((),) * 4
    trace: dict[str, Any] = {
        "type": "bar",
        "orientation": "h",
        "y": [label(name, 45) for name in names],
        "x": list(lengths),
    }
    trace |= {"text": list(texts), "textposition": "outside", "cliponaxis": False, "hoverinfo": "skip"}
    layout = {"xaxis": axis(unit, range=[0, 1.25 * max([*lengths, 1e-9])]), "yaxis": {"autorange": "reversed"}}
    return Chart(description, [trace | {"marker": {"color": list(colours)}}], layout, 70 + 34 * len(bars))


def what_if(fleet: FleetRow) -> Chart:
    waits = [("Measured", fleet.wait_mean_s, "@muted")]
    for name, title in SCENARIOS.items():
        scenario = getattr(fleet.replay, name)
        if scenario.wait_mean_s is not None and (fleet.replay_agrees or name == "as_is"):
            waits.append((title, scenario.wait_mean_s, "@muted" if name == "as_is" else "@accent"))
    scale, unit = time_scale(max(wait for _, wait, _ in waits))
    bars = [(title, wait / scale, words.duration(wait), colour) for title, wait, colour in waits]
    return _bars("Mean wait in each replay", bars, f"Mean wait, {unit}")


def losses(kinds: Sequence[Loss]) -> Chart:
    bars = [
        (WASTE[each.kind], each.runner_s / 3600, words.hours(each.runner_s), "@orange")
        for each in kinds
        if each.runner_s
    ]
    return _bars("Runner-hours lost, by kind", sorted(bars, key=lambda bar: -bar[1]), "Runner-hours")


def timeline(machines: dict[str, dict[str, list[list[float]]]]) -> Chart:
    traces = []
    for state, name, colour in (
        ("busy", "Busy", "@accent"),
        ("unavailable", "Unavailable while work waited", "@orange"),
    ):
        spans: list[tuple[Any, ...]] = [
            (label(machine, 30), *span) for machine, states in machines.items() for span in states[state]
        ]
        trace: dict[str, Any] = {"type": "bar", "orientation": "h", "name": name, "y": [span[0] for span in spans]}
        trace |= {"base": [local(span[1]) for span in spans], "x": [1000 * (span[2] - span[1]) for span in spans]}
        pattern = {"shape": "/", "size": 5} if state == "unavailable" else {}
        traces.append(
            trace | {"marker": {"color": colour, "line": {"width": 0}, "pattern": pattern}, "hoverinfo": "y+name"}
        )
    layout = {"barmode": "overlay", "xaxis": {"type": "date"}, "yaxis": {"autorange": "reversed", "type": "category"}}
    return Chart("When each machine was busy, idle or unavailable", traces, layout, 100 + 34 * len(machines))
