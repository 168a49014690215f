"""A benchmark that stops reporting is a problem, and nothing else that looks like it is."""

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
        ({"benchmark": "context"}, 1.02, True),
        ({"benchmark": "context"}, 5, False),
        ({"metric": "memory", "unit": "B"}, 1, False),
    ],
)
def test_a_like_series_takes_its_place(changed, value, follows):
    fields = {"benchmark": "test_prefill", "metric": "time", "unit": "s"}
    other = Series(id=2, **fields | changed)
    assert (successor_of(Series(id=1, **fields), 1, [(other, value)]) == other) == follows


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
