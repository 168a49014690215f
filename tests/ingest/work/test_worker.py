"""The order of work, and what becomes of a piece that waits, fails, overruns or loses its worker."""

import time
from datetime import timedelta

import pytest
from django.db import connection

from ingest.errors import NotYet, Unavailable, UserError
from ingest.models import Work
from ingest.work import outcomes, wiring
from ingest.work.claims import LEASE, Claims
from ingest.work.keys import NameKey
from ingest.work.queue import enqueue, pending
from ingest.work.types import Piece, Priority, Stage, WorkKind
from ingest.work.wiring import Handler, Pipeline
from ingest.work.worker import TimeShare, Worker
from tests.support.building import ago

PROBE = WorkKind("probe", "Probe", NameKey, Stage.READ, Priority.READ, timedelta(minutes=1))


@pytest.fixture
def handle_with(db, clock, monkeypatch):
    """Puts a pipeline of one kind in force. Returns the names of the pieces as they are tried."""

    def handle_with(function=lambda _task: None, kind=PROBE):
        tried = []

        def handler(task):
            tried.append(task.key.name)
            function(task)

        pipeline = Pipeline([Handler(kind, handler)])
        monkeypatch.setattr(wiring, "_imported", lambda _name: pipeline)
        return tried

    return handle_with


def add(name, priority=None, kind=PROBE, **options):
    enqueue(kind, Piece(NameKey(name), priority=priority, **options))


def keep_trying(clock, rounds, pause=timedelta(seconds=40)):
    for _ in range(rounds):
        Worker().drain()
        clock.shift(pause)


def test_live_work_goes_before_any_backfill_and_the_newest_first(handle_with):
    tried = handle_with()
    add("old log", Priority.OTHER_LOG, at=ago(9))
    add("new log", Priority.OTHER_LOG, at=ago(1))
    add("run", Priority.RUN)
    add("alert", Priority.URGENT)

    Worker().drain()

    assert tried == ["alert", "run", "new log", "old log"]


@pytest.mark.parametrize(
    ("head_start_s", "order"), [(0, ["run", "analysis", "log"]), (600, ["run", "log", "analysis"])]
)
def test_an_analysis_takes_turns_with_history_once_its_head_start_is_over(handle_with, head_start_s, order):
    tried = handle_with()
    add("analysis", Priority.ANALYSIS)
    add("run", Priority.RUN)
    add("log", Priority.OTHER_LOG)

    Worker(time_share=TimeShare(0.25, head_start_s)).drain()

    assert tried == order


def test_work_enqueued_twice_is_done_once_at_the_higher_priority(handle_with):
    tried = handle_with()
    add("run", Priority.RUN)
    add("log", Priority.URGENT)
    add("log", Priority.OTHER_LOG)

    Worker().drain()

    assert tried == ["log", "run"]


def test_work_that_is_enqueued_again_meanwhile_is_done_again(handle_with):
    def enqueue_again_once(_task):
        if len(tried) == 1:
            add("a")

    tried = handle_with(enqueue_again_once)
    add("a")

    Worker().drain()

    assert tried == ["a", "a"]
    assert not Work.objects.exists()


def test_a_claim_keeps_others_off_until_its_owner_is_taken_for_dead(handle_with, clock):
    handle_with()
    add("a")
    claims = Claims([PROBE])

    assert claims.take(analyses_first=False).key == "a"
    assert claims.take(analyses_first=False) is None
    clock.shift(LEASE)
    assert claims.take(analyses_first=False).key == "a"


def test_a_claim_takes_one_piece_though_the_planner_thinks_that_there_are_none(handle_with):
    handle_with()
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("UPDATE pg_class SET reltuples = 0, relpages = 1 WHERE relname = 'ingest_work'")
    for day in range(1, 9):
        add(f"log of {day} days ago", at=ago(day))

    Claims([PROBE]).take(analyses_first=False)

    assert Work.objects.filter(claimed=True).count() == 1


def test_work_whose_worker_died_once_is_done_by_the_next(handle_with, clock):
    tried = handle_with()
    add("a")
    Claims([PROBE]).take(analyses_first=False)
    clock.shift(LEASE)

    Worker().drain()

    assert tried == ["a"]
    assert not Work.objects.exists()


def test_work_that_keeps_killing_its_worker_is_set_aside_even_if_enqueued_again(handle_with, clock):
    def die(_task):
        raise SystemExit

    tried = handle_with(die)
    add("poison")
    for _ in range(outcomes.LAPSES):
        with pytest.raises(SystemExit):
            Worker().drain()
        clock.shift(LEASE)

    Worker().drain()
    add("poison")
    Worker().drain()

    assert len(tried) == outcomes.LAPSES
    assert Work.objects.get().error == outcomes.LAPSED
    assert not pending().exists()


@pytest.mark.parametrize(
    ("error", "tries"),
    [
        (Unavailable("It is down."), outcomes.OUTAGE_TRIES),
        (ZeroDivisionError("ghp_" + "a" * 36), outcomes.FAULT_TRIES),
        (UserError("Give the token a permission."), 1),
    ],
    ids=["outage", "fault", "mistake"],
)
def test_work_that_keeps_failing_is_kept_but_holds_up_nothing(handle_with, clock, error, tries):
    def fail_if_bad(task):
        if task.key.name == "bad":
            raise error

    tried = handle_with(fail_if_bad)
    add("bad", Priority.URGENT)
    add("good")

    while pending().exists():
        keep_trying(clock, rounds=1)

    assert tried.count("good") == 1
    assert tried.count("bad") == tries
    assert Work.objects.get().set_aside
    assert "ghp_" not in Work.objects.get().error


def test_work_that_was_set_aside_is_done_once_its_cause_is_cured(handle_with, clock):
    errors = [UserError("Give the token a permission.")]

    def fail_once(_task):
        if errors:
            raise errors.pop()

    handle_with(fail_once)
    add("a")

    keep_trying(clock, rounds=2, pause=outcomes.FAULT_RETRY)

    assert not Work.objects.exists()


def test_the_first_failure_after_many_waits_has_a_traceback_and_a_quick_retry(handle_with, clock, caplog):
    waits = 10

    def wait_then_fail_once(task):
        if len(tried) <= waits:
            raise NotYet(timedelta(seconds=30))
        if task.tries == 0:
            raise KeyError("late")

    tried = handle_with(wait_then_fail_once)
    add("a")
    keep_trying(clock, rounds=waits)

    keep_trying(clock, rounds=2, pause=timedelta(seconds=1))

    assert not Work.objects.exists()
    (record,) = caplog.records
    assert record.exc_info[0] is KeyError


def test_a_handler_cannot_swallow_its_time_limit(handle_with, caplog):
    def never_end_if_bad(task):
        while task.key.name == "bad":
            try:
                time.sleep(60)
            except Exception:
                continue

    hasty = WorkKind("hasty", "Hasty", NameKey, Stage.READ, Priority.READ, timedelta(seconds=0.5))
    tried = handle_with(never_end_if_bad, hasty)
    add("bad", Priority.URGENT, hasty)
    add("good", kind=hasty)

    Worker().drain()

    assert tried == ["bad", "good"]
    assert "time limit" in Work.objects.get(set_aside=True).error
    assert "never_end_if_bad" in caplog.text
