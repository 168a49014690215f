"""The shell's own section of ciwatch.toml, and the list of them all."""

from pydantic import Field

from dashboards import config as dashboards
from dashboards.bisection.config import BISECT
from dashboards.notify import config as notify
from dashboards.problems.owner_rules import OWNER_RULES
from ingest import config as ingest
from ingest.parsers.settings import Settings
from ingest.settings_file import Section
from ingest.wandb.config import WANDB

MAX_DAYS = 36500


class Retention(Settings):
    """Days. What is not set is kept for ever."""

    logs: int | None = Field(default=None, ge=1, le=MAX_DAYS)
    runs: int | None = Field(default=None, ge=1, le=MAX_DAYS)
    alerts: int | None = Field(default=None, ge=1, le=MAX_DAYS)


RETENTION = Section("retention", Retention, Retention())

SECTIONS = (*ingest.SECTIONS, *dashboards.SECTIONS, *notify.SECTIONS, OWNER_RULES, BISECT, WANDB, RETENTION)
