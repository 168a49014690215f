from dashboards.benchmarks.newest_points import newest_before
from ingest.models import Measurement, Repository, Series
from tests.support.building import NOW, ago


def test_the_last_times_of_each_series_within_the_newest_rows_of_all(db):
    repository = Repository.objects.create(id=1, full_name="acme/trainer", since=NOW, added_at=NOW)
    daily, stale = (Series.objects.create(id=n, repository=repository, benchmark="b", metric="m") for n in (1, 2))

    def measure(series, days, value, on_default=True, attempt=1):
        facts = {"at": ago(days), "run_id": days, "attempt": attempt, "on_default": on_default}
        Measurement.objects.create(series=series, value=value, owner=0, **facts)

    for days in range(1, 10):
        measure(daily, days, days)
    measure(daily, 3, 30, attempt=2)
    measure(daily, 2, 99, on_default=False)
    measure(stale, 20, 20)

    def values(rows):
        found = newest_before([1, 2], ago(1), times=3, rows=rows)
        return {series_id: [(point.at, point.value) for point in points] for series_id, points in found.items()}

    latest = [(ago(4), 4), (ago(3), 30), (ago(2), 2)]
    assert values(rows=9) == {1: latest, 2: [(ago(20), 20)]}
    assert values(rows=8) == {1: latest}
    assert values(rows=1) == {1: latest[1:]}
