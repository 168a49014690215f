"""Noticing that the settings, or the readers of a new release, differ from those that the stored results came from."""

from functools import lru_cache
from pathlib import Path

from django.db import transaction

from ingest import settings_file, stored_settings
from ingest.events import ReadersChanged, SettingsChanged
from ingest.models import AppliedSetting
from ingest.models.base import content_id
from ingest.work.queue import hasten_failed
from ingest.work.wiring import emit

# Raise this with any change to what is read from a log or a file. Those that are stored are then read again.
READERS_VERSION = 6
_READERS = "(readers)"


def notice_changes() -> None:
    stored_settings.refresh()
    fingerprints = [(section.name, content_id(section.fingerprint())) for section in settings_file.sections()]
    fingerprints.append((_READERS, READERS_VERSION))
    _apply(settings_file.path(), stored_settings.current().revision, tuple(fingerprints))


@lru_cache(maxsize=1)  # a process speaks only after an edit, or two hosts whose files differ would never rest
def _apply(_file: Path, _revision: str, fingerprints: tuple[tuple[str, int], ...]) -> None:
    with transaction.atomic():
        applied = dict(AppliedSetting.objects.values_list("name", "fingerprint"))
        changed = {name: fingerprint for name, fingerprint in fingerprints if applied.get(name) != fingerprint}
        rows = [AppliedSetting(name=name, fingerprint=fingerprint) for name, fingerprint in changed.items()]
        AppliedSetting.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["name"], update_fields=["fingerprint"]
        )
        if _READERS in changed:
            emit(ReadersChanged())
        if sections := changed.keys() - {_READERS}:
            hasten_failed()
            emit(SettingsChanged(sections))
