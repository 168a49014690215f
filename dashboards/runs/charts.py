"""When each job of a run waited, and when it ran."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.utils import timezone

from dashboards.kit import words
from dashboards.kit.charts import Chart, label, local
from dashboards.kit.scope import link
from ingest.models import Job

MAX_BARS = 60  # of a larger matrix, the critical path and the jobs that took longest are drawn
NAME_LENGTH = 36
BAR_PIXELS = 20
BAR_THICKNESS = 0.8  # of a row; Plotly would go by the gaps between the rows of each trace
MARGIN_PIXELS = 140  # on a phone, the legend takes three lines
MOST_TIMES = 4  # on the axis; more would be turned on end on a phone, and crowd out the bars

_COLOURS = {"success": "@good", "failure": "@bad", "": "@accent"}
_OUTLINE = {"marker": {"color": "rgba(0,0,0,0)", "line": {"color": "@text", "width": 2}}, "hoverinfo": "skip"}


@dataclass
class _Bar:
    row: int
    job: Job
    start: datetime
    end: datetime
    colour: str

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()


def timeline(jobs: Sequence[Job], critical_ids: Collection[int] = ()) -> Chart:
    drawn = _jobs_to_draw(jobs, critical_ids)
    now = timezone.now()

    waiting = []
    running = []
    for row, job in enumerate(drawn):
        end = _end_of(job, now)
        picked_up = job.started_at if job.wait_s is not None else None
        waiting.append(_Bar(row, job, job.created_at, picked_up or end, "@line"))
        if picked_up:
            running.append(_Bar(row, job, picked_up, end, _COLOURS.get(job.conclusion, "@muted")))

    layout = {
        "barmode": "overlay",
        "xaxis": {"type": "date", "tickangle": 0, "nticks": MOST_TIMES},
        "yaxis": {
            "tickvals": list(range(len(drawn))),
            "ticktext": [_tick(job, critical_ids) for job in drawn],
            "autorange": "reversed",
            "showgrid": False,
        },
    }
    traces = [_trace("Waiting", waiting), _trace("Running", running)]
    if critical := [replace(bar, end=_end_of(bar.job, now)) for bar in waiting if bar.job.pk in critical_ids]:
        traces.append(_trace("Critical path", critical) | _OUTLINE)
    return Chart("When each job waited and ran", traces, layout, MARGIN_PIXELS + BAR_PIXELS * len(drawn))


def _tick(job: Job, critical_ids: Collection[int]) -> str:
    name = label(job.name, NAME_LENGTH)
    return f"<b>{name}</b>" if job.pk in critical_ids else name


def _total_seconds(job: Job) -> int:
    return (job.wait_s or 0) + (job.duration_s or 0)


def _jobs_to_draw(jobs: Sequence[Job], critical_ids: Collection[int]) -> list[Job]:
    queued = [job for job in jobs if job.wait_s is not None or job.abandoned or job.is_live]
    longest = sorted(queued, key=lambda job: (job.pk in critical_ids, _total_seconds(job)), reverse=True)[:MAX_BARS]
    return sorted(longest, key=lambda job: job.created_at)


def _end_of(job: Job, now: datetime) -> datetime:
    if job.completed_at:
        return job.completed_at
    if job.is_live:
        return now
    return job.started_at or job.created_at


def _trace(name: str, bars: Sequence[_Bar]) -> dict[str, object]:
    return {
        "type": "bar",
        "orientation": "h",
        "width": BAR_THICKNESS,
        "name": name,
        "y": [bar.row for bar in bars],
        "base": [local(bar.start) for bar in bars],
        "x": [1000 * max(0, bar.seconds) for bar in bars],  # a date axis counts in milliseconds
        "hovertext": [f"{name} {words.duration(bar.seconds)}, {bar.job.conclusion}" for bar in bars],
        "hoverinfo": "text",
        "customdata": [link("job", bar.job.pk) for bar in bars],
        "marker": {"color": [bar.colour for bar in bars]},
    }
