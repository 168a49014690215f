import pytest

from bench.simulated import bulk
from ingest.models import Job
from tests.support.building import report


@pytest.mark.slow
def test_the_bulk_loader_fits_the_tables(db, home, monkeypatch):
    """It writes past the ORM, so a change to a model can break it unnoticed."""
    monkeypatch.setattr(bulk, "_gather_statistics", lambda: None)  # VACUUM cannot run in the test's transaction
    bulk.load(scale=0.002)

    assert Job.objects.filter(attempt=1).count() == 2000
    assert Job.objects.earliest("id").steps[0].name == bulk.STEP_NAMES[0]
    assert report("queue", "--since", "90d")["pools"]
