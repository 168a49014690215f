from datetime import timedelta

import pytest

from dashboards.kit.freshness import least_time_s
from ingest.models import Quota
from tests.support.building import NOW


@pytest.mark.parametrize(
    ("limit", "remaining", "requests", "seconds"),
    [
        (None, None, 100, 50),  # no limit is known, so only the pace counts
        (1000, 1000, 100, 50),
        (1000, 200, 100, 600),  # 150 are held back, so half wait for the reset
        (1000, 0, 1000, 4200),  # 850 fit in the next hour, and the rest in the one after
    ],
)
def test_the_time_left_allows_for_the_quota(db, clock, limit, remaining, requests, seconds):
    values = {
        "limit": limit,
        "remaining": remaining,
        "resets_at": NOW + timedelta(minutes=10),
        "seconds_a_request": 0.5,
    }
    Quota.objects.update_or_create(pk=1, defaults=values)
    assert least_time_s(requests) == pytest.approx(seconds, abs=30)
