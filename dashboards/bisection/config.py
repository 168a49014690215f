"""How a workflow is dispatched on a chosen commit, and what a bisection may spend."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from dashboards.bisection.search.belief import SURE
from ingest.config import Patterns, matches
from ingest.models import Workflow
from ingest.parsers.settings import Settings
from ingest.settings_file import Section

MOST_RUNS = 200
MOST_GPU_HOURS = 100_000


def _as_text(value: object) -> object:
    """GitHub takes every input as text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _tables(value: object) -> object:
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ValueError("begin each entry with [[bisect]], in double brackets")
    return value


class BisectSettings(Settings):
    repositories: Patterns = ("*",)
    workflows: Patterns = ("*",)  # their names, or their files'
    input: Annotated[str, AfterValidator(str.strip)] = ""  # that takes the commit; without it, a branch is made
    inputs: dict[str, Annotated[str, BeforeValidator(_as_text)]] = {}
    max_runs: int | None = Field(default=None, ge=1, le=MOST_RUNS)
    max_gpu_hours: float | None = Field(default=None, gt=0, le=MOST_GPU_HOURS)
    sure: float = Field(default=SURE, ge=0.6, le=0.999)
    wait_for_idle: bool = False
    cancel_rest: bool = True
    allow_publishing: bool = False


BISECT = Section[tuple[BisectSettings, ...]](
    "bisect", Annotated[tuple[BisectSettings, ...], BeforeValidator(_tables)], ()
)


def settings_for(workflow: Workflow) -> BisectSettings:
    names = (workflow.name, workflow.path.rpartition("/")[2])
    for settings in BISECT.get():
        is_named = any(matches(settings.workflows, name) for name in names)
        if is_named and matches(settings.repositories, workflow.repository.full_name):
            return settings
    return BisectSettings()
