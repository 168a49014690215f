"""A skipped case or a time of zero is said to be not measured, and is never passed over in silence."""

import json

import pytest

from ingest.models import Series
from tests.support.benchmarks import import_history, measured
from tests.support.building import ago, report

BOTH = ("prefill", "decode")


def timings(**ms):
    return {"r": json.dumps([{"name": name, "unit": "ms", "value": value} for name, value in ms.items()]).encode()}


def test_an_uploaded_series_that_gives_only_zeros_is_not_steady(project, client, tmp_path):
    project.sync()
    import_history(tmp_path, [10] * 12 + [0] * 2)
    project.sync()

    (series,) = report("benchmarks")["series"]
    assert (series["points"], series["last_value"], series["unmeasured"]) == (12, 0.01, 2)
    assert "2 later results measured nothing" in client.get("/benchmarks").text
    assert "<b>Not measured</b>" in client.get(f"/benchmarks/{series['id']}").text


def test_a_miss_before_the_last_point_is_over_and_begins_no_series(project, tmp_path):
    project.push(ago(1), files=timings(never=0))
    project.sync()
    import_history(tmp_path, [10] * 6 + [0] + [10] * 6)
    project.sync()

    assert [each["unmeasured"] for each in report("benchmarks")["series"]] == [0]
    assert Series.objects.count() == 1


@pytest.mark.parametrize(
    ("prefill_ms", "verdicts", "state", "description"),
    [
        (10, ["not measured", "within noise"], "success", "No regression in 1 series; 1 not measured"),
        (0, ["not measured", "not measured"], "pending", "Cannot tell: nothing was measured for 2 series"),
    ],
)
def test_a_pull_request_says_what_it_did_not_measure(
    project, client, configure, prefill_ms, verdicts, state, description
):
    configure("[[write_back]]\nrepositories = '*'\nbenchmark_status = true")
    measured(project, *[10] * 12, last_day=1, names=BOTH)
    project.sync()
    project.pull(ago(minutes=-10), files=timings(prefill=prefill_ms, decode=0))
    project.sync(at=ago(hours=-1))

    page = client.get("/repos/acme/trainer/pull/101")
    assert [row.verdict for row in page.context["benchmarks"].rows] == verdicts
    assert [(each["state"], each["description"]) for each in project.remote.statuses] == [(state, description)]


def test_a_fix_reads_fixed_in_any_window_and_shows_no_other_series_problem(project, client):
    for day in range(40):
        prefill = 13 if 12 <= day < 20 else 10
        decode = 13 if day < 12 else 10
        project.push(ago(day, hours=1), files=timings(prefill=prefill + day % 3 / 100, decode=decode + day % 2 / 100))
    project.sync("--since", "60d")

    for window in ("7d", "60d"):
        by_name = {each["benchmark"]: each for each in report("benchmarks", "--since", window)["series"]}
        assert {name: each["is_fixed"] for name, each in by_name.items()} == {"prefill": True, "decode": False}
    assert "decode regressed" in client.get(f"/benchmarks/{by_name['decode']['id']}").text
    assert "decode regressed" not in client.get(f"/benchmarks/{by_name['prefill']['id']}").text
