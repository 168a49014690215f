from collections.abc import Sequence

from django.utils import timezone

from dashboards.kit import words
from dashboards.kit.charts import Chart, label, local
from dashboards.kit.scope import link
from ingest.models import Job

MAX_BARS = 60
_COLOURS = {"success": "@good", "failure": "@bad", "": "@accent"}


def timeline(jobs: Sequence[Job]) -> Chart:
    shown = [job for job in jobs if job.wait_s is not None or job.abandoned or job.is_live]
    longest = sorted(shown, key=lambda job: -((job.wait_s or 0) + (job.duration_s or 0)))[:MAX_BARS]
    shown, now = sorted(longest, key=lambda job: job.created_at), timezone.now()
    waits, runs = [], []
    for row, job in enumerate(shown):
        end = job.completed_at or (now if job.is_live else job.started_at or job.created_at)
        picked_up = job.started_at if job.wait_s is not None else None
        waits.append((row, job, job.created_at, picked_up or end, "@line"))
        runs += [(row, job, picked_up, end, _COLOURS.get(job.conclusion, "@muted"))] if picked_up else []
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "y": [row for row, *_ in bars],
            "base": [local(start) for _, _, start, _, _ in bars],
            "x": [1000 * max(0, (end - start).total_seconds()) for _, _, start, end, _ in bars],
            "hovertext": [
                f"{name} {words.duration((end - start).total_seconds())}, {job.conclusion}"
                for _, job, start, end, _ in bars
            ],
            "hoverinfo": "text",
            "customdata": [link("job", job.pk) for _, job, *_ in bars],
            "marker": {"color": [colour for *_, colour in bars]},
        }
        for name, bars in (("Waiting", waits), ("Running", runs))
    ]
    names = {
        "tickvals": list(range(len(shown))),
        "ticktext": [label(job.name, 36) for job in shown],
        "autorange": "reversed",
    }
    layout = {"barmode": "overlay", "xaxis": {"type": "date"}, "yaxis": names | {"showgrid": False}}
    return Chart("When each job waited and ran", traces, layout, 100 + 20 * len(shown))
