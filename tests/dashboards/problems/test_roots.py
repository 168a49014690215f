"""A pool that is down, or a bad machine, and the nightlies that fail through it."""

from datetime import timedelta

from dashboards.findings.models import Problem
from dashboards.notify.models import Alert
from tests.support.building import NOW, ago, midnight, suite

DAY_S = 86400
GARBAGE = {"test_b": "ValueError: the gradient buffer holds garbage"}


def titles():
    return sorted(Problem.objects.filter(is_open=True).values_list("title", flat=True))


def told():
    alerts = Alert.objects.exclude(key="").order_by("id")
    return [(key.partition(":")[0], event) for key, event in alerts.values_list("key", "event")]


def test_an_outage_and_the_nightlies_that_starve_in_it_are_told_once(project, slack):
    workflows = [project.nightly, project.remote.workflow("Slow tests", "0 0 * * *")]

    def night(days_ago, **options):
        at = midnight(days_ago)
        for workflow in workflows:
            project.remote.run(workflow, "schedule", at, [project.job(at, suite(), **options)])

    night(0)
    project.sync()
    night(-1, runner="", wait_s=20 * 3600)
    project.sync(at=midnight(-1) + timedelta(hours=2))
    project.sync(at=midnight(-1) + timedelta(hours=19))
    project.push(midnight(-1) + timedelta(hours=19), runner="", wait_s=2 * 3600)
    project.sync(at=midnight(-1) + timedelta(hours=20, minutes=30))
    assert titles() == ["Nothing is starting in gpu,self-hosted, which breaks Nightly, Slow tests"]
    assert Problem.objects.get(is_open=True).diagnosis.cost.runs == 1

    project.push(midnight(-1) + timedelta(hours=22))
    project.sync(at=midnight(-1) + timedelta(hours=23))
    assert len(titles()) == 1
    assert told() == [("pool", "opened")]

    night(-2)
    project.sync(at=midnight(-2) + timedelta(hours=1))
    assert (titles(), told()) == ([], [("pool", "opened"), ("pool", "resolved")])
    assert Alert.objects.get(event="resolved").item.title == "gpu,self-hosted, Nightly, Slow tests have recovered"


def test_a_nightly_is_a_bad_machines_problem_until_its_error_shows_elsewhere(project, slack):
    project.clock.move_to(ago(hours=40))
    project.night(2, suite(), runner="m0")
    project.sync()
    project.night(1, suite(GARBAGE), runner="m1")
    project.sync(at=ago(hours=30))
    assert told() == [("nightly", "opened")]

    for hour in range(1, 17):
        run = project.push(ago(hours=29 - hour), suite(GARBAGE if hour % 2 else None), runner=f"m{hour % 2}")
        if hour % 2:
            project.rerun(run, suite(), runner="m2")
    project.night(0, suite(GARBAGE), runner="m1")
    project.sync(at=NOW)
    assert titles() == ["m1 fails more than its peers, which breaks Nightly"]
    assert told()[1:] == [("runner", "opened")]
    diagnosis = Problem.objects.get(is_open=True).diagnosis
    assert (diagnosis.error, diagnosis.cost.runs) == (GARBAGE["test_b"], 10)
    assert diagnosis.reason.zh.startswith("该机器有 ")
    assert diagnosis.next_step.en.startswith("Take it out of the pool")

    project.night(-1, suite(GARBAGE), runner="m0")
    project.sync(at=NOW + timedelta(days=1))
    assert Problem.objects.filter(is_open=True, kind="nightly").exists()
    assert ("nightly", "opened") in told()[2:]
