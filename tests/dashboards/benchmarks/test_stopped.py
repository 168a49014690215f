"""A benchmark that stops reporting is a problem, and nothing else that looks like it is."""

import json

import pytest

from ciwatch.demo.world import Step
from dashboards.benchmarks.stopped.rules import misses_needed, successor_of
from dashboards.findings.models import Problem
from dashboards.notify.models import Alert
from ingest.models import Series
from tests.support.benchmarks import results, titles
from tests.support.building import ago, report


@pytest.mark.parametrize(
    ("reported", "needed"),
    [
        ("#####", 3),
        (".....#####", 3),
        ("####", None),
        ("#.#.#.#.#.#", None),
        ("#####..#####..#", 5),
        ("###....###....#", None),
    ],
)
def test_a_series_with_gaps_takes_longer_to_miss(reported, needed):
    assert misses_needed([mark == "#" for mark in reported]) == needed


@pytest.mark.parametrize(
    ("changed", "value", "follows"),
    [
        ({"parameters": {"batch": "16"}}, 5, True),
        ({"hardware": "H100"}, 5, True),
        ({"benchmark": "tests/test_prefill"}, 5, True),
        ({"metric": "latency"}, 5, True),
        ({"benchmark": "context"}, 1.02, False),
        ({"benchmark": "context"}, 5, False),
        ({"metric": "memory", "unit": "B"}, 1, False),
    ],
)
def test_a_like_series_takes_its_place(changed, value, follows):
    fields = {"benchmark": "test_prefill", "metric": "time", "unit": "s"}
    other = Series(id=2, **fields | changed)
    assert (successor_of(Series(id=1, **fields), 1, [(other, value)]) == other) == follows


@pytest.mark.parametrize(
    ("old", "new", "with_like_value", "with_another"),
    [
        ("matmul", "matmul_fp16", True, True),
        ("layer_norm", "LayerNorm", True, True),
        ("ops", "ops/matmul", True, True),
        ("a.py::test_rope[1]", "kernels/b.py::test_rope[2]", True, True),
        ("BM_sort/1024", "BM_sort/2048", True, True),
        ("fused_rope", "fast_rope", True, False),
        ("matmul", "checkpoint_save", False, False),
        ("test_matmul", "test_softmax", False, False),
        ("encode", "decode", False, False),
        ("bench", "matmul", False, False),
        ("矩阵乘法", "保存检查点", False, False),
        ("matmul/fp16", "softmax/fp16", False, False),
        ("tests/perf/test_gpu_ops.py::test_matmul", "tests/perf/test_gpu_ops.py::test_save", False, False),
    ],
)
def test_a_name_must_be_alike_by_its_own_words(old, new, with_like_value, with_another):
    series, other = (Series(id=pk, benchmark=name, metric="time") for pk, name in enumerate((old, new), 1))
    assert [bool(successor_of(series, 1, [(other, value)])) for value in (1.02, 5)] == [with_like_value, with_another]


def push(project, day, names, *steps, **options):
    project.push(ago(day, hours=1), *steps, files={"r": results(10, names)} if names else {}, **options)


def statuses():
    return {series["benchmark"]: series["status"] for series in report("benchmarks", "--since", "90d")["series"]}


def events(problem):
    return list(Alert.objects.filter(key=problem.key).order_by("id").values_list("event", flat=True))


def test_a_dropped_step_is_one_problem_until_it_reports_again_or_ages_out(project, client, slack):
    for day in range(5, 0, -1):
        push(project, day, ["decode", "prefill"])
    project.sync()

    push(project, -1, [])
    push(project, -2, [], Step("Work", 60, conclusion="failure"))
    push(project, -3, [], log=410)
    push(project, -4, [])
    project.sync(at=ago(-4))
    assert set(statuses().values()) == {"steady"}

    push(project, -5, [])
    project.sync(at=ago(-5))
    problem = Problem.objects.get(kind="stopped")
    assert titles() == ["decode has stopped reporting, with 1 other series"]
    assert set(statuses().values()) == {"stopped"}
    assert client.get(problem.path).status_code == 200
    assert "Open the first run without it" in client.get(problem.area_path).text

    push(project, -6, ["decode"])
    project.sync(at=ago(-6))
    assert (titles(), statuses()) == (["prefill has stopped reporting"], {"decode": "steady", "prefill": "stopped"})

    project.sync(at=ago(-37))
    assert (titles(), events(problem)) == ([], ["opened", "closed"])
    assert "taken to have been removed" in client.get(problem.path).text


def test_a_history_with_a_skipped_a_renamed_a_rotating_and_a_one_off_series(project, slack):
    for day in range(14, 0, -1):
        names = ["steady", "odd" if day % 2 else "even", "old_name" if day > 4 else "new_name"]
        names += ["skipped"] * (day > 4) + ["once"] * (day == 9) + ["nightly"] * (day > 6 and day % 3 == 0)
        values = {"skipped": 70}
        files = {
            f"r{number}": results(values.get(name, 10), [name]) for number, name in enumerate(names) if name in values
        }
        project.push(ago(day), files={"r": results(10, [name for name in names if name not in values]), **files})
    project.sync()
    assert titles() == ["skipped has stopped reporting"]
    assert {name: status for name, status in statuses().items() if status != "steady"} == {
        "skipped": "stopped",
        "old_name": "replaced",
    }

    push(project, -1, ["skipped"])
    project.sync(at=ago(-1))
    assert events(Problem.objects.get()) == ["summary", "resolved"]


def test_a_zero_time_and_a_removal_are_stops_and_a_slower_rename_is_told(project, client, slack):
    for day in range(13, 0, -1):
        before = {"zeroed": 3, "matmul": 10, "rope": 50}
        values = before if day > 4 else {"zeroed": 0, "checkpoint_save": 10.5, "rope_fp16": 70}
        rows = [{"name": name, "unit": "ms", "value": value} for name, value in values.items()]
        project.push(ago(day), files={"r": json.dumps(rows).encode()})
    project.sync()

    rows = {series["benchmark"]: series for series in report("benchmarks")["series"]}
    assert [rows[name]["status"] for name in before] == ["stopped", "stopped", "replaced"]
    assert (rows["zeroed"]["changes"], rows["zeroed"]["last_value"]) == ([], 0.003)
    problem = Problem.objects.get(kind="stopped")
    assert titles() == ["matmul has stopped reporting, with 1 other series"]
    assert "Also missing: zeroed." in problem.diagnosis.details()

    for name, other in (("rope", "rope_fp16"), ("rope_fp16", "rope")):
        page = client.get(f"/benchmarks/{rows[name]['id']}").text
        assert f'<a href="/benchmarks/{rows[other]["id"]}">{other}</a>' in page
        assert "ended at 50 ms, and the new one began at 70 ms: +40.0%. That is worse" in page


def test_a_series_whose_job_keeps_failing_is_not_called_steady(project, client):
    push(project, 4, ["decode"])
    for day in (3, 2, 1):
        push(project, day, [], Step("Work", 60, conclusion="failure"))
    project.sync()
    (series,) = report("benchmarks")["series"]
    assert series["failed_runs"] == 3
    assert "the last 3 runs failed without it" in client.get("/benchmarks").text
    assert "<b>Not measured</b>" in client.get(f"/benchmarks/{series['id']}").text

    push(project, -1, ["decode"])
    project.sync(at=ago(-1))
    assert report("benchmarks")["series"][0]["failed_runs"] is None
