"""Long histories, whose old sessions are settled. Chapters are made short here, so that few sessions fill many."""

import random
from datetime import timedelta
from importlib import import_module
from typing import NamedTuple

import pytest
from django.apps import apps

from dashboards import kinds
from dashboards.flaky import chapters, days, models
from dashboards.queue.models import Runner
from ingest import events
from ingest.models import Job, Repository, Run, Session, Variant, Work, Workflow
from ingest.parsers import types
from ingest.parsers.signatures import make_error
from ingest.results.merging import SourcedSession
from ingest.results.origin import Origin
from ingest.results.session_rows import save_sessions
from ingest.results.spellings import ids_of_tests
from ingest.work.wiring import emit
from ingest.work.worker import Worker
from tests.support.building import NAME, ago, report
from tests.support.rows import rows_loaded

RUNS_A_CHAPTER = 8
TESTS = "abcd"
BEGINNING = ago(25)


class Ran(NamedTuple):
    """One job. Each run begins three hours after the one before."""

    run: int
    failing: str = ""
    attempt: int = 1
    pull: int | None = None
    job: str = "test"
    quiet: bool = False
    tests: str = TESTS

    @property
    def at(self):
        return BEGINNING + timedelta(hours=3 * self.run, minutes=20 * self.attempt)


@pytest.fixture(autouse=True)
def _repository(db, home, clock, monkeypatch):
    monkeypatch.setattr(chapters, "RUNS_A_CHAPTER", RUNS_A_CHAPTER)
    repository = Repository.objects.create(id=1, full_name=NAME, since=ago(90), added_at=ago(90))
    Workflow.objects.create(id=1, repository=repository, name="CI")


def store(ran):
    known = {"repository_id": 1, "workflow_id": 1, "sha": f"sha{ran.run}", "created_at": ran.at, "updated_at": ran.at}
    known |= {"event": "pull_request" if ran.pull else "push", "pull_request": ran.pull, "on_default": not ran.pull}
    run, _is_new = Run.objects.get_or_create(id=ran.run + 1, defaults=known | {"attempt": 1, "has_jobs": True})
    if ran.attempt > run.attempt:
        run.attempt = ran.attempt
        run.save()
        emit(events.RunStored(run))

    job = Job.objects.create(
        id=Job.objects.count() + 1,
        run=run,
        repository_id=1,
        attempt=ran.attempt,
        name=ran.job,
        created_at=ran.at,
        duration_s=60,
        runner=f"m{ran.run % 2}",
    )
    session = session_of(ran)
    origin = Origin.of_job(job, hardware="")
    variant_ids = save_sessions(origin, [SourcedSession(session, None)], ids_of_tests(1, [session]))
    emit(events.SessionsChanged(1, variant_ids, since=origin.at))


def session_of(ran):
    results = []
    for name in ran.tests:
        if name in ran.failing:
            error = make_error(types.Category.TEST, f"KeyError: 'the setting of {name} is missing'")
            results.append(types.TestResult(name, types.Outcome.FAILED, error=error))
        elif not ran.quiet:
            results.append(types.TestResult(name, types.Outcome.PASSED))
    counts = {"failed": len(ran.failing), "passed": len(ran.tests) - len(ran.failing)}
    return types.Session(framework="pytest", tests=results, counts=counts, complete=True)


def judge():
    Worker([kinds.JUDGE_TESTS], rests=False).drain()
    assert not Work.objects.filter(kind=kinds.JUDGE_TESTS.name).values_list("error")


def judged(history=()):
    for ran in history:
        store(ran)
    judge()
    states = models.TestState.objects.values("test__name", *(field.name for field in models.TestState._meta.fields))
    return {state["test__name"]: state | {"days": bytes(state["days"])} for state in states}


def judged_afresh():
    models.Chapter.objects.all().delete()
    models.TestState.objects.all().delete()
    emit(events.SessionsChanged(1, set(Variant.objects.values_list("id", flat=True))))
    return judged()


def random_history(dice, runs):
    """Flakes with and without a re-run, a spell, and pull requests that break a test, in two variants."""
    spell = range(start := dice.randrange(runs - 10), start + dice.randrange(5, 30))
    history = []
    for run in range(runs):
        pull = dice.choice([None, run + 1])
        for job in dice.choice([["linux"], ["linux", "windows"]]):
            chances = {"a": 0.15, "b": float(run in spell), "c": 0.1 if pull else 0, "d": 0.02}
            failing = "".join(name for name, chance in chances.items() if dice.random() < chance)
            ran = Ran(run, failing, pull=pull, job=job, quiet=dice.random() < 0.3)
            history.append(ran)
            if failing and dice.random() < 0.5:
                history.append(ran._replace(attempt=2, failing=failing.replace("a", "")))
    return history


def flakes_every(period, runs, **facts):
    history = []
    for run in range(runs):
        history.append(Ran(run, "" if run % period else "a", **facts))
        if not run % period:
            history.append(Ran(run, attempt=2, **facts))
    return history


@pytest.mark.parametrize(("seed", "disorder"), [(1, 0), (2, 6), (3, 1000)])
def test_judging_job_by_job_in_any_order_gives_what_judging_at_once_does(seed, disorder):
    dice = random.Random(seed)
    arrivals = sorted(random_history(dice, runs=45), key=lambda ran: ran.run + dice.uniform(0, disorder))
    for ran in arrivals:
        store(ran)
        judge()

    one_by_one = judged()
    assert models.Chapter.objects.count() >= 4
    assert one_by_one["a"]["state"] in ("flaky", "recovered")
    assert one_by_one == judged_afresh()


