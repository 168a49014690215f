"""Which jobs count as one: the shards of a suite do, and the other legs of a matrix do not."""

from ingest import names
from ingest.models import Matrix


class Legs:
    """It remembers what it has looked up, so make one for each piece of work or page."""

    def __init__(self) -> None:
        self._are_shards: dict[int, dict[str, bool]] = {}  # by workflow and pattern

    def name(self, workflow_id: int, job_name: str) -> str:
        """The job's identity, without its number if it is a shard."""
        if self._is_shard(workflow_id, job_name):
            return names.matrix_pattern(job_name)
        return names.identity(job_name)

    def series_name(self, workflow_id: int, job_name: str) -> str:
        """A bare number stays even in a shard's name: `bench (1)` and `bench (2)` may still measure unlike things."""
        if self._is_shard(workflow_id, job_name):
            return names.family(job_name)
        return names.identity(job_name)

    def _is_shard(self, workflow_id: int, job_name: str) -> bool:
        if not names.is_numbered(job_name):
            return False

        if workflow_id not in self._are_shards:
            matrices = Matrix.objects.filter(workflow_id=workflow_id)
            self._are_shards[workflow_id] = dict(matrices.values_list("pattern", "are_shards"))
        return self._are_shards[workflow_id].get(names.matrix_pattern(job_name), names.looks_like_shard(job_name))
