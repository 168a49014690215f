"""The columns of the queue's tables."""

from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link
from dashboards.queue.rollup import WASTE

POOL_COLUMNS = (
    Column("pool", "Pool", term="pool", note=lambda row: "GPU" if row.gpu else ""),
    Column("jobs", "Jobs", numeric=True),
    Column("wait_p50_s", "Median wait", words.duration, numeric=True, term="wait"),
    Column("wait_p90_s", "p90", words.duration, numeric=True),
    Column("previous_p90_s", "p90 before", words.duration, numeric=True),
    Column("wait_p99_s", "p99", words.duration, numeric=True),
    Column("wait_max_s", "Worst", words.duration, numeric=True),
    Column(
        "abandoned",
        "Abandoned",
        numeric=True,
        term="abandoned",
        note=lambda row: f"after {words.duration(row.abandoned_wait_p50_s)}" if row.abandoned else "",
    ),
)


RUNNER_COLUMNS = (
    Column("name", "Machine", link=lambda row: link("runner", name=row.name), note=lambda row: row.gpu_model),
    Column(
        "suspect",
        "Health",
        html=lambda row: marks.badge("suspect") if row.suspect else marks.badge("quiet", "not suspect"),
        note=lambda row: row.evidence,
        term="suspect-runner",
    ),
    Column("jobs", "Jobs", numeric=True),
    Column("failure_rate", "Failed", words.percent, numeric=True),
    Column("causes", "Causes in 90 days", lambda by: words.listing(f"{n} {c}" for c, n in by.items()), sortable=False),
    Column("speed", "Time against peers", lambda speed: f"{speed:.2f}×" if speed else words.UNKNOWN, numeric=True),
    Column("driver", "Driver"),
)


LOSS_COLUMNS = (
    Column("kind", "Lost to", WASTE.__getitem__, term="waste"),
    Column("jobs", "Jobs", numeric=True),
    Column("runner_s", "Runner-hours", words.hours, numeric=True),
    Column("gpu_s", "GPU-hours", words.hours, numeric=True),
    Column("cost", "Cost", words.money, numeric=True),
)
OFFENDER_COLUMNS = (
    Column(
        "workflow",
        "Where",
        note=lambda row: " · ".join(filter(None, (row.repository, row.job, row.step and f"step “{row.step}”"))),
    ),
    *LOSS_COLUMNS,
)
