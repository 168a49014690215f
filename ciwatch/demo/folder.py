"""The demo's data folder: carrying on with it, or starting anew.

The story is told from the time of the first start, and far ahead. So the simulated world goes on while the demo is
stopped, and ciwatch catches up with it as with the real GitHub.
"""

import shutil
import tomllib
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec
from django.conf import settings
from django.utils import timezone

from ciwatch import database
from ciwatch.demo import record, story
from ciwatch.demo.projects.rlhf_lab import WANDB_SETTINGS
from ciwatch.demo.record import Record, fingerprint_of
from ciwatch.demo.stage import Stage
from ingest import settings_file, stored_settings
from ingest.errors import UserError

KEPT_DAYS = 90  # after its first start, for which a demo can carry on
DATABASE = "ciwatch.sqlite3"


class Demo(NamedTuple):
    stage: Stage
    record: Record
    opening: str  # whether it carried on, in words


def open_demo(reset: bool) -> Demo:
    has_database = (Path(settings.CIWATCH_HOME) / DATABASE).exists()
    has_record = record.path().exists()
    if reset:
        return _start_anew("The demo starts anew.")
    if has_database and has_record:
        return _carry_on()
    if has_database:
        return _start_anew(
            "The demo starts anew, since its folder has no record of its story, as earlier releases left it."
        )
    if has_record:
        return _start_anew("The demo starts anew, since its database is gone.")
    return _start_anew("This is the demo's first start.")


def _start_anew(opening: str) -> Demo:
    """The record goes first and comes last, so a start that is cut short in between is never carried on."""
    folder = Path(settings.CIWATCH_HOME)
    record.path().unlink(missing_ok=True)
    shutil.rmtree(folder / "raw", ignore_errors=True)
    for path in folder.glob(f"{DATABASE}*"):
        path.unlink()
    settings_file.path().write_text(story.IN_FILE + WANDB_SETTINGS)
    database.migrate()
    with stored_settings.changing() as row:
        row.sections = tomllib.loads(story.IN_BROWSER)

    stage = story.tell(timezone.now(), KEPT_DAYS)
    fresh = Record(stage.end, fingerprint_of(stage.world))
    fresh.save()
    return Demo(stage, fresh, opening)


def _carry_on() -> Demo:
    try:
        kept = record.load()
    except (OSError, msgspec.DecodeError):
        raise _cannot_carry_on(f"{record.path()} cannot be read") from None
    if timezone.now() > kept.end + timedelta(days=KEPT_DAYS):
        raise _cannot_carry_on(f"it began on {kept.end:%F}, and its story lasts {KEPT_DAYS} days")
    stage = story.tell(kept.end, KEPT_DAYS)
    if fingerprint_of(stage.world) != kept.fingerprint:
        raise _cannot_carry_on("this release of ciwatch simulates other runs than those that are stored")

    database.migrate()
    settings_file.check()
    return Demo(stage, kept, f"The demo carries on from its start on {kept.end:%F}, with all that you did in it.")


def _cannot_carry_on(reason: str) -> UserError:
    cure = "`ciwatch demo --reset` starts anew, and forgets what you did in it"
    return UserError(f"The demo cannot carry on: {reason}; {cure}.")
