import pytest

from bench.simulated import arrivals, bulk, bulk_plan
from ingest.models import Job
from tests.support.building import report


@pytest.mark.slow
def test_the_bulk_loader_fits_the_tables(db, home, monkeypatch):
    """It writes past the ORM, so a change to a model can break it unnoticed."""
    monkeypatch.setattr(bulk, "_gather_statistics", lambda: None)  # VACUUM cannot run in the test's transaction
    bulk.load(scale=0.002)

    assert Job.objects.filter(attempt=1).count() == 2000
    assert Job.objects.earliest("id").steps[0].name == bulk_plan.STEP_NAMES[0]
    assert report("queue", "--since", "90d")["pools"]


@pytest.mark.slow
def test_new_jobs_join_the_bulk_history(db, home, clock, monkeypatch, closed_url):
    """`measure` raises if they do not reach its findings."""
    monkeypatch.setenv("GITHUB_API_URL", closed_url)  # so that it is put back
    monkeypatch.setattr(bulk, "_gather_statistics", lambda: None)
    bulk.store(bulk_plan.Shape(runs=60, days=3, areas=4, series=0, logged_points=10))
    bulk.analyse()

    timings = arrivals.measure(rounds=3)
    assert {"read", "tests", "series", "machines", "schedule"} <= timings["a nightly's job fails"][0].by_kind.keys()
