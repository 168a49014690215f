"""One new job has the machines studied, and its fleet replayed, without their history being read again."""

from datetime import timedelta

import pytest

from dashboards import kinds
from dashboards.events import MachinesStudied, ProblemsChanged
from dashboards.queue import fleets, health
from dashboards.queue.models import Fleet, RepositoryDay, Runner
from ingest.models import Work
from ingest.work.claims import Claims
from ingest.work.wiring import emit
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, report, suite
from tests.support.rows import rows_loaded


@pytest.fixture
def replayed(monkeypatch):
    """The runners of each fleet that is replayed."""
    seen = []
    jobs_of_fleet = fleets.jobs_of_fleet

    def noting(members, start):
        seen.append(sorted(members.runners))
        return jobs_of_fleet(members, start)

    monkeypatch.setattr(fleets, "jobs_of_fleet", noting)
    return seen


def test_studying_machines_loads_no_more_rows_for_more_jobs_and_failures(project, monkeypatch):
    monkeypatch.setattr(health, "JOBS_SEARCHED_FOR_HARDWARE", 3)

    def rows_with_more_jobs(minutes):
        for minute in minutes:
            project.push(ago(1 + minute % 2, minutes=minute), suite({"test_b": "KeyError: 1"}), runner=f"m{minute % 2}")
        project.sync("--since", f"{10 + len(minutes)}d", at=NOW + timedelta(hours=len(minutes) // 6))
        with rows_loaded() as rows:
            health.rebuild()
        return len(rows)

    assert rows_with_more_jobs(range(6)) == rows_with_more_jobs(range(6, 30))
    assert [runner["jobs"] for runner in report("runners")["runners"]] == [15, 15]


def test_a_machine_is_compared_with_its_peers_on_its_own_mix_of_jobs(project):
    for day in range(1, 5):
        project.push(ago(day), suite({"test_b": "KeyError: 1"} if day == 1 else None), runner="peer")
        project.push(ago(day, hours=1), suite(size=8), runner="slow")
        project.push(ago(day, hours=2), suite(), runner="slow", name="only here")
    project.sync()

    slow = Runner.objects.get(name="slow")
    assert slow.failure_rate_of_peers == 0.25
    assert slow.speed == pytest.approx(21 / 13)
    assert Runner.objects.get(name="peer").causes == {"test": 1}


def test_tests_that_fail_on_one_machine_only_accuse_it_however_the_days_were_packed(project):
    for number in range(36):
        # Every job fails, so only which test failed tells the machines apart.
        failing = f"test_{chr(ord('b') + number // 3)}" if number % 3 == 0 else "test_a"
        project.push(ago(hours=4 * number + 1), suite({failing: "KeyError: 1"}, size=14), runner=f"m{number % 3}")
    project.sync("--since", "3d")
    project.sync("--since", "9d")

    (suspect,) = Runner.objects.filter(suspect=True)
    assert suspect.name == "m0"
    assert suspect.evidence.startswith("12 jobs with a test failure seen on no other machine")

    RepositoryDay.objects.update(machines=None)
    health.rebuild()
    assert Runner.objects.get(suspect=True).evidence == suspect.evidence


def test_only_the_fleet_that_has_a_new_job_is_replayed(project, replayed):
    for minutes in (50, 40, 30):
        project.push(ago(minutes=minutes), labels=("a",), runner="one")
        project.push(ago(minutes=minutes), labels=("b",), runner="other")
    project.sync()
    replayed.clear()

    project.push(ago(minutes=5), labels=("a",), runner="one")
    project.sync(at=NOW + timedelta(minutes=2))
    assert {tuple(runners) for runners in replayed} == {("one",)}

    step_by_step = report("queue")["fleets"]
    assert sorted(fleet["jobs"] for fleet in step_by_step) == [3, 4]
    Fleet.objects.all().delete()
    fleets.rebuild()
    assert report("queue")["fleets"] == step_by_step


def test_a_replay_gives_way_to_an_announcement_which_does_not_wait_for_it(db, home):
    emit(MachinesStudied(), ProblemsChanged())

    Worker([kinds.REPLAY_FLEETS]).drain()
    assert Work.objects.get(kind=kinds.REPLAY_FLEETS.name).waits > 0

    Worker([kinds.ANNOUNCE]).drain()
    assert list(Work.objects.values_list("kind", flat=True)) == [kinds.REPLAY_FLEETS.name]


def test_a_replay_is_not_taken_while_the_work_that_it_gives_way_to_is_due(db, home):
    emit(MachinesStudied())
    emit(ProblemsChanged())

    claims = Claims([kinds.REPLAY_FLEETS, kinds.ANNOUNCE])
    assert claims.take(analyses_first=False).kind == kinds.ANNOUNCE.name
