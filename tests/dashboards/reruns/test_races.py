"""Threads with connections of their own. They need PostgreSQL, on which the slow suite runs the database's tests."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
from django.db import connection

from dashboards.reruns import automatic, sending
from dashboards.reruns.models import Asker, Decision, Rerun
from dashboards.reruns.policy import lock_budget
from ingest.models import Run
from ingest.work.keys import RunKey
from ingest.work.types import Priority, Task
from tests.support.changes import suite
from tests.support.reruns import FLAKE, ON


def at_once(*functions):
    def call(function):
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(functions)) as pool:
        list(pool.map(call, functions))


def meeting_at_the_lock(monkeypatch, threads):
    """Each has passed every earlier check before any of them goes on."""
    barrier = Barrier(threads, timeout=60)
    monkeypatch.setattr("dashboards.reruns.policy.lock_budget", lambda pk: (barrier.wait(), lock_budget(pk)))


if connection.vendor == "postgresql":

    @pytest.mark.django_db(transaction=True)
    def test_workers_and_people_at_once_neither_repeat_nor_overspend(story, monkeypatch, configure):
        story.turn_on()
        shared, *others = [story.fail(suite(FLAKE)) for _ in range(5)]
        with monkeypatch.context() as patch:
            patch.setattr(automatic, "_judge_and_send", lambda *_arguments: None)
            story.wait()

        def decide(run):
            automatic.decide(Task(RunKey(run.id), story.remote.id, Priority.ANNOUNCE, waits=automatic.MOST_WAITS))

        def press(name):
            sending.ask(Run.objects.get(pk=shared.id), 1, Asker.BUTTON, name)

        meeting_at_the_lock(monkeypatch, 4)
        at_once(partial(decide, shared), partial(decide, shared), partial(press, "ann"), partial(press, "bo"))
        assert (story.posts(), Rerun.objects.filter(state="started").count()) == (1, 1)

        # Each takes 22 seconds, and reserves a quarter more: there is room for two.
        Rerun.objects.all().delete()
        configure(ON + f"rerun_gpu_hours = {60 / 3600}")
        meeting_at_the_lock(monkeypatch, 8)
        at_once(*(partial(decide, run) for run in others * 2))
        reasons = Decision.objects.filter(run__in=[run.id for run in others]).values_list("reason", flat=True)
        assert (sorted(reasons), story.posts()) == (["budget", "budget", "flaky", "flaky"], 3)
