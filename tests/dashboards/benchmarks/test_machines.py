"""What is the machine's does not alert, and what is the code's still does. Pure, on seeded values."""

import json
import random
from datetime import timedelta
from io import BytesIO

import pytest

from dashboards.benchmarks.machines.allowance import on_one_machine
from dashboards.benchmarks.machines.judging import judge, witness_of
from dashboards.benchmarks.machines.kinship import family_of, sign_of
from dashboards.benchmarks.machines.terms import Doubt, Excuse
from dashboards.benchmarks.machines.together import Peers
from dashboards.benchmarks.series import Point
from dashboards.benchmarks.trends import _level_changes
from dashboards.benchmarks.vanished import vanished
from ingest.models import Series
from ingest.parsers.files import read_file
from tests.support.building import NOW

SPEEDS = {"a": 1, "b": 1.2, "c": 0.85, "d": 1, "-": 1}
MIXED = "abaabcabbacaabcab"
SEEDS = range(1, 5)


def points_on(machines, seed=0, levels=(), pods=False):
    """A letter for each night's machine, or a dash where it is unknown. `levels` are the code's, night by night."""
    dice = random.Random(seed)
    points = []
    for night, name in enumerate(machines):
        value = 100 * SPEEDS[name] * (levels[night] if levels else 1) * dice.gauss(1, 0.005)
        known = name.strip("-")
        machine = (f"pod-{night}", known) if pods else (known, "")
        points.append(Point(NOW + timedelta(days=night), value, str(night), None, None, None, *machine))
    return points


def found(points, **options):
    judged = judge(points, 0.02, **options)
    return [
        (shift.index, each.doubt) for shift, each in zip(judged.detection.shifts, judged.circumstances, strict=True)
    ]


@pytest.mark.parametrize("pods", [False, True])
@pytest.mark.parametrize(
    "machines", [MIXED + "b" * 9 + "c" * 6, "a" * 8 + "b" + "a" * 8 + "b" * 8, "aaab" * 4 + "bbba" * 4]
)
def test_no_mix_of_machines_is_a_change_on_any_night(machines, pods):
    for seed in SEEDS:
        points = points_on(machines, seed, pods=pods)
        assert [night for night in range(10, len(points) + 1) if found(points[:night])] == []


@pytest.mark.parametrize("after", ["abcab", "bbbab", "cabba"])
def test_a_step_smaller_than_the_gap_is_found_at_its_first_point(after):
    for seed in SEEDS:
        points = points_on(MIXED + after, seed, [1] * len(MIXED) + [1.06] * 5)
        assert found(points) == [(len(MIXED), Doubt.NONE)]
        assert judge(points, 0.02).detection.shifts[0].percent == pytest.approx(6, abs=1.5)


def test_a_step_with_a_new_machine_cannot_be_told_until_an_old_one_returns():
    assert found(points_on("a" * 15 + "b" * 4)) == [(15, Doubt.NEW_MACHINE)]
    assert found(points_on("a" * 15 + "b" * 4 + "a")) == []

    by_code = [1] * 15 + [1.2] * 6
    assert found(points_on("a" * 15 + "dddd", levels=by_code)) == [(15, Doubt.NEW_MACHINE)]
    assert found(points_on("a" * 15 + "dddda", levels=by_code)) == [(15, Doubt.NONE)]


def test_pods_that_say_nothing_are_no_new_machines():
    assert found(points_on("-" * 20, levels=[1] * 15 + [1.2] * 5, pods=True)) == [(15, Doubt.NONE)]


def test_one_machine_that_slows_is_its_own_and_hides_no_later_step():
    machines = "ab" * 14 + "b" * 6 + "ab" * 5
    levels = [
        (1.15 if name == "b" and night > 20 else 1) * (1.06 if night >= 38 else 1)
        for night, name in enumerate(machines)
    ]
    for seed in SEEDS:
        points = points_on(machines, seed, levels)
        assert found(points) == [(38, Doubt.NONE)]
        (spell,) = judge(points, 0.02).machines.spells
        assert (spell.excuse, spell.machine, spell.first_at) == (Excuse.SLOWED, "b", points[21].at)


def test_a_step_that_only_one_of_the_machines_has_measured_says_so():
    assert found(points_on("ab" * 8 + "abbbb", levels=[1] * 17 + [1.1] * 4)) == [(17, Doubt.ONE_MACHINE)]


def in_company(common, own=None, machine="-", moved=5):
    """A series beside five others, of which `moved` follow `common`."""
    machines = machine * len(common)
    others = [points_on(machines, seed, common if seed <= moved else ()) for seed in range(1, 6)]
    levels = [each * (own[night] if own else 1) for night, each in enumerate(common)]
    peers = Peers(lambda: [witness_of(points, 1, 0.02) for points in others])
    return found(points_on(machines, 0, levels), peers=peers)


