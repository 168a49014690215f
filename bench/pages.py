"""Every page and paged API call, over HTTP, on a large database and on one a tenth of its size."""

import os
import time
from argparse import ArgumentParser
from pathlib import Path

import psycopg
import requests

from tests.support.processes import REPORTS, Installation
from tests.support.servers import Postgres

TRIES = 40
WARM_UP_TRIES = 2

# The targets.
SLOWEST_MS = 200
INSTANT_MS = 50  # above this, ten times the data may take at most twice as long
MOST_BYTES_A_PASS = 4

OUTCOME_TABLES = """ingest_session ingest_testset ingest_test ingest_testfailure ingest_variant
dashboards_teststate dashboards_testtiming"""
PLAIN_PAGES = """/ /nightly /failures /failures/1 /flaky /flaky/jobs /flaky/slow /queue /queue/now /queue/fleets
/queue/waste /queue/waste?since=90d /queue/waste/jobs?kind=setup /queue/waste/jobs?kind=lost&sort=-duration_s
/queue/runners /queue/pool?pool=gpu,pool-1 /queue/runner?name=machine-1-1 /benchmarks /benchmarks/1
/benchmarks?q=kernel_7 /jobs /jobs?state=failed /jobs?pool=gpu,pool-1&state=picked-up&sort=-wait_s /status /alerts
/digests /bisections /definitions /search?q=case_12 /failures?q=error /queue?since=90d /flaky?since=90d
/failures?since=90d /workflows /workflows?since=90d /workflows/1 /workflows/1?since=90d"""
_NEWEST = """
from ingest.models import *
job, run = Failure.objects.latest("at").job, Run.objects.exclude(pull_request=None).latest("created_at")
print(job.run_id, job.pk, run.pk, run.repository.full_name, run.pull_request, run.sha)
print(*Job.objects.order_by("-id").values_list("id", flat=True)[:2])
"""


def addresses(ciwatch: Installation) -> dict[str, str]:
    printed = ciwatch.run("shell", "-v", "0", "-c", _NEWEST).stdout
    failed_run, job, run, repository, pull, sha, small_log, large_log = printed.split()
    nightly = ciwatch.api("nightly")["nightlies"][0]
    nights = [night["run_id"] for night in nightly["nights"] if night["run_id"]]
    test = ciwatch.api("flaky")["tests"][0]
    fleets = ciwatch.api("queue")["fleets"]
    fleet = next(each for each in fleets if each["runners"])
    one_job_runners = next(each for each in fleets if not each["runners"])
    series = ciwatch.api("benchmarks")["series"][0]
    change = series["changes"][0]
    comparing = f"/benchmarks/compare?repo={series['repository']}"
    [workflow] = requests.get(f"{ciwatch.url}/api/v1/workflows?workflow=Workflow 0").json()["workflows"]

    plain = PLAIN_PAGES.split()
    plain += [f"/api/v1/{name}" for name in (*REPORTS, "slow", "training")]
    return {path: path for path in plain} | {
        "a nightly": f"/nightly/{nightly['workflow_id']}",
        "its badge": f"/nightly/{nightly['workflow_id']}/badge.svg",
        "two runs": f"/compare?before={nights[0]}&after={nights[-1]}",
        "a workflow's job": f"/workflows/{workflow['workflow_id']}/jobs/{workflow['jobs'][0]['job_id']}",
        "a balanced split": f"/workflows/{workflow['workflow_id']}/split?job=test (shard 1)&parts=8",
        "advice": "/api/v1/advice",
        "a test": f"/tests/{test['test_id']}",
        "a fleet": f"/queue/fleets/{fleet['id']}",
        "a pool's capacity": f"/queue/fleets/{one_job_runners['id']}",
        "branches": "/branch?since=90d",
        "a branch": f"/branch?repo={repository}&since=90d",
        "a branch, unfolded": f"/branch?repo={repository}&open=all",
        "pull requests": "/pulls",
        "time to a verdict": "/pulls/turnaround",
        "the same, for 90 days": "/pulls/turnaround?since=90d",
        "the same, in the API": "/api/v1/turnaround",
        "a pull request": f"/repos/{repository}/pull/{pull}",
        "a commit": f"/repos/{repository}/commit/{sha}",
        "two commits": f"{comparing}&head={change['sha']}",
        "a branch against a short hash": f"{comparing}&head=main&base={change['previous_sha'][:10]}",
        "a change of level": change["path"],
        "benchmarks of all time": "/benchmarks?since=all",
        "a run": f"/runs/{run}",
        "re-runs": "/reruns?since=90d",
        "re-runs, in the API": "/api/v1/reruns",
        "a failed run, with its advice": f"/runs/{failed_run}",
        "a job": f"/jobs/{job}",
        "a 100 KB log": f"/jobs/{small_log}/log",
        "a 100 MB log, at its end": f"/jobs/{large_log}/log?line=999000",
    }


def p95_ms(ciwatch: Installation, tries: int = TRIES) -> dict[str, float]:
    found = {}
    session = requests.Session()
    for name, path in addresses(ciwatch).items():
        times = []
        for _ in range(WARM_UP_TRIES + tries):
            started = time.perf_counter()
            session.get(ciwatch.url + path).raise_for_status()
            times.append(1000 * (time.perf_counter() - started))
        quickest_first = sorted(times[WARM_UP_TRIES:])
        found[name] = quickest_first[round(0.95 * tries) - 1]
    return found


def measure(name: str, scale: float, url: str = "") -> dict[str, float]:
    with Installation(Path(os.environ["CIWATCH_HOME"]) / name, DATABASE_URL=url) as ciwatch:
        ciwatch.serve("web", "--processes", 1)
        loading = ciwatch.start("shell", "-v", "0", "-c", f"from bench.simulated.bulk import load; load({scale})")
        if loading.wait():  # it can outlast the time that `run` allows
            raise RuntimeError(ciwatch.output.read_text())
        return p95_ms(ciwatch)


def bytes_a_pass(url: str) -> float:
    size_query = "SELECT sum(pg_total_relation_size(t)) FROM unnest(%s::text[]) t"
    with psycopg.connect(url) as sql:
        [(size,)] = sql.execute(size_query, [OUTCOME_TABLES.split()])
        [(passes,)] = sql.execute("SELECT sum(executed - failed) FROM ingest_session")
    return float(size / passes)


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is a million jobs")
    scale = parser.parse_args().scale

    with Postgres() as postgres:
        tenth = measure("tenth", scale / 10, postgres.new_database())
        whole_url = postgres.new_database()
        whole = measure("whole", scale, whole_url)
        stored = bytes_a_pass(whole_url)
    sqlite = measure("sqlite", scale / 10)

    all_hold = stored <= MOST_BYTES_A_PASS
    print(f"{'p95, ms':42}{'PostgreSQL':>12}{'a tenth':>12}{'SQLite, a tenth':>18}")
    for name, ms in whole.items():
        is_quick = max(ms, sqlite[name]) < SLOWEST_MS
        scales = ms <= INSTANT_MS or ms <= 2 * tenth[name]
        line = f"{name:42}{ms:12.0f}{tenth[name]:12.0f}{sqlite[name]:18.0f}"
        if not (is_quick and scales):
            all_hold = False
            line += "   over"
        print(line)
    print(f"{stored:.2f} bytes stored for each passing outcome")
    return all_hold
