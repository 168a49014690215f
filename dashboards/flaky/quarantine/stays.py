"""Putting tests in quarantine and letting them out. Each stay is kept, as the record of both moves."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from dashboards.events import QuarantineChanged
from dashboards.findings.actions import Remark
from dashboards.findings.models import TEST_KEY, Hold, Problem
from dashboards.flaky.models import Departure, Stay
from dashboards.kit.scope import whole_number
from ingest.models import Repository, Test
from ingest.models.base import batches
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit

RESTORABLE_FOR = timedelta(hours=1)  # after that, its jobs have run without it, and the release is a fact


def with_further_tests(test: Test, further_ids: str) -> set[int]:
    """Takes a form's ids, with commas between. Those of other repositories are left out."""
    ids = [whole_number(text, "The test") for text in further_ids.split(",")] if further_ids else []
    return set(Test.objects.filter(repository_id=test.repository_id).only("pk").in_bulk([test.pk, *ids]))


def take_turn(repository_id: int) -> None:
    """Until the transaction ends, so that people and the policy do not move one test at once."""
    Repository.objects.select_for_update(no_key=True).get(pk=repository_id)


@transaction.atomic
def put_in(repository_id: int, test_ids: Collection[int], until: datetime | None, remark: Remark) -> None:
    """For a person. A test that is in already stays on the new terms, and is no longer the policy's to release."""
    take_turn(repository_id)
    end_expired(repository_id)

    now = timezone.now()
    present = {stay.test_id: stay for stay in Stay.objects.unended().filter(repository_id=repository_id)}
    for test_id in sorted(test_ids):
        earlier = present.get(test_id)
        if earlier:
            renewed = Stay.objects.filter(pk=earlier.pk)
            renewed.update(left_at=now, departure=Departure.RENEWED, released_by=remark.author)
        Stay.objects.create(
            repository_id=repository_id,
            test_id=test_id,
            entered_at=earlier.entered_at if earlier else now,
            decided_at=now,
            until=until,
            author=remark.author,
            note=remark.text or (earlier.note if earlier else ""),
            link=remark.link or (earlier.link if earlier else ""),
        )
    _hold_at_once(repository_id, {*present, *test_ids})
    emit(QuarantineChanged(repository_id))


def _hold_at_once(repository_id: int, inside: set[int]) -> None:
    """Judging does this too, but may be minutes away, and the person is looking at the page now."""
    problems = Problem.objects.filter(repository_id=repository_id, is_open=True, key__startswith=TEST_KEY, hold="")
    for pk, diagnosis in problems.values_list("pk", "diagnosis"):
        if 0 < diagnosis.test_count == len(inside.intersection(test.id for test in diagnosis.tests)):
            Problem.objects.filter(pk=pk).update(hold=Hold.QUARANTINED)


def admit_by_policy(repository_id: int, test_id: int, why: str) -> None:
    now = timezone.now()
    Stay.objects.create(
        repository_id=repository_id, test_id=test_id, entered_at=now, decided_at=now, by_policy=True, note=why
    )
    emit(QuarantineChanged(repository_id))


@transaction.atomic
def release(repository_id: int, test_ids: Collection[int], how: Departure, author: str = "") -> int:
    """Returns how many of them were in."""
    take_turn(repository_id)
    released = 0
    for batch in batches(sorted(test_ids)):
        stays = Stay.objects.in_force().filter(repository_id=repository_id, test__in=batch)
        released += stays.update(left_at=timezone.now(), departure=how, released_by=author)
    if released:
        emit(QuarantineChanged(repository_id))
    return released


@transaction.atomic
def restore(repository_id: int, test_ids: Collection[int]) -> None:
    """Undoes a person's release. Putting the test in anew would also accept any break that began during its stay."""
    take_turn(repository_id)
    now = timezone.now()
    of_repository = Stay.objects.filter(repository_id=repository_id)
    present = set(of_repository.unended().values_list("test_id", flat=True))
    just_ended = of_repository.filter(left_at__gte=now - RESTORABLE_FOR).order_by("pk")
    latest = {stay.test_id: stay for stay in just_ended if stay.test_id in test_ids and stay.test_id not in present}

    for stay in latest.values():
        if stay.departure == Departure.RELEASED and (stay.until is None or stay.until > now):
            of_repository.filter(pk=stay.pk).update(left_at=None, departure="", released_by="")
    emit(QuarantineChanged(repository_id))


@transaction.atomic
def end_expired(repository_id: int) -> None:
    expired = Stay.objects.expired().filter(repository_id=repository_id)
    if expired.update(left_at=F("until"), departure=Departure.EXPIRED):
        emit(QuarantineChanged(repository_id))


@transaction.atomic
def carry_over(task: Task[RepositoryKey]) -> None:
    """To the tests that the merged ones, whose ids are the parts, proved to be other spellings of."""
    repository_id = task.key.repository_id
    take_turn(repository_id)
    end_expired(repository_id)

    for batch in batches(task.ids()):
        merged = Test.objects.filter(pk__in=batch, merged_into__isnull=False, stays__isnull=False).distinct()
        for test_id, successor_id in sorted(merged.values_list("pk", "merged_into_id")):
            # Of two stays, a person's outranks the policy's, and then the later word holds.
            both = Stay.objects.unended().filter(test__in=(test_id, successor_id)).order_by("by_policy", "-decided_at")
            release(repository_id, [stay.test_id for stay in both[1:]], Departure.MERGED)

            Stay.objects.filter(test_id=test_id).update(test_id=successor_id)
            emit(QuarantineChanged(repository_id))
