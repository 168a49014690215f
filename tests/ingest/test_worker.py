from datetime import timedelta

import pytest

from ingest.claims import LEASE, Claims
from ingest.errors import Unavailable
from ingest.models import Work
from ingest.work import KINDS, Kind, Priority, owe, pending
from ingest.worker import Worker


@pytest.fixture
def register(db, clock, monkeypatch):
    def register(handler):
        monkeypatch.setitem(KINDS, "probe", Kind("probe", handler, needs_github=False, slow=False))
        return KINDS["probe"]

    return register


def test_live_work_goes_before_any_backfill(register):
    done = []
    kind = register(lambda task: done.append(task.key))
    owe(
        kind.owed("log", None, Priority.OTHER_LOG),
        kind.owed("run", None, Priority.RUN),
        kind.owed("alert", None, Priority.URGENT),
    )
    Worker().drain()
    assert done == ["alert", "run", "log"]


def test_a_claim_keeps_others_off_until_its_owner_is_taken_for_dead(register, clock):
    owe(register(print).owed("a", None, Priority.RUN))
    claims = Claims(KINDS)
    assert claims.take(False).key == "a"
    assert claims.take(False) is None
    clock.shift(LEASE)
    assert claims.take(False).key == "a"


def test_work_that_is_owed_again_meanwhile_is_done_again(register):
    done = []

    def handler(task):
        done.append(task.key)
        if len(done) == 1:
            owe(kind.owed("a", None, Priority.RUN))

    kind = register(handler)
    owe(kind.owed("a", None, Priority.RUN))
    Worker().drain()
    assert (done, Work.objects.count()) == (["a", "a"], 0)


@pytest.mark.parametrize(
    ("error", "still_awaited"), [(Unavailable("down"), True), (ZeroDivisionError("ghp_" + "a" * 30), False)]
)
def test_one_failure_stops_nothing_else_and_is_kept(register, clock, error, still_awaited):
    def handler(task):
        if task.key == "bad":
            raise error

    kind = register(handler)
    owe(kind.owed("bad", None, Priority.URGENT), kind.owed("good", None, Priority.RUN))
    for _ in range(6):
        Worker().drain()
        clock.shift(timedelta(minutes=2))
    assert Work.objects.get().key == "bad"
    assert "ghp_" not in Work.objects.get().error
    assert pending().exists() == still_awaited
