"""A series is read only as far back as detection looks."""

from dashboards.benchmarks import detection, series, trends
from dashboards.benchmarks.models import Trend
from ingest.models import Measurement, Repository, Series
from tests.support.building import NAME, ago
from tests.support.rows import rows_loaded

MAX_POINTS = 20


def test_ten_times_the_points_load_no_more_rows_and_are_all_counted(db, home, monkeypatch):
    for module in (detection, series):
        monkeypatch.setattr(module, "MAX_POINTS", MAX_POINTS)
    repository = Repository.objects.create(id=1, full_name=NAME, since=ago(90), added_at=ago(90))

    def rows_for(points):
        measured = Series.objects.create(id=points, repository=repository, benchmark="b", metric="time", better="lower")
        Measurement.objects.bulk_create(
            Measurement(
                series=measured, at=ago(age), value=2 if age < 8 else 1, on_default=True, run_id=age + 1, owner=repeat
            )
            for age in range(points)
            for repeat in range(2)
        )
        with rows_loaded() as rows:
            trends.rebuild([measured.pk])
        return len(rows)

    assert rows_for(30) == rows_for(300)
    found = Trend.objects.order_by("pk").values_list("points", "status", "percent")
    assert list(found) == [(30, "regression", 100), (300, "regression", 100)]