@pytest.mark.parametrize("quiet", [False, True])
def test_settled_flakes_and_passes_still_count(quiet):
    history = flakes_every(5, runs=60, quiet=quiet)
    judged(history)

    (test,) = report("flaky")["tests"]
    assert models.Chapter.objects.count() == 6
    assert (test["failures"], test["executions"], test["reruns"], test["lost_s"]) == (12, 72, 12, 720)
    assert test["first_seen"].startswith(f"{history[0].at:%FT%H:%M}")


@pytest.mark.parametrize("seed", range(4))
def test_settling_changes_no_figure_of_a_flake_that_re_runs_prove(seed, monkeypatch):
    dice = random.Random(seed)
    flaking = dice.sample(range(dice.choice([6, 20, 50])), 3)
    history = [Ran(run, "a" if run in flaking else "", quiet=dice.random() < 0.5) for run in range(50)]
    settled = judged(history + [Ran(run, attempt=2) for run in flaking])["a"]

    monkeypatch.setattr(chapters, "RUNS_A_CHAPTER", 1000)
    whole = judged_afresh()["a"]
    for state in (settled, whole):
        del state["reasons"], state["patterns"]
        # A chapter counts passes by the day.
        state["recovery"] = [(trial.variant_id, trial.failures) for trial in state["recovery"].trials]
        # How many runs it spoiled, and its latest job in each variant, are known only until they are settled.
        state["trouble"] = (state["trouble"].error, state["trouble"].job_id)
    assert settled == whole


def test_an_error_that_once_flaked_is_still_known_and_earlier_passes_count():
    history = [Ran(run, "a" if run in (10, 58) else "") for run in range(60)]
    state = judged([*history, Ran(10, attempt=2)])["a"]

    assert [reason.reason for reason in state["reasons"]] == ["alike"]
    assert days.all_time(state["days"]) == days.Totals(executions=61, failures=2, reruns=1, seconds=120)


def test_a_long_spell_keeps_its_beginning_until_the_test_passes():
    state = judged(Ran(run, "b" if run >= 5 else "") for run in range(50))["b"]
    assert (state["state"], state["broken_since"], state["failures"]) == ("broken", Ran(5).at, 45)

    no_longer_run = judged(Ran(run, tests="acd") for run in range(50, 89))["b"]
    assert no_longer_run["state"] == ""
    run_again = judged([Ran(89, "b")])["b"]
    assert (run_again["state"], run_again["broken_since"]) == ("broken", Ran(5).at)

    assert judged([Ran(90)])["b"]["state"] == "fixed"
    assert judged(Ran(run, tests="acd") for run in range(91, 130))["b"]["state"] == "fixed"
    assert judged(Ran(run, "b") for run in range(130, 133))["b"]["broken_since"] == Ran(130).at


def test_a_break_shows_on_a_default_branch_that_pull_requests_far_outnumber():
    history = [Ran(run, tests="acd", pull=run) if run % 20 else Ran(run, "b") for run in range(61)]

    state = judged(history)["b"]
    assert state["state"] == "broken"


def test_a_machine_that_turns_suspect_takes_back_settled_flakes():
    assert judged(flakes_every(10, runs=40))["a"]["failures"] == 4

    Runner.objects.create(name="m0", suspect_from=BEGINNING.date(), suspect_until=Ran(12).at.date())
    emit(events.SessionsChanged(1, {Variant.objects.get().pk}, since=BEGINNING))
    assert judged()["a"]["failures"] == 2


def test_a_test_whose_only_failure_is_pruned_has_no_state():
    assert set(judged(Ran(run, "" if run else "c") for run in range(40))) == {"c"}

    Run.objects.filter(pk=1).delete()
    emit(events.SessionsChanged(1, {Variant.objects.get().pk}))
    assert judged() == {}


def test_the_page_explains_settled_failures_too(client):
    state = judged(flakes_every(10, runs=40))["a"]

    assert len(state["reasons"]) == 1
    assert client.get(f"/tests/{state['test']}").context["evidence"].total == 4


def test_a_mass_failures_victims_are_not_judged_again_at_each_pass():
    many = "abcdefghijkl"
    judged([Ran(0, many, tests=many)])
    models.TestState.objects.update(error="as it was")

    states = judged([Ran(1, tests=many)])
    assert {name for name, state in states.items() if state["error"] != "as it was"} == {"a"}


def test_ten_times_the_history_loads_only_a_row_more_for_each_chapter(monkeypatch, clock):
    monkeypatch.setattr("dashboards.flaky.timing.SESSIONS_READ", RUNS_A_CHAPTER)
    history = flakes_every(4, runs=356)

    def rows_for_one_job(stored, runs):
        clock.move_to(Ran(runs).at)
        judged(ran for ran in history if stored <= ran.run < runs - 1)
        store(Ran(runs - 1))
        with rows_loaded() as rows:
            judge()
        return len(rows) - models.Chapter.objects.count()

    few = rows_for_one_job(0, 36)
    assert rows_for_one_job(36, 356) == few
    assert few < Session.objects.count() / 2


def test_an_upgrade_has_long_histories_settled(monkeypatch):
    migration = import_module("dashboards.migrations.0002_chapters")
    monkeypatch.setattr(migration, "FEWEST_SESSIONS", 2 * RUNS_A_CHAPTER)
    for ran in flakes_every(10, runs=30):
        store(ran)
    Work.objects.all().delete()
    apps.get_model("ingest", "WorkPart").objects.all().delete()

    migration.have_long_histories_settled(apps, None)
    assert judged()["a"]["failures"] == 3
    assert models.Chapter.objects.count() == 2
