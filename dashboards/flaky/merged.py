"""What a test leaves behind when it proves to be another spelling of a second one."""

from django.db import transaction

from dashboards.events import FindingsChanged
from dashboards.findings.models import TEST_KEY, Mute
from ingest.models import Test
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit


@transaction.atomic
def carry_mutes_over(task: Task[RepositoryKey]) -> None:
    """The parts are the ids of the merged tests."""
    repository_id = task.key.repository_id
    merged_keys = {f"{TEST_KEY}{part}" for part in task.parts}
    for mute in list(Mute.objects.filter(repository_id=repository_id, key__startswith=TEST_KEY)):
        if mute.key not in merged_keys:
            continue

        successor_id = Test.objects.get(pk=mute.key.removeprefix(TEST_KEY)).merged_into_id
        if not Mute.objects.filter(key=f"{TEST_KEY}{successor_id}").exists():
            mute.key = f"{TEST_KEY}{successor_id}"
            mute.save()
            emit(FindingsChanged(repository_id))


def successor_of(test: Test) -> int | None:
    """Unless it still has failures of its own to show, or the two spellings lead to each other."""
    if not test.merged_into or test.merged_into.merged_into_id or test.failures.exists():
        return None
    return test.merged_into_id