QUIET = [1] * 25
FLIPPING = [1] * 8 + [1.2] + [1] * 12 + [1.2] * 2 + [1] * 20


@pytest.mark.parametrize(
    ("common", "options", "expected"),
    [
        (QUIET + [1.2] * 4 + [1] * 6, {}, []),
        (FLIPPING + [1.2] * 5, {}, []),
        (FLIPPING + [1.2] * 5, {"machine": "a"}, []),
        (FLIPPING + [1.2] * 7, {}, [(43, Doubt.TOGETHER)]),  # far longer than they ever stayed
        (FLIPPING + [1.2] * 12, {}, [(43, Doubt.TOGETHER)]),  # it has outlasted any spell
        (FLIPPING + [2] * 4, {}, [(43, Doubt.TOGETHER)]),  # further than they ever went
        (QUIET + [1.2] * 4, {}, [(25, Doubt.TOGETHER)]),
        (QUIET + [1.2] * 4, {"machine": "a"}, [(25, Doubt.SAME_MACHINE)]),
        (QUIET + [1.2] * 4, {"moved": 2}, [(25, Doubt.NONE)]),
        ([*QUIET, 1, 1, 1.2], {"own": [*QUIET, 1.2, 1.2, 1]}, []),  # the third night confirms nothing
    ],
)
def test_moving_together(common, options, expected):
    assert in_company(common, **options) == expected


def test_a_series_own_step_shows_through_a_spell():
    assert in_company(FLIPPING + [1.2] * 4, own=[1] * 43 + [1.3] * 4) == [(43, Doubt.NONE)]


@pytest.mark.parametrize(
    ("one", "other", "are_related"),
    [
        ("test_gemm[64]", "test_gemm[128-bf16]", True),
        ("BM_Sort/8/threads:2", "BM_Sort/64_mean", True),
        ("llama2", "llama3", False),
    ],
)
def test_cases_of_one_benchmark_are_related(one, other, are_related):
    assert (family_of(Series(benchmark=one)) == family_of(Series(benchmark=other))) == are_related


def test_only_timings_and_rates_follow_a_machine():
    metrics = [("time", "s"), ("ips", "tokens/s"), ("samples_per_second", ""), ("memory", "B"), ("loss", "")]
    assert [sign_of(Series(metric=metric, unit=unit)) for metric, unit in metrics] == [1, -1, -1, 0, 0]


def test_a_pull_request_is_compared_as_on_its_own_machine():
    points = points_on(MIXED)
    machines = judge(points, 0.02).machines
    alike = on_one_machine(machines, points[-5:], [points[1]], noise=0.5)
    assert [point.value for point in (*alike.base, *alike.head)] == pytest.approx([120] * 6, rel=0.02)
    assert not alike.is_doubtful
    assert on_one_machine(machines, points[-5:], [points[1]._replace(runner="z")], noise=0.5).is_doubtful


@pytest.mark.parametrize(("strays", "closed", "withdrawn"), [((), 1, []), ((3, 7, 11), 0, ["noise"])])
def test_a_told_regression_that_the_detector_loses_stays_or_is_withdrawn(strays, closed, withdrawn):
    series = Series(id=1, repository_id=1, benchmark="b", metric="time", better="lower")
    plain = points_on("-" * 30, levels=[1] * 20 + [1.2] * 3 + [1] * 7)
    told = _level_changes(series, plain[:23], judge(plain[:23], 0.02).detection.shifts, [])
    points = [point._replace(value=120) if night in strays else point for night, point in enumerate(plain)]

    lost = vanished(series, points, judge(points, 0.02), [], told)
    assert ([change.is_open for change in lost.closed], [change.why for change in lost.withdrawn]) == (
        [False] * closed,
        withdrawn,
    )


@pytest.mark.parametrize(
    ("document", "machine"),
    [
        ({"machine_info": {"node": "n1", "cpu": {"brand_raw": "EPYC  7763"}}}, ("n1", "EPYC 7763")),
        (
            {"context": {"host_name": "n2", "num_cpus": 4, "caches": [{"size": 32768}]}},
            ("n2", "4 CPUs with caches of 32 KiB"),
        ),
        ({"machine_info": {"node": 3, "cpu": "x"}, "context": []}, ("", "")),
    ],
)
def test_a_file_says_what_measured_it(document, machine):
    data = json.dumps(document | {"benchmarks": [{"name": "b", "stats": {"median": 1}}]}).encode()
    (metric,) = read_file(BytesIO(data), "results.json").metrics
    assert (metric.host, metric.cpu) == machine


@pytest.mark.parametrize(
    "line", ["Model name:     AMD EPYC 7763", "  Model name: AMD EPYC 7763", "model name\t: AMD EPYC 7763"]
)
def test_a_log_names_its_processor(line):
    assert read_file(BytesIO(f"{line}\n".encode()), "job.log").environment.cpu_model == "AMD EPYC 7763"
